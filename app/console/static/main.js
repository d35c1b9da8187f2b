// Templates name what a control does, as data-click="promote". This runs it, and shows what goes wrong.

import { key } from "./api.js";
import { clearErrors, showError } from "./errors.js";
import * as fitting from "./fitting.js";
import * as model from "./model.js";
import { askForKey, darkness, fill, showPage } from "./views.js";

const actions = {
  ...fitting,
  ...model,
  useKey(form) {
    key.set(form.elements.key.value.trim());
    return showPage();
  },
  forgetKey() {
    key.forget();
    askForKey();
  },
};

async function run(name, control, file) {
  if (control.ariaBusy) return;
  const scope = control.closest("[data-errors], form") ?? control.parentElement;
  const progress = scope.querySelector(":scope > progress") ?? {};
  clearErrors(scope);
  // A list may be changed again while its last change is being drawn.
  if (!control.matches("select")) control.ariaBusy = "true";
  progress.hidden = false;
  try {
    await actions[name](control, file);
  } catch (error) {
    if (error.status === 401) askForKey();
    else showError(scope, error);
  } finally {
    control.ariaBusy = null;
    progress.hidden = true;
  }
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-click]");
  if (button) run(button.dataset.click, button);
});

addEventListener("submit", (event) => {
  event.preventDefault();
  run(event.target.dataset.submit, event.target);
});

addEventListener("input", ({ target }) => actions[target.dataset.input]?.(target));

addEventListener("change", ({ target }) => {
  const form = target.closest("[data-submit=fit]");
  if (form) fitting.showFieldsThatApply(form);
  if (!target.dataset.change || target.files?.length === 0) return;
  run(target.dataset.change, target, target.files?.[0]);
  // Or choosing the same file again, once it is mended, would not count as a change.
  if (target.files) target.value = "";
});

// A file may be dropped anywhere on a page that has a zone for it.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const zone = document.querySelector("[data-drop]");
    zone?.classList.toggle("over", type === "dragover");
    const [input, file] = [zone?.querySelector("input"), event.dataTransfer.files[0]];
    if (type !== "drop" || !input || !file) return;
    zone.scrollIntoView({ block: "nearest" });
    run(input.dataset.change, input, file);
  });
}

let settling;
function redrawPlots() {
  clearTimeout(settling);
  settling = setTimeout(() => fill(document.querySelectorAll("[data-plot]")), 250);
}

darkness.addEventListener("change", redrawPlots);
addEventListener("resize", redrawPlots);
addEventListener("hashchange", showPage);
showPage();
