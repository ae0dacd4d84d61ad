"""Runs `eval` with a server as its policy."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.binary import Json, roundpen, traces, write_rows, write_run_file


@dataclass
class Evaluation:
    metrics: Json
    traces: list[Json]
    log: str

    @property
    def outcomes(self) -> list[str]:
        return [trace["outcome"] for trace in self.traces]


def turn(text: str, **settings: object) -> Json:
    """A turn of the puppet."""
    return {"messages": [{"role": "user", "content": text}]} | settings


def asking(*texts: str) -> Json:
    """A task of the puppet with these turns."""
    return {"turns": [turn(text) for text in texts]}


def evaluate(
    folder: Path,
    model: Json,
    env: Json,
    tasks: list[Json],
    status: int = 0,
    variables: dict[str, str] | None = None,
    **tables: Any,
) -> Evaluation:
    """An episode that has failed is not played again, so that the server's requests can be counted."""
    out = folder / f"eval-{len(list(folder.glob('eval-*')))}"
    env = {"data": write_rows(folder / "tasks.jsonl", tasks), "retries": 0} | env
    run_file = write_run_file(folder / "served.toml", model=model, env=[env], **tables)
    done = roundpen("eval", run_file, "--out", out, status=status, env=os.environ | (variables or {}))
    return Evaluation(json.loads(done.stdout or "{}"), traces(out), done.stderr)
