// The run's warnings, each with its curves and the episodes behind it.

import { get } from "../api.js";
import { html, redraw } from "../dom.js";
import { ranges, sentence } from "../format.js";
import { chart } from "../parts/chart.js";
import { notice } from "../parts/controls.js";
import { episodeTable } from "../parts/tables.js";
import { link } from "../place.js";
import { summary } from "./episodes.js";

/** @import { Context, EpisodeList, Page, Run, Warning } from "../types.js" */

const SHOWN_EPISODES = 3;

/** @param {Context} context @returns {Page} */
export function warningsPage(context) {
  const element = html("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof warningCard>>} */
  const cards = new Map();

  async function update() {
    const run = await context.load(context.run);
    const keys = run.warnings.map(({ first }) => JSON.stringify([first.kind, first.set]));
    const shown = keys.map((key) => {
      const card = cards.get(key) ?? warningCard(context);
      cards.set(key, card);
      return card;
    });
    redraw(element, keys, () =>
      keys.length ? shown.map((it) => it.element) : notice("The run has no warnings."),
    );
    await Promise.all(shown.map((card, place) => card.show(run, run.warnings[place])));
  }

  return { element, update };
}

/** @param {Context} context */
function warningCard(context) {
  const [words, episodes, curves] = [html("div"), html("div"), chart(context, "")];
  const top = html("div", { class: "finding" }, words, curves.element);
  return {
    element: html("section", { class: "card warning" }, top, episodes),

    /** @param {Run} run @param {Run["warnings"][number]} warning */
    async show(run, { title, steps, first, last }) {
      redraw(words, [steps, last], () => [
        html("h2", {}, title),
        html("p", {}, `At step ${last.step}: `, sentence(last.finding)),
        html("p", {}, sentence(last.remedy)),
        steps.length > 1 && [
          html("p", { class: "faint" }, `Deserved at steps ${ranges(steps)}.`),
          html(
            "p",
            {},
            `When it began, at step ${first.step}: `,
            first.evidence.map((it, place) => [place > 0 && ", ", evidenceLink(run.name, it)]),
          ),
        ],
      ]);
      const drawn = curves.show({ runs: [run], metrics: last.metrics, mark: first.step });
      /** @type {EpisodeList[]} */
      const lists = await Promise.all(
        last.evidence.map(({ label, ...filter }) =>
          get("episodes", { run: run.name, ...filter, limit: SHOWN_EPISODES }),
        ),
      );
      redraw(episodes, lists, () =>
        lists.map((found, place) => [
          html("h3", {}, evidenceLink(run.name, last.evidence[place])),
          summary(found),
          found.total > 0 && episodeTable(run.name, found.episodes),
        ]),
      );
      await drawn;
    },
  };
}

/** @param {string} run @param {Warning["evidence"][number]} evidence */
function evidenceLink(run, { label, ...filter }) {
  return html("a", { href: link("episodes", { run, ...filter }) }, label);
}
