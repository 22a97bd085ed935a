// Keyboard shortcuts, and the focused row of a list.
import { decidedIds, isFreshNavigation, readJson, selectAll, writeJson } from "./dom.js";
import { hasSelection } from "./selection.js";

const rows = selectAll("[data-row]");
const getFocusedRow = () => document.activeElement.closest("[data-row]");

function focusRow(index) {
  const row = rows[Math.max(0, Math.min(index, rows.length - 1))];
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

/** Return true if `key` had an effect. */
function handleKey(key) {
  if (rows.length && (key === "j" || key === "k")) {
    focusRow(rows.indexOf(getFocusedRow()) + (key === "j" ? 1 : -1));
    return true;
  }
  if (key === "k") {
    history.back();
    return true;
  }
  // A selection takes precedence. A row's keys work only while it has the focus.
  const bulkButtons = hasSelection() ? selectAll("[data-bulk-key]") : [];
  const target =
    bulkButtons.find((button) => button.dataset.bulkKey === key) ??
    selectAll("[data-key]").find(
      (element) => element.dataset.key === key && [null, getFocusedRow()].includes(element.closest("[data-row]")),
    );
  if (target?.type === "search") target.select();
  else target?.click();
  return Boolean(target);
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  // A key that is held down must not approve one card after another.
  const isRepeat = event.repeat && !(rows.length && "jk".includes(event.key));
  if (isTyping || isChord || isRepeat || document.querySelector(":popover-open")) return;
  if (handleKey(event.key === "Enter" && event.target.matches("[data-row]") ? "o" : event.key)) event.preventDefault();
});

document.addEventListener("focusin", () => {
  const row = getFocusedRow();
  if (row) writeJson(sessionStorage, "focus", { path: location.pathname, id: row.dataset.row, index: rows.indexOf(row) });
});

// After an undo, focus the restored row. After a decision or Back, focus the last row, or the one that replaced it.
const lastFocus = readJson(sessionStorage, "focus");
const isReturn = lastFocus?.path === location.pathname && (decidedIds.length || !isFreshNavigation);
const findRow = (ids) => rows.findIndex((row) => ids.includes(row.dataset.row));
const indexes = [isFreshNavigation ? findRow(decidedIds) : -1, ...(isReturn ? [findRow([lastFocus.id]), lastFocus.index] : [])];
const index = indexes.find((candidate) => candidate >= 0);
if (rows.length && index !== undefined) focusRow(index);
