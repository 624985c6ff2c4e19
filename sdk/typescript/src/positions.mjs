// Turns positions in the bundle into source files and lines, both in the build and in a running agent.

export const BUNDLE = "agent.bundle.js";

/**
 * A source map, decoded by the build so that a turn only has to search it. `rows` has a line for each line of the
 * bundle: its number, then `column,file,line` wherever the source line changes, all separated by spaces.
 * @typedef {{ files: string[], rows: string }} Positions
 */

/**
 * The frames of one of the engine's stacks, a line each, without those of the SDK and the bindings.
 * @param {string} stack
 * @param {Positions} positions
 */
export function sourceFrames(stack, positions) {
  const frames = stack.matchAll(new RegExp(`^ *(?:async\\*)?(.*)@(${BUNDLE}:\\d+:\\d+)$`, "gm"));
  return [...frames].flatMap(([, name, position = ""]) => {
    const source = toSource(position, positions);
    return source.startsWith(".agent/") ? [] : `    at ${name || "<anonymous>"} (${source})`;
  });
}

/**
 * Replaces each `agent.bundle.js:LINE:COLUMN` in the text.
 * @param {string} text
 * @param {Positions} positions
 */
export function toSource(text, { files, rows }) {
  return text.replace(new RegExp(`${BUNDLE}:(\\d+):(\\d+)`, "g"), (position, line, column) => {
    const start = rows.indexOf(`\n${line} `);
    if (start < 0) return position;
    const row = rows.slice(start + 1, rows.indexOf("\n", start + 1));
    const spans = row.split(" ").slice(1);
    const span = spans.findLast((span) => Number.parseInt(span, 10) <= Number(column)) ?? spans[0] ?? "";
    const [, file, sourceLine] = span.split(",");
    return `${files[Number(file)]}:${sourceLine}`;
  });
}
