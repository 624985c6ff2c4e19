// Every agent that the key may see.

/** @import { Agent, View } from "../types.js" */

import * as admin from "../admin.js";
import { agentRoute, rememberQuery } from "../routes.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { searchBox, tenantFilter } from "../ui/forms.js";
import { live } from "../ui/live.js";
import { badge, button, callout, empty, muted, pageHeader, tags } from "../ui/widgets.js";
import { openUpload } from "./upload.js";
import { liveVersion, waitingVersion } from "./versions.js";

/** A letter on a colour that follows from the agent's id. @param {Agent} agent */
export function avatar({ id, name }) {
  const hue = [...id].reduce((sum, letter) => (sum * 37 + letter.charCodeAt(0)) % 360, 0);
  return h("span", { class: "avatar", "--hue": hue, "aria-hidden": "true" }, name.charAt(0).toUpperCase());
}

/** @param {Agent} agent */
function tile(agent) {
  const version = liveVersion(agent);
  const lacking = agent.asked.filter((ask) => !ask.granted).length;
  const name = h(
    "a",
    { class: "cover", href: agentRoute(agent.id), "aria-label": agent.id },
    agent.title || agent.name,
  );
  return h(
    "li",
    { class: "tile" },
    h(
      "header",
      {},
      avatar(agent),
      h("div", { class: "grow" }, h("h2", {}, name), h("code", {}, agent.id)),
      badge(agent.status),
    ),
    agent.problem
      ? h("p", { class: "clamp error" }, agent.problem)
      : h(
          "p",
          { class: "clamp muted" },
          agent.description || (agent.status === "waiting" && "Not served until it is approved."),
        ),
    h(
      "footer",
      {},
      tags(agent.skills.slice(0, 3).map((skill) => skill.name)),
      lacking > 0 && badge("not-granted", `${lacking} not granted`),
      muted(agent.source === "folder" ? "Folder" : version ? `Version ${version.number}` : "Upload"),
    ),
  );
}

/** @param {Agent[]} agents @param {boolean} operator */
function approvals(agents, operator) {
  const rows = agents.flatMap((agent) => {
    const version = waitingVersion(agent);
    if (!version) return [];
    const link = h("a", { href: agentRoute(agent.id) }, `Review ${agent.id}`);
    return h("li", {}, link, " ", muted(`Version ${version.number}, with ${plural(version.changes.length, "change")}`));
  });
  const title = operator ? "Waiting for your approval" : "Waiting for the operator's approval";
  return rows.length > 0 && callout("warn", "wait", title, h("ul", {}, rows));
}

/** @type {View} */
export async function agentsView({ me, query, signal }) {
  const search = searchBox("Search agents", query.get("q"));
  const tenant = await tenantFilter(me, query.get("tenant"));

  /** @param {Agent} agent */
  function matches({ id, title, description, skills, tenant: owner }) {
    const text = [id, title, description, ...skills.flatMap((skill) => [skill.name, ...(skill.tags ?? [])])].join(" ");
    return (
      (!tenant.value || owner === tenant.value) &&
      text.toLowerCase().includes(search.control.value.trim().toLowerCase())
    );
  }

  const list = await live(signal, admin.agents, (agents) => {
    const shown = agents.filter(matches);
    if (shown.length)
      return [approvals(shown, me.operator), h("ul", { class: "tiles", "aria-label": "Agents" }, shown.map(tile))];
    return agents.length
      ? empty("search", "No agent matches.")
      : empty("upload", "No agents yet. Drop a .wasm file on this page, with its .toml if it has one.");
  });
  const oninput = () => {
    rememberQuery({ q: search.control.value, tenant: tenant.value });
    list.repaint();
  };
  return h(
    "div",
    { class: "stack" },
    pageHeader("Agents", {
      about: "Drop a .wasm file anywhere to upload it.",
      actions: button("Upload agent", () => openUpload(me), { kind: "primary", icon: "upload" }),
    }),
    h("div", { class: "filters", oninput }, search.element, tenant),
    list.element,
  );
}
