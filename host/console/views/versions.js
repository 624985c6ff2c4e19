// An uploaded agent's versions: approving, rejecting and going back.

/** @import { Agent, Ask, Me, Version } from "../types.js" */

import * as admin from "../admin.js";
import { go, redraw, route } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { actorLabel, bytes, shortDigest } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, callout, codeBlock, fold, muted, panel, table, when } from "../ui/widgets.js";

/** @param {Agent} agent */
export const liveVersion = (agent) => agent.versions.find(({ status }) => status === "live");

/** @param {Agent} agent */
export const waitingVersion = (agent) => agent.versions.find(({ status }) => status === "waiting");

/** @param {Version} version */
const changeList = ({ changes }) =>
  h(
    "ul",
    { class: "changes" },
    changes.map((change) => h("li", {}, icon("plus"), h("span", {}, change))),
  );

/** @param {Version} version */
const grantOf = ({ grant }) =>
  grant.trim()
    ? codeBlock(grant, "the grant")
    : h("p", { class: "muted" }, "Empty: the default limits, and it reaches nothing.");

/** It repeats the changes, because another upload may have replaced them on the page. @param {Agent} agent @param {Version} version */
function confirmApproval(agent, version) {
  openDialog({
    title: `Approve version ${version.number} of ${agent.id}?`,
    body: [h("p", {}, "It goes live at once, with these changes:"), changeList(version)],
    action: "Approve",
    async submit() {
      await admin.decide(agent, "approve", version.number);
      toast(`Version ${version.number} is live.`);
      redraw();
    },
  });
}

/** @param {Agent} agent @param {Version} version @param {string} action */
function confirmRejection(agent, version, action) {
  openDialog({
    title: `${action} version ${version.number} of ${agent.id}?`,
    body: h("p", {}, "The upload is dropped. What is live stays as it is."),
    action,
    danger: true,
    async submit() {
      await admin.decide(agent, "reject", version.number);
      toast(`Version ${version.number} was dropped.`);
      if (agent.versions.length > 1) redraw();
      else go(route(["agents"]));
    },
  });
}

/** @param {Agent} agent @param {Version} version */
function confirmRollback(agent, version) {
  openDialog({
    title: `Roll ${agent.id} back to version ${version.number}?`,
    body: [h("p", {}, "New tasks will run that version, with its grant:"), grantOf(version)],
    action: "Roll back",
    async submit() {
      const { version: now } = await admin.rollBack(agent, version.number);
      toast(now.status === "live" ? `Version ${now.number} is live.` : `Version ${now.number} waits for approval.`);
      redraw();
    },
  });
}

/** @param {Ask[]} asked */
export function askList(asked) {
  const item = (/** @type {Ask} */ ask) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "row" },
        h("code", { class: "grow" }, ask.permission),
        badge(ask.granted ? "granted" : "not-granted"),
      ),
      h("p", { class: "muted" }, ask.required ? "Required. " : "Optional. ", ask.why),
    );
  return asked.length ? h("ul", { class: "items" }, asked.map(item)) : muted("It asks for nothing.");
}

/** @param {Me} me @param {Agent} agent */
export function approval(me, agent) {
  const version = waitingVersion(agent);
  if (!version) return null;
  const current = liveVersion(agent);
  const refuse = me.operator ? "Reject" : "Withdraw";
  return callout(
    "warn",
    "wait",
    `Version ${version.number} is waiting for ${me.operator ? "your" : "the operator's"} approval`,
    h(
      "p",
      {},
      `Uploaded by ${actorLabel(version.by)}, `,
      when(version.uploaded),
      ". It asks for more than was approved:",
    ),
    changeList(version),
    fold("What its code asks for, and why", askList(version.asked ?? [])),
    fold("Its grant", grantOf(version)),
    current && fold(`The live grant, of version ${current.number}`, grantOf(current)),
    h(
      "div",
      { class: "row" },
      me.operator && button("Approve", () => confirmApproval(agent, version), { kind: "primary", icon: "check" }),
      button(refuse, () => confirmRejection(agent, version, refuse)),
    ),
  );
}

/** @param {Agent} agent */
export function versionsPanel(agent) {
  if (!agent.versions.length) return null;
  /** @param {Version} version */
  const actions = (version) => {
    const title = `Grant of version ${version.number}`;
    return [
      button("Grant", () => openDialog({ title, body: grantOf(version), action: "Close" }), {
        kind: "small",
        name: title,
      }),
      version.status === "earlier" &&
        button("Roll back", () => confirmRollback(agent, version), {
          kind: "small",
          name: `Roll back to version ${version.number}`,
        }),
    ];
  };
  return panel(
    "Versions",
    table(
      [
        ["Version", (version) => h("strong", {}, version.number)],
        ["Status", (version) => badge(version.status)],
        [
          "Component",
          (version) => [h("code", {}, shortDigest(version.digest)), " ", muted(bytes(version.size))],
          "minor",
        ],
        ["Uploaded", (version) => [when(version.uploaded), " ", muted(`by ${actorLabel(version.by)}`)], "minor"],
        ["", actions, "end"],
      ],
      agent.versions,
    ),
  );
}
