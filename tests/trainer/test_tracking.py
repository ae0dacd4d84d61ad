"""TensorBoard's event files, and the forwarder to Weights & Biases."""

import json
import os
import subprocess
import sys

import pytest

from support.binary import ROOT, metrics, roundpen
from support.runs import train_tiny
from support.tracking import offline_history, scalars


def test_tensorboard_reads_every_metric_once_also_after_steps_were_played_again(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny(), "train.steps=140", "eval.every=70", "train.checkpoint_every=130")
    roundpen(
        "train", run / "run.toml", "seed=2", "--out", run, "--resume", "--from", run / "checkpoints/step-130"
    )
    lines, found = metrics(run), scalars(run)
    assert set(found) == {name for line in lines for name in line} - {"step", "format"}
    for name, points in found.items():
        wanted = [(line["step"], pytest.approx(line[name], rel=1e-6)) for line in lines if name in line]
        assert points == wanted


def test_the_forwarder_fills_an_offline_run_and_goes_on_under_its_id(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny(), "train.steps=3", "eval.every=3")
    homes = {f"WANDB_{it}": str(tmp_path) for it in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR")}
    offline = os.environ | homes | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    command = [sys.executable, ROOT / "examples/to_wandb.py", run]
    subprocess.run(command, env=offline, check=True)
    [first] = tmp_path.glob("wandb/offline-run-*")
    for row, line in zip(offline_history(first), metrics(run), strict=True):
        assert row["_step"] == line.pop("step")
        assert {name: row[name] for name in line if name != "format"} | {"format": 1} == line
    [table] = first.glob("files/media/table/*.json")
    assert len(json.loads(table.read_text())["data"]) == 18

    roundpen("train", run / "run.toml", "train.steps=5", "--out", run, "--resume")
    subprocess.run([*command, "--follow"], env=offline, check=True, timeout=200)
    [second] = set(tmp_path.glob("wandb/offline-run-*")) - {first}
    assert second.name.split("-")[-1] == first.name.split("-")[-1]
    assert offline_history(second)[-1]["_step"] == 5
