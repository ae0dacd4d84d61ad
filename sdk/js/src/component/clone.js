/**
 * `structuredClone`, for the kinds of value that QuickJS has.
 * @param {any} value
 * @param {Map<object, unknown>} copies
 * @returns {any}
 */
export function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw new DOMException(`a ${typeof value} cannot be cloned`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const copy = emptyOrWhole(value, copies);
  copies.set(value, copy);
  if (value instanceof Map) {
    for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
  } else if (value instanceof Set) {
    for (const item of value) copy.add(clone(item, copies));
  } else if (!ArrayBuffer.isView(value)) {
    for (const key of Object.keys(value)) {
      // Assigning would treat the key `__proto__` as the prototype.
      const item = clone(value[key], copies);
      Object.defineProperty(copy, key, { value: item, writable: true, enumerable: true, configurable: true });
    }
  }
  return copy;
}

/**
 * @param {any} value
 * @param {Map<object, unknown>} copies
 * @returns {any}
 */
function emptyOrWhole(value, copies) {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name });
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (!ArrayBuffer.isView(value)) return {};
  const { constructor: View, buffer, byteOffset, byteLength, length } = /** @type {any} */ (value);
  return new View(clone(buffer, copies), byteOffset, length ?? byteLength);
}
