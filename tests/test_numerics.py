"""Our log-probabilities, loss, gradients and updates against transformers, PEFT and PyTorch."""

import json
import shutil

import pytest

from support import reference
from support.binary import metrics, roundpen, timeless_metrics, traces, write_rows
from support.models import FAMILIES
from support.runs import train_tiny


@pytest.mark.parametrize("kernels", ["auto", "portable"])
@pytest.mark.parametrize("family", FAMILIES)
def test_one_step_matches_pytorch(tmp_path, tiny, adapter, family, kernels):
    model = tiny(family)
    run = train_tiny(tmp_path, model, f"model.adapter={adapter(model)}", f"model.kernels={kernels}")
    assert reference.logprob_gaps(reference.load(model, adapter(model)), traces(run), 0.9).max() < 1e-3
    reference.assert_step_matches(run)


def test_clipping_matches_pytorch_over_several_updates(tmp_path, tiny, adapter):
    run = train_tiny(tmp_path, tiny(), f"model.adapter={adapter(tiny())}", "train.updates_per_step=3")
    assert metrics(run)[0]["clip_ratio/low_mean"] > 0
    assert metrics(run)[0]["clip_ratio/high_mean"] > 0
    reference.assert_step_matches(run)


@pytest.mark.parametrize("kernels", ["auto", "portable"])
def test_long_prompts_in_small_budgets_give_the_same_step(tmp_path, tiny, adapter, kernels):
    model = tiny("qwen3")
    budgets = ["train.micro_batch_tokens=1300", "train.activation_memory=0", "model.kv_cache=1500KiB"]
    long = [
        "env.settings.length=400",
        "train.prompts_per_step=2",
        "train.group_size=20",
        "sampling.max_new_tokens=60",
    ]
    run = train_tiny(
        tmp_path, model, f"model.adapter={adapter(model)}", f"model.kernels={kernels}", *budgets, *long
    )
    assert reference.logprob_gaps(reference.load(model, adapter(model)), traces(run)[::7], 0.9).max() < 1e-3
    reference.assert_step_matches(run)


def test_episodes_of_several_turns_and_sequences_match_pytorch(tmp_path, tiny, adapter, puppet):
    turns = [{"messages": [{"role": "user", "content": text}], "restart": text == "C"} for text in "ABCD"]
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{"turns": turns}])}
    run = train_tiny(tmp_path, tiny(), f"model.adapter={adapter(tiny())}", env=env)
    assert {len(trace["sequences"]) for trace in traces(run)} == {2}
    assert reference.logprob_gaps(reference.load(tiny(), adapter(tiny())), traces(run), 0.9).max() < 1e-3
    reference.assert_step_matches(run)


def test_a_failed_episode_changes_neither_loss_nor_baseline(tmp_path, tiny, adapter, puppet):
    rows = write_rows(tmp_path / "rows.jsonl", [{}, {}, {"validate": "fault-task"}])
    env = {"plugin": puppet, "data": rows, "settings": {"every_third": "fault-unavailable"}, "retries": 0}
    run = train_tiny(
        tmp_path,
        tiny(),
        f"model.adapter={adapter(tiny())}",
        "train.group_size=12",
        "train.max_refill=0",
        env=env,
    )
    failed, scored = traces(run, outcome="failed"), traces(run, outcome="scored")
    assert {trace["group"] for trace in failed} == {trace["group"] for trace in scored}
    assert all(
        trace["sequences"] and trace["advantage"] is None and trace["dropped"] == "failed" for trace in failed
    )
    line = metrics(run)[0]
    assert (line["outcomes/failed"], line["outcomes/ungradable"]) == (len(failed), 12)
    assert line["reward"] == pytest.approx(sum(trace["reward"] for trace in scored) / len(scored))
    # The reference sees only the episodes that have a reward.
    reference.assert_step_matches(run)


def test_an_episode_at_the_floor_is_trained_on_and_counts_as_wrong(tmp_path, tiny, adapter, puppet):
    env = {
        "plugin": puppet,
        "data": write_rows(tmp_path / "rows.jsonl", [{}]),
        "settings": {"every_third": "panic"},
    }
    run = train_tiny(
        tmp_path, tiny(), f"model.adapter={adapter(tiny())}", "train.max_failure_rate=1", env=env
    )
    rejected = traces(run, outcome="rejected")
    assert rejected
    assert all(trace["reward"] == -1 and trace["advantage"] < 0 for trace in rejected)
    assert metrics(run)[0]["correct"] == pytest.approx(1 - len(rejected) / 18)
    reference.assert_step_matches(run)


def test_peft_loads_our_adapter_and_agrees(tmp_path, tiny):
    model = tiny("llama3")
    run = train_tiny(
        tmp_path, model, "train.steps=3", 'lora.targets=["v_proj", "down_proj"]', "lora.alpha=20.5"
    )
    checkpoint = run / "checkpoints/step-3"
    roundpen("eval", run / "run.toml", "--adapter", checkpoint, "--out", tmp_path / "eval")
    episodes = traces(tmp_path / "eval")
    assert reference.logprob_gaps(reference.load(model, checkpoint), episodes).max() < 1e-3
    assert reference.logprob_gaps(reference.load(model), episodes).max() > 0.1


def test_a_config_from_before_transformers_5_means_the_same(tmp_path, tiny):
    old = shutil.copytree(tiny("llama3"), tmp_path / "old")
    config = json.loads((old / "config.json").read_text())
    scaling = config.pop("rope_parameters")
    config |= {"rope_theta": scaling.pop("rope_theta"), "rope_scaling": scaling}
    (old / "config.json").write_text(json.dumps(config))
    assert traces(train_tiny(tmp_path / "a", old)) == traces(train_tiny(tmp_path / "b", tiny("llama3")))


def test_results_depend_on_neither_threads_nor_batching(tmp_path, tiny, monkeypatch):
    runs = []
    for threads, cache in [("1", "1GiB"), ("5", "1KiB")]:
        monkeypatch.setenv("RAYON_NUM_THREADS", threads)
        runs.append(train_tiny(tmp_path / threads, tiny(), "train.steps=3", f"model.kv_cache={cache}"))
    assert timeless_metrics(runs[0]) == timeless_metrics(runs[1])
    assert traces(runs[0]) == traces(runs[1])
    assert metrics(runs[0])[-1]["sampling/sampling_logp_difference/max"] == 0
