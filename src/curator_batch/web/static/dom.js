export const selectAll = (selector, parent = document) => [...parent.querySelectorAll(selector)];

export const readJson = (storage, key) => JSON.parse(storage.getItem(key));

export const writeJson = (storage, key, value) => storage.setItem(key, JSON.stringify(value));

/** The proposals that the decision which led to this page changed. */
export const decidedIds = document.querySelector(".notice")?.dataset.proposals.split(" ") ?? [];

/** False after Back or a reload, when the page's notice describes an earlier decision. */
export const isFreshNavigation = performance.getEntriesByType("navigation")[0]?.type === "navigate";
