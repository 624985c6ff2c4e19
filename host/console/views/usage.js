// What agents used, and how fast they were.

/** @import { TaskSummary, Usage, View } from "../types.js" */
/** @import { Choice } from "../ui/forms.js" */

import * as admin from "../admin.js";
import { rememberQuery } from "../routes.js";
import { chart } from "../ui/chart.js";
import { fill, h } from "../ui/dom.js";
import { toastError } from "../ui/feedback.js";
import { actorLabel, bytes, count, duration, plural, tenantLabel, words } from "../ui/format.js";
import { agentFilter, scopeOf, select, tenantFilter } from "../ui/forms.js";
import { latest } from "../ui/live.js";
import { download } from "../ui/outside.js";
import { button, empty, facts, muted, padded, pageHeader, panel, table } from "../ui/widgets.js";

const MEASURES = /** @type {const} */ (["turns", "fuel", "requests", "traffic", "tokens"]);
const SAMPLE = 500;
const TOP_ROWS = 20;
/** The upper bounds of the histogram's bars, in microseconds. */
const BOUNDS = [100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6, 1e7, 3e7];

/** The latest days in UTC, oldest first. @param {number} length */
const lastDays = (length) =>
  Array.from({ length }, (_, index) =>
    new Date(Date.now() - (length - 1 - index) * 86_400_000).toISOString().slice(0, 10),
  );

/** @param {string} day */
const dayLabel = (day) => new Date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {{micros: number, turns: number}} used */
const meanTime = ({ micros, turns }) => (turns ? micros / turns : 0);

/** @param {Usage[]} rows */
function totals(rows) {
  const sum = (/** @type {(typeof MEASURES)[number] | "micros"} */ name) =>
    rows.reduce((total, row) => total + row[name], 0);
  return facts(
    [
      ["Turns", count(sum("turns"))],
      ["Mean turn", duration(meanTime({ micros: sum("micros"), turns: sum("turns") }))],
      ["Fuel", count(sum("fuel"))],
      ["Requests", count(sum("requests"))],
      ["Traffic", bytes(sum("traffic"))],
      ["Tokens", count(sum("tokens"))],
    ],
    "figures",
  );
}

/** @param {string[]} days @param {Usage[]} rows @param {(row: Usage) => number} read @param {0 | null} none */
function daily(days, rows, read, none) {
  const values = new Map(rows.map((row) => [row.day, read(row)]));
  return days.map((day) => ({ label: dayLabel(day), value: values.get(day) ?? none }));
}

/** @param {string[]} days @param {Usage[]} rows */
function volumePanel(days, rows) {
  const measure = select(
    "Measure",
    MEASURES.map((name) => [name, words(name)]),
  );
  const body = padded();
  const draw = () => {
    const name = MEASURES[measure.selectedIndex] ?? "turns";
    const scale = name === "traffic" ? { format: bytes, base: 2 } : { format: count };
    fill(body, chart({ title: `${words(name)} by day`, points: daily(days, rows, (row) => row[name], 0), ...scale }));
  };
  measure.addEventListener("change", draw);
  draw();
  return panel("Usage by day", body, measure);
}

/** @param {TaskSummary[]} tasks */
function latencyPanel(tasks) {
  const times = tasks.flatMap(({ micros }) => micros ?? []).sort((a, b) => a - b);
  const title = "Latency of recent tasks";
  if (!times.length) return panel(title, padded(muted("No task in this period has ended a turn.")));
  const percentile = (/** @type {number} */ rank) => duration(times[Math.ceil((times.length * rank) / 100) - 1] ?? 0);
  const points = [...BOUNDS, Infinity].map((bound, index) => {
    const least = BOUNDS[index - 1] ?? 0;
    const open = bound === Infinity;
    return {
      label: open ? `over ${duration(least)}` : `from ${duration(least)} to ${duration(bound)}`,
      tick: open ? "more" : `≤${duration(bound)}`,
      value: times.filter((time) => (time > least || !least) && time <= bound).length,
    };
  });
  const ranks = [50, 95, 99].map((rank) => h("span", {}, muted(`p${rank} `), h("strong", {}, percentile(rank))));
  const note = h("small", {}, `The last turn of the latest ${plural(times.length, "task")}.`);
  return panel(title, padded(chart({ title, points, format: count }), note), h("span", { class: "row" }, ranks));
}

/** @param {string} subject @param {Usage[]} rows @param {(row: Usage) => import("../ui/dom.js").Child} name */
const breakdown = (subject, rows, name) =>
  panel(
    `By ${subject}`,
    table(
      [
        [words(subject), name],
        ["Turns", (row) => count(row.turns), "number"],
        ["Mean turn", (row) => duration(meanTime(row)), "number"],
        ["Fuel", (row) => count(row.fuel), "number"],
        ["Peak memory", (row) => bytes(row.peakMemory), "number minor"],
        ["Requests", (row) => count(row.requests), "number minor"],
        ["Traffic", (row) => bytes(row.traffic), "number minor"],
        ["Tokens", (row) => count(row.tokens), "number minor"],
      ],
      rows.toSorted((a, b) => b.turns - a.turns).slice(0, TOP_ROWS),
    ),
    rows.length > TOP_ROWS && muted(`The busiest ${TOP_ROWS} of ${count(rows.length)}. The CSV has all.`),
  );

/** @type {View} */
export async function usageView({ me, query, signal }) {
  const [tenant, agent] = await Promise.all([tenantFilter(me, query.get("tenant")), agentFilter(query.get("agent"))]);
  const periods = [7, 30, 90].map((days) => /** @type {Choice} */ ([String(days), `${days} days`]));
  const period = select("Period", periods, query.get("days") ?? "30");
  const scope = scopeOf(tenant, agent);
  const filters = () => ({ ...scope(), from: lastDays(Number(period.value))[0] ?? "" });
  const results = h("div", { class: "stack" });

  const load = latest(signal, async (signal) => {
    const days = lastDays(Number(period.value));
    const totalsBy = (/** @type {string} */ by) => admin.usage({ ...filters(), by });
    const [byDay, byAgent, byCaller, { tasks }] = await Promise.all([
      totalsBy("day"),
      totalsBy("tenant,agent"),
      totalsBy("tenant,caller"),
      admin.tasks(scope(), SAMPLE, signal),
    ]);
    signal.throwIfAborted();
    if (!byDay.length) return fill(results, empty("usage", "No turn ran in this period."));
    const mean = chart({
      title: "Mean turn by day",
      points: daily(days, byDay, meanTime, null),
      format: duration,
      line: true,
    });
    fill(
      results,
      totals(byDay),
      volumePanel(days, byDay),
      h(
        "div",
        { class: "columns even" },
        panel("Mean turn by day", padded(mean)),
        latencyPanel(tasks.filter(({ updated }) => updated >= (days[0] ?? ""))),
      ),
      breakdown("agent", byAgent, (row) => h("strong", {}, admin.joinAgentId(row.tenant, row.agent ?? ""))),
      breakdown("caller", byCaller, (row) => [
        h("strong", {}, actorLabel(row.caller ?? "")),
        " ",
        me.operator && muted(tenantLabel(row.tenant ?? "")),
      ]),
    );
  });
  const onchange = () => {
    rememberQuery({ tenant: tenant.value, agent: agent.value, days: period.value });
    load().catch(toastError);
  };
  const save = async () => download(await admin.usageCsv(filters()), "usage.csv");
  await load();
  return h(
    "div",
    { class: "stack" },
    pageHeader("Usage", {
      about: "Totals of the receipts. Days are in UTC.",
      actions: button("Export CSV", save, { icon: "download" }),
    }),
    h("div", { class: "filters", onchange }, period, tenant, agent),
    results,
  );
}
