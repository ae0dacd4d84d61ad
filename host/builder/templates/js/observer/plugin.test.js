import assert from "node:assert/strict";
import { test } from "node:test";
import { notify } from "roundpen-sdk/testing";
import plugin from "./plugin.js";

test("episodes are counted", () => {
  notify(plugin, "afterEpisode", { reward: 1 });
  notify(plugin, "afterEpisode", { reward: 0 });
  assert.deepEqual(notify(plugin, "afterStep", { step: 1 }).metrics, { episodes: 2 });
});
