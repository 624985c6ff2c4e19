// Searching tasks.

/** @import { TaskSummary, View } from "../types.js" */
/** @import { Choice } from "../ui/forms.js" */

import * as admin from "../admin.js";
import { rememberQuery, taskRoute } from "../routes.js";
import { h, refill } from "../ui/dom.js";
import { toastError } from "../ui/feedback.js";
import { actorLabel, duration, shortId, words } from "../ui/format.js";
import { agentFilter, scopeOf, searchBox, select, tenantFilter } from "../ui/forms.js";
import { latest, poll } from "../ui/live.js";
import { badge, button, empty, muted, pageHeader, table, when } from "../ui/widgets.js";

const PAGE = 50;
const STATES = [
  "submitted",
  "working",
  "input-required",
  "auth-required",
  "completed",
  "replied",
  "failed",
  "rejected",
  "canceled",
];

/** @param {TaskSummary[]} tasks */
const taskTable = (tasks) =>
  table(
    [
      ["Task", ({ id }) => h("a", { class: "cover mono", href: taskRoute(id), title: id }, shortId(id)), "tight"],
      ["Agent", ({ agent }) => h("strong", {}, agent)],
      ["State", ({ state }) => badge(state)],
      ["Caller", ({ caller }) => muted(actorLabel(caller)), "minor"],
      ["Turns", ({ turns }) => turns, "number minor"],
      ["Last turn", ({ micros }) => (micros === null ? muted("–") : duration(micros)), "number minor"],
      ["Updated", ({ updated }) => muted(when(updated)), "number minor"],
    ],
    tasks,
  );

/** @type {View} */
export async function tasksView({ me, query, signal }) {
  const search = searchBox("Search by task id, caller, context or first message", query.get("q"));
  const [tenant, agent] = await Promise.all([tenantFilter(me, query.get("tenant")), agentFilter(query.get("agent"))]);
  const states = STATES.map((name) => /** @type {Choice} */ ([name, words(name)]));
  const state = select("State", [["", "All states"], ...states], query.get("state"));
  const scope = scopeOf(tenant, agent);
  const filters = () => ({ ...scope(), state: state.value, q: search.control.value.trim() });
  const results = h("div", { class: "stack" });
  /** @type {Awaited<ReturnType<typeof admin.tasks>> | undefined} */
  let shown;
  let paged = false;

  /** @param {NonNullable<typeof shown>} found */
  function show(found) {
    if (JSON.stringify(found) === JSON.stringify(shown)) return;
    shown = found;
    const nothing = Object.values(filters()).some(Boolean)
      ? empty("search", found.next ? "None of the latest tasks matches." : "No task matches.")
      : empty("tasks", "No tasks yet. Send an agent a message in the playground.");
    refill(
      results,
      found.tasks.length ? h("div", { class: "panel" }, taskTable(found.tasks)) : nothing,
      found.next && h("div", { class: "row centre" }, button("Load older tasks", loadOlder)),
    );
  }

  const load = latest(signal, async (signal) => {
    paged = false;
    show(await admin.tasks(filters(), PAGE, signal));
  });

  async function loadOlder() {
    const before = shown;
    if (!before) return;
    paged = true;
    const { tasks, next } = await admin.tasks(filters(), PAGE, signal, before.next);
    if (!paged || shown !== before) return;
    show({ tasks: [...before.tasks, ...tasks], next });
    // The keyboard carries on from the first new row.
    results.querySelectorAll("a")[before.tasks.length]?.focus({ preventScroll: true });
  }

  function onchange() {
    if (signal.aborted) return;
    rememberQuery({ q: search.control.value, tenant: tenant.value, agent: agent.value, state: state.value });
    shown = undefined;
    load().catch(toastError);
  }

  let typing = 0;
  search.control.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(onchange, 200);
  });
  for (const control of [tenant, agent, state]) control.addEventListener("change", onchange);
  await load();
  // Rows hold still under the pointer, and a search of text is too costly to repeat unasked.
  poll(signal, async () => {
    if (!paged && !filters().q && !results.querySelector("tbody:hover")) await load();
  });
  return h(
    "div",
    { class: "stack" },
    pageHeader("Tasks", { about: "Newest first. Open one to see what happened, and why." }),
    h("div", { class: "filters" }, search.element, tenant, agent, state),
    results,
  );
}
