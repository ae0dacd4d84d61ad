// A picture that the policy saw, with the places that it acted on.

import { address } from "../api.js";
import { html } from "../dom.js";

/** @typedef {{ action: { x: number, y: number }, label: string, title?: string }} Mark */

/** Any parser's action with an `x` and a `y` is taken for a place on the screen. @param {any} action */
export function isPointed(action) {
  return typeof action?.x === "number" && typeof action?.y === "number";
}

/** @param {string} run @param {string} sha256 @param {Mark[]} marks */
export function screenshot(run, sha256, marks) {
  const source = address("blob", { run, sha256 });
  const load = () => {
    const byPlace = Map.groupBy(marks, ({ action }) => `${action.x}, ${action.y}`);
    for (const [place, same] of byPlace) frame.append(marker(place, same, image));
  };
  const error = () =>
    frame.replaceWith(html("div", { class: "caution" }, "This picture is not in the run's folder."));
  const image = html("img", { src: source, alt: "What the policy saw", loading: "lazy", load, error });
  const frame = html("a", { class: "screenshot", href: source, target: "_blank" }, image);
  return frame;
}

/** @param {string} place @param {Mark[]} marks All at one place. @param {HTMLImageElement} image */
function marker(place, marks, image) {
  const { x, y } = marks[0].action;
  // As for the desktop: fractions of the screen if both lie from 0 to 1, and else pixels.
  const isFraction = [x, y].every((it) => it >= 0 && it <= 1);
  const shares = isFraction ? [x, y] : [x / image.naturalWidth, y / image.naturalHeight];
  const [left, top] = shares.map((it) => Math.min(Math.max(it, 0), 1));
  const label = html(
    "span",
    { class: left > 0.5 ? "to-left" : null },
    marks.length > 1 ? `×${marks.length}` : marks[0].label,
  );
  const title = [...marks.flatMap((it) => it.title ?? []), `at ${place}`].join(" ");
  const element = html("span", { class: "click", title }, label);
  Object.assign(element.style, { left: `${100 * left}%`, top: `${100 * top}%` });
  return element;
}
