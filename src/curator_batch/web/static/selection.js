// The bulk selection, stored by proposal id so that it survives paging, reloads and changes to the list.
import { decidedIds, isFreshNavigation, readJson, selectAll, writeJson } from "./dom.js";

const STORAGE_KEY = `selection:${document.body.dataset.actor}`;
const bulkForm = document.getElementById("bulk");
const checkboxes = selectAll("input[type=checkbox][name=id]");
const selectedIds = new Set(readJson(sessionStorage, STORAGE_KEY));

export const hasSelection = () => Boolean(bulkForm) && selectedIds.size > 0;

function renderSelection() {
  writeJson(sessionStorage, STORAGE_KEY, [...selectedIds]);
  if (!bulkForm) return;
  for (const checkbox of checkboxes) checkbox.checked = selectedIds.has(checkbox.value);
  const visibleCount = checkboxes.filter((checkbox) => checkbox.checked).length;
  const hiddenCount = selectedIds.size - visibleCount;
  const label = `${selectedIds.size} selected${hiddenCount ? `, ${hiddenCount} not on this page` : ""}`;
  bulkForm.classList.toggle("idle", !selectedIds.size);
  bulkForm.querySelector("[data-count]").textContent = selectedIds.size ? label : "Select all on this page";
  bulkForm.querySelector("[data-selects-all]").checked = visibleCount === checkboxes.length;
  if (bulkForm.elements.every_match && visibleCount < checkboxes.length) bulkForm.elements.every_match.checked = false;
}

document.addEventListener("change", ({ target }) => {
  const isForAll = target.matches("[data-selects-all], [name=every_match]:checked");
  for (const checkbox of isForAll ? checkboxes : checkboxes.filter((checkbox) => checkbox === target)) {
    selectedIds[target.checked ? "add" : "delete"](checkbox.value);
  }
  renderSelection();
});

bulkForm?.querySelector("[data-clears-selection]").addEventListener("click", () => {
  selectedIds.clear();
  renderSelection();
});

bulkForm?.addEventListener("formdata", ({ formData }) => {
  formData.delete("id");
  if (!formData.has("every_match")) for (const id of selectedIds) formData.append("id", id);
});

const excludedIds = document.querySelector("[data-excluded]")?.dataset.excluded.split(" ") ?? [];
if (isFreshNavigation) for (const id of [...decidedIds, ...excludedIds]) selectedIds.delete(id);
renderSelection();
