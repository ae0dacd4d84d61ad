import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "roundpen-sdk/testing";
import plugin from "./plugin.js";

test("the last answer counts", () => {
  assert.deepEqual(parse(plugin, "<answer>1</answer> or <answer>2</answer>"), { action: { answer: "2" } });
});

test("a reply without the tag gets feedback", () => {
  assert.match(parse(plugin, "<answer>2</answer>", { settings: { tag: "final" } }).feedback ?? "", /<final>/);
});
