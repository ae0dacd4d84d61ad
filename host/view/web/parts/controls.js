// Small parts that several pages have.

import { get } from "../api.js";
import { html } from "../dom.js";
import { counted } from "../format.js";
import { linkHere, numberField } from "../place.js";

/** @import { Child } from "../dom.js" */
/** @import { Context, Fields } from "../types.js" */

const PAGE_SIZE = 50;

/** @param {Child} text */
export function notice(text) {
  return html("p", { class: "notice" }, text);
}

/** Stands until the page has its answer, or has failed. */
export function reading() {
  return html("p", { class: "notice pending" }, "Reading the traces…");
}

/** @param {number} count */
export function unreadable(count) {
  const text = `Left out: ${counted(count, "line")} that this version of roundpen cannot read.`;
  return count > 0 && html("p", { class: "caution" }, text);
}

/** @param {Child} text @param {"good" | "bad" | "caution" | "plain"} tone @param {string} [title] */
export function badge(text, tone = "plain", title) {
  return html("span", { class: `badge ${tone}`, title }, text);
}

/** @param {string} outcome */
export function outcomeBadge(outcome) {
  if (outcome === "scored") return badge(outcome);
  return badge(outcome, outcome === "limit" || outcome === "ungradable" ? "caution" : "bad");
}

/** @param {number | null} advantage */
export function toneOf(advantage) {
  if (!advantage) return "plain";
  return advantage > 0 ? "good" : "bad";
}

/** @param {string} label @param {Child} control */
export function labelled(label, control) {
  return html("label", {}, html("span", {}, label), control);
}

/**
 * Buttons of which one is pressed.
 * @param {[value: string, label: string][]} options @param {string} chosen @param {(value: string) => void} choose
 */
export function switcher(options, chosen, choose) {
  const buttons = options.map(([value, label]) =>
    html("button", { click: () => choose(value), "aria-pressed": `${value === chosen}` }, label),
  );
  return html("span", { class: "switcher" }, buttons);
}

export function currentOffset() {
  return Math.max(0, Math.floor(numberField("offset") ?? 0));
}

/**
 * The page of a list that the address names, or the last if that lies beyond the end.
 * @param {Context} context @param {string} route @param {Fields} filter @returns {Promise<any>}
 */
export async function getPage(context, route, filter) {
  const [offset, asked] = [currentOffset(), location.hash];
  const found = await get(route, { ...filter, offset, limit: PAGE_SIZE });
  if (offset === 0 || offset < found.total || context.signal.aborted || location.hash !== asked) return found;
  const last = Math.max(0, Math.ceil(found.total / PAGE_SIZE) - 1) * PAGE_SIZE;
  history.replaceState(null, "", linkHere({ offset: last || null }));
  return getPage(context, route, filter);
}

/** @param {Context} context @param {number} total */
export function pager(context, total) {
  const offset = currentOffset();
  /** @param {string} label @param {number} to @param {boolean} disabled */
  const button = (label, to, disabled) => {
    const click = () => {
      context.change({ offset: to || null });
      scrollTo(0, 0);
    };
    return html("button", { click, disabled }, label);
  };
  if (total <= PAGE_SIZE && offset === 0) return null;
  return html(
    "div",
    { class: "bar pager" },
    button("Previous", Math.max(0, offset - PAGE_SIZE), offset === 0),
    `Page ${Math.floor(offset / PAGE_SIZE) + 1} of ${Math.max(1, Math.ceil(total / PAGE_SIZE))}`,
    button("Next", offset + PAGE_SIZE, offset + PAGE_SIZE >= total),
  );
}

/** @param {string[]} columns @param {Child} rows @param {string} name The table's class. */
export function table(columns, rows, name) {
  const head = html("tr", {}, ...columns.map((it) => html("th", {}, it)));
  const whole = html("table", { class: name }, html("thead", {}, head), html("tbody", {}, rows));
  return html("div", { class: "card scrolls" }, whole);
}

/** A row that leads to `href`, unless a link in it was hit or text was selected. @param {string} href @param {Child[]} cells */
export function linkedRow(href, cells) {
  /** @param {MouseEvent & { target: Element }} event */
  const click = (event) => {
    if (!event.target.closest("a") && getSelection()?.isCollapsed) location.assign(href);
  };
  return html("tr", { class: "linked", click }, ...cells.map((cell) => html("td", {}, cell)));
}
