// Stores typed text in the browser until the server has saved it, so that it survives a reload or a new sign-in.
import { decidedIds, isFreshNavigation, readJson, selectAll, writeJson } from "./dom.js";

const getKey = (name) => `draft:${document.body.dataset.actor}:${name}`;
const listFields = (form) => selectAll("textarea, input:not([type=hidden])", form);
const editDialog = document.getElementById("edit");
const editForm = editDialog?.querySelector("form");
const isRefusedEdit = editDialog?.hasAttribute("data-opens");

function saveDraft(form) {
  const key = getKey(form.dataset.draft);
  // With the version, a restored edit is still refused if the proposal has changed since it was begun.
  const fields = [...listFields(form), ...selectAll("[name=version]", form)];
  const hasChanged = (isRefusedEdit && form === editForm) || fields.some((field) => field.value !== field.defaultValue);
  if (hasChanged) writeJson(localStorage, key, Object.fromEntries(fields.map((field) => [field.name, field.value])));
  else localStorage.removeItem(key);
  if (form === editForm) document.querySelector("[data-draft-notice]").hidden = !hasChanged;
}

function restoreDraft(form) {
  const draft = readJson(localStorage, getKey(form.dataset.draft));
  for (const [name, value] of Object.entries(draft ?? {})) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  if (draft && form === editForm) {
    document.querySelector("[data-draft-notice]").hidden = false;
    editDialog.showPopover();
  }
}

// A page with a notice confirms the form that was submitted just before it.
if (sessionStorage.submittedDraft && decidedIds.length && isFreshNavigation) {
  localStorage.removeItem(sessionStorage.submittedDraft);
}
delete sessionStorage.submittedDraft;

for (const form of selectAll("[data-draft]")) {
  if (form === editForm && isRefusedEdit) {
    saveDraft(form);
    editDialog.showPopover();
  } else restoreDraft(form);
  form.addEventListener("input", () => saveDraft(form));
  form.addEventListener("submit", () => (sessionStorage.submittedDraft = getKey(form.dataset.draft)));
}

document.querySelector("[data-discards-draft]")?.addEventListener("click", () => {
  localStorage.removeItem(getKey(editForm.dataset.draft));
});

// Approving the stored text while an edit is unsaved would leave the edit behind.
for (const button of selectAll("[data-approves]")) {
  button.addEventListener("click", (event) => {
    if (!localStorage.getItem(getKey(`edit:${button.dataset.approves}`))) return;
    event.preventDefault();
    if (!editDialog) return button.closest("[data-row]").querySelector("h2 a").click();
    editDialog.querySelector("[data-blocked-approval]").hidden = false;
    editDialog.showPopover();
  });
}
