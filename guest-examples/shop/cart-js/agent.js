// Keeps one cart for each caller and context.

import { Artifact, agent, completed, Part, rejected, state } from "agentyard";

/** @typedef {{ item: string, quantity: number }} Line */

const USAGE = 'Send {"add": {"item", "quantity"}}, with a whole quantity above zero, or {"show": true}.';

export default agent({
  name: "Cart",
  description: "Keeps a shopping cart for the length of a conversation.",
  skills: [
    {
      id: "cart",
      name: "Keep a cart",
      description: `Adds an item to the cart, or shows it. ${USAGE}`,
      tags: ["cart", "shop"],
      examples: ['{"add": {"item": "mug", "quantity": 3}}', '{"show": true}'],
    },
  ],
  defaultOutputModes: ["application/json", "text/plain"],

  handle(message) {
    const { add, show } = /** @type {{ add?: Line, show?: boolean }} */ (message.data ?? {});
    if (add && isLine(add)) return present(state.context.update("cart", (items = []) => withLine(items, add)));
    if (!add && show === true) return present(state.context.get("cart") ?? []);
    return rejected(USAGE);
  },
});

/** @param {Line} line */
function isLine({ item, quantity }) {
  return typeof item === "string" && item !== "" && Number.isSafeInteger(quantity) && quantity > 0;
}

/**
 * @param {Line[]} items
 * @param {Line} line
 */
function withLine(items, { item, quantity }) {
  if (!items.some((line) => line.item === item)) return [...items, { item, quantity }];
  return items.map((line) => (line.item === item ? { item, quantity: line.quantity + quantity } : line));
}

/** @param {Line[]} items */
function present(items) {
  const contents = items.map(({ item, quantity }) => `${quantity} x ${item}`).join(", ");
  return completed(`The cart holds ${contents || "nothing"}.`, new Artifact(Part.data({ items }), { name: "cart" }));
}
