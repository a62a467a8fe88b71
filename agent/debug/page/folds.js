// Parts that fold away, and stay as the user left them for as long as the tab lives.

import { el } from "./dom.js";

// A browser that is set to keep no site data throws on any use of its storage.
function remembered() {
  try {
    return Object.entries(JSON.parse(sessionStorage.folds));
  } catch {
    return [];
  }
}

const choices = new Map(remembered());

function remember({ target }) {
  choices.set(target.dataset.key, target.open);
  try {
    sessionStorage.folds = JSON.stringify(Object.fromEntries(choices));
  } catch {
    // The choice then lasts until a reload.
  }
}

document.addEventListener("toggle", remember, { capture: true });

export function fold({ key, open = false, shape = "fold" }, summary, ...body) {
  return el(`details.${shape}`, { key, open: choices.get(key) ?? open }, el("summary", summary), body);
}
