// The episodes of the whole run that pass some filters.

import { get } from "../api.js";
import { html, redraw } from "../dom.js";
import { counted, number } from "../format.js";
import { currentOffset, notice, PAGE_SIZE, pager, unreadable } from "../parts/controls.js";
import { episodeTable } from "../parts/tables.js";
import { currentFilter, filterForm } from "./filters.js";

/** @import { Context, EpisodeList, Page } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function episodesPage(context) {
  const [form, list] = [filterForm(context), html("div", {}, notice("Reading the traces…"))];

  async function update() {
    form.update(await context.load(context.run));
    const page = { offset: currentOffset(), limit: PAGE_SIZE };
    /** @type {EpisodeList} */
    const found = await get("episodes", { run: context.run, ...currentFilter(), ...page });
    redraw(list, [found, page], () => [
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
      ` · commonest error, ${counted(error.count, "time")}: `,
      html("code", { class: "bad" }, error.text),
    ],
  );
}
