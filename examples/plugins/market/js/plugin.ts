import { definePlugin, done, s } from "roundpen-sdk";

const WORDS = "apple bread cheese fish honey jam lemon milk onion pear rice salt soup sugar tea wine".split(
  " ",
);
// A small model needs to see the game played, so two turns are played for it.
const OPENING = [
  { role: "user", content: "Repeat the whole shopping list. Add: oil" },
  { role: "assistant", content: "oil" },
  { role: "user", content: "Add: corn" },
  { role: "assistant", content: "oil, corn" },
];

function wordsOf(text: string): string[] {
  return text.match(/[A-Za-z]+/g)?.map((word) => word.toLowerCase()) ?? [];
}

export default definePlugin({
  task: { items: s.array(s.string()).min(1) },

  tasks: {
    count: ({ split }) => (split === "train" ? 3996 : 100),
    get({ index, split }) {
      const n = ((index + (split === "train" ? 100 : 0)) * 1597) % 4096;
      return { items: [WORDS[n % 16], WORDS[(n >> 4) % 16], WORDS[n >> 8]] };
    },
  },

  environment({ task: { items } }) {
    let recalled = 0;
    return {
      prompt: [...OPENING, { role: "user", content: `Add: ${items[0]}` }],
      step(reply) {
        const wanted = ["oil", "corn", ...items.slice(0, recalled + 1)];
        if (wordsOf(reply.answer).join() !== wanted.join()) return done();
        recalled += 1;
        return recalled === items.length ? done() : `Add: ${items[recalled]}`;
      },
      close: () => ({ recalled }),
    };
  },

  reward: ({ task: { items }, state: { recalled } }) => ({
    value: recalled / items.length,
    correct: recalled === items.length,
  }),
});
