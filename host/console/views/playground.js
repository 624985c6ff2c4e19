// Talking to an agent.

/** @import { View } from "../types.js" */

import * as admin from "../admin.js";
import { agentRoute, rememberQuery, route } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { select } from "../ui/forms.js";
import { button, empty, pageHeader } from "../ui/widgets.js";
import { Conversation } from "./conversation.js";

/** By agent. They outlive the view, so that a look at a timeline loses nothing. @type {Map<string, Conversation>} */
const conversations = new Map();
let lastAgent = "";

/** @type {View} */
export async function playgroundView({ query }) {
  const agents = (await admin.agents()).filter(({ status }) => status === "serving");
  if (!agents.length) {
    const link = h("a", { class: "button", href: route(["agents"]) }, "Go to agents");
    return h("div", { class: "stack" }, pageHeader("Playground"), empty("playground", "No agent is serving.", link));
  }
  const picker = select(
    "Agent",
    agents.map(({ id }) => [id, id]),
    query.get("agent") ?? lastAgent,
  );
  const details = h("a", { class: "button" }, "Details");
  const stage = h("div", { class: "stage" });

  function show(fresh = false) {
    const agent = agents.find(({ id }) => id === picker.value);
    if (!agent) return;
    const conversation = (!fresh && conversations.get(agent.id)) || new Conversation(agent);
    conversations.set(agent.id, conversation);
    lastAgent = agent.id;
    details.href = agentRoute(agent.id);
    fill(stage, conversation.element);
    if (fresh) conversation.composer.focus();
  }

  picker.addEventListener("change", () => {
    rememberQuery({ agent: picker.value });
    show();
  });
  show();
  const actions = [picker, details, button("New chat", () => show(true), { icon: "plus" })];
  return h("div", { class: "stack playground" }, pageHeader("Playground", { actions }), stage);
}
