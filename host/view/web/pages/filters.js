// The form that filters episodes. Its fields have the names of the address and of the server's filter.

import { fill, html, redraw } from "../dom.js";
import { labelled } from "../parts/controls.js";
import { field, link } from "../place.js";

/** @import { Context, Fields, Run } from "../types.js" */
/** @typedef {(string | [value: string, label: string])[]} Options */

const KEYS = "text in env source split outcome dropped finish min max from to task_id sort".split(" ");
const TYPING_PAUSE_MS = 300;

/** @type {Record<string, Options>} */
const FIXED = {
  in: [["", "everything"], "replies"],
  outcome: [["", "any"], "scored", ["error", "any error"], "limit", "rejected", "ungradable", "failed"],
  dropped: [
    ["", "any"],
    ["none", "trained on"],
    ["any", "dropped"],
    ...["no-advantage", "flat-group", "too-short", "incomplete-group", "cut-off"],
  ],
  finish: [
    ["", "any"],
    ["length", "cut off"],
    ["stop", "whole"],
  ],
  sort: [
    ["", "latest step"],
    ["oldest", "earliest step"],
    ["best", "highest reward"],
    ["worst", "lowest reward"],
    ["advantage", "highest advantage"],
    ["longest", "most tokens"],
  ],
};

/** @returns {Fields} */
export function currentFilter() {
  return { ...Object.fromEntries(KEYS.map((key) => [key, field(key)])), sort: field("sort") || "newest" };
}

/** @param {Run} run @param {RegExp} pattern Its first group is a name. */
function namesIn({ metrics }, pattern) {
  return [...new Set(metrics.flatMap((metric) => metric.match(pattern)?.[1] ?? []))];
}

/** @param {Run} run */
export function evalSets(run) {
  return namesIn(run, /^eval\/(.+)\/outcomes\/scored$/);
}

/** @param {Run} run @returns {Record<string, Options>} */
function optionsOf(run) {
  const envs = Array.isArray(run.settings.env) ? run.settings.env.flatMap((it) => it.name ?? []) : [];
  return {
    ...FIXED,
    env: [["", "any"], ...new Set([...envs, ...namesIn(run, /^env\/([^/]+)\/episodes$/)])],
    source: [["", "any"], ...namesIn(run, /^(?:env|eval)\/[^/]+\/source\/(.+)\/episodes$/)],
    split: [["", "any"], "train", ["eval", "any eval set"], ...evalSets(run).filter((it) => it !== "eval")],
  };
}

/** @param {Context} context */
export function filterForm(context) {
  /** @type {Map<string, HTMLSelectElement>} */
  const selects = new Map();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let pause;
  const apply = () => {
    clearTimeout(pause);
    if (context.signal.aborted || !element.checkValidity()) return;
    const fields = Object.fromEntries([...new FormData(element)].map(([key, value]) => [key, `${value}`]));
    context.change({ ...fields, offset: null }, { replace: true });
  };

  /** @param {string} label @param {string} name */
  function select(label, name) {
    selects.set(name, html("select", { name }));
    return labelled(label, selects.get(name));
  }
  /** @param {string} label @param {string} name @param {import("../dom.js").Attributes} attributes */
  const input = (label, name, attributes) =>
    labelled(label, html("input", { name, value: field(name), ...attributes }));
  const [reward, step] = [
    { type: "number", step: "any" },
    { type: "number", min: 0 },
  ];

  const element = html("form", {
    class: "bar filters",
    input: (event) => {
      clearTimeout(pause);
      pause = setTimeout(apply, event.target instanceof HTMLSelectElement ? 0 : TYPING_PAUSE_MS);
    },
    submit: (event) => event.preventDefault(),
  });
  fill(element, [
    [input("Text", "text", { type: "search" }), select("In", "in")],
    [select("Environment", "env"), select("Source", "source"), select("Split", "split")],
    [select("Outcome", "outcome"), select("Training", "dropped"), select("Replies", "finish")],
    [input("Least reward", "min", reward), input("Most reward", "max", reward)],
    [
      input("From step", "from", step),
      input("To step", "to", step),
      input("Task id", "task_id", { size: 10 }),
    ],
    [select("First", "sort"), html("a", { href: link("episodes", { run: context.run }) }, "Clear")],
  ]);

  return {
    element,
    /** @param {Run} run */
    update(run) {
      const all = optionsOf(run);
      for (const [name, select] of selects) {
        const options = all[name].map((it) => (typeof it === "string" ? [it, it] : it));
        // A link may name what this run does not have.
        if (!options.some(([value]) => value === field(name))) options.push([field(name), field(name)]);
        redraw(select, options, () =>
          options.map(([value, label]) => new Option(label, value, false, value === field(name))),
        );
        select.parentElement?.toggleAttribute("hidden", name === "source" && options.length === 1);
      }
    },
  };
}
