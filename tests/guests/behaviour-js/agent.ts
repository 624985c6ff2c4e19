// The behaviour suite's guest: the message's first word chooses what it does, and the rest is the argument.

import { type Agent, agent, config, HostError, http, inputRequired, log, rejected, state, task } from "agentyard";
import { viaAi, viaOpenai } from "./models.ts";

const commands: Record<string, (argument: string) => ReturnType<Agent["handle"]>> = {
  *stream(count) {
    for (let chunk = 0; chunk < Number(count); chunk++) yield String(chunk);
  },
  count: () => inputRequired(String(state.task.update<number>("count", (count = 0) => count + 1))),
  done: () => `${state.task.get<number>("count") ?? 0} ${task.history().length}`,
  http(url) {
    try {
      const response = http.get(url);
      return `${response.status} ${response.text()}`;
    } catch (error) {
      if (error instanceof HostError) return `error ${error.code}`;
      throw error;
    }
  },
  async native(url) {
    try {
      const response = await fetch(url);
      return `${response.status} ${await response.text()}`;
    } catch (error) {
      return `error ${error}`;
    }
  },
  throw: () => explode(),
  spin() {
    for (;;);
  },
  random: () => `${Math.random().toString(16).slice(2)} ${crypto.randomUUID().replaceAll("-", "")}`,
  config: (key) => config.get(key) ?? "none",
  log: (text) => log.info(text),
  info: () => task.info().taskId,
  openai: viaOpenai,
  ai: viaAi,
};

function explode(): never {
  throw new Error("boom");
}

export default agent({
  name: "Behaviour",
  description: "Does what the first word of the message says.",
  handle(message) {
    const [word = "", ...rest] = message.text.split(" ");
    return Object.hasOwn(commands, word) ? commands[word](rest.join(" ")) : rejected(`Unknown command: ${word}`);
  },
});
