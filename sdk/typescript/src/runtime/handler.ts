import type * as wit from "agentyard:agent/model@0.1.0";
import type { Agent, Answer, Chunks } from "../agent.ts";
import { finishLoading } from "../host.ts";
import * as log from "../log.ts";
import { Message } from "../message.ts";
import { completed, failed, Outcome } from "../outcome.ts";
import { Stream } from "../task.ts";
import { onUncaught } from "./callbacks.ts";
import { reason, report } from "./errors.ts";

/** The component's `handler` export. Runs at build time, after the agent's own top-level code. */
export function exportAgent(agent: Agent) {
  if (typeof agent?.handle !== "function" || typeof agent.description !== "string") {
    throw new TypeError("The default export must be agent({ description, handle })");
  }
  const card = JSON.stringify(agent);
  finishLoading();
  return {
    describe: () => card,
    handle(message: wit.Message): wit.Outcome | Promise<wit.Outcome> {
      try {
        const result = agent.handle(new Message(message));
        // A plain answer skips the promises, which cost a short turn a good part of its time.
        return isPromise(result) || isChunks(result) ? settle(result) : toOutcome(result);
      } catch (error) {
        return fail(error);
      }
    },
  };
}

function settle(pending: ReturnType<Agent["handle"]>): Promise<wit.Outcome> {
  return new Promise<Answer>((resolve, reject) => {
    onUncaught(reject);
    Promise.resolve(pending)
      .then((result) => (isChunks(result) ? stream(result) : result))
      .then(resolve, reject);
  })
    .then(toOutcome)
    .catch(fail);
}

/** Not `for await`, which would drop the generator's return value. */
async function stream(chunks: Chunks): Promise<Answer> {
  const iterator = Symbol.asyncIterator in chunks ? chunks[Symbol.asyncIterator]() : chunks;
  const artifact = new Stream();
  for (;;) {
    const step = await iterator.next();
    if (step.done) return step.value;
    artifact.send(step.value);
  }
}

function toOutcome(answer: Answer): wit.Outcome {
  if (answer instanceof Outcome) return answer.wire;
  if (typeof answer === "string" || answer == null) return completed(answer ?? "").wire;
  return completed("", answer).wire;
}

/** The caller gets the error's own message; only the log gets its stack and causes. */
function fail(error: unknown): wit.Outcome {
  log.error(report(error));
  return failed(reason(error)).wire;
}

function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

function isChunks(value: unknown): value is Chunks {
  return typeof value === "object" && value !== null && (Symbol.asyncIterator in value || value instanceof Iterator);
}
