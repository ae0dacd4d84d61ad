/**
 * A plugin's manifest, and each role but the environment.
 * @import { Events, Grade, Plugin, Rollout, Split } from "./api.js"
 */

import { onlyKeys, ParseError, requireSync, SettingsError, TaskError, UsageError } from "./errors.js";
import { isObject } from "./json.js";
import { check, jsonSchema } from "./schema.js";
import { grammarToHost } from "./wire.js";

const ROLES = /** @type {const} */ (["environment", "tasks", "parser", "reward", "observer"]);
const KEYS = [
  ...ROLES,
  ...["name", "version", "description", "settings", "task", "grants"],
  ...["checkSettings", "checkTask", "stepRewards", "maxTurns", "taskPerFile"],
  ...["minStepReward", "grammar", "parseAnswer", "range", "scoreChecksTask"],
];

/** @type {Record<string, keyof Events>} */
export const EVENTS = {
  "model-loaded": "modelLoaded",
  "before-episode": "beforeEpisode",
  "after-episode": "afterEpisode",
  "after-step": "afterStep",
};

/** @param {Plugin} plugin */
export function definePlugin(plugin) {
  if (!isObject(plugin) || !ROLES.some((role) => plugin[role])) {
    throw new UsageError(`a plugin is \`definePlugin({ … })\` with at least one of ${ROLES.join(", ")}`);
  }
  onlyKeys(plugin, KEYS, "the plugin");
  onlyKeys(plugin.grants ?? {}, ["folders", "models", "services"], "`grants`");
  onlyKeys(plugin.observer ?? {}, Object.values(EVENTS), "`observer`");
  const { environment, parser, reward, tasks, observer } = plugin;
  if (plugin.grammar !== undefined && !parser) throw new UsageError("`grammar` needs a `parser`");
  if (plugin.maxTurns !== undefined && !environment)
    throw new UsageError("`maxTurns` needs an `environment`");
  grammarToHost(plugin.grammar);
  const functions = {
    ...(environment && { environment }),
    ...(parser && { parser }),
    ...(reward && { reward }),
    ...(tasks && { "tasks.count": tasks.count, "tasks.get": tasks.get }),
    ...observer,
  };
  for (const [name, given] of Object.entries(functions)) {
    if (typeof given !== "function") throw new UsageError(`\`${name}\` must be a function`);
    if (given.constructor.name === "AsyncFunction") requireSync(Promise.resolve(), `\`${name}\``);
  }
  if (observer && Object.keys(functions).length === 0) {
    throw new UsageError(`\`observer\` needs at least one of ${Object.values(EVENTS).join(", ")}`);
  }
  return plugin;
}

/**
 * @param {Plugin} plugin
 * @param {{ name: string, version?: string, description?: string }} defaults
 */
export function describe(plugin, defaults) {
  const settings = jsonSchema(plugin.settings ?? {});
  if (settings.type !== "object") throw new UsageError("`settings` must be the schema of an object");
  return {
    name: plugin.name ?? defaults.name,
    version: plugin.version ?? defaults.version ?? "0.1.0",
    description: plugin.description ?? defaults.description ?? "",
    roles: ROLES.filter((role) => plugin[role]),
    settings,
    enforce_settings: true,
    task: plugin.task && jsonSchema(plugin.task),
    grants: plugin.grants,
    events: plugin.observer && Object.keys(EVENTS).filter((event) => plugin.observer?.[EVENTS[event]]),
    step_rewards: plugin.stepRewards ?? Boolean(plugin.environment && !plugin.reward),
    max_turns: plugin.maxTurns,
    min_step_reward: plugin.minStepReward,
    parse_answer: plugin.parseAnswer ?? false,
    task_per_file: plugin.taskPerFile ?? false,
    grammar: grammarToHost(plugin.grammar),
    score_checks_task: plugin.scoreChecksTask ?? false,
  };
}

/**
 * @param {Plugin} plugin
 * @param {unknown} settings
 */
export function readSettings(plugin, settings) {
  return check(plugin.settings ?? {}, settings ?? {}, SettingsError, "the settings");
}

/**
 * @param {Plugin} plugin
 * @param {unknown} task
 */
export function readTask(plugin, task) {
  return plugin.task ? check(plugin.task, task, TaskError, "the task") : task;
}

/**
 * @param {Plugin} plugin
 * @param {Split} split
 * @param {unknown} settings
 */
export function countTasks(plugin, split, settings) {
  const count = requireSync(plugin.tasks?.count({ split, settings }), "`tasks.count`") ?? Number.NaN;
  if (count === Number.POSITIVE_INFINITY || (Number.isSafeInteger(count) && count >= 0)) return count;
  throw new UsageError(`\`tasks.count\` must give a whole number or Infinity, not ${count}`);
}

/**
 * @param {Plugin} plugin
 * @param {Split} split
 * @param {number} index
 * @param {unknown} settings
 */
export function getTask(plugin, split, index, settings) {
  const task = requireSync(plugin.tasks?.get({ index, split, settings }), "`tasks.get`");
  if (task === undefined) throw new UsageError(`\`tasks.get\` gave nothing for task ${index} of ${split}`);
  return task;
}

/**
 * @param {Plugin} plugin
 * @param {string} text
 * @param {unknown} settings
 * @returns {{ action?: unknown, feedback?: string }}
 */
export function parse(plugin, text, settings) {
  try {
    const action = requireSync(plugin.parser?.(text, settings), "`parser`");
    if (action === undefined) throw new UsageError("`parser` must give an action, or throw a `ParseError`");
    return { action };
  } catch (error) {
    if (error instanceof ParseError) return { feedback: error.message };
    throw error;
  }
}

/**
 * @param {Plugin} plugin
 * @param {unknown} settings
 * @returns {[number, number]}
 */
export function rangeOf({ range = [0, 1] }, settings) {
  const given = typeof range === "function" ? range(settings) : range;
  if (Array.isArray(given) && given.length === 2 && given.every(Number.isFinite)) return [given[0], given[1]];
  throw new UsageError("`range` must be two finite numbers, such as [0, 1]");
}

/**
 * @param {Plugin} plugin
 * @param {Omit<Rollout, "reply">} rollout
 * @returns {Grade}
 */
export function grade(plugin, rollout) {
  const reply = rollout.turns.at(-1)?.reply ?? { ...plainReply(""), action: "" };
  const result = requireSync(plugin.reward?.({ ...rollout, reply }), "`reward`");
  if (typeof result === "boolean") return { value: Number(result), correct: result };
  if (typeof result === "number") return { value: result };
  if (typeof result?.value !== "number") {
    throw new UsageError("`reward` must give a boolean, a number, or an object with a number as `value`");
  }
  onlyKeys(result, ["value", "correct", "metrics", "detail"], "the result of `reward`");
  return result;
}

/**
 * @param {Plugin} plugin
 * @param {keyof Events} event
 * @param {any} data
 * @param {unknown} settings
 */
export function notify(plugin, event, data, settings) {
  requireSync(plugin.observer?.[event]?.(data, settings), `\`${event}\``);
}

/**
 * A reply with no thinking, calls or action.
 * @param {string} text
 * @returns {import("./api.js").Reply}
 */
export function plainReply(text) {
  const unset = { thinking: undefined, action: undefined, feedback: undefined };
  return { text, answer: text, calls: [], cutOff: false, tokens: 0, ...unset };
}
