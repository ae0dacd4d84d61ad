// One episode: how it stood in its group, what was said, and how it was graded.

import { address, only } from "../api.js";
import { fold, html } from "../dom.js";
import { counted, number, signed } from "../format.js";
import { field, linkHere } from "../place.js";
import { badge, outcomeBadge, toneOf } from "./controls.js";
import { rewardsView } from "./rewards.js";
import { tokensView } from "./tokens.js";
import { transcript } from "./transcript.js";
import { abridged, valueView } from "./value.js";
import { workflowGraph } from "./workflow.js";

/** @import { Context, Trace } from "../types.js" */

/**
 * It always has three parts, which line up with those of its neighbours.
 * @param {Context} context @param {Trace} trace
 * @param {{ shared: number, hasTokens: boolean }} options `shared` messages are shown once for the group.
 */
export function episodeCard(context, trace, { shared, hasTokens }) {
  const { run } = context;
  const said = hasTokens ? tokensView(context, trace) : transcript(run, trace, shared);
  return html(
    "article",
    { class: `card episode ${field("sample") === `${trace.sample}` ? "chosen" : ""}` },
    html("div", {}, heading(trace), facts(trace), errorOf(trace), workflowGraph(trace)),
    html("div", { class: "said" }, said),
    html("div", {}, rewardsView(run, trace), extras(run, trace)),
  );
}

/** @param {Trace} trace */
function heading({ sample, outcome, reward, advantage }) {
  return html(
    "div",
    { class: "heading" },
    html("a", { href: linkHere({ sample }), title: "A link to this episode" }, `#${sample}`),
    outcome !== "scored" && outcomeBadge(outcome),
    html("span", { class: "grows" }),
    html("span", { class: "reward" }, "reward ", html("b", {}, number(reward))),
    advantage != null && badge(`advantage ${signed(advantage)}`, toneOf(advantage)),
  );
}

/** @param {Trace} trace */
function facts({ turns, split, dropped, end, retries, fuel, rewards }) {
  const tokens = counted(
    turns.reduce((sum, turn) => sum + turn.tokens, 0),
    "token",
  );
  const use = dropped ? `not trained on (${dropped})` : "trained on";
  const allFuel = rewards.reduce((sum, part) => sum + part.fuel, fuel);
  const all = [
    split === "train" ? `${tokens}, ${use}` : tokens,
    turns.length !== 1 && counted(turns.length, "turn"),
    end && end !== "done" && `ended by ${end}`,
    retries > 0 && `tried again ${counted(retries, "time")}`,
    `fuel ${number(allFuel)}`,
  ];
  const title = `Fuel: ${fuel} in the environment and its parser, ${allFuel - fuel} in the rewards`;
  return html("div", { class: "faint facts", title }, all.filter(Boolean).join(" · "));
}

/** @param {Trace} trace */
function errorOf({ error, limit }) {
  return (
    error != null &&
    html("pre", { class: "failure" }, limit && html("b", {}, `${limit}: `), abridged(error, 1000))
  );
}

/** @param {string} run @param {Trace} trace */
function extras(run, trace) {
  const { metrics, state, model_calls = [], service_calls = [] } = trace;
  /** @param {Record<string, any>} call */
  const callView = ({ by, number: _, model, service, ...rest }) =>
    fold(`${by} → ${model ?? service} ${rest.request?.path ?? ""}`, () => valueView(run, rest));
  const calls = [...model_calls, ...service_calls];
  return html(
    "div",
    { class: "extras" },
    Object.keys(metrics).length > 0 && fold("The environment's metrics", () => valueView(run, metrics)),
    state != null && fold("Final state", () => valueView(run, state)),
    calls.length > 0 &&
      fold(`${counted(calls.length, "call")} of models and services`, () => calls.map(callView)),
    html("a", { href: address("trace", only(run, trace)), target: "_blank" }, "Trace as JSON"),
  );
}
