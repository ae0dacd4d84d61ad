// The SDK under Node, as an author's unit tests use it. test_js.py runs this in a new project.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mock, test } from "node:test";
import * as sdk from "roundpen-sdk";
import { grant, logged, play, score, task } from "roundpen-sdk/testing";

const { code, definePlugin, done, files, http, llm, log, Random, s, tool } = sdk;

function read(schema, value) {
  return score(definePlugin({ task: schema, reward: ({ task }) => ({ value: 0, detail: task }) }), "", {
    task: value,
  }).detail;
}

function stepping(step, tools) {
  return play(definePlugin({ environment: () => ({ prompt: "go", step, tools }) }));
}

test("a schema fills in defaults at any depth, and keeps other keys", () => {
  const schema = {
    rows: s.array({ n: s.integer().default(1), note: s.string().optional() }),
    id: s.bigint(),
  };
  assert.deepEqual(read(schema, { rows: [{}], id: 7, more: true }), { rows: [{ n: 1 }], id: 7n, more: true });
});

test("a default is not shared between values", () => {
  const schema = s.object({ seen: s.any().default([]) });
  read(schema, {}).seen.push(1);
  assert.deepEqual(read(schema, {}).seen, []);
});

test("a misfit is named by its place", () => {
  const misfits = [
    [{ a: s.string() }, {}, "`a` is missing"],
    [{ constructor: s.string() }, {}, "`constructor` is missing"],
    [{ a: s.array(s.integer()) }, { a: [1, 1.5] }, "`a.1` must be a whole number, not 1.5"],
    [{ a: s.record(s.boolean()) }, { a: { b: 0 } }, "`a.b` must be true or false, not 0"],
    [s.number().min(1).nullable(), 0, "the task must be at least 1"],
    [s.string().max(1), "😀😀", "the task must have a length of at most 1"],
    [s.enum(["x", "y"]), "z", 'the task must be one of ["x","y"], not "z"'],
    [s.union(s.string(), s.number()), null, /^the task fits no option: it must be a string/],
  ];
  for (const [schema, value, message] of misfits) {
    assert.throws(() => read(schema, value), { name: "TaskError", message });
  }
  assert.equal(read(s.string().max(1), "😀"), "😀");
  assert.equal(read(s.number().nullable(), null), null);
});

test("a slip in the use of the SDK is refused with its remedy", () => {
  assert.throws(() => definePlugin({ rewards: () => 1 }), /at least one of environment/);
  assert.throws(() => definePlugin({ reward: () => 1, setings: {} }), /unknown key `setings`/);
  assert.throws(() => definePlugin({ observer: { after_step() {} } }), /may have .*afterStep/);
  assert.throws(() => definePlugin({ reward: async () => 1 }), /remove `async`/);
  assert.throws(() => s.integer().default("3"), /the default must be a whole number/);
  assert.throws(() => stepping(() => {}).reply("x"), /`step` must give/);
  assert.throws(() => stepping(() => ({ prompt: "", done: true })).reply("x"), /unknown key `done`/);
  assert.throws(() => stepping(() => done(1)).reply("x"), /done\(\{ reward: 1 \}\)/);
  assert.throws(() => stepping(() => done({ reward: Number.NaN })).reply("x"), /finite number/);
  assert.throws(() => score(definePlugin({ reward: () => 2 }), ""), /outside the plugin's `range`/);
  assert.throws(
    () => score(definePlugin({ reward: () => 1 }), "", { settings: { x: 1 } }),
    /unknown key `x`/,
  );
  const slow = tool({ description: "Waits.", run: async () => 1 });
  assert.throws(() => stepping(undefined, { slow }).call("slow"), /remove `async`/);
});

test("a tool's bad arguments and errors go to the policy", () => {
  const root = tool({
    description: "A square root.",
    parameters: { of: s.number() },
    run({ of }) {
      if (of < 0) throw new RangeError("it is negative");
      return Math.sqrt(of);
    },
  });
  const game = stepping(undefined, { root });
  assert.equal(game.call("root", { of: 9 }).text, "3");
  assert.equal(game.call("root", { of: -1 }).text, "error: it is negative");
  assert.equal(game.call("root", {}).text, "error: `of` is missing");
  assert.equal(game.call("toString").messages[0].is_error, true);
  assert.ok(game.reply("3").done);
});

test("an episode may be an instance of a class, and gets its own plugin's actions", () => {
  class Counter {
    prompt = "count";
    total = 0;
    step({ action, feedback }) {
      this.total += action ?? 0;
      return feedback ?? "more";
    }
    close(reason) {
      return { total: this.total, reason };
    }
  }
  const plugin = definePlugin({
    tasks: { count: () => Number.POSITIVE_INFINITY, get: ({ index, split }) => `${split} ${index}` },
    environment: () => new Counter(),
    parser(text) {
      if (!/^\d$/.test(text)) throw new sdk.ParseError("a digit, please");
      return Number(text);
    },
    range: [0, 10],
    reward: ({ state }) => state.total,
  });
  const game = play(plugin).reply("2").reply("3").reply("x");
  assert.equal(game.text, "a digit, please");
  assert.deepEqual([game.close(), game.score().value], [{ total: 5, reason: "stopped" }, 5]);
  assert.equal(task(plugin, 4, { split: "eval" }), "eval 4");
});

test("grants have stand-ins", (t) => {
  const notes = mkdtempSync(join(tmpdir(), "notes"));
  t.after(() => rmSync(notes, { recursive: true }));
  mkdirSync(join(notes, "more"));
  writeFileSync(join(notes, "a.txt"), "\ufeffone\r\ntwo");
  grant({
    folders: { notes },
    models: { judge: (messages) => messages[0].content.toUpperCase() },
    services: { api: (request) => ({ status: 201, headers: { ETag: "1" }, json: request }) },
  });

  assert.equal(files.readText("notes", "a.txt"), "one\ntwo");
  assert.deepEqual([...files.read("notes", "a.txt", { offset: 3, length: 2 })], [111, 110]);
  assert.deepEqual(files.entries("notes"), ["a.txt", "more/"]);
  assert.throws(() => files.read("notes", "none.txt"), sdk.TaskError);

  const calls = ["a", "b"].map((prompt) => llm.start("judge", prompt));
  assert.deepEqual([calls[1].wait().text, calls[0].wait().text], ["B", "A"]);
  assert.throws(() => llm.ask("other", "a"), sdk.SettingsError);

  const response = http.send("api", "/x", { json: [1] });
  assert.deepEqual([response.ok, response.headers], [true, { etag: "1" }]);
  const sent = { method: "POST", path: "/x", headers: { "content-type": "application/json" }, body: "[1]" };
  assert.deepEqual(response.json(), sent);

  assert.throws(() => code.run("1"), sdk.UnavailableError);
  mock.method(code, "check", () => ({ ok: true }));
  assert.equal(score(definePlugin({ reward: ({ reply }) => code.check(reply.text, {}).ok }), "").value, 1);
});

test("what is logged can be read back", () => {
  const { lines, metrics } = logged(() => {
    log.warn("%s of", "one", new Set([2]));
    log.metric("best", { max: 3 });
  });
  assert.deepEqual([lines, metrics], [["one of [2]"], { best: { max: 3 } }]);
});

test("random numbers are even, and use all of the seed", () => {
  const counts = [0, 0, 0, 0, 0, 0];
  for (let seed = 0; seed < 6000; seed++) counts[new Random(seed).integer(1, 6) - 1] += 1;
  assert.ok(
    counts.every((count) => Math.abs(count - 1000) < 120),
    String(counts),
  );
  assert.notEqual(new Random(2n ** 63n).float(), new Random(2n ** 63n + 1n).float());
});

test("a grammar is checked where it is written", () => {
  for (const grammar of ["[ab]", { regex: /a/ }, { regex: "a", lark: "b" }, { json_schema: {} }]) {
    assert.throws(() => stepping(() => ({ prompt: "again", grammar })).reply("a"), /a grammar is/);
    assert.throws(() => definePlugin({ parser: (text) => text, grammar }), /a grammar is/);
  }
  assert.equal(stepping(() => ({ prompt: "again", grammar: false })).reply("a").done, false);
  assert.throws(() => definePlugin({ reward: () => 1, grammar: { regex: "a" } }), /needs a `parser`/);
});
