import { advise } from "../advice.mjs";
import { type Positions, sourceFrames } from "../positions.mjs";

/** The build appends this function to the bundle. */
declare function agentyardPositions(): Positions;

/** Causes can form a cycle. */
const MAX_CAUSES = 8;

/** What the caller is told. Anything can be thrown, even a value with no text. */
export function reason(error: unknown): string {
  try {
    return String((error as Error | undefined)?.message || error);
  } catch {
    return "The agent threw a value that is not an Error";
  }
}

/** What the author is told: the error and its causes with source-level stacks, and any known way round. */
export function report(error: unknown): string {
  const chain = [error];
  for (let last = error; last instanceof Error && last.cause !== undefined && chain.length <= MAX_CAUSES; ) {
    last = last.cause;
    chain.push(last);
  }
  return advise(chain.map(describe).join("\nCaused by: "));
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return reason(error);
  return [`${error.name}: ${reason(error)}`, ...sourceFrames(String(error.stack), agentyardPositions())].join("\n");
}
