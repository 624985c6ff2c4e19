// A task's timeline. Each of its turns has an axis of its own, since days may pass between two.

/** @import { Entry } from "../types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Turn } from "./turns.js" */

import { roundStep } from "../ui/chart.js";
import { h } from "../ui/dom.js";
import { dateTime, duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, facts, muted, toneOf } from "../ui/widgets.js";
import { colourOf, entryDetail, isFault, kindLabel } from "./entries.js";
import { endOf, flatten, isLast, turnName } from "./turns.js";

/** @typedef {{start: number, span: number, step: number}} Axis In milliseconds. */

/** @param {Turn} root @returns {Axis} */
function axisOf(root) {
  let end = root.end;
  for (const { turn } of flatten(root)) {
    // What happens to a paused task, such as a cancel, is drawn at the edge and does not stretch the axis.
    const calls = turn.entries.filter((entry) => entry.ms !== undefined);
    end = calls.reduce((latest, entry) => Math.max(latest, endOf(entry)), Math.max(end, turn.end));
  }
  const span = Math.max(end - root.start, 1);
  return { start: root.start, span, step: roundStep(span * 1000, 5) / 1000 };
}

/** @param {Axis} axis @param {number} start @param {number} end @param {string} kind */
function track(axis, start, end, kind) {
  const share = (/** @type {number} */ time) => Math.min(1, Math.max(0, (time - axis.start) / axis.span));
  return h("span", { class: "track" }, h("span", { class: kind, "--from": share(start), "--to": share(end) }));
}

/** @param {Axis} axis */
function ruler({ span, step }) {
  const ticks = Array.from({ length: Math.ceil((span * 0.9) / step) }, (_, index) =>
    h("span", { "--from": (index * step) / span }, duration(index * step * 1000)),
  );
  return h("span", { class: "ruler", "aria-hidden": "true" }, ticks);
}

/** @param {string} id @param {number} depth @param {Child} label @param {Child} bar @param {Child} length */
const lane = (id, depth, label, bar, length) =>
  h(
    "summary",
    { class: "lane", "data-id": id, "--depth": depth },
    h("span", { class: "label" }, label),
    bar,
    h("span", { class: "length" }, length),
  );

/** @param {Entry} entry @param {Turn} turn @param {string} id @param {Axis} axis @param {number} depth */
function entryRow(entry, turn, id, axis, depth) {
  // Entries are stamped in whole milliseconds, so one can seem to come just after its turn.
  const time = Date.parse(entry.time);
  const start = time - turn.end < 1 ? Math.min(time, turn.end) : time;
  const shape = entry.ms === undefined ? "moment" : "span";
  const about = facts(
    [
      ["At", `${dateTime(entry.time)} (+${duration(Math.max(0, start - axis.start) * 1000)})`],
      ["Allowed by", entry.rule && h("code", {}, entry.rule)],
    ],
    "inline",
  );
  return h(
    "details",
    { class: isFault(entry) ? "entry fault" : "entry", "data-id": id },
    lane(
      id,
      depth,
      [kindLabel(entry), h("span", { class: "cut" }, entry.text)],
      track(axis, start, start + (entry.ms ?? 0), `${shape} ${colourOf(entry)}`),
      entry.ms !== undefined && duration(entry.ms * 1000),
    ),
    h("div", { class: "more" }, h("p", { class: "text" }, entry.text), about, entryDetail(entry)),
  );
}

/** @param {Turn} turn @param {Axis} axis @param {number} depth @returns {HTMLElement} */
function turnRows(turn, axis, depth) {
  const { task, receipt } = turn;
  const id = `${task.id} ${turnName(turn)}`;
  const rows = [
    ...turn.entries.map((entry, index) => ({
      at: Date.parse(entry.time),
      row: entryRow(entry, turn, `${id} ${index}`, axis, depth + 1),
    })),
    ...turn.children.map((child) => ({ at: child.start, row: turnRows(child, axis, depth + 1) })),
  ].sort((a, b) => a.at - b.at);
  const failed = isLast(turn) && toneOf(task.state) === "bad";
  const label = [
    icon("chevron"),
    h("strong", { class: "cut" }, task.agent),
    depth > 0 && task.receipts.length > 1 && muted(turnName(turn)),
    isLast(turn) && badge(task.state),
  ];
  return h(
    "details",
    { class: "turn", open: true, "data-id": id },
    lane(
      id,
      depth,
      label,
      track(axis, turn.start, turn.end, `span whole ${failed ? "bad" : "info"}`),
      receipt?.ended && duration(receipt.micros),
    ),
    rows.map(({ row }) => row),
  );
}

/** @param {Turn[]} turns */
export function waterfall(turns) {
  return turns.map((turn, index) => {
    const axis = axisOf(turn);
    const wait = turn.start - (turns[index - 1]?.end ?? turn.start);
    const title = h(
      "span",
      { class: "label" },
      h("h3", {}, turnName(turn)),
      wait >= 1 && muted(`after ${duration(wait * 1000)}`),
    );
    return h(
      "div",
      { class: "waterfall", "--step": axis.step / axis.span },
      h("div", { class: "lane axis" }, title, ruler(axis)),
      turnRows(turn, axis, 0),
    );
  });
}
