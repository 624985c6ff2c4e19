// Values are checked here, as they are made: the bindings trap on a wrong type once the handler has returned.

export type Metadata = Record<string, unknown>;

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Like `JSON.stringify`, but writes a bigint with all of its digits. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value, (_, item) => {
    if (item instanceof Promise) throw new TypeError("A promise cannot be written as JSON: await it first");
    return typeof item === "bigint" ? rawJSON(String(item)) : item;
  });
  if (json === undefined) throw new TypeError(`A value of type ${typeof value} cannot be written as JSON`);
  return json;
}

export function optionalJson(value: object | undefined): string | undefined {
  return value === undefined ? undefined : toJson(value);
}

export function toBytes(value: Uint8Array | string): Uint8Array {
  if (typeof value === "string") return encoder.encode(value);
  if (value instanceof Uint8Array) return value;
  throw new TypeError("Bytes must be a Uint8Array or a string");
}

export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function string(value: string, what: string): string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${typeof value}`);
  return value;
}

export function optionalString(value: string | undefined, what: string): string | undefined {
  return value === undefined ? undefined : string(value, what);
}
