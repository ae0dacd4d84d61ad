import assert from "node:assert/strict";
import { test } from "node:test";
import { play } from "roundpen-sdk/testing";
import plugin from "./plugin.js";

test("hints lead to the number", () => {
  const game = play(plugin, { task: 7 });
  assert.equal(game.reply("5").text, "Higher.");
  assert.equal(game.reply("8").text, "Lower.");
  assert.ok(game.reply("It is 7.").done);
  assert.equal(game.reward, 0.8);
});
