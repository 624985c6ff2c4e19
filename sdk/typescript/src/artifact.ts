import type * as wit from "agentyard:agent/model@0.1.0";
import { type Metadata, optionalString, toJson } from "./encoding.ts";
import { type Content, dataOf, Part, wireParts } from "./part.ts";

export interface ArtifactOptions {
  /** Using an id again replaces that artifact. With none, the host makes one. */
  id?: string;
  name?: string;
  description?: string;
  metadata?: Metadata;
  extensions?: string[];
}

/** A result of the task. Bare content does as well wherever the artifact needs no name. */
export class Artifact {
  /** The artifact as it crosses to the host. */
  readonly wire: wit.Artifact;

  constructor(content: Content, options?: ArtifactOptions) {
    this.wire = { parts: wireParts(content) };
    if (this.wire.parts.length === 0) throw new TypeError("An artifact needs at least one part");
    if (options) {
      const { id, name, ...details } = options;
      this.wire.id = optionalString(id, "An artifact's id");
      this.wire.name = optionalString(name, "An artifact's name");
      if (Object.keys(details).length > 0) this.wire.details = toJson(details);
    }
  }

  /** One that came from the host. */
  static fromWire(wire: wit.Artifact): Artifact {
    return Object.assign(Object.create(Artifact.prototype), { wire });
  }

  get id(): string | undefined {
    return this.wire.id;
  }

  get name(): string | undefined {
    return this.wire.name;
  }

  get parts(): Part[] {
    return this.wire.parts.map((part) => new Part(part));
  }

  /** The text parts, joined with nothing between them, as a streamed text has a part for each chunk. */
  get text(): string {
    return this.parts.map((part) => part.text ?? "").join("");
  }

  /** The value of the first data part, or undefined if there is none. */
  get data(): unknown {
    return dataOf(this.parts);
  }
}

export function wireArtifact(artifact: Artifact | Content): wit.Artifact {
  return (artifact instanceof Artifact ? artifact : new Artifact(artifact)).wire;
}
