// One task: what happened, why, and what it cost.

/** @import { Entry, Receipt, Trace, View } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Turn } from "./turns.js" */

import * as admin from "../admin.js";
import { agentRoute, route, taskRoute } from "../routes.js";
import { h } from "../ui/dom.js";
import { actorLabel, bytes, count, dateTime, duration, plural, shortDigest, shortId } from "../ui/format.js";
import { live } from "../ui/live.js";
import { download } from "../ui/outside.js";
import {
  badge,
  button,
  callout,
  codeBlock,
  copyable,
  facts,
  fold,
  muted,
  padded,
  pageHeader,
  panel,
  table,
  toneOf,
} from "../ui/widgets.js";
import { entryDetail, isFault, kindLabel } from "./entries.js";
import { flatten, isLast, turnName, turnsOf } from "./turns.js";
import { waterfall } from "./waterfall.js";

const SHOWN_FAULTS = 5;
const SHOWN_STDERR = 8;
const ENDED = new Set(["completed", "replied", "failed", "rejected", "canceled"]);

/** @type {(task: Trace) => boolean} */
const hasEnded = (task) => ENDED.has(task.state) && task.children.every(hasEnded);

/** @type {(task: Trace) => number} */
const descendants = (task) => task.children.reduce((sum, child) => sum + 1 + descendants(child), 0);

/** @type {(task: Trace) => {task: Trace, entry: Entry}[]} */
const faultsOf = (task) => [
  ...task.timeline.filter(isFault).map((entry) => ({ task, entry })),
  ...task.children.flatMap(faultsOf),
];

/** A trap says little, and a panic's message is on stderr. @param {Trace} task @param {Entry} crash */
function lastWords({ timeline }, crash) {
  const before = timeline.slice(0, timeline.indexOf(crash));
  const turn = before.slice(before.findLastIndex(({ kind }) => kind === "message") + 1);
  const lines = turn.filter(({ kind }) => kind === "stderr").slice(-SHOWN_STDERR);
  return lines.length > 0 && codeBlock(lines.map(({ text }) => text).join("\n"), "its last lines on stderr");
}

/** The cause, ahead of the timeline that holds it. @param {Trace} root */
function diagnosis(root) {
  const failed = toneOf(root.state) === "bad";
  const distinct = new Map(faultsOf(root).map((fault) => [`${fault.task.agent} ${fault.entry.text}`, fault]));
  // What stopped a turn comes before what was only refused.
  const faults = [...distinct.values()].sort(
    (a, b) => Number(a.entry.kind === "refused") - Number(b.entry.kind === "refused"),
  );
  if (!failed && !faults.length) return null;
  const items = faults
    .slice(0, SHOWN_FAULTS)
    .map(({ task, entry }) =>
      h(
        "li",
        {},
        h(
          "p",
          {},
          kindLabel(entry),
          " ",
          task !== root && [h("a", { href: taskRoute(task.id) }, task.agent), ": "],
          entry.text,
        ),
        entry.kind === "crash" && lastWords(task, entry),
        entry.kind === "refused" ? entryDetail(entry) : entry.detail && fold("Backtrace", entryDetail(entry)),
      ),
    );
  return callout(
    failed ? "bad" : "warn",
    "alert",
    failed ? "Why it did not complete" : "What went wrong along the way",
    failed &&
      !faults.some(({ entry }) => entry.text === root.reason) &&
      h("p", { class: "text" }, root.reason || "It gave no reason."),
    items.length > 0 && h("ul", { class: "faults" }, items),
    faults.length > SHOWN_FAULTS && muted(`The timeline has ${faults.length - SHOWN_FAULTS} more.`),
  );
}

/** @param {Trace} root @param {Turn[]} turns */
function receipts(root, turns) {
  /** @type {{name: Child, state?: Child, used?: Receipt}[]} */
  const rows = turns
    .flatMap((turn) => flatten(turn))
    .map(({ turn, depth }) => ({
      name: h(
        "span",
        { class: depth ? "branch nested" : "branch", "--depth": depth },
        depth ? h("a", { href: taskRoute(turn.task.id) }, turn.task.agent) : turn.task.agent,
        " ",
        muted(turnName(turn)),
      ),
      state: isLast(turn) && badge(turn.task.state),
      used: turn.receipt?.ended ? turn.receipt : undefined,
    }));
  if (rows.length > 1) rows.push({ name: h("strong", {}, "Total"), used: root.total });
  /** @type {(name: keyof Receipt, format: (value: number) => string) => (row: {used?: Receipt}) => Child} */
  const cell =
    (name, format) =>
    ({ used }) =>
      used?.[name] ? format(used[name]) : muted("–");
  return table(
    [
      ["Agent", (row) => row.name, "whole"],
      ["State", (row) => row.state, "minor"],
      ["Time", cell("micros", duration), "number"],
      ["Fuel", cell("fuel", count), "number"],
      ["Memory", cell("peakMemory", bytes), "number"],
      ["Requests", cell("requests", count), "number minor"],
      ["Traffic", cell("traffic", bytes), "number minor"],
      ["Tokens", cell("tokens", count), "number minor"],
    ],
    rows,
  );
}

/** @param {Trace} task */
function summary(task) {
  const traceId = task.receipts.at(-1)?.traceId;
  const about = facts(
    [
      ["Agent", h("a", { href: agentRoute(task.agent) }, task.agent)],
      ["Caller", actorLabel(task.caller)],
      ["Parent", task.parent && h("a", { class: "mono", href: taskRoute(task.parent) }, shortId(task.parent))],
      [
        "Context",
        h(
          "a",
          { class: "mono", href: route(["tasks"], { q: task.contextId }), title: task.contextId },
          shortId(task.contextId),
        ),
      ],
      ["Component", copyable(task.digest, "the digest", shortDigest(task.digest))],
      ["Trace", traceId && copyable(traceId, "the trace id", shortDigest(traceId))],
      ["Updated", dateTime(task.updated)],
    ],
    "spread",
  );
  return h("section", { class: "panel", "aria-label": "Summary" }, padded(about));
}

/** @param {Trace} task */
function draw(task) {
  const turns = turnsOf(task);
  const saveReplay = async () => download(await admin.replay(task.id), `${task.id}.replay.json`);
  const delegated = descendants(task);
  return [
    pageHeader(`Task ${shortId(task.id)}`, {
      back: ["Tasks", route(["tasks"])],
      beside: badge(task.state),
      about: toneOf(task.state) !== "bad" && task.reason,
      actions: [
        copyable(task.id, "the task id"),
        task.replayable && button("Replay file", saveReplay, { icon: "download" }),
      ],
    }),
    summary(task),
    diagnosis(task),
    panel(
      "Timeline",
      waterfall(turns),
      muted(plural(task.turns, "turn"), delegated > 0 && `, ${plural(delegated, "child task")}`),
    ),
    panel(delegated ? "Delegation and receipts" : "Receipts", receipts(task, turns)),
  ];
}

/** @type {View} */
export async function taskView({ path: [id = ""], signal }) {
  return (await live(signal, () => admin.trace(id), draw, hasEnded)).element;
}
