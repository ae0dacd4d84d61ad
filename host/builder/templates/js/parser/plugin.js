import { definePlugin, ParseError, s } from "roundpen-sdk";

export default definePlugin({
  description: "Finds the answer between tags",
  settings: { tag: s.string().min(1).default("answer").describe("The name of the tag") },

  parseAnswer: true,
  parser(text, { tag }) {
    const [open, close] = [`<${tag}>`, `</${tag}>`];
    const end = text.lastIndexOf(close);
    const start = end < 0 ? -1 : text.lastIndexOf(open, end);
    if (start < 0) throw new ParseError(`Put your answer between ${open} and ${close}.`);
    return { answer: text.slice(start + open.length, end).trim() };
  },
});
