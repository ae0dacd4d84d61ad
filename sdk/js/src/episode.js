/**
 * Plays an author's episode: its turns, and its tools.
 * @import { Context, Episode, Message, Plugin, Reply, Tool, ToolCall, Turn } from "./api.js"
 * @typedef {Omit<Turn, "prompt"> & { messages: Message[], tools: object[] }} OutgoingTurn
 * @typedef {{ next: OutgoingTurn, done: boolean, reward: number | undefined }} Transition
 */

import { Fault, isOutOfMemory, messageOf, onlyKeys, requireSync, UsageError } from "./errors.js";
import { isObject, toJson } from "./json.js";
import { check, jsonSchema } from "./schema.js";
import { grammarToHost, messagesOf } from "./wire.js";

const STEP_KEYS = [
  "prompt",
  "reward",
  "restart",
  "maxNewTokens",
  "thinking",
  "stop",
  "plain",
  "grammar",
  "extra",
];

class Done {
  done = /** @type {const} */ (true);

  /** @param {{ reward?: number, observation?: unknown }} ending */
  constructor({ reward, observation }) {
    this.reward = stepReward(reward);
    this.observation = observation;
  }
}

/** @param {{ reward?: number, observation?: unknown }} [ending] */
export function done(ending = {}) {
  if (!isObject(ending)) throw new UsageError("`done` takes an object, as in `done({ reward: 1 })`");
  onlyKeys(ending, ["reward", "observation"], "`done`");
  return new Done(ending);
}

/**
 * @template {Tool} T
 * @param {T} tool
 */
export function tool(tool) {
  if (typeof tool?.description !== "string" || typeof tool.run !== "function") {
    throw new UsageError("a tool needs a `description` and a function `run`");
  }
  onlyKeys(tool, ["description", "parameters", "run"], "a tool");
  return tool;
}

export class EpisodeRunner {
  /** @type {Episode} */
  #episode;
  /** @type {Map<string, Tool>} */
  #tools;

  /**
   * @param {Plugin} plugin
   * @param {Context} context
   */
  constructor(plugin, context) {
    const episode = requireSync(plugin.environment?.(context), "`environment`");
    if (episode?.prompt === undefined)
      throw new UsageError("`environment` must give an object with a `prompt`");
    this.#episode = episode;
    this.#tools = new Map(Object.entries(episode.tools ?? {}).map(([name, given]) => [name, tool(given)]));
    this.first = this.#outgoing(episode, true);
  }

  /**
   * @param {Reply} reply
   * @returns {Transition}
   */
  step(reply) {
    if (this.#tools.size > 0 && reply.calls.length > 0) return this.#dispatch(reply.calls);
    const result = this.#episode.step ? requireSync(this.#episode.step(reply), "`step`") : done();
    if (result instanceof Done) {
      const prompt = /** @type {string | undefined} */ (result.observation) ?? [];
      return { next: this.#outgoing({ prompt }), done: true, reward: result.reward };
    }
    const turn = /** @type {any} */ (
      typeof result === "string" || Array.isArray(result) ? { prompt: result } : result
    );
    if (turn?.prompt === undefined) {
      throw new UsageError("`step` must give a string, messages, an object with a `prompt`, or `done()`");
    }
    onlyKeys(turn, STEP_KEYS, "the result of `step`");
    return { next: this.#outgoing(turn), done: false, reward: stepReward(turn.reward) };
  }

  /** @param {any} reason */
  close(reason) {
    return requireSync(this.#episode.close?.(reason), "`close`") ?? null;
  }

  /**
   * @param {Turn} turn
   * @returns {OutgoingTurn}
   */
  #outgoing({ prompt, restart, maxNewTokens, thinking, stop, plain, grammar, extra }, isFirst = false) {
    grammarToHost(grammar);
    const tools = isFirst || restart ? [...this.#tools].map(([name, tool]) => declaration(name, tool)) : [];
    return {
      messages: messagesOf(prompt),
      tools,
      restart,
      maxNewTokens,
      thinking,
      stop,
      plain,
      grammar,
      extra,
    };
  }

  /**
   * @param {ToolCall[]} calls
   * @returns {Transition}
   */
  #dispatch(calls) {
    /** @type {Message[]} */
    const messages = [];
    for (const call of calls) {
      const { content, ending, ...flags } = this.#run(call);
      messages.push({ role: "tool", content, tool_call_id: call.id, name: call.name, ...flags });
      if (ending) return { next: { messages, tools: [] }, done: true, reward: ending.reward };
    }
    return { next: { messages, tools: [] }, done: false, reward: undefined };
  }

  /**
   * @param {ToolCall} call
   * @returns {{ content: string, ending?: Done, is_error?: true }}
   */
  #run({ name, arguments: given, problem }) {
    const tool = this.#tools.get(name);
    if (problem !== undefined || !tool) {
      return { content: `error: ${problem ?? `there is no tool \`${name}\``}`, is_error: true };
    }
    try {
      const args = check(tool.parameters ?? {}, given, Error, "the arguments");
      const result = requireSync(tool.run(args), `the tool \`${name}\``);
      if (result instanceof Done) return { content: asText(result.observation ?? ""), ending: result };
      return { content: asText(result) };
    } catch (error) {
      if (error instanceof Fault || error instanceof UsageError || isOutOfMemory(error)) throw error;
      return { content: `error: ${messageOf(error)}`, is_error: true };
    }
  }
}

/**
 * @param {string} name
 * @param {Tool} tool
 */
function declaration(name, { description, parameters = {} }) {
  const schema = jsonSchema(parameters);
  if (schema.type !== "object")
    throw new UsageError(`the parameters of the tool \`${name}\` must be an object`);
  return { type: "function", function: { name, description, parameters: schema } };
}

/** @param {unknown} result */
function asText(result) {
  // JSON would turn NaN and Infinity into null.
  return typeof result === "string" || typeof result === "number" ? String(result) : toJson(result);
}

/** @param {unknown} reward */
function stepReward(reward) {
  if (reward === undefined || Number.isFinite(reward)) return /** @type {number | undefined} */ (reward);
  throw new UsageError(`a step's \`reward\` must be a finite number, not ${reward}`);
}
