// Modal dialogs.

/** @import { Child } from "./dom.js" */

import { append, h } from "./dom.js";
import { toastError } from "./feedback.js";
import { form } from "./forms.js";
import { button } from "./widgets.js";

/**
 * Closes when `submit` succeeds, and stays open with the error when it does not. With no `submit` it only tells.
 * @param {{title: string, body: Child, action: string, danger?: boolean, submit?: () => Promise<unknown>}} content
 */
export function openDialog({ title, body, action, danger, submit }) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title));
  dialog.addEventListener("close", () => dialog.remove());
  const buttons = [
    submit && button("Cancel", () => dialog.close()),
    h("button", { type: "submit", class: `button ${danger ? "danger" : "primary"}` }, action),
  ];
  const finish = async () => {
    try {
      await submit?.();
    } catch (error) {
      if (!dialog.open) toastError(error);
      throw error;
    }
    dialog.close();
  };
  append(dialog, form(body, buttons, finish));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
