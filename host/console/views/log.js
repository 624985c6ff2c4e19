// Follows what an agent logs and calls.

/** @import { LogLine } from "../types.js" */

import * as admin from "../admin.js";
import { taskRoute } from "../routes.js";
import { h } from "../ui/dom.js";
import { clock, shortId } from "../ui/format.js";
import { poll } from "../ui/live.js";
import { muted, panel } from "../ui/widgets.js";
import { kindLabel } from "./entries.js";

const KEPT_LINES = 200;

/** @param {LogLine} line */
const lineItem = (line) =>
  h(
    "li",
    {},
    h("time", { class: "muted", datetime: line.time }, clock(line.time)),
    h("a", { href: taskRoute(line.task) }, shortId(line.task)),
    kindLabel(line),
    h("span", { class: "text" }, line.text),
  );

/** @param {string} tenant @param {string} agent @param {AbortSignal} signal */
export async function logPanel(tenant, agent, signal) {
  const list = h("ol", { class: "log", tabindex: 0, "aria-label": "Lines" });
  const nothing = h("p", { class: "padded muted" }, "Nothing logged lately.");
  /** @type {number | undefined} */
  let after;
  async function readOn() {
    const { lines, next } = await admin.logs({ tenant, agent, after });
    after = next;
    for (const line of lines.slice(-KEPT_LINES)) list.prepend(lineItem(line));
    while (list.childElementCount > KEPT_LINES) list.lastElementChild?.remove();
    nothing.hidden = list.childElementCount > 0;
    list.hidden = !nothing.hidden;
  }
  await readOn();
  poll(signal, readOn);
  return panel("Log", [list, nothing], muted("Live, newest first"));
}
