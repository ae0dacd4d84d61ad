// The episodes of the whole run that pass some filters.

import { html, redraw } from "../dom.js";
import { counted, number } from "../format.js";
import { currentOffset, getPage, notice, pager, reading, unreadable } from "../parts/controls.js";
import { episodeTable } from "../parts/tables.js";
import { currentFilter, filterForm } from "./filters.js";

/** @import { Context, EpisodeList, Page } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function episodesPage(context) {
  const [form, list] = [filterForm(context), html("div", {}, reading())];

  async function update() {
    form.update(await context.load(context.run));
    /** @type {EpisodeList} */
    const found = await getPage(context, "episodes", { run: context.run, ...currentFilter() });
    redraw(list, [found, currentOffset()], () => [
      unreadable(found.unreadable),
      summary(found),
      found.episodes.length
        ? episodeTable(context.run, found.episodes)
        : notice("No episode passes these filters."),
      pager(context, found.total),
    ]);
  }

  return { element: html("div", {}, form.element, list), update };
}

/** @param {EpisodeList} found */
export function summary({ total, mean_reward, commonest_error: error }) {
  return html(
    "p",
    { class: "summary" },
    html("b", {}, counted(total, "episode")),
    mean_reward != null && ` · mean reward ${number(mean_reward)}`,
    error && [
      ` · commonest error, ${counted(error.count, "time")}${error.varies ? ", such as" : ""}: `,
      html("code", { class: "bad" }, error.text),
    ],
  );
}
