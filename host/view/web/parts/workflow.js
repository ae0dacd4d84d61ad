// Draws the workflow that an episode leaves in its state, from top to bottom.

import { html, svg } from "../dom.js";

/** @import { Child } from "../dom.js" */
/** @import { Trace } from "../types.js" */
/** @typedef {{ operator: string, prompt: string | null }} Step */
/** @typedef {{ number: number, shape: string | { loop: number }, steps: Step[] }} WorkflowNode */
/** @typedef {{ x: number, y: number }} Point The middle of a box. */

const BOX = { width: 116, height: 26 };
const [COLUMN, ROW] = [BOX.width + 14, BOX.height + 22];
/** Beside the boxes, for the way back of a loop. */
const MARGIN = 44;

/** @param {any} node */
const isNode = (node) => Array.isArray(node?.steps) && node.steps.length > 0 && node.steps.every(Boolean);

/** @param {Trace} trace */
export function workflowGraph({ state, rewards }) {
  const nodes = state?.workflow?.nodes;
  if (!Array.isArray(nodes) || !nodes.every(isNode)) return null;
  const unused = new Set(rewards.flatMap((it) => (Array.isArray(it.detail?.unused) ? it.detail.unused : [])));
  const drawing = new Drawing(unused);
  drawing.row([terminal("problem")]);
  for (const node of nodes) drawing.node(node);
  drawing.row([terminal("answer")]);

  const width = Math.max(drawing.columns * COLUMN, COLUMN + 2 * MARGIN);
  const height = drawing.y - ROW + BOX.height + 4;
  const viewBox = `${-width / 2} ${-BOX.height / 2 - 2} ${width} ${height}`;
  const picture = svg(
    "svg",
    { viewBox, width, height, role: "img", "aria-label": "The workflow" },
    drawing.edges,
    drawing.boxes,
  );
  const key =
    unused.size > 0 && html("figcaption", { class: "faint" }, "Dashed operators have no part in the result.");
  return html("figure", { class: "workflow" }, picture, key);
}

/** @typedef {{ text: string, kind: string, title?: string, edgeLabel?: string }} Box */

/** @param {string} text @returns {Box} */
const terminal = (text) => ({ text, kind: "terminal" });

class Drawing {
  /** @type {Child[]} */ boxes = [];
  /** @type {Child[]} */ edges = [];
  /** The boxes that lead to the next row. @type {Point[]} */ ends = [];
  y = 0;
  columns = 1;

  /** @param {Set<string>} unused The ids of operators. */
  constructor(unused) {
    this.unused = unused;
  }

  /** @param {WorkflowNode} node */
  node({ number, shape, steps }) {
    /** @param {(place: number) => string} suffix @returns {Box[]} */
    const boxes = (suffix) =>
      steps.map(({ operator, prompt }, place) => {
        const id = `node_${number}${suffix(place)}`;
        const kind = this.unused.has(id) ? "operator unused" : "operator";
        return { text: `${operator}`, kind, title: prompt ? `${id}: ${prompt}` : id };
      });
    if (shape === "conditional") {
      const [check, ifFailed, ifPassed] = boxes((place) => `_${["cond", "true", "false"][place]}`);
      this.row([check]);
      this.y += 10;
      const branches = [ifFailed, ifPassed].map((it) => it ?? terminal("as it is"));
      this.row(branches.map((it, place) => ({ ...it, edgeLabel: place ? "passes" : "fails" })));
    } else if (typeof shape === "object" && shape) {
      const top = this.y;
      for (const box of boxes((place) => `_l${place}`)) this.row([box]);
      this.wayBack(top, this.y - ROW, shape.loop);
    } else {
      this.row(boxes((place) => (shape === "parallel" ? `_p${place}` : "")));
    }
  }

  /** Each box follows all of the last row. @param {Box[]} boxes */
  row(boxes) {
    const points = boxes.map((_, place) => ({ x: (place - (boxes.length - 1) / 2) * COLUMN, y: this.y }));
    boxes.forEach(({ text, kind, title, edgeLabel }, place) => {
      const { x, y } = points[place];
      const { width, height } = kind === "terminal" ? { ...BOX, width: 72 } : BOX;
      const outline = svg("rect", {
        x: x - width / 2,
        y: y - height / 2,
        width,
        height,
        rx: kind === "terminal" ? 13 : 5,
      });
      this.boxes.push(
        svg("g", { class: kind }, title && svg("title", {}, title), outline, svg("text", { x, y }, text)),
      );
      for (const end of this.ends) this.edge(end, points[place]);
      if (edgeLabel) this.edges.push(svg("text", { x: x + Math.sign(x) * 24, y: y - height }, edgeLabel));
    });
    this.ends = points;
    this.y += ROW;
    this.columns = Math.max(this.columns, boxes.length);
  }

  /** @param {Point} from @param {Point} to */
  edge(from, to) {
    const [start, end] = [from.y + BOX.height / 2, to.y - BOX.height / 2];
    const middle = (start + end - 5) / 2;
    const curve = `M${from.x} ${start} C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${end - 5}`;
    this.edges.push(
      svg("path", { d: curve }),
      svg("path", { class: "head", d: `M${to.x} ${end} l-3.5 -6 h7 z` }),
    );
  }

  /** @param {number} top @param {number} bottom @param {number} count */
  wayBack(top, bottom, count) {
    const side = BOX.width / 2;
    this.edges.push(
      svg("path", { d: `M${side} ${bottom + 6} h16 V${top - 6} h-11` }),
      svg("path", { class: "head", d: `M${side} ${top - 6} l6 -3.5 v7 z` }),
      svg("text", { x: side + 32, y: (top + bottom) / 2 }, `×${count}`),
    );
  }
}
