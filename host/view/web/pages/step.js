// The groups of one step. Without a step in the address, it follows the latest.

import { html, redraw } from "../dom.js";
import { counted } from "../format.js";
import { chart } from "../parts/chart.js";
import { getPage, notice, pager, switcher, unreadable } from "../parts/controls.js";
import { groupTable } from "../parts/tables.js";
import { field, link, numberField } from "../place.js";
import { evalSets } from "./filters.js";

/** @import { Context, GroupList, Page } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function stepPage(context) {
  const [tools, splits, list] = [html("span", { class: "bar" }), html("span"), html("div")];
  /** @param {number | null | undefined} step */
  const go = (step) => context.change({ step, offset: null });
  const overview = chart(context, "Reward", { pick: go });

  async function update() {
    const run = await context.load(context.run);
    const [steps, named, split] = [run.traced_steps, numberField("step"), field("split")];
    const step = named ?? steps.at(-1);
    overview.element.hidden = step == null;
    if (step == null) return redraw(list, null, () => notice("The run has written no episodes yet."));

    const [before, after] = [steps.findLast((it) => it < step), steps.find((it) => it > step)];
    redraw(tools, [step, before, after, named], () => [
      html("h1", {}, "Step"),
      html(
        "button",
        { click: () => go(before), disabled: before == null, "aria-label": "Earlier step" },
        "‹",
      ),
      stepInput(step, go),
      html("button", { click: () => go(after), disabled: after == null, "aria-label": "Later step" }, "›"),
      html(
        "button",
        { click: () => go(named == null ? step : null), "aria-pressed": `${named == null}` },
        "Follow the latest",
      ),
    ]);
    /** @type {[string, string][]} */
    const sets = evalSets(run).map((name) => [name, `Eval: ${name}`]);
    const choose = (/** @type {string} */ split) => context.change({ split, offset: null });
    redraw(
      splits,
      [sets, split],
      () => sets.length > 0 && switcher([["", "All"], ["train", "Training"], ...sets], split, choose),
    );

    const filter = { run: run.name, from: step, to: step, split };
    /** @type {[GroupList, void]} */
    const [found] = await Promise.all([
      getPage(context, "groups", filter),
      overview.show({ runs: [run], metrics: ["reward", "eval/reward"], mark: step }),
    ]);
    redraw(list, [found, filter], () => [
      unreadable(found.unreadable),
      found.total === 0 && notice(`Step ${step} has no such episodes.`),
      found.total > 0 && [
        html(
          "p",
          {},
          counted(found.total, "group"),
          " · ",
          html("a", { href: link("episodes", filter) }, "filter their episodes"),
        ),
        groupTable(run.name, found.groups, "of a step"),
        pager(context, found.total),
      ],
    ]);
  }

  return {
    element: html("div", {}, html("div", { class: "bar" }, tools, splits), overview.element, list),
    update,
  };
}

/** @param {number} step @param {(step: number) => void} go */
function stepInput(step, go) {
  const change = () => input.reportValidity() && go(input.valueAsNumber);
  const input = html("input", {
    type: "number",
    min: 0,
    required: true,
    value: step,
    "aria-label": "Step",
    change,
  });
  return input;
}
