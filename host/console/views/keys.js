// Making and revoking keys.

/** @import { Key, View } from "../types.js" */

import * as admin from "../admin.js";
import { redraw, rememberQuery } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { toast, toastError } from "../ui/feedback.js";
import { tenantLabel } from "../ui/format.js";
import { checkRow, field, input, select, tenantChoices } from "../ui/forms.js";
import { latest } from "../ui/live.js";
import { badge, button, codeBlock, empty, muted, pageHeader, table, tags, when } from "../ui/widgets.js";

const ABILITIES = {
  call: "Send messages to agents.",
  deploy: "Upload agents and roll them back.",
  metrics: "Read /metrics.",
  admin: "All of these, and manage keys and read every task.",
};

/** @param {HTMLInputElement} control */
const listIn = (control) => control.value.split(/[\s,]+/).filter(Boolean);

/** @param {string} tenant */
function openNewKey(tenant) {
  const name = input({ required: true });
  const agents = input({ placeholder: "All" });
  const scopes = input({ placeholder: "None" });
  const expiry = select(
    "Expires",
    [
      ["30d", "In 30 days"],
      ["90d", "In 90 days"],
      ["365d", "In a year"],
      ["", "Never"],
    ],
    "90d",
  );
  const abilities = Object.entries(ABILITIES).map(([value, hint]) => ({
    hint,
    box: input({ type: "checkbox", value, checked: value === "call" }),
  }));
  openDialog({
    title: `New key for ${tenant === admin.OPERATOR ? "the operator" : tenant}`,
    action: "Create key",
    body: [
      h(
        "div",
        { class: "pair" },
        field("Name", name, "Keys with one name share their tasks."),
        field("Expires", expiry),
      ),
      h(
        "fieldset",
        {},
        h("legend", {}, "Can"),
        abilities.map(({ box, hint }) => checkRow(box, box.value, hint)),
      ),
      h("div", { class: "pair" }, field("Agents", agents, "Names, separated by commas."), field("Scopes", scopes)),
    ],
    async submit() {
      const can = abilities.filter(({ box }) => box.checked).map(({ box }) => box.value);
      if (!can.length) throw new Error("Choose what the key can do.");
      const wanted = {
        name: name.value.trim(),
        can,
        agents: listIn(agents),
        scopes: listIn(scopes),
        expiresIn: expiry.value || undefined,
      };
      const { key } = await admin.makeKey(tenant, wanted);
      const body = [h("p", {}, "Copy it now. The host cannot show it again."), codeBlock(key, "the key")];
      openDialog({ title: `Key for ${wanted.name}`, body, action: "Done" }).addEventListener("close", redraw);
    },
  });
}

/** @param {Key} key */
function confirmRevocation(key) {
  openDialog({
    title: `Revoke this key of ${key.name}?`,
    body: h("p", {}, "Whoever uses ", h("code", {}, key.id), " is refused from now on. This cannot be undone."),
    action: "Revoke",
    danger: true,
    async submit() {
      await admin.revokeKey(key);
      toast("The key is revoked.");
      redraw();
    },
  });
}

/** @param {Key} key */
function expiryOf({ expires }) {
  if (!expires) return muted("Never");
  return Date.parse(expires) < Date.now() ? badge("expired") : muted(when(expires));
}

/** @param {Key[]} keys */
const keyTable = (keys) =>
  table(
    [
      ["Name", (key) => h("strong", {}, key.name)],
      ["Id", (key) => h("code", { class: "muted" }, key.id), "minor"],
      ["Can", (key) => tags(key.can)],
      ["Agents", (key) => key.agents.join(", ") || muted("All"), "minor"],
      ["Scopes", (key) => key.scopes.join(", ") || muted("None"), "minor"],
      ["Created", (key) => muted(when(key.created)), "minor"],
      ["Expires", expiryOf, "minor"],
      [
        "",
        (key) => button("Revoke", () => confirmRevocation(key), { kind: "small", name: `Revoke ${key.name}` }),
        "end",
      ],
    ],
    keys,
  );

/** @type {View} */
export async function keysView({ me, query, signal }) {
  const tenant = select("Tenant", await tenantChoices(me), query.get("tenant"));
  tenant.hidden = tenant.length < 2;
  const results = h("div");
  const load = latest(signal, async (signal) => {
    const keys = await admin.keys(tenant.value);
    signal.throwIfAborted();
    fill(
      results,
      keys.length
        ? h("div", { class: "panel" }, keyTable(keys))
        : empty("keys", `${tenantLabel(tenant.value)} has no keys.`),
    );
  });
  tenant.addEventListener("change", () => {
    rememberQuery({ tenant: tenant.value });
    load().catch(toastError);
  });
  await load();
  const actions = [tenant, button("New key", () => openNewKey(tenant.value), { kind: "primary", icon: "plus" })];
  return h(
    "div",
    { class: "stack" },
    pageHeader("Keys", { about: "Who may call, deploy and manage.", actions }),
    results,
  );
}
