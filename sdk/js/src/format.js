/** Values as `console.log` shows them. */

const DEPTH = 4;

/** @param {unknown[]} values */
export function format(values) {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(shown).join(" ");
  const filled = first.replace(/%[sdifoOj%]/g, (mark) => {
    if (mark === "%%") return "%";
    return rest.length > 0 ? shown(rest.shift()) : mark;
  });
  return [filled, ...rest.map(shown)].join(" ");
}

/** @param {unknown} value */
function shown(value) {
  return typeof value === "string" ? value : inspect(value, []);
}

/**
 * @param {unknown} value
 * @param {unknown[]} outer
 * @returns {string}
 */
function inspect(value, outer) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Error || value instanceof RegExp || value instanceof Date) return String(value);
  if (outer.includes(value)) return "[circular]";
  if (outer.length === DEPTH) return "…";
  const inner = (/** @type {unknown} */ item) => inspect(item, [...outer, value]);
  if (Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value)) {
    return `[${Array.from(/** @type {Iterable<unknown>} */ (value), inner).join(", ")}]`;
  }
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return `{${entries.map(([key, item]) => `${shown(key)}: ${inner(item)}`).join(", ")}}`;
}
