"""All weights, 4 bits, and `merge`."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer

from support import reference
from support.binary import QUICKSTART, metrics, roundpen, traces, write_rows
from support.models import FAMILIES
from support.runs import train_tiny
from support.trl_loss import trl_loss


@pytest.mark.parametrize(
    ("family", "kernels"), [*((it, "auto") for it in FAMILIES), ("qwen3", "portable"), ("qwen2", "portable")]
)
def test_with_lora_off_all_gradients_match_pytorch(tmp_path, tiny, family, kernels):
    run = train_tiny(tmp_path, tiny(family), "lora.enabled=false", f"model.kernels={kernels}")
    reference.assert_step_matches(run)


def test_with_lora_off_the_kl_is_to_a_frozen_copy(tmp_path, tiny):
    settings = ["lora=false", "train.beta=0.5", "train.updates_per_step=3", "train.learning_rate=1e-3"]
    run = train_tiny(tmp_path, tiny(), *settings)
    assert metrics(run)[0]["kl"] > 1e-3
    reference.assert_step_matches(run, loss=trl_loss)


def test_with_lora_off_a_grammars_few_tokens_train_their_own_rows(tmp_path, tiny, puppet):
    env = {
        "plugin": puppet,
        "data": write_rows(tmp_path / "rows.jsonl", [{}]),
        "grammar": {"regex": "[1-5]{4}"},
    }
    digits = AutoTokenizer.from_pretrained(tiny("llama3")).convert_tokens_to_ids(list("12345"))
    run = train_tiny(tmp_path, tiny("llama3"), "lora=false", "sampling.max_new_tokens=3", env=env)
    reference.assert_step_matches(run, lambda _: digits)


def test_a_checkpoint_of_all_weights_is_a_model_that_resumes_and_evaluates(tmp_path, tiny):
    settings = ["lora=false", "train.steps=4", "train.checkpoint_every=2", "train.learning_rate=1e-3"]
    run = train_tiny(tmp_path, tiny("qwen3"), *settings)
    middle = run / "checkpoints/step-2"
    assert reference.logprob_gaps(reference.load(middle), traces(run, step=3), 0.9).max() < 1e-3
    roundpen("eval", run / "run.toml", "--adapter", middle, "--out", tmp_path / "eval")
    assert reference.logprob_gaps(reference.load(middle), traces(tmp_path / "eval")).max() < 1e-3
    roundpen("train", run / "run.toml", "--from", middle, "--out", tmp_path / "again")
    assert (tmp_path / "again/final/checksums.json").read_text() == (run / "final/checksums.json").read_text()


@pytest.mark.parametrize("kernels", ["auto", "portable"])
def test_a_4_bit_base_is_the_model_with_rounded_weights(tmp_path, tiny, adapter, kernels):
    model = tiny("qwen3")
    settings = [f"model.adapter={adapter(model)}", "model.quantization=4bit", f"model.kernels={kernels}"]
    run = train_tiny(tmp_path, model, *settings, "train.steps=1")
    reference.assert_step_matches(run, base=reference.rounded_to_4_bits(model, tmp_path / "rounded"))

    roundpen("merge", run, "-o", tmp_path / "merged")
    roundpen("eval", run / "run.toml", "--adapter", run / "final", "--out", tmp_path / "eval")
    assert reference.logprob_gaps(reference.load(tmp_path / "merged"), traces(tmp_path / "eval")).max() < 1e-3


def test_f16_keeps_the_gradient_of_a_mean_over_many_tokens(tmp_path, tiny, adapter):
    settings = [f"model.adapter={adapter(tiny())}", "model.dtype=f16", "train.group_size=40"]
    assert reference.compare_first_step(train_tiny(tmp_path, tiny(), *settings)).gradient < 0.03


@pytest.mark.parametrize(
    "settings", [["model.quantization=4bit"], ["lora=false", "train.learning_rate=1e-5"]]
)
def test_the_quickstart_still_learns(tmp_path, settings):
    roundpen("train", QUICKSTART, *settings, "train.steps=10", "--out", tmp_path / "run")
    lines = metrics(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    assert lines[10]["eval/correct"] >= lines[0]["eval/correct"] + 0.3


@pytest.mark.parametrize("family", ["smollm2", "llama3", "smolvlm", "qwen2.5-vl"])
def test_merge_gives_what_peft_merges(tmp_path, tiny, seeing, adapter, family):
    model = tiny(family) if family in FAMILIES else seeing(family)
    assert roundpen("merge", adapter(model), "-o", tmp_path / "out").stdout == f"{tmp_path}/out\n"
    wanted = reference.load(model, adapter(model)).merge_and_unload().state_dict()
    assert reference.worst_gap(reference.load(tmp_path / "out").state_dict(), wanted) < 1e-6
    ours, theirs = (AutoTokenizer.from_pretrained(it) for it in (tmp_path / "out", model))
    assert (ours.chat_template, ours.get_vocab()) == (theirs.chat_template, theirs.get_vocab())


def test_merge_can_halve_the_size_and_overwrites_nothing(tmp_path, tiny, adapter):
    command = ["merge", adapter(tiny()), "-o", tmp_path / "out", "--dtype", "bf16"]
    assert "made for this model" in roundpen(*command, "--model", tiny("qwen3"), status=2).stderr
    assert list(tmp_path.iterdir()) == []
    roundpen(*command)
    assert {it.dtype for it in load_file(tmp_path / "out/model.safetensors").values()} == {torch.bfloat16}
    assert json.loads((tmp_path / "out/config.json").read_text())["dtype"] == "bfloat16"
    assert "never overwritten" in roundpen(*command, status=2).stderr
    assert "names no base model" in roundpen("merge", tmp_path, "-o", tmp_path / "x", status=2).stderr
