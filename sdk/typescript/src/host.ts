/** Why the host did not do what was asked. */
export class HostError extends Error {
  override name = "HostError";
  /** Such as `not-granted`, `quota` or `unreachable`. The comments in `wit/` list them; expect new ones. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

let loading = true;

export function finishLoading(): void {
  loading = false;
}

/** Top-level code runs in the build, where a call to the host would trap without saying which line made it. */
export function requireTurn(what: string): void {
  if (loading) {
    throw new Error(`${what} cannot be used at the top level, which runs once, at build time. Use it inside handle().`);
  }
}

/** Runs a call to an import, and throws its error result as a `HostError`. */
export function callHost<T>(what: string, call: () => T): T {
  requireTurn(what);
  try {
    return call();
  } catch (error) {
    const { payload } = error as { payload?: { code: string; message: string } };
    throw payload ? new HostError(payload.code, payload.message) : error;
  }
}
