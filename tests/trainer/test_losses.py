"""Each loss against TRL's own, and what must not change an update."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file

from support import reference
from support.binary import metrics, roundpen, traces, write_rows
from support.runs import REGULARISED, first_moments, tiny_run_file, train_tiny
from support.trl_loss import trl_loss

# Later updates take the ratios away from 1, and past both bounds.
BOUNDS = ["train.updates_per_step=3", "train.epsilon=0.1", "train.epsilon_high=0.3"]


def train_from_adapter(folder, model, adapter, *settings, **options):
    return train_tiny(folder, model, f"model.adapter={adapter(model)}", *settings, **options)


@pytest.mark.parametrize("level", ["token", "sequence"])
@pytest.mark.parametrize("loss", ["dapo", "grpo", "dr_grpo", "bnpo", "cispo"])
def test_each_loss_has_the_value_and_gradient_of_trls(tmp_path, tiny, adapter, loss, level):
    settings = [f"train.loss_type={loss}", f"train.importance_sampling_level={level}", *BOUNDS]
    settings += ["train.epsilon_high=1.1"] * (loss == "cispo")
    run = train_from_adapter(tmp_path, tiny(), adapter, *settings)
    assert metrics(run)[0]["clip_ratio/high_mean"] > 0
    reference.assert_step_matches(run, loss=trl_loss)


@pytest.mark.parametrize(
    "settings",
    [
        ["train.beta=0.3"],
        ["train.entropy_coef=0.2"],
        [*REGULARISED, "train.loss_type=grpo", "train.importance_sampling_level=sequence"],
        [*REGULARISED, "train.loss_type=dr_grpo", "model.kernels=portable"],
        ["train.scale_rewards=batch"],
        ["train.scale_rewards=none"],
        ["train.std_floor=0.03"],
    ],
    ids=" ".join,
)
def test_kl_entropy_and_the_scalings_match_trl(tmp_path, tiny, adapter, settings):
    run = train_from_adapter(tmp_path, tiny("qwen3"), adapter, *BOUNDS, *settings)
    assert (metrics(run)[0].get("kl", 0) > 1e-4) == ("train.beta=0.3" in settings)
    reference.assert_step_matches(run, loss=trl_loss)


def test_the_kl_is_to_the_adapter_that_the_run_starts_from(tmp_path, tiny, adapter):
    run = train_from_adapter(tmp_path, tiny(), adapter, "train.beta=0.3", "train.steps=2")
    first, second = (line["kl"] for line in metrics(run))
    assert first < 1e-9 < second


def test_the_reference_adapter_has_no_dropout(tmp_path, tiny, adapter):
    start = Path(shutil.copytree(adapter(tiny()), tmp_path / "start"))
    config = start / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_dropout": 0.5}))
    settings = [f"model.adapter={start}", "train.beta=0.3", "lora.dropout=0"]
    assert metrics(train_tiny(tmp_path, tiny(), *settings))[0]["kl"] < 1e-9


def test_an_episode_of_several_turns_is_one_sequence_to_the_loss(tmp_path, tiny, adapter, puppet):
    turns = [{"messages": [{"role": "user", "content": text}]} for text in "ABC"]
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{"turns": turns}])}
    settings = ["train.loss_type=grpo", "train.importance_sampling_level=sequence", *BOUNDS, *REGULARISED]
    run = train_from_adapter(tmp_path, tiny(), adapter, *settings, env=env)
    reference.assert_step_matches(run, loss=trl_loss)


@pytest.mark.parametrize("what", ["lora.dropout=0.1", "lora.enabled=false"])
def test_neither_micro_batches_nor_checkpointing_change_the_update(tmp_path, tiny, what):
    settings = [what, "train.loss_type=grpo", "train.importance_sampling_level=sequence", *REGULARISED]
    settings += ["train.updates_per_step=2", "train.learning_rate=1e-3"]
    whole, split, recomputed = (
        first_moments(train_tiny(tmp_path / str(at), tiny("qwen3"), *settings, f"train.{budget}"))
        for at, budget in enumerate(
            ["micro_batch_tokens=9999", "micro_batch_tokens=1", "activation_memory=0"]
        )
    )
    assert reference.worst_gap(split, whole) < 1e-3
    assert reference.worst_gap(recomputed, whole) == 0


def test_the_temperature_follows_its_schedule_in_sampler_and_trainer(tmp_path, tiny):
    settings = ["train.steps=4", "train.final_temperature=0.5", "train.temperature_steps=2"]
    run = train_tiny(tmp_path, tiny(), *settings, "train.learning_rate=0")
    for line, temperature in zip(metrics(run), [0.9, 0.7, 0.5, 0.5], strict=True):
        assert line["temperature"] == pytest.approx(temperature)
        assert line["sampling/sampling_logp_difference/max"] == 0
        episodes = traces(run, step=line["step"])
        assert reference.logprob_gaps(reference.load(tiny()), episodes, temperature).max() < 1e-3


def test_a_gradient_that_is_not_finite_is_skipped_and_counted(tmp_path, tiny, adapter):
    huge = [
        "env.reward.plugin=reverse-text",
        "env.reward.settings.partial_credit=true",
        "env.reward.weight=1e60",
    ]
    settings = [f"model.adapter={adapter(tiny())}", "train.scale_rewards=none", "train.steps=2", *huge]
    log = roundpen("train", tiny_run_file(tmp_path, tiny()), *settings, "--out", tmp_path / "run").stderr
    assert [line["skipped_updates"] for line in metrics(tmp_path / "run")] == [1, 1]
    assert log.count("an update was skipped") == 1
    weights = [
        load_file(it / "adapter_model.safetensors") for it in (tmp_path / "run/final", adapter(tiny()))
    ]
    assert reference.worst_gap(*weights) == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["train.loss_type=ppo"], 'one of "dapo", "grpo", "dr_grpo", "bnpo", "cispo"'),
        (["train.beta=-1"], "`train.beta` must be 0 or more"),
        (["train.temperature_steps=3"], "unless `final_temperature`"),
        (["train.scale_rewards=none", "train.std_floor=0.1"], "since nothing is divided"),
        (["lora.dropout=1"], "`lora.dropout` must be at least 0 and below 1"),
        (["lora=false", "model.quantization=4bit"], "weights in 4 bits cannot be trained"),
        (["lora=false", "vllm.urls=http://127.0.0.1:1"], "turn LoRA on, or remove [vllm]"),
        (["vllm.overlap=false"], "`vllm.urls` must be"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(tmp_path, tiny, settings, words):
    assert (
        words in roundpen("train", tiny_run_file(tmp_path, tiny()), *settings, "--dry-run", status=2).stderr
    )
