// An episode as the trainer has it: sequences of tokens, of which those that the policy drew are trained on.

import { get, only } from "../api.js";
import { fill, html, watchSight } from "../dom.js";
import { counted, number } from "../format.js";
import { abridged } from "./value.js";

/** @import { Context, Sequence, Trace } from "../types.js" */

/** In nats. A token this unlikely has the strongest colour. */
const GREAT_SURPRISE = 4;
const SHOWN_MASKED_CHARS = 600;
/** A masked token that comes more often on end, as those of a picture do, is shown once. */
const MAX_REPEATS = 8;

export function tokenKey() {
  return html(
    "div",
    { class: "bar token-key" },
    html("span", {}, html("span", { class: "masked" }, "masked"), ": shown to the policy"),
    html(
      "span",
      {},
      html("span", { class: "token trained" }, "trained on"),
      ": stronger where it was less likely",
    ),
    html("span", {}, html("span", { class: "token" }, "sampled"), ": in an episode that is not trained on"),
  );
}

/** A group's tokens may be many, so they are fetched as they come into sight. @param {Context} context @param {Trace} trace */
export function tokensView(context, trace) {
  const element = html("div", { class: "tokens" });
  const isTrained = trace.split === "train" && trace.dropped == null;
  const load = async () => {
    /** @type {Sequence[]} */
    const sequences = await get("tokens", only(context.run, trace));
    const none = html(
      "p",
      { class: "faint" },
      "The episode has no tokens: it had no reply, or a server played it.",
    );
    fill(element, sequences.length ? sequences.map((it) => sequenceView(it, isTrained)) : none);
  };
  let hasAsked = false;
  watchSight(element, context.signal, (isNear) => {
    if (isNear && !hasAsked) load().catch(context.report);
    hasAsked ||= isNear;
  });
  return element;
}

/** The stretches of equal items, each as its start and the place after its end. @param {unknown[]} items */
function stretches(items) {
  const starts = [...items.keys()].filter((at) => at === 0 || items[at] !== items[at - 1]);
  return starts.map((start, place) => [start, starts[place + 1] ?? items.length]);
}

/** @param {Sequence} sequence @param {boolean} isTrained */
function sequenceView({ tokens, mask, logprobs, texts }, isTrained) {
  const spelled = texts ?? tokens.map((id) => `${id} `);
  /** @param {number} at */
  const drawn = (at) => {
    const logprob = logprobs[at] ?? 0;
    const title = `token ${tokens[at]}, probability ${number(Math.exp(logprob))}`;
    const element = html(
      "span",
      { class: isTrained ? "token trained" : "token", title },
      spelled[at]?.replaceAll("\n", "↵\n"),
    );
    element.style.setProperty("--surprise", `${Math.min(1, -logprob / GREAT_SURPRISE)}`);
    return element;
  };
  const pieces = stretches(mask).map(([start, end]) =>
    mask[start]
      ? Array.from({ length: end - start }, (_, at) => drawn(start + at))
      : maskedView(spelled.slice(start, end)),
  );
  const sampled = mask.filter(Boolean).length;
  const counts = `${counted(sampled, "token")} ${isTrained ? "trained on" : "sampled"}, ${mask.length - sampled} masked`;
  const note = texts ? "" : "; as ids, since the run's folder has no tokenizer.json";
  return [html("div", { class: "restart" }, counts, note), html("pre", {}, pieces)];
}

/** @param {string[]} texts */
function maskedView(texts) {
  const shortened = stretches(texts).map(([start, end]) =>
    end - start > MAX_REPEATS ? `${texts[start]}×${end - start}` : texts[start].repeat(end - start),
  );
  return html("span", { class: "masked" }, abridged(shortened.join(""), SHOWN_MASKED_CHARS));
}
