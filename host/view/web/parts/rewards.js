// What each reward made of an episode.

import { fold, html } from "../dom.js";
import { counted, number, signed } from "../format.js";
import { badge } from "./controls.js";
import { abridged, valueView } from "./value.js";

/** @import { Child } from "../dom.js" */
/** @import { RewardPart, Trace } from "../types.js" */

const OPEN_METRICS = 4;

/** @param {string} run @param {Trace} trace */
export function rewardsView(run, { rewards, step_rewards, length_penalty, error }) {
  const paidOnTheWay = step_rewards.reduce((sum, it) => sum + it, 0);
  return [
    rewards.map((part) => partView(run, part, error)),
    step_rewards.length > 0 && line("step rewards", number(paidOnTheWay), step_rewards.map(signed).join(" ")),
    length_penalty != null && line("length penalty", number(-length_penalty)),
  ];
}

/** @param {string} name @param {string} value @param {Child} [note] */
function line(name, value, note) {
  const aside = html("span", { class: "faint grows" }, note);
  return html("div", { class: "heading part" }, html("b", {}, name), aside, html("b", {}, value));
}

/** @param {string} run @param {RewardPart} part @param {string | null} shownError */
function partView(run, { name, weight, value, metrics, detail, error, fuel }, shownError) {
  const entries = Object.entries(metrics);
  const badges = () => html("div", { class: "chips" }, entries.map(metricBadge));
  return [
    line(name, weight === 1 ? number(value) : `${number(weight)} × ${number(value)}`, `fuel ${number(fuel)}`),
    error != null && !shownError?.includes(error) && html("pre", { class: "failure" }, abridged(error, 1000)),
    detail != null && detailView(run, detail),
    entries.length > OPEN_METRICS ? fold(counted(entries.length, "metric"), badges) : badges(),
  ];
}

/** @param {[string, unknown]} metric */
function metricBadge([name, value]) {
  const shown = typeof value === "number" ? number(value) : JSON.stringify(value).slice(0, 200);
  if (name !== "correct") return badge(`${name} ${shown}`);
  return badge(`${name} ${shown}`, Number(value) >= 1 ? "good" : "bad");
}

/** A detail in the shape of `code-tests` leads with its tests. @param {string} run @param {any} detail */
function detailView(run, detail) {
  if (typeof detail !== "object" || Array.isArray(detail)) return valueView(run, detail);
  const { passed, total, failure, ...rest } = detail;
  const hasTests = typeof passed === "number" && typeof total === "number";
  if (!hasTests || (failure != null && typeof failure.error !== "string")) return filledFields(run, detail);
  return [
    html(
      "div",
      { class: passed === total ? "good" : "bad" },
      `${passed} of ${counted(total, "test")} passed`,
    ),
    failure &&
      html(
        "div",
        { class: "failure" },
        html("pre", { class: "test" }, abridged(`${failure.test ?? "Before the tests"}`, 600)),
        html("pre", {}, abridged(failure.error, 1500)),
      ),
    filledFields(run, rest),
  ];
}

/** @param {string} run @param {object} fields */
function filledFields(run, fields) {
  const filled = Object.entries(fields).filter(([, it]) => it != null && JSON.stringify(it) !== "[]");
  return filled.length > 0 && valueView(run, Object.fromEntries(filled));
}
