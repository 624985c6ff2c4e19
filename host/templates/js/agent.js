import { agent } from "agentyard";

export default agent({
  name: "{{name}}",
  description: "Greets whoever it is told to.",
  skills: [{ id: "greet", name: "Greet", description: "Says hello.", tags: ["greeting"], examples: ["world"] }],

  // A string completes the task with that summary. Make this `async` to use fetch, or a generator to stream.
  handle(message) {
    return `Hello, ${message.text}!`;
  },
});
