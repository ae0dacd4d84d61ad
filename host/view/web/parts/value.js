// Shows any JSON that a plugin wrote, with its strings as they would print.

import { address } from "../api.js";
import { fold, html } from "../dom.js";
import { counted } from "../format.js";

/** @import { Child } from "../dom.js" */

/** What lies deeper, or comes later, is built only when it is opened. */
const OPEN_DEPTH = 3;
const OPEN_ITEMS = 50;

/**
 * Text of which only the start and the end are shown until it is clicked.
 * @param {string} text @param {number} limit In characters. @returns {Child}
 */
export function abridged(text, limit) {
  if (text.length <= 1.5 * limit) return text;
  /** A cut must not part the halves of a character. @param {number} at */
  const whole = (at) => (text.slice(at, at + 1).match(/[\udc00-\udfff]/) ? at + 1 : at);
  const [start, end] = [whole(Math.ceil(limit / 2)), whole(text.length - Math.ceil(limit / 2))];
  const click = () => more.replaceWith(text.slice(start, end));
  const more = html("button", { class: "more", click }, `${counted(end - start, "character")} more`);
  return [text.slice(0, start), more, text.slice(end)];
}

/** @param {string} run @param {unknown} value @param {number} depth @returns {Child} */
export function valueView(run, value, depth = 0) {
  if (typeof value === "string") return html("pre", {}, value ? abridged(value, 1500) : '""');
  const entries = typeof value === "object" && value ? Object.entries(value) : [];
  const isShortList = Array.isArray(value) && value.every((it) => typeof it === "number");
  if (!entries.length || isShortList) return html("pre", {}, abridged(JSON.stringify(value) ?? "", 300));
  const [[firstKey, sha256]] = entries;
  if (entries.length === 1 && firstKey === "sha256" && typeof sha256 === "string") {
    return html("a", { href: address("blob", { run, sha256 }), target: "_blank" }, "stored file");
  }
  if (depth >= OPEN_DEPTH) return fold(counted(entries.length, "item"), () => fields(run, entries, 0));
  return fields(run, entries, depth);
}

/** @param {string} run @param {[string, unknown][]} entries @param {number} depth @returns {Child} */
function fields(run, entries, depth) {
  const rows = entries
    .slice(0, OPEN_ITEMS)
    .map(([key, inner]) => [html("dt", {}, key), html("dd", {}, valueView(run, inner, depth + 1))]);
  const rest = entries.slice(OPEN_ITEMS);
  const isNested = entries.some(
    ([, inner]) => typeof inner === "object" && inner && Object.keys(inner).length,
  );
  const list = html("dl", { class: isNested && depth > 0 ? "nested" : null }, rows);
  return [list, rest.length > 0 && fold(`${rest.length} more`, () => fields(run, rest, depth))];
}
