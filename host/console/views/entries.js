// How each kind of timeline entry is named and coloured.

/** @import { Entry } from "../types.js" */

import { h } from "../ui/dom.js";
import { codeBlock } from "../ui/widgets.js";

/** @type {Record<string, string>} */
const COLOURS = {
  message: "info",
  artifact: "good",
  http: "cyan",
  peer: "violet",
  tool: "cyan",
  llm: "pink",
  refused: "bad",
  limit: "bad",
  crash: "bad",
  stderr: "warn",
  resumed: "warn",
  dropped: "warn",
};

/** @param {Entry} entry */
export const isFault = ({ kind }) => kind === "refused" || kind === "limit" || kind === "crash";

/** @param {Entry} entry */
export const colourOf = ({ kind, level }) =>
  level === "error" ? "bad" : (COLOURS[kind] ?? (level === "warn" ? "warn" : "plain"));

/** @param {Entry} entry */
export const kindLabel = (entry) =>
  h("span", { class: `kind ${colourOf(entry)}` }, (entry.kind === "log" && entry.level) || entry.kind);

/** @param {Entry} entry */
export function entryDetail({ kind, detail }) {
  if (!detail) return null;
  if (kind !== "refused") return codeBlock(detail);
  return [h("p", { class: "muted" }, "These lines in its grant would allow it:"), codeBlock(detail, "these lines")];
}
