// From a file to a model.

import { Problem, call } from "./api.js";

const POLL_MILLISECONDS = 200;

export async function upload(input, file) {
  const dataset = await (await call("/v1/datasets", { file })).json();
  location.hash = `#/datasets/${dataset.id}`;
}

export async function uploadExample(button) {
  const content = await (await call("/console/diabetes.csv")).blob();
  await upload(button, new File([content], "diabetes.csv", { type: "text/csv" }));
}

export function showFieldsThatApply(form) {
  for (const label of form.querySelectorAll("[data-kinds]")) {
    label.hidden = label.control.disabled = !label.dataset.kinds.split(" ").includes(form.elements.kind.value);
  }
  for (const box of form.querySelectorAll("[data-feature]")) {
    box.disabled = box.dataset.feature === form.elements.target.value;
    box.closest("tr").classList.toggle("target", box.disabled);
  }
}

export async function fit(form) {
  const json = { dataset: form.dataset.dataset, name: form.elements.name.value || null, spec: specOf(form) };
  let job = await (await call("/v1/models", { json, headers: { Prefer: "respond-async" } })).json();
  const panel = form.querySelector(".job");
  panel.dataset.url = `/v1/jobs/${job.id}`;
  panel.hidden = false;
  try {
    while (form.isConnected && ["queued", "running"].includes(job.status)) {
      panel.querySelector("progress").value = job.progress;
      panel.querySelector("[role=status]").textContent = job.status === "queued" ? "Waiting" : "Fitting";
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await (await call(panel.dataset.url)).json();
    }
  } finally {
    panel.hidden = true;
  }
  if (job.error) throw new Problem(job.error);
  if (job.result && form.isConnected) location.hash = `#/models/${job.result.ref}`;
}

export async function cancel(button) {
  await call(button.closest(".job").dataset.url, { method: "DELETE" });
}

function specOf(form) {
  const fields = new FormData(form);
  const spec = { kind: fields.get("kind"), target: fields.get("target"), missing: fields.get("missing") };
  for (const name of ["alpha", "l1_ratio"]) if (fields.get(name)) spec[name] = Number(fields.get(name));
  if (!form.elements.standardize.disabled) spec.standardize = fields.has("standardize");
  if (fields.get("holdout")) spec.holdout = { test_size: Number(fields.get("holdout")) };
  const unused = [...form.querySelectorAll("[data-feature]:enabled:not(:checked)")];
  if (unused.length) spec.exclude = unused.map((box) => box.dataset.feature);
  try {
    return { ...spec, ...JSON.parse(fields.get("more").trim() || "{}") };
  } catch (error) {
    throw Object.assign(new Error(`This is not JSON: ${error.message}`), { field: form.elements.more });
  }
}
