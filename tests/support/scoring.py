"""Grades replies and shows prompts with a built-in plugin."""

import json
from pathlib import Path

from support.binary import ROOT, Json, read_rows, roundpen, toml, write_rows, write_run_file


def score(plugin: str, rows: list[Json], **settings: object) -> list[Json]:
    options = [f"--set={key}={toml(value)}" for key, value in settings.items()]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    output = roundpen("score", "--reward", plugin, *options, "-", input=lines).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def rewards(plugin: str, row: Json, replies: list[str], **settings: object) -> list[float | None]:
    results = score(plugin, [row | {"completion": reply} for reply in replies], **settings)
    return [result["reward"] for result in results]


def misjudged(plugin: str) -> list[Json]:
    """The rows of `tests/reported` that do not get their `expect`."""
    rows = read_rows(ROOT / f"tests/reported/{plugin}.jsonl")
    wanted = [None if row.get("ungradable_ok") else int(row["expect"] == "pass") for row in rows]
    results = zip(rows, wanted, score(plugin, rows), strict=True)
    return [row for row, reward, result in results if result["reward"] != reward]


def play(folder: Path, plugin: str, row: Json, reply: str, **settings: object) -> Json:
    """The trace of one episode."""
    env = {"plugin": plugin, "data": write_rows(folder / "tasks.jsonl", [row]), "settings": settings}
    if plugin == "prompt":
        env["reward"] = [{"plugin": "qa"}]
    run_file = write_run_file(folder / "run.toml", env=[env])
    done = roundpen("play", run_file, "--replies", write_rows(folder / "replies.jsonl", [reply]))
    trace: Json = json.loads(done.stdout)
    return trace
