// What cannot work in a component, recognised by its error, and the way round. Used by the build and by a running agent.

/** @type {[RegExp, string][]} */
const ADVICE = [
  [
    /Could not resolve "(node:)?(net|tls|dgram|dns|https?|http2)["/]|\b(WebSocket|XMLHttpRequest) is not defined/,
    "Agents have no sockets. Use fetch, or a package that is built on it.",
  ],
  [
    /Could not resolve "node:|is built into node|Dynamic require of|\b(require|__dirname) is not defined/,
    "Agents do not run on Node, so its built-in modules are missing. Use the web APIs (fetch, crypto, URL, streams), " +
      "`state` in place of files, or the package's browser or edge build.",
  ],
  [
    /No loader is configured for "\.(node|wasm)"|\bWebAssembly is not defined/,
    "Native addons and .wasm modules cannot be loaded. Use a pure JavaScript package, or call a service with fetch.",
  ],
  [/\bprocess is not defined/, "There is no environment. Use config.get() and the grant's [config] table."],
  [/\bBuffer is not defined/, "Buffer belongs to Node. Use Uint8Array, TextEncoder, atob and btoa."],
  [/\bIntl is not defined/, "The engine has no Intl. Import a polyfill, such as one from @formatjs."],
  [
    /invalid (class )?property name in regular expression/,
    "The engine has no \\p{...} in regular expressions. Spell the ranges out; regexpu-core can generate them.",
  ],
  [
    /NetworkError when attempting to fetch/,
    "Either the server could not be reached, or no [[http]] rule in the grant allows the request. " +
      "The host logs each refusal with a rule that would allow it.",
  ],
  [/does not export a "handler" interface/, "A top-level `await` never finished. Move it inside handle()."],
  [/No matching export in "agent\.[jt]s"/, "The file must have `export default agent({ description, handle })`."],
];

/**
 * The error's text, followed by the way round if one is known.
 * @param {string} text
 */
export function advise(text) {
  const advice = ADVICE.find(([symptom]) => symptom.test(text))?.[1];
  return advice ? `${text}\nhelp: ${advice}` : text;
}
