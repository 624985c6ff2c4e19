import { agent } from "agentyard";

export default agent({
  name: "Echo",
  description: "Returns the parts that it was sent.",
  skills: [
    {
      id: "echo",
      name: "Echo",
      description: "Returns any text, file or data unchanged.",
      tags: ["echo", "test"],
      examples: ["hello"],
    },
  ],
  handle: (message) => message.parts,
});
