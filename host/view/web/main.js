// Shows the page that the address names, and keeps it up to date while the runs go on.

import { get } from "./api.js";
import { fill, html } from "./dom.js";
import { header } from "./header.js";
import { curvesPage } from "./pages/curves.js";
import { episodesPage } from "./pages/episodes.js";
import { groupPage } from "./pages/group.js";
import { settingsPage } from "./pages/settings.js";
import { stepPage } from "./pages/step.js";
import { taskPage } from "./pages/task.js";
import { warningsPage } from "./pages/warnings.js";
import { notice } from "./parts/controls.js";
import { currentPage, field, linkHere } from "./place.js";

/** @import { Context, Overview, Page, Status } from "./types.js" */

const POLL_MS = 1000;
/** @type {Map<string, (context: Context) => Page>} */
const PAGES = new Map([
  ["curves", curvesPage],
  ["step", stepPage],
  ["group", groupPage],
  ["episodes", episodesPage],
  ["task", taskPage],
  ["warnings", warningsPage],
  ["settings", settingsPage],
]);

const top = header();
const problem = html("p", { class: "problem", role: "alert", hidden: true });
const main = html("main");
document.body.append(top.element, problem, main);

/** @type {Status[]} */
let statuses = [];
/** @type {Map<string, { version: string | undefined, overview: Overview }>} */
const overviews = new Map();
/** @type {{ leave: AbortController, update(): Promise<void>, run: string } | null} */
let shown = null;

/** @param {string} name */
async function load(name) {
  const status = statuses.find((it) => it.name === name);
  if (!status) throw new Error(`there is no run called \`${name}\``);
  let known = overviews.get(name);
  if (known?.version !== status.version) {
    known = { version: status.version, overview: await get("run", { run: name }) };
    overviews.set(name, known);
  }
  return { ...known.overview, ...status };
}

/** @param {unknown} error */
function report(error) {
  problem.hidden = !error;
  problem.textContent = error instanceof Error ? error.message : "";
}

/**
 * Runs `work` again if it was asked for meanwhile, so that an old answer never replaces a newer one.
 * @param {() => Promise<void>} work
 */
function oneAtATime(work) {
  let [isBusy, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    for (isBusy = true; isWanted; ) {
      isWanted = false;
      await work();
    }
    isBusy = false;
  };
}

function show() {
  shown?.leave.abort();
  shown = null;
  report(null);
  if (!statuses.length) {
    fill(main, notice("No run has begun here yet. It will be shown as soon as it does."));
    return;
  }
  const latest = statuses.reduce((one, other) => ((other.idle ?? 0) < (one.idle ?? 0) ? other : one));
  const [run, leave] = [field("run") || latest.name, new AbortController()];
  if (!field("run")) history.replaceState(null, "", linkHere({ run }));
  /** @type {Context} */
  const context = {
    run,
    statuses: () => statuses,
    load,
    signal: leave.signal,
    report: (error) => leave.signal.aborted || report(error),
    change(fields, options) {
      history[options?.replace ? "replaceState" : "pushState"](null, "", linkHere(fields));
      main.ariaBusy = "true";
      update();
    },
  };
  const page = (PAGES.get(currentPage()) ?? curvesPage)(context);
  const update = oneAtATime(async () => {
    const failure = await load(run)
      .then(async (found) => {
        if (leave.signal.aborted) return;
        top.update(run, statuses, found);
        await page.update();
      })
      .catch((error) => error);
    context.report(failure);
    if (failure) page.element.querySelector(".pending")?.remove();
    if (!leave.signal.aborted) main.ariaBusy = "false";
  });
  shown = { leave, update, run };
  top.update(run, statuses);
  main.ariaBusy = "true";
  fill(main, page.element);
  update();
}

/** @param {Status[]} all */
const versions = (all) => JSON.stringify(all.map((it) => [it.name, it.version]));

async function poll() {
  const before = versions(statuses);
  try {
    if (!document.hidden || !shown) {
      statuses = await get("runs");
      if (!shown) show();
      else if (before !== versions(statuses) || top.isOffline()) shown.update();
      top.tick(statuses.find((it) => it.name === shown?.run));
    }
  } catch {
    top.goOffline();
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", () => {
  show();
  scrollTo(0, 0);
});
poll();
