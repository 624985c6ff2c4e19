// Passing notes at the foot of the page.

import { h } from "./dom.js";
import { messageOf } from "./format.js";

const offline = h("div", { class: "toast bad", hidden: true });

export const feedbackArea = h("div", { class: "toasts", role: "status" }, offline);

/** @param {string} text @param {"good" | "bad"} [tone] */
export function toast(text, tone = "good") {
  const note = h("div", { class: `toast ${tone}` }, text);
  feedbackArea.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10_000 : 4000);
}

/** @param {unknown} error */
export const toastError = (error) => toast(messageOf(error), "bad");

/** Says why the page is not keeping up, or with `null` that it is again. @param {unknown} error */
export function markStale(error) {
  offline.hidden = error === null;
  offline.textContent = error === null ? "" : `This page may be out of date. ${messageOf(error)}`;
}
