/** JSON that rounds no whole number, and that the host can always read. */

const LONG_INTEGER = /(?<![\d."])\d{16}/;
const ESCAPE_OR_LONE_SURROGATE = /\\(?:\\|(ud[89a-f][\da-f]{2}))/g;

/**
 * A whole number that a double cannot hold becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export function fromJson(text) {
  const value = JSON.parse(text || "null");
  return holdsUnsafeInteger(value) && LONG_INTEGER.test(text) ? JSON.parse(text, exact) : value;
}

/**
 * A walk costs nothing for long strings, where a search of the text would.
 * @param {unknown} value
 * @returns {boolean}
 */
function holdsUnsafeInteger(value) {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(holdsUnsafeInteger);
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source?: string }} [context]
 */
function exact(_key, value, context) {
  const source = context?.source ?? "";
  return !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** @param {unknown} value */
export function toJson(value) {
  const text = JSON.stringify(value, plain) ?? "null";
  // Cutting a reply short can split an emoji, and half of one is not text.
  if (!text.includes("\\ud")) return text;
  return text.replace(ESCAPE_OR_LONE_SURROGATE, (escaped, lone) => (lone ? "\ufffd" : escaped));
}

/**
 * @param {string} _key
 * @param {unknown} value
 */
function plain(_key, value) {
  if (typeof value === "bigint") return /** @type {any} */ (JSON).rawJSON?.(String(value)) ?? Number(value);
  if (value instanceof Set) return [...value];
  return value instanceof Map ? Object.fromEntries(value) : value;
}

/**
 * `value` as `JSON.parse` would have given it.
 * @param {unknown} value
 * @returns {unknown}
 */
export function rounded(value) {
  if (typeof value === "bigint") return Number(value);
  if (Array.isArray(value)) return value.map(rounded);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, rounded(item)]));
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
