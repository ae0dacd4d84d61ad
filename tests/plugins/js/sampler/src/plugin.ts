import { type Context, code, definePlugin, done, log, s, tool, UnavailableError } from "roundpen-sdk";
import { z } from "zod";
import { portable } from "./portable.js";
import { judge } from "./rules";

console.log("loaded with %d rules", 1, { deep: [new Map([["a", 1n]])] });
const keptRandom = Math.random;

function depth(left: number): number {
  return left === 0 ? 0 : depth(left - 1) + 1;
}

/** Its frames are far larger in QuickJS's own stack than in the native one. */
function wide(...values: number[]): number {
  return wide(...new Array(2000).fill(0)) + values.length;
}

/** Each gives the final state. */
const PROBES: Record<string, (context: Context) => unknown> = {
  portable,
  illegal: () => judge({ from: "e2", to: "e2" }),
  package: () => z.string().parse(1),
  exact: ({ seed, groupSeed, task }) => ({ seed, groupSeed, task }),
  chance: () => [keptRandom(), crypto.randomUUID(), Date.now(), performance.now() >= 0],
  half: () => ["😀".slice(0, 1), "\\ud83d"],
  deep: () => depth(10_000),
  wide: () => wide(),
  nested: () => JSON.parse("[".repeat(1_000_000)),
  buffer: () => new ArrayBuffer(2 ** 31 - 1),
  string: () => "x".repeat(2 ** 30),
  promise: async () => 1,
  python: () => code.run("print(input()[::-1])", { stdin: "é😀", seed: 2n ** 64n - 1n }).stdout,
};

const tools = {
  add: tool({
    description: "Adds numbers.",
    parameters: z.object({ terms: z.array(z.number()).refine((terms) => !terms.includes(13), "is unlucky") }),
    run: ({ terms }) => ({ sum: terms.reduce((sum, term) => sum + term, 0) }),
  }),
  submit: tool({
    description: "Ends the episode.",
    parameters: { points: s.integer().default(1).describe("What it earns.") },
    run: ({ points }) => done({ reward: points, observation: "Thank you." }),
  }),
  outage: tool({
    description: "Is down.",
    run() {
      throw new UnavailableError("the service is down");
    },
  }),
  hog: tool({ description: "Wants too much.", run: () => "x".repeat(2 ** 30) }),
};

export default definePlugin({
  settings: z.object({ greeting: z.string().default("go") }),
  stepRewards: true,

  checkTask(task) {
    if (task.broken) throw new Error("this task is broken");
  },

  environment(context) {
    let state: unknown;
    return {
      prompt: context.settings.greeting,
      tools,
      step({ text }) {
        if (text === "again") return { prompt: "😀".slice(0, 1), restart: true, extra: { round: 2 } };
        log.metric("probes", { distinct: text });
        state = PROBES[text](context);
        return done({ reward: 1 });
      },
      close: () => state,
    };
  },

  reward: ({ turns }) => ({
    value: 0,
    metrics: { turns: { sum: turns.length } },
    detail: turns.map(({ messages, extra, reply }) => ({
      messages,
      extra,
      calls: reply.calls.map(({ name }) => name),
    })),
  }),
});
