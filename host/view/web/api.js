// Asks the server. The addresses are relative, so the viewer also works below a proxy's prefix.

import { toQuery } from "./place.js";

/** @import { Entry, Fields } from "./types.js" */

/** @param {string} route @param {Fields} fields */
export function address(route, fields = {}) {
  // A page that was opened with a password in its address could not fetch from one that keeps it.
  return new URL(`api/${route}?${toQuery(fields)}`, location.origin + location.pathname).href;
}

/** @param {string} route @param {Fields} fields @returns {Promise<any>} */
export async function get(route, fields = {}) {
  const response = await fetch(address(route, fields));
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response.json();
}

/** The filter for one episode. @param {string} run @param {Entry} entry */
export function only(run, { step, split, group, sample }) {
  return { run, from: step, to: step, split, group, sample };
}
