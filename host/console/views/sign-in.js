// Asks for an admin key.

import * as admin from "../admin.js";
import { HostError } from "../http.js";
import { keepKey } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { field, form, input } from "../ui/forms.js";
import { brand } from "../ui/icons.js";

/** @param {string} key */
async function check(key) {
  const unknown = new Error("The host does not know this key. It may have expired or been revoked.");
  // Anything else cannot go in a header.
  if (!/^[!-~]+$/.test(key)) throw unknown;
  const me = await admin.identify(key).catch((error) => {
    throw error instanceof HostError && error.status === 401 ? unknown : error;
  });
  if (!me.can.includes("admin")) throw new Error(`The console needs an admin key. This one can: ${me.can.join(", ")}.`);
  return me;
}

/** @param {string} notice @returns {Promise<import("../types.js").Me>} */
export function askForKey(notice) {
  return new Promise((resolve) => {
    const key = input({ type: "password", required: true });
    const submit = async () => {
      const me = await check(key.value.trim());
      keepKey(key.value.trim());
      resolve(me);
    };
    const action = h("button", { type: "submit", class: "button primary grow" }, "Sign in");
    const card = h(
      "div",
      { class: "panel" },
      h("h1", {}, "Sign in to the console"),
      form(field("Admin key", key, "It is kept in this tab only."), action, submit, notice),
    );
    const hint = h(
      "p",
      { class: "muted" },
      "On the host, ",
      h("code", {}, "agentyard console"),
      " prints a sign-in link.",
    );
    document.title = "Sign in · agentyard";
    fill(document.body, h("main", { class: "sign-in" }, brand(), card, hint));
    key.focus();
  });
}
