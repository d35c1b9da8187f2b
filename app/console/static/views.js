// Filling the frame: the page that the address names, then its slower fragments and its plots.

import { call, key } from "./api.js";
import { clearErrors, showError } from "./errors.js";

const PAGE = /^#\/((?:models|datasets)(?:\/\w[\w.@-]*)?(?:\?.*)?)$/;
const main = document.querySelector("main");
export const darkness = matchMedia("(prefers-color-scheme: dark)");
let visit = 0;

export async function showPage() {
  if ("needsKey" in document.body.dataset && !key.get()) return showTemplate("key-page");
  const mine = ++visit;
  try {
    const html = await (await call(`/console/${location.hash.match(PAGE)?.[1] ?? "models"}`)).text();
    if (mine !== visit) return;
    main.innerHTML = html;
  } catch (error) {
    if (mine !== visit) return;
    if (error.status === 401) return askForKey();
    showTemplate("error-page");
    return showError(main.querySelector("[data-errors]"), error);
  }
  announce();
  main.querySelector("form")?.dispatchEvent(new Event("change", { bubbles: true }));
  await fill(main.querySelectorAll("[data-fragment], [data-plot]"));
}

export function askForKey() {
  const refused = key.get();
  key.forget();
  showTemplate("key-page");
  const form = main.querySelector("form");
  if (refused) showError(form, { message: "The server does not know this key.", field: form.elements.key });
}

// One at a time, so that a page takes one place in the workers' queue.
export async function fill(parts) {
  for (const part of parts) {
    if (!part.isConnected) return;
    clearErrors(part);
    await (part.dataset.plot ? drawPlot(part) : loadFragment(part)).catch((error) => showError(part, error));
  }
}

export async function loadFragment(part) {
  part.innerHTML = await (await call(part.dataset.fragment)).text();
}

export function plotUrl(figure, format, options = {}) {
  const query = new URLSearchParams(figure.dataset.query);
  for (const { name, value } of figure.querySelectorAll("select")) if (value) query.set(name, value);
  for (const [name, value] of Object.entries(options)) query.set(name, value);
  return `${figure.dataset.plot}.${format}?${query}`;
}

// Drawn at the width at which it is shown, so that its text has the page's size on any screen.
export async function drawPlot(figure) {
  const image = figure.querySelector("img");
  const width = Math.min(Math.max(image.clientWidth, 280), 1600);
  const url = plotUrl(figure, "svg", { width, theme: darkness.matches ? "dark" : "light" });
  if (url === image.dataset.url) return;
  image.dataset.url = url;
  try {
    const picture = await (await call(url)).blob();
    if (url !== image.dataset.url) return;
    const source = (image.src = URL.createObjectURL(picture));
    image.decode().catch(() => {}).finally(() => URL.revokeObjectURL(source));
  } catch (error) {
    if (url !== image.dataset.url) return;
    delete image.dataset.url;
    image.removeAttribute("src");
    throw error;
  }
}

function showTemplate(id) {
  visit++;
  main.replaceChildren(document.getElementById(id).content.cloneNode(true));
  announce();
}

function announce() {
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · betahat`;
  heading.tabIndex = -1;
  (main.querySelector("[autofocus]") ?? heading).focus({ preventScroll: true });
  scrollTo(0, 0);
}
