// The audit log.

/** @import { AuditRecord, View } from "../types.js" */

import * as admin from "../admin.js";
import { rememberQuery, taskRoute } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { toastError } from "../ui/feedback.js";
import { actorLabel, dateTime, exact, shortId, tenantLabel } from "../ui/format.js";
import { searchBox, tenantFilter } from "../ui/forms.js";
import { latest } from "../ui/live.js";
import { codeBlock, empty, fold, muted, pageHeader, table } from "../ui/widgets.js";

const LIMIT = 1000;

/** @param {AuditRecord} record */
const detailOf = ({ detail, task, remedy }) => [
  detail,
  task && [" ", h("a", { class: "mono", href: taskRoute(task) }, shortId(task))],
  remedy && fold("What would allow it", codeBlock(remedy, "these lines")),
];

/** @param {AuditRecord[]} records */
const auditTable = (records) =>
  table(
    [
      ["Time", ({ time }) => muted(dateTime(time)), "tight"],
      [
        "Action",
        ({ action }) => h("span", { class: `kind ${/refus|denied/.test(action) ? "bad" : "plain"}` }, action),
        "tight",
      ],
      ["Subject", ({ tenant, agent }) => (agent ? admin.joinAgentId(tenant, agent) : tenantLabel(tenant)), "tight"],
      ["By", ({ by }) => by && muted(actorLabel(by)), "tight"],
      ["Detail", detailOf, "prose"],
    ],
    records,
  );

/** @type {View} */
export async function auditView({ me, query, signal }) {
  const search = searchBox("Search records", query.get("q"));
  const tenant = await tenantFilter(me, query.get("tenant"));
  const results = h("div");
  /** @type {AuditRecord[]} */
  let records = [];

  function draw() {
    const wanted = search.control.value.trim().toLowerCase();
    const shown = records.filter((record) => Object.values(record).join(" ").toLowerCase().includes(wanted));
    fill(
      results,
      shown.length ? h("div", { class: "panel records" }, auditTable(shown)) : empty("audit", "No records."),
    );
  }

  const load = latest(signal, async (signal) => {
    const found = await admin.audit({ tenant: tenant.value, limit: LIMIT });
    signal.throwIfAborted();
    records = found.reverse();
    draw();
  });
  search.control.addEventListener("input", draw);
  tenant.addEventListener("change", () => load().catch(toastError));
  const oninput = () => rememberQuery({ q: search.control.value, tenant: tenant.value });
  await load();
  return h(
    "div",
    { class: "stack" },
    pageHeader("Audit log", { about: `The latest ${exact(LIMIT)} changes and refusals, newest first.` }),
    h("div", { class: "filters", oninput }, search.element, tenant),
    results,
  );
}
