// Sorts a task's timeline and its child tasks into turns. Times are milliseconds since 1970.

/** @import { Entry, Trace, TurnReceipt } from "../types.js" */

/**
 * @typedef {object} Turn
 * @property {Trace} task
 * @property {TurnReceipt | undefined} receipt
 * @property {number} start
 * @property {number} end
 * @property {Entry[]} entries
 * @property {Turn[]} children The turns of child tasks that started during this one.
 */

/** @param {Entry} entry */
export const endOf = (entry) => Date.parse(entry.time) + (entry.ms ?? 0);

/** @param {Trace} task @returns {Turn[]} At least one. */
export function turnsOf(task) {
  /** @type {Turn[]} */
  const turns = (task.receipts.length ? task.receipts : [undefined]).map((receipt) => {
    const start = Date.parse(receipt?.started ?? task.timeline[0]?.time ?? task.updated);
    return { task, receipt, start, end: start + (receipt?.micros ?? 0) / 1000, entries: [], children: [] };
  });
  /** @param {number} time */
  const indexAt = (time) =>
    Math.max(
      0,
      turns.findLastIndex(({ start }) => start <= time),
    );

  for (const entry of task.timeline) {
    const time = Date.parse(entry.time);
    const index = indexAt(time);
    const turn = turns[index];
    // A message may be stamped just before the turn that it starts.
    const early = entry.kind === "message" && turn?.receipt?.ended && time > turn.end + 1;
    ((early && turns[index + 1]) || turn)?.entries.push(entry);
  }
  for (const child of task.children.flatMap(turnsOf)) turns[indexAt(child.start)]?.children.push(child);
  for (const turn of turns) {
    if (!turn.receipt?.ended) turn.end = Math.max(turn.end, ...turn.entries.map(endOf));
  }
  return turns;
}

/** A turn and all below it, each after its parent. @type {(turn: Turn, depth?: number) => {turn: Turn, depth: number}[]} */
export const flatten = (turn, depth = 0) => [
  { turn, depth },
  ...turn.children.flatMap((child) => flatten(child, depth + 1)),
];

/** @param {Turn} turn */
export const turnName = ({ receipt }) =>
  receipt ? `Turn ${receipt.turn}${receipt.attempt > 1 ? `, attempt ${receipt.attempt}` : ""}` : "Not started";

/** Only the last turn ended in the task's present state. @param {Turn} turn */
export const isLast = ({ task, receipt }) => receipt === task.receipts.at(-1);
