// One group, with its episodes side by side.

import { get } from "../api.js";
import { fold, html, redraw } from "../dom.js";
import { number } from "../format.js";
import { switcher } from "../parts/controls.js";
import { episodeCard } from "../parts/episode.js";
import { tokenKey } from "../parts/tokens.js";
import { sharedOpening, sharedPrompt } from "../parts/transcript.js";
import { valueView } from "../parts/value.js";
import { field, link, linkHere, taskLink } from "../place.js";

/** @import { Context, GroupList, Page, Trace } from "../types.js" */

/** @param {Context} context @returns {Page} */
export function groupPage(context) {
  const [step, split, group] = ["step", "split", "group"].map(field);
  const filter = { run: context.run, from: step, to: step, split };
  const [title, body] = [html("div", { class: "bar" }), html("div", { class: "stack" })];
  /** @type {{ version?: string, traces: Trace[], neighbours: (number | undefined)[] }} */
  let known = { traces: [], neighbours: [] };
  let hasScrolled = false;

  /** @param {number} number */
  async function ifPlayed(number) {
    /** @type {GroupList | null} */
    const found = number < 0 ? null : await get("groups", { ...filter, group: number, limit: 0 });
    return found?.total ? number : undefined;
  }

  async function update() {
    const { version } = await context.load(context.run);
    if (version !== known.version) {
      const traces = await get("group", { ...filter, group });
      known = { version, traces, neighbours: await Promise.all([+group - 1, +group + 1].map(ifPlayed)) };
    }
    const { traces, neighbours } = known;
    const [show, order] = [field("show"), field("order")];
    redraw(title, [traces, neighbours, show, order], () => titleBar(context, traces, neighbours));
    redraw(body, [traces, show, order], () => {
      const shared = show === "tokens" ? 0 : sharedOpening(traces);
      const byReward = traces.toSorted((one, other) => (other.reward ?? -1e308) - (one.reward ?? -1e308));
      const cards = (order === "reward" ? byReward : traces).map((trace) =>
        episodeCard(context, trace, { shared, hasTokens: show === "tokens" }),
      );
      return [
        opening(context.run, traces, shared),
        show === "tokens" && tokenKey(),
        html("div", { class: "episode-cards" }, cards),
      ];
    });
    if (!hasScrolled) body.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
    hasScrolled = true;
  }

  return { element: html("div", {}, title, body), update };
}

/** @param {Context} context @param {Trace[]} traces @param {(number | undefined)[]} neighbours */
function titleBar(context, traces, neighbours) {
  const [first, rewards] = [traces[0], traces.flatMap((it) => it.reward ?? [])];
  const mean =
    rewards.length > 0 && `mean reward ${number(rewards.reduce((sum, it) => sum + it) / rewards.length)}`;
  const { step, split, group, env, source, task_id } = first;
  const [before, after] = neighbours.map((group, place) => {
    const click = () => location.assign(linkHere({ group, sample: null }));
    const attributes = {
      click,
      disabled: group == null,
      "aria-label": place ? "Next group" : "Previous group",
    };
    return html("button", attributes, place ? "›" : "‹");
  });
  const stepLink = html("a", { href: link("step", { run: context.run, step }) }, `Step ${step}`);
  return [
    html("h1", {}, stepLink, ` / ${split === "train" ? "" : `eval ${split}, `}group ${group}`),
    [before, after],
    html("span", { class: "faint" }, [env, source, mean].filter(Boolean).join(" · ")),
    html("a", { href: taskLink(context.run, first) }, `Follow task ${task_id}`),
    html("span", { class: "grows" }),
    switcher(
      [
        ["", "Messages"],
        ["tokens", "Tokens"],
      ],
      field("show"),
      (show) => context.change({ show }),
    ),
    switcher(
      [
        ["", "As played"],
        ["reward", "Best first"],
      ],
      field("order"),
      (order) => context.change({ order }),
    ),
  ];
}

/** @param {string} run @param {Trace[]} traces @param {number} shared */
function opening(run, traces, shared) {
  const tools = traces[0].turns[0]?.tools;
  return html(
    "section",
    { class: "card padded opening" },
    shared > 0 && sharedPrompt(run, traces, shared),
    tools && fold("Tools", () => valueView(run, tools)),
    fold("The task's row", () => valueView(run, traces[0].task ?? { sha256: traces[0].task_sha256 })),
  );
}
