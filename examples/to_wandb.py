"""Forwards a run's metrics and its last episodes to Weights & Biases: python to_wandb.py RUN [--follow]

It needs `pip install wandb`, and takes the project, the key and the mode from that package's own settings.
"""

import argparse
import json
import secrets
import time
import tomllib
from pathlib import Path
from typing import Any

import wandb

COLUMNS = ["step", "env", "task_id", "outcome", "reward", "advantage"]
EPISODES = 32


def whole_lines(path: Path) -> list[str]:
    """Without the one that is being written."""
    return path.read_bytes().decode(errors="replace").split("\n")[:-1]


def episodes(folder: Path, step: int) -> dict[str, Any]:
    rows = []
    for path in folder.glob(f"traces/step-{step:06}-train.jsonl"):
        for trace in map(json.loads, whole_lines(path)[-EPISODES:]):
            messages = json.dumps(trace["messages"], ensure_ascii=False, indent=1)
            rows.append([*(trace[column] for column in COLUMNS), messages])
    return {"episodes": wandb.Table(columns=[*COLUMNS, "messages"], data=rows)} if rows else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a run's folder")
    parser.add_argument("--follow", action="store_true", help="go on until the run has ended")
    arguments = parser.parse_args()
    folder, marker = arguments.folder, arguments.folder / "wandb-id"
    if not (folder / "run.toml").is_file():
        parser.error(f"{folder} holds no run.toml; name the folder of a run")
    if not marker.exists():
        marker.write_text(secrets.token_hex(8))
    config = tomllib.loads((folder / "run.toml").read_text())
    with wandb.init(
        id=marker.read_text().strip(), resume="allow", name=folder.resolve().name, config=config
    ) as run:
        sent = 0
        while True:
            is_over = not arguments.follow or (folder / "final").exists()
            lines = whole_lines(folder / "metrics.jsonl")
            # Steps that a resumed run plays again were sent already, and cannot be taken back.
            for number, line in enumerate(map(json.loads, lines[sent:]), sent + 1):
                step, _ = line.pop("step"), line.pop("format")
                if step >= run.step:
                    run.log(line | (episodes(folder, step) if number == len(lines) else {}), step=step)
            sent = len(lines)
            if is_over:
                return
            time.sleep(10)


if __name__ == "__main__":
    main()
