// The address holds all that makes a view, as `#/page?key=value`, so that every view has a link.

/** @import { Entry, Fields } from "./types.js" */

export function currentPage() {
  return location.hash.slice(2).split("?")[0] || "curves";
}

export function currentQuery() {
  const start = location.hash.indexOf("?");
  return new URLSearchParams(start < 0 ? "" : location.hash.slice(start));
}

/** @param {string} key */
export function field(key) {
  return currentQuery().get(key) ?? "";
}

/** @param {string} key */
export function numberField(key) {
  const value = Number.parseFloat(field(key));
  return Number.isFinite(value) ? value : null;
}

/** @param {Fields} fields @param {URLSearchParams} query Changed, and given back. */
export function toQuery(fields, query = new URLSearchParams()) {
  for (const [key, value] of Object.entries(fields)) {
    query.delete(key);
    if (Array.isArray(value)) for (const item of value) query.append(key, item);
    else if (value != null && value !== "") query.set(key, `${value}`);
  }
  return query;
}

/** @param {string} page @param {Fields} fields */
export function link(page, fields) {
  return `#/${page}?${toQuery(fields)}`;
}

/** This view, with some fields changed. @param {Fields} fields */
export function linkHere(fields) {
  return `#/${currentPage()}?${toQuery(fields, currentQuery())}`;
}

/** @param {string} run @param {Entry} entry @param {Fields} more */
export function groupLink(run, { step, split, group }, more = {}) {
  return link("group", { run, step, split, group, ...more });
}

/** @param {string} run @param {Entry} entry */
export function taskLink(run, { env, source, split, task_id }) {
  return link("task", { run, env, source, split, task_id });
}
