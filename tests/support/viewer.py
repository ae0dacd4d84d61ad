"""Starts `roundpen view`, and writes run folders for it line by line."""

import json
import re
import shutil
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from playwright.sync_api import Browser, sync_playwright

from support.binary import Json, started


@dataclass
class Viewer:
    url: str
    pid: int

    def link(self, page: str, **fields: object) -> str:
        return f"{self.url}/#/{page}?{urlencode(fields, doseq=True)}"

    def read(self, route: str, **fields: object) -> bytes:
        with urllib.request.urlopen(f"{self.url}/api/{route}?{urlencode(fields, doseq=True)}") as answer:
            return bytes(answer.read())

    def get(self, route: str, **fields: object) -> Any:
        return json.loads(self.read(route, **fields))


@contextmanager
def viewing(*arguments: object, **options: Any) -> Iterator[Viewer]:
    with started("view", *arguments, "--listen", "127.0.0.1:0", **options) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if not (address := re.search(r"http://[\d.]+:\d+", line)):
                raise AssertionError(f"the viewer did not start: {line}")
            yield Viewer(address[0], process.pid)
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None), args=["--disable-gpu"])


def trace(step: int, group: int = 0, sample: int = 0, reply: str = "a reply", **fields: object) -> Json:
    """An episode of one turn, with its fields in the trainer's order."""
    reward = {"name": "main", "weight": 1.0, "value": 1.0, "metrics": {}, "detail": None, "error": None}
    usual: Json = {
        "format": 1,
        "step": step,
        "split": "train",
        "env": "main",
        "source": None,
        "task_id": f"task-{group}",
        "group": group,
        "sample": sample,
        "outcome": "scored",
        "reward": 1.0,
        "advantage": 0.5,
        "dropped": None,
        "limit": None,
        "error": None,
        "end": "done",
        "retries": 0,
        "task": {},
        "messages": [{"role": "user", "content": "a prompt"}, {"role": "assistant", "content": reply}],
        "turns": [{"reply": 1, "finish": "stop", "tokens": 2, "action": None, "parse_error": None}],
        "state": None,
        "step_rewards": [],
        "rewards": [reward | {"fuel": 7}],
        "metrics": {},
        "fuel": 5,
        "sequences": [{"tokens": [5, 6, 7], "mask": [0, 1, 1], "logprobs": [0, -0.5, -1]}],
    }
    return usual | fields


def line_of(row: Json) -> str:
    return json.dumps(row, separators=(",", ":")) + "\n"


def append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def traces_file(run: Path, step: int) -> Path:
    return run / f"traces/step-{step:06}-train.jsonl"


def write_step(run: Path, step: int, metrics: Json, episodes: list[Json] | None = None) -> Path:
    append(traces_file(run, step), "".join(map(line_of, episodes or [trace(step)])))
    append(run / "metrics.jsonl", line_of({"step": step, "format": 1} | metrics))
    return run
