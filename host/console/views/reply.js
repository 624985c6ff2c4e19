// An agent's side of one turn, drawn as its events arrive.

/** @import { Agent, Artifact, Status, StreamEvent } from "../types.js" */

import { stateName } from "../a2a.js";
import { taskRoute } from "../routes.js";
import { fill, h } from "../ui/dom.js";
import { appendParts } from "../ui/parts.js";
import { badge } from "../ui/widgets.js";
import { avatar } from "./agents.js";

export class Reply {
  /** Empty until the host has taken the message. */
  state = "";
  taskId = "";
  contextId = "";
  #results = h("div", { class: "parts" });
  #note = h("div", { class: "parts" });
  #footer = h("footer", { class: "row" }, badge("working", "Sending"));
  #artifacts;

  /** @param {Agent} agent @param {Map<string, HTMLElement>} artifacts Those that earlier turns drew, by id. */
  constructor(agent, artifacts) {
    this.#artifacts = artifacts;
    const body = h("div", { class: "parts grow" }, this.#results, this.#note, this.#footer);
    this.element = h("article", { class: "reply", "aria-label": `Reply from ${agent.id}` }, avatar(agent), body);
  }

  get isRunning() {
    return this.state === "submitted" || this.state === "working";
  }

  get isAsking() {
    return this.state === "input-required" || this.state === "auth-required";
  }

  /** @param {StreamEvent} event */
  take({ task, message, statusUpdate, artifactUpdate }) {
    if (task) {
      this.taskId = task.id;
      this.contextId = task.contextId;
      for (const artifact of task.artifacts ?? []) {
        if (!this.#artifacts.has(artifact.artifactId)) this.#draw(artifact, false);
      }
      this.#setStatus(task.status);
    }
    if (message) {
      this.contextId = message.contextId ?? "";
      this.#setStatus({ state: "replied", message });
    }
    if (statusUpdate) this.#setStatus(statusUpdate.status);
    if (artifactUpdate) this.#draw(artifactUpdate.artifact, artifactUpdate.append ?? false);
  }

  /** @param {string} text */
  fail(text) {
    this.#note.append(h("p", { class: "problem", role: "alert" }, text));
    this.#setState(this.taskId ? "unknown" : "not-sent");
  }

  /** @param {Status} status */
  #setStatus({ state, message }) {
    fill(this.#note);
    appendParts(this.#note, message?.parts ?? []);
    this.#setState(stateName(state));
  }

  /** @param {string} state */
  #setState(state) {
    this.state = state;
    fill(this.#footer, badge(state), this.taskId && h("a", { href: taskRoute(this.taskId) }, "View timeline"));
  }

  /** @param {Artifact} artifact @param {boolean} continued */
  #draw({ artifactId, name, parts }, continued) {
    const box = this.#artifacts.get(artifactId) ?? h("div", { class: "parts" });
    this.#artifacts.set(artifactId, box);
    if (box.parentElement !== this.#results) this.#results.append(box);
    if (!continued) fill(box, name && h("h3", {}, name));
    appendParts(box, parts, continued);
  }
}
