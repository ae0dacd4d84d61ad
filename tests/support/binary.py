"""Runs the binary from outside, and reads what it writes."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("ROUNDPEN_BIN", ROOT / "target/release/roundpen"))
QUICKSTART = ROOT / "examples/quickstart.toml"

Json = dict[str, Any]


def roundpen(*arguments: object, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command, and raises with its log unless it exits with `status`, if that is given."""
    command = [str(argument) for argument in (BINARY, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if status not in (None, done.returncode):
        raise AssertionError(f"exit status {done.returncode}, not {status}:\n{done.stderr[-3000:]}")
    return done


def started(*arguments: object, **options: Any) -> subprocess.Popen[str]:
    """Starts a command, whose log can be read as it comes."""
    command = [str(argument) for argument in (BINARY, *arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **options)


def until_line(process: subprocess.Popen[str], words: str) -> None:
    log = ""
    for line in process.stderr or []:
        if words in line and not line.startswith("warning"):
            return
        log += line
    raise AssertionError(f"it ended without saying `{words}`:\n{log[-3000:]}")


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def write_run_file(path: Path, **tables: object) -> Path:
    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in tables.items()))
    return path


def write_rows(path: Path, rows: list[Any]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path: Path) -> list[Json]:
    with path.open() as lines:
        return [json.loads(line) for line in lines]


def metrics(run: Path) -> list[Json]:
    return read_rows(run / "metrics.jsonl")


def timeless_metrics(run: Path) -> list[Json]:
    return [
        {name: value for name, value in line.items() if not name.startswith("time/")} for line in metrics(run)
    ]


def traces(run: Path, **wanted: object) -> list[Json]:
    """The traces whose fields have the `wanted` values."""
    found = (trace for path in sorted(run.glob("traces/*.jsonl")) for trace in read_rows(path))
    return [trace for trace in found if all(trace[key] == value for key, value in wanted.items())]


def prompt_ids(sequence: Json) -> list[int]:
    return list(sequence["tokens"][: sequence["mask"].index(1)])
