import * as host from "agentyard:agent/log@0.1.0";
import { callHost } from "./host.ts";

function writer(level: host.Level) {
  return (text: string): void => callHost("log", () => host.write(level, text));
}

export const debug = writer("debug");
export const info = writer("info");
export const warn = writer("warn");
export const error = writer("error");
