// The behaviour suite's guest: the message's first word chooses what it does, and the rest is the argument.

import {
  type Agent,
  agent,
  config,
  failed,
  HostError,
  http,
  inputRequired,
  llm,
  log,
  peers,
  rejected,
  state,
  task,
  tools,
} from "agentyard";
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
  delegate() {
    try {
      const echoed = peers.send("hi", { peer: "echo" }).artifacts[0].text;
      const said = [...llm.chat({ messages: [{ role: "user", content: "hello" }] })].join("");
      const listed = tools.list();
      const sum = tools.invoke("add", { a: 1, b: 2 }).content[0].text;
      return [echoed, said, listed[0].name, sum].join("|");
    } catch (error) {
      if (error instanceof HostError) return failed(`${error.code}: ${error.message}`);
      throw error;
    }
  },
  async resume(url) {
    const drawn = `${Math.floor(Math.random() * 2 ** 53)} ${Date.now()}`;
    task.publish(drawn);
    const first = await (await fetch(`${url}/first`, { method: "POST", body: drawn })).text();
    await (await fetch(`${url}/wait`)).text();
    return `${drawn} ${first}`;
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
