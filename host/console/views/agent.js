// One agent: its card, permissions, limits and versions.

/** @import { Agent, Card, Me, Skill, View } from "../types.js" */

import { fetchCard } from "../a2a.js";
import * as admin from "../admin.js";
import { hostUrl } from "../http.js";
import { go, route } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { setting, shortDigest, tenantLabel, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { outsideLink } from "../ui/outside.js";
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
  tags,
} from "../ui/widgets.js";
import { logPanel } from "./log.js";
import { openUpload } from "./upload.js";
import { approval, askList, versionsPanel } from "./versions.js";

/** @param {Skill} skill */
const skillItem = ({ name, description, tags: names = [] }) =>
  h("li", {}, h("div", { class: "row" }, h("strong", {}, name), tags(names)), h("p", { class: "muted" }, description));

/** @param {Agent} agent @param {Card | null} card */
function cardPanel(agent, card) {
  const about = facts([
    ["A2A URL", copyable(hostUrl(agent.path), "the URL")],
    ["Tenant", tenantLabel(agent.tenant)],
    ["Component", agent.digest && copyable(agent.digest, "the digest", shortDigest(agent.digest))],
    // A card with no version of its own carries the start of the digest.
    ["Card version", agent.digest && !card?.version?.startsWith(shortDigest(agent.digest)) && card?.version],
    ["Takes", card?.defaultInputModes && tags(card.defaultInputModes)],
    ["Returns", card?.defaultOutputModes && tags(card.defaultOutputModes)],
    ["Provider", card?.provider && [card.provider.organization, " ", outsideLink(card.provider.url)]],
    ["Documentation", card?.documentationUrl && outsideLink(card.documentationUrl)],
  ]);
  return panel(
    "Card",
    padded(
      about,
      agent.skills.length > 0 && [h("h3", {}, "Skills"), h("ul", { class: "items" }, agent.skills.map(skillItem))],
      card && fold("Card as JSON", codeBlock(JSON.stringify(card, null, 2), "the card")),
    ),
  );
}

/** @param {Agent} agent */
function permissionsPanel({ asked, granted }) {
  const grants = granted.map((text) => h("li", {}, icon("check"), h("code", {}, text)));
  return panel(
    "Permissions",
    padded(
      h("h3", {}, "Asked for"),
      askList(asked),
      h("h3", {}, "Granted"),
      grants.length ? h("ul", { class: "grants" }, grants) : muted("It reaches nothing."),
    ),
  );
}

/** @param {Record<string, unknown>} limits */
const limitsPanel = (limits) =>
  panel(
    "Limits",
    padded(
      facts(
        Object.entries(limits).map(([name, value]) => [words(name), setting(name, value)]),
        "grid",
      ),
    ),
  );

/** @param {Agent} agent */
function confirmRemoval(agent) {
  openDialog({
    title: `Remove ${agent.id}?`,
    body: h("p", {}, "It stops taking calls, and its versions are dropped. Its tasks are kept."),
    action: "Remove",
    danger: true,
    async submit() {
      await admin.removeAgent(agent);
      toast(`Removed ${agent.id}.`);
      go(route(["agents"]));
    },
  });
}

/** @param {Me} me @param {Agent} agent */
function header(me, agent) {
  const actions = [
    agent.source === "upload" && [
      button("Remove", () => confirmRemoval(agent)),
      button("New version", () => openUpload(me, [], agent), { icon: "upload" }),
    ],
    h("a", { class: "button", href: route(["tasks"], { agent: agent.id }) }, icon("tasks"), "Tasks"),
    agent.status === "serving" &&
      h(
        "a",
        { class: "button primary", href: route(["playground"], { agent: agent.id }) },
        icon("playground"),
        "Try it",
      ),
  ];
  const title = agent.title || agent.id;
  const beside = [title !== agent.id && h("code", { class: "muted" }, agent.id), badge(agent.status)];
  return pageHeader(title, {
    back: ["Agents", route(["agents"])],
    beside,
    about: agent.description,
    actions,
  });
}

/** @type {View} */
export async function agentView({ me, path: [tenant = "", name = ""], signal }) {
  /** @type {{digest?: string | null, card: Card | null}} */
  let known = { card: null };
  async function load() {
    const agent = (await admin.agents(tenant)).find((candidate) => candidate.name === name);
    if (!agent) throw new Error("There is no such agent.");
    if (agent.status === "serving" && known.digest !== agent.digest) {
      // The page is of use without the card.
      known = { digest: agent.digest, card: await fetchCard(agent).catch(() => null) };
    }
    return { agent, card: known.card };
  }
  const { element } = await live(signal, load, ({ agent, card }) => [
    header(me, agent),
    agent.problem &&
      callout(
        "bad",
        "alert",
        agent.status === "serving"
          ? "Its latest version did not load, so the one before is serving"
          : "It did not load",
        codeBlock(agent.problem, "the error"),
      ),
    approval(me, agent),
    !agent.digest && agent.asked.length > 0 && permissionsPanel(agent),
    agent.digest &&
      h(
        "div",
        { class: "columns" },
        cardPanel(agent, card),
        h("div", { class: "stack" }, permissionsPanel(agent), agent.limits && limitsPanel(agent.limits)),
      ),
    versionsPanel(agent),
  ]);
  return h("div", { class: "stack" }, element, await logPanel(tenant, name, signal));
}
