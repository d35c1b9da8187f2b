// An error appears beside the field that its message names, or else beside the control that was used.

let count = 0;

export function clearErrors(scope) {
  for (const note of scope.querySelectorAll(".error")) note.remove();
  for (const field of scope.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  }
}

export function showError(scope, error) {
  const note = Object.assign(document.createElement("p"), { className: "error", id: `error-${++count}` });
  note.setAttribute("role", "alert");
  const asCode = (textContent) => Object.assign(document.createElement("code"), { textContent });
  note.append(...error.message.split(/`([^`]+)`/).map((part, place) => (place % 2 ? asCode(part) : part)));
  const field = error.field ?? (error.status === 422 ? namedField(scope, error.message) : null);
  if (field) {
    field.closest("details")?.setAttribute("open", "");
    field.closest("label").after(note);
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", note.id);
    field.focus();
  } else if (scope.matches("form")) {
    const button = scope.querySelector(".primary");
    (button.closest(".row") ?? button).after(note);
  } else {
    scope.append(note);
  }
}

// The API writes a field of a request as `name`, and a column as 'name'.
function namedField(scope, message) {
  const spellings = ({ name, dataset: { column } }) =>
    column === undefined ? [`\`${name}\``, `\`spec.${name}\``] : [`'${column}'`];
  const fields = scope.querySelectorAll(".field > :is([name], [data-column]):enabled");
  return [...fields].find((field) => spellings(field).some((spelling) => message.includes(spelling)));
}
