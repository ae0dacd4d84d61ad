import { definePlugin, s } from "roundpen-sdk";

export default definePlugin({
  description: "Pays for a reply that is exactly the answer",
  settings: { ignore_case: s.boolean().default(true).describe("Whether letter case is ignored") },
  // A row that does not fit is left out, and never held against the policy.
  task: { answer: s.union(s.string().min(1), s.bigint(), s.number()) },

  reward({ reply, task, settings }) {
    const [given, wanted] = [reply.answer.trim(), String(task.answer).trim()];
    return settings.ignore_case ? given.toLowerCase() === wanted.toLowerCase() : given === wanted;
  },
});
