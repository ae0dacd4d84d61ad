import { definePlugin, done, s } from "roundpen-sdk";

export default definePlugin({
  description: "Guess a number from 1 to 9, with hints",
  task: s.integer().min(1).max(9),

  tasks: {
    // With so few tasks, none is held out.
    count: ({ split }) => (split === "train" ? 9 : 0),
    get: ({ index }) => index + 1,
  },

  // Called once for each episode, so an episode keeps its state in local variables.
  minStepReward: -0.1,
  environment({ task: secret }) {
    return {
      prompt: "Guess my number from 1 to 9. Reply with one digit.",
      step(reply) {
        const digit = reply.answer.match(/\d/)?.[0];
        if (digit === undefined) return { prompt: "Reply with one digit.", reward: -0.1 };
        if (Number(digit) === secret) return done({ reward: 1 });
        return { prompt: Number(digit) < secret ? "Higher." : "Lower.", reward: -0.1 };
      },
    };
  },
});
