// One context with one agent.

/** @import { Draft } from "../a2a.js" */
/** @import { Agent } from "../types.js" */

import { cancelTask, sendMessage } from "../a2a.js";
import { h } from "../ui/dom.js";
import { bytes, messageOf } from "../ui/format.js";
import { fileChip } from "../ui/parts.js";
import { button, codeBlock } from "../ui/widgets.js";
import { avatar } from "./agents.js";
import { Composer } from "./composer.js";
import { Reply } from "./reply.js";

/** A skill's example is data if it is a JSON object or array. @param {string} example @returns {Draft} */
function draftOf(example) {
  try {
    if (typeof JSON.parse(example) === "object") return { text: "", json: example, files: [] };
  } catch {
    // It is text.
  }
  return { text: example, json: "", files: [] };
}

/** @param {Draft} draft */
const sent = ({ text, json, files }) =>
  h(
    "article",
    { class: "sent parts", "aria-label": "Your message" },
    text && h("p", { class: "text" }, text),
    json && codeBlock(json, "this JSON"),
    files.map((file) => fileChip(file.name, bytes(file.size))),
  );

export class Conversation {
  composer = new Composer(
    (draft) => this.#send(draft),
    () => this.#cancel(),
  );
  #agent;
  #transcript = h("div", { class: "transcript", role: "log", "aria-label": "Conversation" });
  /** The latest turn that the host took. @type {Reply | undefined} */
  #latest;
  /** Of the task under way. @type {Map<string, HTMLElement>} */
  #artifacts = new Map();

  /** @param {Agent} agent */
  constructor(agent) {
    this.#agent = agent;
    this.#transcript.append(this.#welcome());
    this.element = h(
      "div",
      { class: "conversation panel" },
      h("div", { class: "scroller" }, this.#transcript),
      this.composer.element,
    );
  }

  #welcome() {
    const { title, name, description, skills } = this.#agent;
    /** @param {string} example */
    const use = (example) => {
      this.composer.write(draftOf(example));
      this.composer.focus();
    };
    const examples = skills.flatMap((skill) => skill.examples ?? []).slice(0, 4);
    return h(
      "div",
      { class: "welcome" },
      avatar(this.#agent),
      h("h2", {}, title || name),
      h("p", { class: "muted" }, description),
      h(
        "div",
        { class: "row" },
        examples.map((example) => button(example, () => use(example), { kind: "example" })),
      ),
    );
  }

  /** @param {Draft} draft */
  async #send(draft) {
    const taskId = this.#latest?.isAsking ? this.#latest.taskId : undefined;
    if (!taskId) this.#artifacts = new Map();
    const reply = new Reply(this.#agent, this.#artifacts);
    this.#transcript.querySelector(".welcome")?.remove();
    this.#transcript.append(sent(draft), reply.element);
    reply.element.scrollIntoView({ block: "nearest" });
    this.composer.setMode("sending");
    try {
      for await (const event of sendMessage(this.#agent, draft, {
        taskId,
        contextId: this.#latest?.contextId || undefined,
      })) {
        this.#latest = reply;
        reply.take(event);
        if (reply.isRunning) this.composer.setMode("working");
      }
      if (reply.isRunning || !reply.state) throw new Error("The stream closed early.");
    } catch (error) {
      reply.fail(reply.taskId ? `${messageOf(error)} The task may still be running.` : messageOf(error));
      if (!reply.taskId && this.composer.isEmpty) this.composer.write(draft);
    }
    this.composer.setMode(this.#latest?.isAsking ? "asked" : "idle");
  }

  async #cancel() {
    const reply = this.#latest;
    if (!reply) return;
    // A running turn hears of it on its stream.
    const asking = reply.isAsking;
    const task = await cancelTask(this.#agent, reply.taskId);
    if (!asking) return;
    reply.take({ task });
    this.composer.setMode("idle");
  }
}
