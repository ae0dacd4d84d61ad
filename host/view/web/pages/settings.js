// The run's settings, beside those of another, and the end of its log.

import { get } from "../api.js";
import { html, redraw } from "../dom.js";
import { labelled, notice, table } from "../parts/controls.js";
import { field } from "../place.js";

/** @import { Context, Page, Run } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function settingsPage(context) {
  const [tools, settings] = [html("div", { class: "bar" }), html("div")];
  const log = html("pre", { class: "card padded log" });

  async function update() {
    const others = context
      .statuses()
      .map((it) => it.name)
      .filter((it) => it !== context.run);
    const names = [context.run, ...others.filter((it) => it === field("with"))];
    const runs = await Promise.all(names.map(context.load));
    redraw(tools, [others, names], () => [
      html("h1", {}, "Settings"),
      html("span", { class: "faint" }, runs[0].path),
      others.length > 0 && labelled("Differences from", otherPicker(context, others)),
    ]);
    redraw(
      settings,
      runs.map((it) => [it.name, it.settings]),
      () => settingsTable(runs),
    );

    /** @type {string} */
    const text = await get("log", { run: context.run });
    const wasAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    redraw(log, text, () => (text || "The run has no log.txt.").trimEnd().split("\n").map(logLine));
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  }

  const title = html("div", { class: "bar" }, html("h1", {}, "Log"));
  const columns = [html("div", {}, tools, settings), html("div", {}, title, log)];
  return { element: html("div", { class: "halves" }, columns), update };
}

/** @param {Context} context @param {string[]} others */
function otherPicker(context, others) {
  const options = ["", ...others].map((it) => new Option(it, it, false, it === field("with")));
  const picker = html("select", { change: () => context.change({ with: picker.value }) }, options);
  return picker;
}

/**
 * By the keys that the command line takes.
 * @param {unknown} value @param {string[]} path @returns {[string, string][]}
 */
function flatten(value, path = []) {
  const isTable = (/** @type {unknown} */ it) => typeof it === "object" && it != null && !Array.isArray(it);
  if (!isTable(value) && !(Array.isArray(value) && value.some(isTable)))
    return [[path.join("."), JSON.stringify(value)]];
  return Object.entries(Object(value)).flatMap(([key, inner]) => flatten(inner, [...path, key]));
}

/** @param {Run[]} runs */
function settingsTable(runs) {
  const all = runs.map((run) => new Map(flatten(run.settings)));
  const keys = [...new Set(all.flatMap((it) => [...it.keys()]))];
  const shown = keys.filter((key) => all.length === 1 || all[0].get(key) !== all[1].get(key));
  if (!shown.length)
    return notice(keys.length ? "Their settings are the same." : "The run has no run.toml that can be read.");
  const rows = shown.map((key) =>
    html(
      "tr",
      {},
      [key, ...all.map((it) => it.get(key) ?? "–")].map((it) => html("td", {}, it)),
    ),
  );
  return table(["Setting", ...runs.map((it) => it.name)], rows, "settings");
}

/** @param {string} line */
function logLine(line) {
  const level = line.match(/^\S+ (warning|error): /)?.[1];
  return html("div", { class: level && (level === "error" ? "bad" : "caution") }, line);
}
