// Draws lines over steps with uPlot, with a legend that gives their values at one step.

import { html, redraw } from "../dom.js";
import { number } from "../format.js";
import uPlot from "../vendor/uplot.js";

/** @import { Curve } from "../types.js" */
/** @typedef {{ label: string, title?: string, run?: string, colour: string, dash?: number[], smoothing?: number, curve: Curve }} Line */
/** @typedef {[number, number] | null} Span */

/** These and the axes' grey are legible on light and on dark, so a change of theme needs no redrawing. */
export const COLOURS = [
  "#3b82f6",
  "#e8800c",
  "#12a474",
  "#d9467e",
  "#9061f0",
  "#0ea5c4",
  "#b59a10",
  "#8a7f78",
];
const AXIS = {
  stroke: "#7f8896",
  font: "11px system-ui, sans-serif",
  grid: { stroke: "#7f889626", width: 1 },
  ticks: { show: false },
  gap: 4,
};
const HEIGHT = 180;
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((it) => [it, 2 * it, 5 * it]);

/** @param {number} place */
export const colourAt = (place) => COLOURS[place % COLOURS.length];

/** A moving average without a pull toward its start. @param {number[]} values @param {number} keep */
function smooth(values, keep) {
  let [sum, weight] = [0, 0];
  return values.map((value) => {
    [sum, weight] = [keep * sum + value, keep * weight + 1];
    return sum / weight;
  });
}

/** Each line is two series: faint as it was logged, and bold as it is smoothed. @param {Line} line */
function seriesOf({ colour, dash, smoothing, curve }) {
  const points = { show: curve.steps.length <= 12, size: 5, fill: colour };
  return [
    { show: !!smoothing, stroke: `${colour}45`, width: 1, spanGaps: true, points: { show: false } },
    { stroke: colour, width: 1.75, dash, spanGaps: true, points },
  ];
}

/**
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {(step: number, line?: Line) => void} options.pick A step was clicked, nearest to this line.
 * @param {(span: Span) => void} [options.zoom] Steps were dragged over.
 */
export function plot({ signal, pick, zoom }) {
  const [canvas, legend] = [html("div", { class: "plot" }), html("div", { class: "legend" })];
  /** @type {{ chart?: uPlot, look?: string, lines: Line[], span: Span, mark?: number }} */
  const now = { lines: [], span: null };
  const hidden = new Set();
  let hasDragged = false;

  const sizes = new ResizeObserver(() => now.chart?.setSize({ width: canvas.clientWidth, height: HEIGHT }));
  sizes.observe(canvas);
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    now.chart?.destroy();
  });

  function pointedStep() {
    const place = now.chart?.cursor.idx;
    return place == null ? undefined : now.chart?.data[0][place];
  }

  /** Of the lines that have the step under the pointer. @param {uPlot} chart */
  function nearestLine(chart) {
    const { idx, top = 0 } = chart.cursor;
    const distances = visibleLines().flatMap((line, place) => {
      const value = idx == null ? null : chart.data[2 * place + 2][idx];
      return value == null ? [] : { line, distance: Math.abs(chart.valToPos(value, "y") - top) };
    });
    return distances.sort((one, other) => one.distance - other.distance)[0]?.line;
  }

  const visibleLines = () => now.lines.filter((line) => !hidden.has(line.label));

  /** Those under the pointer, else at the mark, else the last in sight. */
  function drawValues() {
    const step = pointedStep() ?? now.mark;
    const [from, to] = now.span ?? [0, Number.POSITIVE_INFINITY];
    legend.querySelectorAll("b").forEach((cell, place) => {
      const { steps, values } = now.lines[place].curve;
      const at = step == null ? steps.findLastIndex((it) => from <= it && it <= to) : steps.indexOf(step);
      cell.textContent = number(values[at]);
    });
    canvas.dataset.step = step == null ? "" : `step ${step}`;
  }

  /** @param {Line} line */
  function legendEntry({ label, title = label, colour, dash }) {
    const swatch = html("i", { class: dash && "dashed" });
    swatch.style.borderColor = colour;
    const click = () => {
      if (!hidden.delete(label)) hidden.add(label);
      draw(now.lines, now.span, now.mark);
    };
    const attributes = { click, "aria-pressed": `${!hidden.has(label)}`, title };
    return html("button", attributes, swatch, html("span", {}, label), html("b"));
  }

  /** @param {uPlot} chart */
  function drawMark({ ctx, bbox }) {
    if (now.mark == null || !now.chart) return;
    ctx.fillStyle = "#7f889680";
    ctx.fillRect(now.chart.valToPos(now.mark, "x", true) - 1, bbox.top, 2, bbox.height);
  }

  /** @param {uPlot} chart */
  function select(chart) {
    const { left, width } = chart.select;
    if (width < 5) return;
    hasDragged = true;
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    zoom?.([Math.floor(chart.posToVal(left, "x")), Math.ceil(chart.posToVal(left + width, "x"))]);
  }

  /** @param {uPlot.Series[]} series @param {uPlot.AlignedData} data */
  function create(series, data) {
    /** @type {uPlot.Range.Function} */
    const range = (_, min, max) => now.span ?? (min === max ? [Math.max(0, min - 1), max + 1] : [min, max]);
    /** @type {uPlot.Options} */
    const options = {
      width: canvas.clientWidth,
      height: HEIGHT,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      scales: { x: { time: false, range } },
      axes: [
        { ...AXIS, size: 24, incrs: WHOLE_STEPS },
        { ...AXIS, size: 48, space: 28, values: (_, ticks) => tickLabels(ticks) },
      ],
      cursor: { y: false, points: { size: 6 }, drag: { x: !!zoom, setScale: false } },
      series: [{}, ...series],
      hooks: { setCursor: [drawValues], setSelect: [select], draw: [drawMark] },
    };
    const chart = new uPlot(options, data, canvas);
    chart.over.addEventListener("mousedown", () => {
      hasDragged = false;
    });
    chart.over.addEventListener("click", () => {
      const step = pointedStep();
      if (step != null && !hasDragged) pick(step, nearestLine(chart));
    });
    return chart;
  }

  /** @param {Line[]} lines @param {Span} span @param {number} [mark] A step to point out. */
  function draw(lines, span = null, mark) {
    if (signal.aborted) return;
    Object.assign(now, { lines, span, mark });
    redrawLegend(lines);
    const visible = visibleLines();
    const tables = visible.map(({ curve: { steps, values }, smoothing }) => [
      steps,
      values,
      smooth(values, smoothing ?? 0),
    ]);
    /** @type {uPlot.AlignedData} */
    const data = tables.length ? uPlot.join(/** @type {uPlot.AlignedData[]} */ (tables)) : [[]];
    const series = visible.flatMap(seriesOf);
    if (now.chart && now.look === JSON.stringify(series)) now.chart.setData(data);
    else {
      now.chart?.destroy();
      Object.assign(now, { chart: create(series, data), look: JSON.stringify(series) });
    }
    drawValues();
  }

  /** @param {Line[]} lines */
  function redrawLegend(lines) {
    const looks = lines.map(({ label, colour, dash }) => [label, colour, dash, hidden.has(label)]);
    redraw(legend, looks, () => lines.map(legendEntry));
  }

  return { element: html("div", {}, canvas, legend), draw };
}

/** With more digits where three would not tell them apart. @param {number[]} ticks */
function tickLabels(ticks) {
  const labels = ticks.map(number);
  return new Set(labels).size === ticks.length ? labels : ticks.map((it) => `${+it.toPrecision(6)}`);
}
