import assert from "node:assert/strict";
import { test } from "node:test";
import { score } from "roundpen-sdk/testing";
import plugin from "./plugin.js";

test("only the answer itself is paid", () => {
  assert.equal(score(plugin, " paris\n", { task: { answer: "Paris" } }).value, 1);
  assert.equal(score(plugin, "42", { task: { answer: 42 } }).value, 1);
  assert.equal(score(plugin, "Paris or Rome", { task: { answer: "Paris" } }).value, 0);
});

test("letter case can count", () => {
  assert.equal(
    score(plugin, "paris", { task: { answer: "Paris" }, settings: { ignore_case: false } }).value,
    0,
  );
});
