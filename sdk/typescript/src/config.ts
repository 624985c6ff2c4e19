import * as host from "agentyard:agent/config@0.1.0";
import { callHost } from "./host.ts";

/** A value from the grant's `[config]` table: a string as it is, and any other value as JSON. */
export function get(key: string): string | undefined {
  return callHost("config", () => host.get(key));
}
