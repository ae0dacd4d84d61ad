export class ParseError extends Error {
  name = "ParseError";
}

export class Fault extends Error {
  /** @type {import("./api.js").Fault["kind"]} */
  kind = "rejected";
}

export class SettingsError extends Fault {
  name = "SettingsError";
  kind = /** @type {const} */ ("settings");
}

export class TaskError extends Fault {
  name = "TaskError";
  kind = /** @type {const} */ ("task");
}

export class RejectedError extends Fault {
  name = "RejectedError";
}

export class UnavailableError extends Fault {
  name = "UnavailableError";
  kind = /** @type {const} */ ("unavailable");
}

export class LimitError extends Fault {
  name = "LimitError";
  kind = /** @type {const} */ ("limit");
}

/** Misuse of the SDK. Unlike other errors in a tool, it is never shown to the policy. */
export class UsageError extends TypeError {}

/** @type {Record<string, typeof Fault>} */
export const FAULTS = {
  settings: SettingsError,
  task: TaskError,
  rejected: RejectedError,
  unavailable: UnavailableError,
  limit: LimitError,
};

const OUT_OF_MEMORY = /^(out of memory|string too long|invalid string length|invalid array buffer length)/i;

/**
 * QuickJS itself rejects an impossibly large allocation, before the host's memory limit is hit.
 * @param {unknown} error
 */
export function isOutOfMemory(error) {
  const isEngines = error instanceof Error && ["InternalError", "RangeError"].includes(error.name);
  return isEngines && OUT_OF_MEMORY.test(error.message);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * No event loop runs between the host's calls, so a promise would never resolve.
 * @template T
 * @param {T} result
 * @param {string} source
 */
export function requireSync(result, source) {
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new UsageError(
      `${source} gave a promise; remove \`async\`, as the host's calls wait by themselves`,
    );
  }
  return result;
}

/**
 * A misspelt key would otherwise be ignored in silence.
 * @param {object} object
 * @param {readonly string[]} known
 * @param {string} source
 */
export function onlyKeys(object, known, source) {
  const unknown = Object.keys(object).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new UsageError(`${source} has the unknown key \`${unknown}\`; it may have ${known.join(", ")}`);
  }
}
