"""What `--dry-run` says of memory. `benches/memory.py` compares that with measurements."""

import json
import shutil
import tomllib

import pytest

from support.binary import ROOT, roundpen, write_rows, write_run_file
from support.memory import SHAPES, estimate

CARD = 80e9


def hollow(folder, like, shape):
    """A model of this shape with no weights."""
    model = shutil.copytree(like, folder / "model", ignore=shutil.ignore_patterns("model*"))
    (model / "model.safetensors").touch()
    (model / "config.json").write_text(json.dumps(shape | {"dtype": "bfloat16"}))
    return model


def dry_run(folder, model, tables, *settings):
    env = {
        "plugin": "qa",
        "data": write_rows(folder / "rows.jsonl", [{"question": "7" * 3000, "answer": "7"}]),
    }
    tables = tables | {"model": tables.get("model", {}) | {"name": model}, "env": [env]}
    return roundpen("train", write_run_file(folder / "run.toml", **tables), *settings, "--dry-run").stderr


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*-gpu.toml")), ids=lambda it: it.stem)
def test_each_gpu_example_fits_one_card(tmp_path, tiny, example):
    written = tomllib.loads(example.read_text())
    tables = {name: written[name] for name in ("model", "lora", "sampling", "train") if name in written}
    shape = SHAPES[written["model"]["name"]]
    if "samples_per_source" in tables["train"]:
        tables["train"]["samples_per_source"] *= len(written["env"][0]["source"])
    found = estimate(dry_run(tmp_path, hollow(tmp_path, tiny(), shape), tables), "a GPU")
    assert 10e9 < found < CARD


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ([], "model.quantization=4bit"),
        (["lora=false"], "lora.enabled=true"),
        (["lora.rank=512"], "lora.rank=8"),
        (["sampling.max_new_tokens=28000", "model.kv_cache=60GiB"], "model.kv_cache=8GiB"),
        (["train.activation_memory=60GiB"], "train.activation_memory=0"),
        (["train.micro_batch_tokens=50000"], "train.micro_batch_tokens=4096"),
        (["sampling.max_new_tokens=28000"], "sampling.max_new_tokens=1000"),
    ],
)
def test_the_setting_that_is_named_is_one_that_helps(tmp_path, tiny, settings, remedy):
    model = hollow(tmp_path, tiny(), SHAPES["Qwen/Qwen2.5-7B"])
    before, after = (
        dry_run(tmp_path, model, {"lora": {"rank": 16}}, *settings, *more) for more in ([], [remedy])
    )
    advice = next(line for line in before.splitlines() if "on a GPU" in line).split("For less")[1]
    assert f"`{remedy.split('=')[0]}" in advice
    assert estimate(after, "a GPU") < 0.8 * estimate(before, "a GPU")


def test_a_run_that_no_machine_could_hold_is_warned_of(tmp_path, tiny):
    model = hollow(tmp_path, tiny(), SHAPES["Qwen/Qwen2.5-7B"] | {"num_hidden_layers": 100_000})
    assert "warning: the run may need" in dry_run(tmp_path, model, {}, "lora=false")
