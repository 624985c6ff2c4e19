import type * as wit from "agentyard:agent/model@0.1.0";
import { type Metadata, optionalString, toJson } from "./encoding.ts";
import { type Content, wireParts } from "./part.ts";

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
}

export function wireArtifact(artifact: Artifact | Content): wit.Artifact {
  return (artifact instanceof Artifact ? artifact : new Artifact(artifact)).wire;
}
