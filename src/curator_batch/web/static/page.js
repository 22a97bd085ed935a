// The entry point. Every page also works without scripts.
import "./drafts.js";
import "./keyboard.js";
import { selectAll } from "./dom.js";

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  // A second click would only get a conflict with the first.
  if (form.method === "post" && form.dataset.sent) event.preventDefault();
  form.dataset.sent = "yes";
});

// A page from the back-forward cache shows statuses and filters that may have changed.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

// The response to a refused form takes its card's URL, so that a reload or Back does not post again.
if (document.body.dataset.url) history.replaceState(null, "", document.body.dataset.url);

for (const element of selectAll("[data-loads]")) {
  const response = await fetch(element.dataset.loads).catch(() => null);
  if (response?.ok) element.innerHTML = await response.text();
  else element.firstElementChild.textContent = "The excerpts could not be loaded.";
}
