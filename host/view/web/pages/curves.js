// The curves of one run, or of several over each other.

import { html, redraw } from "../dom.js";
import { chart, colourOfRun } from "../parts/chart.js";
import { labelled, notice, unreadable } from "../parts/controls.js";
import { currentQuery, field, link, numberField } from "../place.js";
import { planCharts } from "./curve-plan.js";

/** @import { Context, Page, Run } from "../types.js" */
/** @import { Span } from "../parts/plot.js" */
/** @import { Section } from "./curve-plan.js" */

/** So many of the latest runs are overlaid until others are chosen. */
const USUAL_RUNS = 6;
const MAX_SMOOTHING = 0.99;

/** @param {Context} context @returns {Page} */
export function curvesPage(context) {
  const [toggles, zoomed] = [html("div", { class: "bar runs" }), html("span")];
  const [alerts, body] = [html("div"), html("div")];
  /** @type {Map<string, ReturnType<typeof chart>>} */
  const charts = new Map();
  const opened = new Set();
  /** @param {Span} span */
  const zoom = (span) => context.change({ from: span?.[0], to: span?.[1] });

  /** @param {Section} section @param {string} title */
  function chartOf(section, title) {
    const key = JSON.stringify([section.title, title]);
    const found = charts.get(key) ?? chart(context, title, { zoom });
    charts.set(key, found);
    return found;
  }

  /** @param {Section} section */
  function drawSection(section) {
    const { title, isFolded } = section;
    const grid = html(
      "div",
      { class: "charts" },
      ...section.charts.map((it) => chartOf(section, it.title).element),
    );
    if (!isFolded) return html("section", {}, html("h2", {}, title), grid);
    const toggle = () => (folded.open ? opened.add(title) : opened.delete(title));
    const summary = html("summary", {}, title, html("span", { class: "faint" }, ` ${section.charts.length}`));
    const folded = html("details", { class: "prefix", open: opened.has(title), toggle }, summary, grid);
    return folded;
  }

  async function update() {
    const [all, chosen] = [context.statuses().map((it) => it.name), chosenRuns(context)];
    redraw(toggles, [all, chosen], () => all.length > 1 && all.map((it) => runToggle(context, it, chosen)));
    const runs = await Promise.all(chosen.map(context.load));
    const troubles = runs.map((it) => [it.name, it.unreadable, it.warnings.map((found) => found.title)]);
    redraw(alerts, troubles, () =>
      runs.map((run) => [alert(run, runs.length > 1), unreadable(run.unreadable)]),
    );

    const [from, to, search] = [numberField("from"), numberField("to"), field("metric")];
    /** @type {Span} */
    const span = from != null && to != null && from < to ? [from, to] : null;
    const showAll = () => html("button", { click: () => zoom(null) }, `Steps ${from}–${to}: show all`);
    redraw(zoomed, span, () => span && showAll());

    const sections = planCharts(
      runs.map((run) => run.metrics),
      search,
    );
    redraw(body, [sections, !search], () => {
      if (!sections.length)
        return notice(search ? "No metric has such a name." : "There are no metrics yet.");
      const firstFolded = sections.find((it) => it.isFolded);
      return sections.map((it) => [it === firstFolded && html("h2", {}, "All metrics"), drawSection(it)]);
    });
    const smoothing = Math.min(Math.max(numberField("smooth") ?? 0, 0), MAX_SMOOTHING);
    const shown = sections.flatMap((section) =>
      section.charts.map(({ title, metrics }) =>
        chartOf(section, title).show({ runs, metrics, smoothing, span }),
      ),
    );
    await Promise.all(shown);
  }

  const hint = html("span", { class: "faint hint" }, "Click a step to read its episodes. Drag to zoom.");
  const tools = html("div", { class: "bar" }, ...inputs(context), zoomed, hint);
  return { element: html("div", {}, tools, toggles, alerts, body), update };
}

/** @param {Context} context */
function inputs(context) {
  /** @param {string} key @param {import("../dom.js").Attributes} attributes */
  const input = (key, attributes) => {
    const change = () => context.change({ [key]: element.value }, { replace: true });
    const element = html("input", { ...attributes, input: change });
    return element;
  };
  const slider = { type: "range", min: 0, max: MAX_SMOOTHING, step: 0.01, value: field("smooth") || 0 };
  const search = { type: "search", placeholder: "Find a metric", "aria-label": "Find a metric" };
  return [
    input("metric", { ...search, value: field("metric") }),
    labelled("Smoothing", input("smooth", slider)),
  ];
}

/** @param {Context} context */
function chosenRuns(context) {
  const [statuses, named] = [context.statuses(), currentQuery().getAll("runs")];
  const latest = statuses.toSorted((one, other) => (one.idle ?? 0) - (other.idle ?? 0)).slice(0, USUAL_RUNS);
  const names = statuses.map((it) => it.name);
  const known = names.filter((name) => named.includes(name));
  return known.length
    ? known
    : names.filter((it) => it === context.run || latest.some(({ name }) => name === it));
}

/** @param {Context} context @param {string} run @param {string[]} chosen */
function runToggle(context, run, chosen) {
  const checked = chosen.includes(run);
  const change = () => {
    const others = chosenRuns(context).filter((it) => it !== run);
    context.change({ runs: box.checked ? [...others, run] : others });
  };
  const box = html("input", { type: "checkbox", checked, disabled: checked && chosen.length === 1, change });
  if (checked) box.style.accentColor = colourOfRun(context, run, chosen);
  return html("label", { class: "toggle" }, box, run);
}

/** @param {Run} run @param {boolean} isNamed */
function alert({ name, warnings }, isNamed) {
  const titles = [...new Set(warnings.map((it) => it.title))].join("; ");
  const attributes = { class: "alert", href: link("warnings", { run: name }) };
  return (
    warnings.length > 0 && html("a", attributes, html("b", {}, isNamed ? name : "Warning"), `: ${titles}`)
  );
}
