// The operator's list of tenants.

/** @import { Tenant, View } from "../types.js" */

import * as admin from "../admin.js";
import { redraw, route } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { bytes, count, setting, words } from "../ui/format.js";
import { codeArea, field, input, NAME } from "../ui/forms.js";
import { live } from "../ui/live.js";
import { badge, button, empty, facts, muted, pageHeader, table } from "../ui/widgets.js";

const SOURCES = { config: "agentyard.toml", api: "The API", implied: "Defaults" };
const SETTINGS_HINT = "The keys of [tenants.NAME], as TOML. Empty for the defaults.";

function openNewTenant() {
  const [name, settings] = [input(NAME), codeArea()];
  openDialog({
    title: "New tenant",
    body: [field("Name", name), field("Settings", settings, SETTINGS_HINT)],
    action: "Create tenant",
    async submit() {
      // The same request would replace an existing tenant's settings.
      if ((await admin.tenants()).some((tenant) => tenant.name === name.value)) throw new Error("That name is taken.");
      await admin.putTenant(name.value, settings.value);
      toast(`Created ${name.value}.`);
      redraw();
    },
  });
}

/** @param {Tenant} tenant */
function openSettings({ name, source, settings, quotas }) {
  const title = `Settings of ${name}`;
  const current = facts(
    Object.entries(quotas).map(([quota, value]) => [words(quota), setting(quota, value)]),
    "grid",
  );
  if (source === "config") {
    openDialog({ title, body: [current, muted("These are set in agentyard.toml.")], action: "Close" });
    return;
  }
  const text = codeArea({}, settings);
  const submit = () => admin.putTenant(name, text.value).then(redraw);
  openDialog({ title, body: [current, field("Settings", text, SETTINGS_HINT)], action: "Save", submit });
}

/** @param {Tenant} tenant */
function confirmSuspension({ name, suspended }) {
  const action = suspended ? "Resume" : "Suspend";
  const effect = suspended
    ? "Its agents and keys work again."
    : "Its calls and keys are refused, and its running turns are stopped. Its data is kept.";
  openDialog({
    title: `${action} ${name}?`,
    body: h("p", {}, effect),
    action,
    danger: !suspended,
    submit: () => admin.setSuspended(name, !suspended).then(redraw),
  });
}

/** @param {Tenant} tenant */
function actionsOf(tenant) {
  const action = tenant.suspended ? "Resume" : "Suspend";
  return [
    button("Settings", () => openSettings(tenant), { kind: "small", name: `Settings of ${tenant.name}` }),
    button(action, () => confirmSuspension(tenant), { kind: "small", name: `${action} ${tenant.name}` }),
  ];
}

/** @param {Tenant[]} tenants */
const tenantTable = (tenants) =>
  table(
    [
      ["Tenant", ({ name }) => h("a", { href: route(["agents"], { tenant: name }) }, h("strong", {}, name))],
      ["Status", ({ suspended }) => badge(suspended ? "suspended" : "active")],
      ["Settings from", ({ source }) => muted(SOURCES[source]), "minor"],
      ["Agents", ({ used }) => count(used.agents), "number minor"],
      ["Storage", ({ used }) => bytes(used.storage), "number minor"],
      ["Fuel today", ({ used }) => count(used.fuelToday), "number minor"],
      ["Tokens today", ({ used }) => count(used.tokensToday), "number minor"],
      ["", actionsOf, "end"],
    ],
    tenants,
  );

/** @type {View} */
export async function tenantsView({ signal }) {
  const list = await live(signal, admin.tenants, (tenants) =>
    tenants.length ? h("div", { class: "panel" }, tenantTable(tenants)) : empty("tenants", "No tenants yet."),
  );
  const actions = button("New tenant", openNewTenant, { kind: "primary", icon: "plus" });
  return h(
    "div",
    { class: "stack" },
    pageHeader("Tenants", { about: "Each sees only its own agents, tasks and keys.", actions }),
    list.element,
  );
}
