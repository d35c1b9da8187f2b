// What can be done with a stored model.

import { call, save } from "./api.js";
import { drawPlot, loadFragment, plotUrl, showPage } from "./views.js";

const digits = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 5,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

export async function predict(form) {
  const [title, value, interval] = form.querySelector("output").children;
  title.hidden = true;
  value.textContent = interval.textContent = "";
  const cell = (field) => (field.value === "" ? null : field.type === "number" ? Number(field.value) : field.value);
  const fields = [...form.querySelectorAll("[data-column]")];
  const records = [Object.fromEntries(fields.map((field) => [field.dataset.column, cell(field)]))];
  const reply = await (await call(predictUrl(form), { json: { records } })).json();
  const [prediction, lower, upper] = [reply.predictions, reply.lower, reply.upper].map((rows) => {
    const number = rows?.flat()[form.dataset.targetPlace] ?? null;
    return number === null ? null : digits.format(number).replace("-", "−");
  });
  title.hidden = false;
  value.textContent = prediction;
  if (lower && upper) interval.textContent = `95% interval: ${lower} to ${upper}`;
  else if (reply.lower) interval.textContent = "The training rows determine no interval for this row.";
}

export async function predictFile(input, file) {
  const reply = await call(predictUrl(input.form), { file, headers: { Accept: "text/csv" } });
  await save(reply, `${file.name.replace(/\.[^.]*$/, "")}-predictions.csv`);
}

function predictUrl(form) {
  return form.dataset.url + (form.elements.interval?.checked ? "?interval=prediction" : "");
}

export function slide(range) {
  const slider = range.closest("[data-steps]");
  slider.steps ??= JSON.parse(slider.dataset.steps);
  const { text, values, shares } = slider.steps[range.value];
  range.setAttribute("aria-valuetext", text);
  slider.querySelector(".reading").textContent = text;
  slider.querySelectorAll("tr").forEach((row, place) => {
    row.classList.toggle("zero", values[place] === "0");
    row.querySelector(".number").textContent = values[place];
    row.querySelector(".up").setAttribute("d", `M0 0H${Math.max(shares[place], 0)}V1H0z`);
    row.querySelector(".down").setAttribute("d", `M0 0H${Math.min(shares[place], 0)}V1H0z`);
  });
}

// If-Match keeps a stale page from undoing someone else's move.
export async function promote(button) {
  const { url, version, from } = button.dataset;
  const versions = button.closest("[data-fragment]");
  await call(url, { method: "PUT", json: { version: Number(version) }, headers: from ? { "If-Match": from } : {} });
  await loadFragment(versions);
  versions.querySelector(`tr[data-version="${version}"] a`)?.focus();
}

export async function remove(button) {
  const { url, question, then } = button.dataset;
  if (!confirm(question)) return;
  await call(url, { method: "DELETE" });
  const part = button.closest("[data-fragment]");
  if (then) location.hash = then;
  else await (part ? loadFragment(part) : showPage());
}

export async function download(button) {
  await save(await call(button.dataset.url), button.dataset.name);
}

export async function savePlot(button) {
  await save(await call(plotUrl(button.closest("figure"), button.dataset.format)), button.dataset.name);
}

export async function redraw(select) {
  await drawPlot(select.closest("figure"));
}

// Only https and localhost have a clipboard. Elsewhere the command is left selected.
export async function copy(button) {
  const command = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(command);
  await navigator.clipboard?.writeText(command.textContent);
}
