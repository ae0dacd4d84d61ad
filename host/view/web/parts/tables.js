// Lists of episodes and of groups.

import { html } from "../dom.js";
import { number, signed } from "../format.js";
import { groupLink, taskLink } from "../place.js";
import { badge, linkedRow, outcomeBadge, table, toneOf } from "./controls.js";

/** @import { Counted, Entry, EpisodeList, GroupList } from "../types.js" */

/** @param {string} text @param {string} [tone] */
const excerpt = (text, tone = "") => html("div", { class: `excerpt ${tone}` }, text);

/** @param {string} run @param {Entry} entry */
function taskCell(run, entry) {
  const origin = [entry.env, entry.source, entry.split !== "train" && `eval ${entry.split}`];
  return [
    html("a", { href: taskLink(run, entry), class: "task", title: "Follow this task" }, entry.task_id),
    html("div", { class: "faint task" }, origin.filter(Boolean).join(" · ")),
  ];
}

/** @param {string} run @param {EpisodeList["episodes"]} episodes */
export function episodeTable(run, episodes) {
  const rows = episodes.map((it) => {
    const href = groupLink(run, it, { sample: it.sample });
    return linkedRow(href, [
      html("a", { href }, it.step),
      taskCell(run, it),
      outcomeBadge(it.outcome),
      html("b", {}, number(it.reward)),
      [html("div", { class: toneOf(it.advantage) }, signed(it.advantage)), droppedNote(it)],
      [it.tokens, it.is_cut_off && html("div", {}, badge("cut off", "caution"))],
      excerpt(it.prompt, "faint"),
      [excerpt(it.reply), it.error && excerpt(it.error, "bad")],
    ]);
  });
  const columns = ["Step", "Task", "Outcome", "Reward", "Advantage", "Tokens", "Prompt", "Last reply"];
  return table(columns, rows, "episodes");
}

/** @param {Entry} entry */
function droppedNote({ dropped, outcome }) {
  return dropped && dropped !== "no-advantage" && dropped !== outcome && badge(dropped, "caution");
}

/** @param {string} run @param {Counted} entry */
function chip(run, entry) {
  const { sample, outcome, reward, advantage, tokens } = entry;
  const title = `Episode ${sample}: ${outcome}, advantage ${signed(advantage)}, ${tokens} tokens`;
  const name = `chip ${toneOf(advantage)} ${outcome === "scored" ? "" : "unscored"}`;
  const href = groupLink(run, entry, { sample });
  return html("a", { href, title, class: name }, reward == null ? outcome : number(reward));
}

/** @param {string} run @param {GroupList["groups"]} groups @param {"of a step" | "of a task"} kind */
export function groupTable(run, groups, kind) {
  const isOfStep = kind === "of a step";
  const rows = groups.map(({ prompt, reply, mean_reward, episodes }) => {
    const [first] = episodes;
    const href = groupLink(run, first);
    return linkedRow(href, [
      html("a", { href }, isOfStep ? first.group : first.step),
      ...(isOfStep ? [taskCell(run, first), excerpt(prompt, "faint")] : []),
      excerpt(reply),
      html("b", {}, number(mean_reward)),
      html("div", { class: "chips" }, ...episodes.map((it) => chip(run, it))),
    ]);
  });
  const columns = isOfStep ? ["Group", "Task", "Prompt"] : ["Step"];
  return table([...columns, "A reply", "Mean", "Rewards, coloured by advantage"], rows, "groups");
}
