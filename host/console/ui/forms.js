// Controls, and forms that are sent by script.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Me } from "../types.js" */

import * as admin from "../admin.js";
import { h } from "./dom.js";
import { messageOf, tenantLabel } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {[value: string, label: string]} Choice */

/** What the host takes as the name of an agent or a tenant. */
export const NAME = {
  required: true,
  pattern: "[a-z0-9][a-z0-9_\\-]{0,62}",
  title: "Lower-case letters, digits, - and _",
};

/** @param {Attributes} [attributes] */
export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {Attributes} [attributes] */
export const codeArea = (attributes, text = "") =>
  h("textarea", { class: "mono", rows: 7, autocapitalize: "off", spellcheck: "false", ...attributes }, text);

/** @param {string} label @param {Choice[]} choices @param {string | null} [chosen] */
export const select = (label, choices, chosen) =>
  h(
    "select",
    { "aria-label": label },
    choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** @param {string} label @param {string | null} value */
export function searchBox(label, value) {
  const control = input({ type: "search", placeholder: label, "aria-label": label, value });
  return {
    control,
    element: h("div", { class: "search" }, icon("search"), control, h("kbd", { "aria-hidden": "true" }, "/")),
  };
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

/** @param {HTMLInputElement} control @param {string} label @param {string} hint */
export const checkRow = (control, label, hint) =>
  h("label", { class: "check" }, control, h("span", {}, label, " ", h("small", {}, hint)));

/** The tenants that this key manages. @param {Me} me @returns {Promise<Choice[]>} */
export async function tenantChoices(me) {
  const names = me.operator ? [admin.OPERATOR, ...(await admin.tenants()).map(({ name }) => name)] : [me.tenant];
  return names.map((name) => [name, tenantLabel(name)]);
}

/** Hidden when there is nothing to choose. @param {Me} me @param {string | null} chosen */
export async function tenantFilter(me, chosen) {
  const choices = await tenantChoices(me);
  const control = select("Tenant", [["", "All tenants"], ...choices], chosen);
  control.hidden = choices.length < 2;
  return control;
}

/** Its values are agents' ids. @param {string | null} chosen */
export async function agentFilter(chosen) {
  // A removed agent still has tasks and usage.
  const ids = new Set([...(await admin.agents()).map(({ id }) => id), ...(chosen ? [chosen] : [])]);
  return select("Agent", [["", "All agents"], ...[...ids].map((id) => /** @type {Choice} */ ([id, id]))], chosen);
}

/** Links the two filters, and returns how to read them as a query. @param {HTMLSelectElement} tenant @param {HTMLSelectElement} agent */
export function scopeOf(tenant, agent) {
  const narrow = () => {
    for (const option of agent.options) {
      option.hidden = Boolean(option.value && tenant.value) && admin.splitAgentId(option.value).tenant !== tenant.value;
      if (option.hidden && option.selected) agent.value = "";
    }
  };
  narrow();
  tenant.addEventListener("change", narrow);
  return () => {
    const chosen = agent.value ? admin.splitAgentId(agent.value) : { tenant: tenant.value, name: "" };
    return { tenant: chosen.tenant, agent: chosen.name };
  };
}

/**
 * Shows what `submit` throws above the buttons.
 * @param {Child} fields @param {Child} buttons @param {() => Promise<unknown>} submit
 */
export function form(fields, buttons, submit, problem = "") {
  const alert = h("p", { class: "problem", role: "alert" }, problem);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    alert.textContent = "";
    try {
      await submit();
    } catch (error) {
      alert.textContent = messageOf(error);
    }
    element.ariaBusy = null;
  };
  const element = h("form", { class: "form", onsubmit }, fields, alert, h("div", { class: "buttons" }, buttons));
  return element;
}
