// Builds elements. A string always becomes a text node, so nothing from a run is ever read as markup.

/** @typedef {Node | string | number | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of its name.
 * @param {Children} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : `${value}`);
  }
  return fill(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Children} children */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {Children} children
 */
export function fill(element, ...children) {
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child != null && child !== false) element.append(child instanceof Node ? child : `${child}`);
  };
  element.replaceChildren();
  add(children);
  return element;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element only if `data` has changed, so that a live update spares what is open or selected.
 * @param {Element} element @param {unknown} data @param {() => Child} draw
 */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  const controls = () => [...element.querySelectorAll("button, input, select")];
  const focused = document.activeElement ? controls().indexOf(document.activeElement) : -1;
  fill(element, draw());
  drawnFrom.set(element, key);
  // So that a button can be pressed again from the keyboard.
  const successor = controls()[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * A part that is built when it is first opened.
 * @param {Child} summary @param {() => Child} draw
 */
export function fold(summary, draw) {
  const body = html("div");
  const toggle = () => redraw(body, "drawn", draw);
  return html("details", { toggle }, html("summary", {}, summary), body);
}

/**
 * Tells when an element comes near the screen, and when it leaves.
 * @param {Element} element @param {AbortSignal} signal @param {(isNear: boolean) => void} tell
 */
export function watchSight(element, signal, tell) {
  const observer = new IntersectionObserver((changes) => tell(changes.at(-1)?.isIntersecting ?? false), {
    rootMargin: "300px",
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}
