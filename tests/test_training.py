"""Whole runs: learning, the run folder, stopping and resuming, and the warnings."""

import json
import os
import pty
import shutil
import signal
import subprocess
import tomllib

import pytest

from support import reference
from support.binary import (
    BINARY,
    QUICKSTART,
    ROOT,
    metrics,
    roundpen,
    started,
    traces,
    until_line,
    write_rows,
)
from support.runs import LETTERS, assert_same_run, tiny_run_file, train_tiny
from support.viewer import viewing

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    run = tmp_path_factory.mktemp("quickstart") / "run"
    return run, roundpen("train", QUICKSTART, "seed=1", "--out", run)


def test_the_quickstart_learns_tasks_that_it_never_trained_on(quickstart):
    run, done = quickstart
    scores = {line["step"]: line["eval/correct"] for line in metrics(run) if "eval/correct" in line}
    assert list(scores) == [0, 10, 20]
    assert scores[20] >= max(0.8, scores[0] + 0.3)
    held_out = {trace["task"]["text"] for trace in traces(run, split="words")}
    assert len(held_out) == 100
    assert not held_out & {trace["task"]["text"] for trace in traces(run, split="train")}
    assert len(traces(run, step=1)) == 4 * 8
    assert "warning" not in done.stderr
    assert "step 20/20  0s left  reward" in done.stderr
    assert done.stdout == f"{run}/checkpoints/step-20\n"


def test_the_viewer_has_no_warning_for_the_quickstart(quickstart):
    with viewing(quickstart[0]) as viewer:
        found = viewer.get("run", run="run")
    assert (found["last_step"], found["warnings"]) == (20, [])


def test_the_real_model_matches_transformers_and_peft(quickstart):
    run, _ = quickstart
    assert reference.logprob_gaps(reference.load(MODEL), traces(run, step=1)).max() < 1e-3
    assert (
        reference.logprob_gaps(reference.load(MODEL, run / "checkpoints/step-10"), traces(run, step=11)).max()
        < 1e-3
    )


def test_eval_of_a_checkpoint_gives_the_runs_own_score(quickstart):
    run, _ = quickstart
    found = json.loads(roundpen("eval", QUICKSTART, "--adapter", run / "checkpoints/step-10").stdout)
    assert found["eval/words/reward"] == metrics(run)[10]["eval/words/reward"]


def test_prompt_trains_on_gsm8k_with_two_rewards_from_elsewhere(tmp_path, data, build):
    plugins = []
    for name in ["final-number", "brevity"]:
        folder = shutil.copytree(ROOT / "examples/plugins" / name, tmp_path / name)
        manifest = folder / "Cargo.toml"
        manifest.write_text(manifest.read_text().replace("../../..", str(ROOT)))
        shutil.copy(ROOT / "examples/plugins/Cargo.lock", folder)
        plugins.append(f"env.reward.{name}.plugin={build(folder)}")
    sizes = ["train.steps=2", "train.group_size=4", "sampling.max_new_tokens=48"]
    rows = f"env.data={data}/math/gsm8k_train_2000.jsonl"
    roundpen("train", ROOT / "examples/questions.toml", rows, *plugins, *sizes, "--out", tmp_path / "run")
    assert all(
        line["grad_norm"] > 0 and "rewards/final-number/mean" in line for line in metrics(tmp_path / "run")
    )
    for trace in traces(tmp_path / "run"):
        number, brevity = trace["rewards"]
        assert trace["messages"][1]["content"] == f"Question: {trace['task']['question']}"
        assert number["detail"]["expected"] == float(
            trace["task"]["answer"].split("####")[1].replace(",", "")
        )
        assert trace["reward"] == pytest.approx(number["value"] + 0.2 * brevity["value"])


def test_the_questions_example_loads(build):
    plugins = [
        f"env.reward.{name}.plugin={build(f'examples/plugins/{name}')}"
        for name in ["final-number", "brevity"]
    ]
    done = roundpen("train", ROOT / "examples/questions.toml", *plugins, "--dry-run")
    assert [reward["weight"] for reward in tomllib.loads(done.stdout)["env"][0]["reward"]] == [1, 0.2]


def test_the_first_turn_is_written_down_once_as_the_model_saw_it(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny(), "train.steps=2")
    first, seen = traces(run, split="train")[0], json.loads((run / "diagnostics.json").read_text())
    [sequence] = first["sequences"]
    assert seen["task_id"] == first["task_id"]
    assert seen["prompt_tokens"] == sequence["mask"].index(1)
    assert seen["reply_tokens"] == sum(sequence["mask"])
    assert seen["prompt"].endswith("<|im_start|>assistant\n")
    assert (seen["sampling"]["temperature"], seen["images"]) == (0.9, [])


def test_a_run_folder_can_be_run_again_with_its_own_plugins(tmp_path, tiny, puppet):
    plugin = shutil.copy(puppet, tmp_path / "gone.wasm")
    run = train_tiny(
        tmp_path, tiny(), env={"plugin": plugin, "data": write_rows(tmp_path / "rows.jsonl", [{}])}
    )
    os.remove(plugin)
    roundpen("train", run / "run.toml", "--out", tmp_path / "again")
    assert traces(tmp_path / "again") == traces(run)


def test_environments_share_the_prompts_by_weight_and_serve_every_row(tmp_path, tiny, puppet):
    rows = write_rows(tmp_path / "rows.jsonl", [{"id": number} for number in range(9)])
    second = [f"env.1.plugin={puppet}", f"env.1.data={rows}", "env.1.weight=3"]
    run = train_tiny(tmp_path, tiny(), *second, "train.steps=4", "train.group_size=2")
    assert len(traces(run, env="reverse-text", sample=0)) == 3
    served = [int(trace["task_id"]) for trace in traces(run, env="puppet", sample=0)]
    assert sorted(served) == list(range(9)) != served


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, tiny, stop):
    settings = ["train.steps=60", "train.checkpoint_every=7", "eval.every=5"]
    whole = train_tiny(tmp_path, tiny(), *settings)
    command = ["train", tmp_path / "tiny.toml", *settings, "--out", tmp_path / "broken"]
    with started(*command) as process:
        until_line(process, "step 9/")
        process.send_signal(signal.SIGSTOP)
        assert "another process is using" in roundpen(*command, "--resume", status=2).stderr
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
        process.communicate()
    if stop != signal.SIGKILL:
        last = max(trace["step"] for trace in traces(tmp_path / "broken"))
        assert (process.returncode, last < 60) == (0, True)
        assert (tmp_path / f"broken/checkpoints/step-{last}/adapter_model.safetensors").exists()
    roundpen(*command, "--resume")
    assert_same_run(tmp_path / "broken", whole)


def test_a_terminal_gets_a_bar_with_the_reward_and_the_time_left(tmp_path, tiny):
    ours, theirs = pty.openpty()
    command = [BINARY, "train", tiny_run_file(tmp_path, tiny()), "train.steps=30", "--out", tmp_path / "run"]
    shown = b""
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}
    ):
        while b"steps are done" not in shown and b"error" not in shown:
            shown += os.read(ours, 4096)
    assert all(words in shown.decode() for words in ["█", "reward", "left"])


@pytest.mark.parametrize(
    ("override", "warning"),
    [
        ("env.settings.partial_credit=false", "no group gives a gradient"),
        ("sampling.max_new_tokens=2", "raise `sampling.max_new_tokens`"),
    ],
)
def test_a_run_that_wastes_its_time_is_warned_once(tmp_path, tiny, override, warning):
    done = roundpen(
        "train", tiny_run_file(tmp_path, tiny(), LETTERS), override, "train.steps=4", cwd=tmp_path
    )
    assert done.stderr.count(warning) == 1
    assert len(list(tmp_path.glob("runs/tiny-*/checkpoints/step-4"))) == 1


@pytest.mark.parametrize("trick", ["panic", "fault-unavailable"])
def test_many_failures_warn_and_then_stop_the_run(tmp_path, tiny, puppet, trick):
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{"score": trick}]), "retries": 0}
    run_file = tiny_run_file(tmp_path, tiny(), env)
    log = roundpen("train", run_file, "train.steps=50", "--out", tmp_path / "run", status=1).stderr
    assert "warning: 18 of 18 episodes were not scored" in log
    assert "as told" in log.split("error: the run was saved and stopped at step 3")[1]
    assert (tmp_path / "run/checkpoints/step-3").is_dir()
    assert ("reward" in metrics(tmp_path / "run")[0]) == (trick == "panic")


def test_resuming_loses_nothing_and_reports_what_has_changed(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny(), "train.steps=3")
    command, before = ["train", tmp_path / "tiny.toml", "--out", run, "--resume"], traces(run)
    assert "has done 3 steps, but `train.steps` is 1" in roundpen(*command, status=2).stderr
    other = f"model.name={tiny('qwen3')}"
    assert "`model.name`" in roundpen(*command, "train.steps=3", other, status=2).stderr
    shutil.rmtree(run / "checkpoints")
    log = roundpen(*command).stderr
    assert "train.steps from 3 to 1" in log
    assert "since it has no checkpoint" in log
    assert (traces(run / "replaced/1"), len(metrics(run / "replaced/1")), len(metrics(run))) == (before, 3, 1)
