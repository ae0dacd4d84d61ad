// Numbers and phrases, as they are shown.

import { html } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** About three digits. @param {number | null | undefined} value */
export function number(value) {
  if (typeof value !== "number") return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(1).replace(".0e", "e");
  if (size >= 1e4) return compact.format(value);
  return `${Number(size >= 100 ? value.toFixed(0) : value.toPrecision(3))}`;
}

/** @param {number | null} value */
export function signed(value) {
  return (value != null && value > 0 ? "+" : "") + number(value);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/** A phrase of the log as a sentence, with what it has in backticks as code. @param {string} phrase */
export function sentence(phrase) {
  const pieces = `${phrase.charAt(0).toUpperCase()}${phrase.slice(1)}.`.split("`");
  return pieces.map((piece, place) => (place % 2 ? html("code", {}, piece) : piece));
}

/** Such as `1–3, 7`. @param {number[]} steps They rise. */
export function ranges(steps) {
  /** @type {[number, number][]} */
  const spans = [];
  for (const step of steps) {
    const last = spans.at(-1);
    if (last && step <= last[1] + 1) last[1] = step;
    else spans.push([step, step]);
  }
  const texts = spans.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
  return (texts.length > 8 ? [...texts.slice(0, 5), "…", ...texts.slice(-2)] : texts).join(", ");
}
