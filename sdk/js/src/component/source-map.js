/**
 * Finds the author's own lines in a stack trace of the bundle.
 * @typedef {object} SourceMap
 * @property {string[]} files
 * @property {Record<number, number[][]>} lines For a line of the bundle, each [column, file, line]
 *   at which a new line of the author's source begins.
 */

const FRAME = /componentize-qjs:user\.js:(\d+):(\d+)/g;
const SHOWN_FRAMES = 4;

/**
 * Such as ` (at rules.ts:3, from plugin.ts:12)`, or nothing.
 * @param {string} stack
 * @param {SourceMap} sourceMap
 */
export function locationOf(stack, { files, lines }) {
  const found = new Set();
  for (const [, line, column] of stack.matchAll(FRAME)) {
    const spans = lines[Number(line)];
    const span = spans?.findLast(([start]) => start < Number(column)) ?? spans?.[0];
    if (span && found.size < SHOWN_FRAMES) found.add(`${files[span[1]]}:${span[2]}`);
  }
  return found.size > 0 ? ` (at ${[...found].join(", from ")})` : "";
}
