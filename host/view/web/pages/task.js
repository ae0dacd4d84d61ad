// One task, across the steps at which it was played.

import { html, redraw } from "../dom.js";
import { counted } from "../format.js";
import { getPage, notice, pager, reading } from "../parts/controls.js";
import { colourAt, plot } from "../parts/plot.js";
import { groupTable } from "../parts/tables.js";
import { field, link } from "../place.js";

/** @import { Context, GroupList, Page } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function taskPage(context) {
  const [env, source, split, task_id] = ["env", "source", "split", "task_id"].map(field);
  const filter = { run: context.run, env, source, split, task_id };
  const pick = (/** @type {number} */ step) =>
    location.assign(link("episodes", { ...filter, from: step, to: step }));
  const drawing = plot({ signal: context.signal, pick });
  const figure = html(
    "figure",
    { class: "card chart", hidden: true },
    html("figcaption", {}, "Reward"),
    drawing.element,
  );
  const [prompt, list] = [html("div"), html("div", {}, reading())];

  async function update() {
    /** @type {GroupList} */
    const found = await getPage(context, "groups", filter);
    const text = found.groups[0]?.prompt;
    redraw(prompt, [text], () => text && html("pre", { class: "card padded" }, text));
    figure.hidden = !found.curve?.steps.length;
    if (found.curve) drawing.draw([{ label: "mean reward", colour: colourAt(0), curve: found.curve }]);
    redraw(list, found, () => {
      if (found.total === 0) return notice("This run has not played the task.");
      const episodes = html("a", { href: link("episodes", filter) }, "filter their episodes");
      const count = html("p", {}, counted(found.total, "group"), " · ", episodes);
      return [count, groupTable(context.run, found.groups, "of a task"), pager(context, found.total)];
    });
  }

  const origin = html("span", { class: "faint" }, [env, source, split].filter(Boolean).join(" · "));
  const title = html("div", { class: "bar" }, html("h1", {}, `Task ${task_id}`), origin);
  return { element: html("div", { class: "stack" }, title, prompt, figure, list), update };
}
