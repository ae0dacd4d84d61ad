"""Kills, full disks and damage, and which checkpoints are kept."""

import json
import random
import resource
import shutil
import signal
import time

import pytest

from support.binary import metrics, roundpen, started, timeless_metrics, traces, until_line, write_rows
from support.runs import LETTERS, assert_same_run, tiny_run_file, train_tiny
from support.tracking import scalars

SIX = ["train.steps=6", "train.checkpoint_every=2"]


def steps_saved(run):
    return sorted(int(it.name.removeprefix("step-")) for it in (run / "checkpoints").iterdir())


def test_ten_kills_change_nothing(tmp_path, tiny, puppet):
    rows = write_rows(tmp_path / "rows.jsonl", [{"id": number} for number in range(400)])
    second = [f"env.1.plugin={puppet}", f"env.1.data={rows}", "env.1.curriculum.max_retries=2"]
    settings = [
        "train.steps=60",
        "train.checkpoint_every=2",
        "train.keep_checkpoints=2",
        "eval.every=3",
        *second,
    ]
    settings += ["lora.dropout=0.1", "train.beta=0.1", "train.warmup_steps=5", "train.final_temperature=0.7"]
    whole, run = train_tiny(tmp_path, tiny(), *settings), tmp_path / "broken"
    step_time = sum(line.get("time/step", 0) for line in metrics(whole)) / 60
    command, moments, in_saves = ["train", tmp_path / "tiny.toml", *settings, "--out", run, "--resume"], 0, 0
    chance = random.Random(1)
    while moments < 10 or in_saves < 3:
        with started(*command) as process:
            until_line(process, "writing to" if moments else "runs on")
            if moments % 2:
                until_line(process, "step ")
                while process.poll() is None and not any((run / "checkpoints").glob(".partial/*")):
                    pass
            else:
                time.sleep(chance.uniform(0, 4 * step_time) * bool(moments))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        moments, in_saves = moments + 1, in_saves + (run / "checkpoints/.partial").exists()
    roundpen(*command)
    assert_same_run(run, whole)
    assert [step for step, _ in scalars(run)["reward"]] == list(range(1, 61))
    assert (run / "best").readlink() == (whole / "best").readlink()


def test_sigterm_saves_at_once_and_a_broken_off_evaluation_is_made_up_for(tmp_path, tiny):
    settings = ["train.steps=2", "eval.every=1", "eval.samples=150", "eval.temperature=1"]
    whole, run = train_tiny(tmp_path, tiny(), *settings), tmp_path / "broken"
    command = ["train", tmp_path / "tiny.toml", *settings, "--out", run]
    with started(*command) as process:
        while process.poll() is None and not (run / "traces/step-000001-eval.jsonl").exists():
            time.sleep(0.001)
        process.terminate()
        assert process.wait() == 0
    roundpen(*command, "--resume")
    assert_same_run(run, whole)


def test_a_full_disk_is_named_and_leaves_the_last_checkpoint_good(tmp_path, tiny):
    settings = ["train.steps=30", "train.checkpoint_every=2", "lora.rank=64"]
    whole, run = train_tiny(tmp_path, tiny(), *settings), tmp_path / "broken"
    command = ["train", tmp_path / "tiny.toml", *settings, "--out", run]
    # It inherits that Python ignores the signal for a file that is too large, and so gets an error.
    with started(*command, restore_signals=False) as process:
        until_line(process, "step 3/")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
        log = process.stderr.read()
    assert (process.returncode, "cannot save" in log, "The disk is full" in log) == (1, True, True)
    assert f"--resume continues from the checkpoint of step {steps_saved(run)[-1]}" in log
    roundpen(*command, "--resume")
    assert_same_run(run, whole)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.fixture(scope="module")
def six_steps(tmp_path_factory, tiny):
    return train_tiny(tmp_path_factory.mktemp("six"), tiny(), *SIX)


@pytest.fixture
def copy(tmp_path, six_steps):
    return shutil.copytree(six_steps, tmp_path / "copy", symlinks=True)


def resume(run, *more, **options):
    return roundpen("train", run / "run.toml", *more, "--out", run, "--resume", **options).stderr


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("adapter_model.safetensors", flip_a_bit),
        ("optimizer_exp_avg_sq.safetensors", lambda path: path.write_bytes(path.read_bytes()[:999])),
        ("optimizer_exp_avg.safetensors", lambda path: path.unlink()),
        ("state.json", lambda path: path.write_text(path.read_text().replace('"step": 6', '"step": 5'))),
        ("state.json", lambda path: path.write_text("")),
        ("adapter_config.json", lambda path: path.write_text("{")),
        ("checksums.json", lambda path: path.write_text("{}")),
    ],
)
def test_a_damaged_checkpoint_is_named_and_set_aside(six_steps, copy, file, damage):
    damage(copy / "checkpoints/step-6" / file)
    warning = next(line for line in resume(copy).splitlines() if "step-6 is damaged" in line)
    assert file in warning
    assert (copy / "replaced/1/checkpoints/step-6").is_dir()
    assert_same_run(copy, six_steps)


def test_a_run_without_a_good_checkpoint_or_from_a_later_release_is_left_alone(six_steps, copy):
    for step in (2, 4, 6):
        flip_a_bit(copy / f"checkpoints/step-{step}/adapter_model.safetensors")
    assert "No good one is left" in resume(copy, status=2)
    state = copy / "checkpoints/step-6/state.json"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"format": 2}))
    assert "has format 2, and this release reads format 1" in resume(copy, status=2)
    assert (metrics(copy), steps_saved(copy)) == (metrics(six_steps), [2, 4, 6])


def test_weights_alone_resume_with_a_warning_and_the_schedule_in_place(six_steps, copy):
    for file in copy.glob("checkpoints/step-4/optimizer*"):
        file.unlink()
    assert "holds weights only" in resume(copy, "--from", copy / "checkpoints/step-4")
    assert timeless_metrics(copy)[:5] == timeless_metrics(six_steps)[:5]
    assert metrics(copy)[5]["learning_rate"] == metrics(six_steps)[5]["learning_rate"]
    assert "none of its checkpoints" in resume(copy, "--from", six_steps / "final", status=2)


def test_a_changed_plugin_is_reported(copy, puppet):
    log = resume(copy, "train.steps=7", f"env.reward.0.plugin={puppet}")
    assert "env.0.reward.0.sha256 from nothing to" in log
    assert (copy / "run-until-step-6.toml").exists()


@pytest.mark.parametrize("best_by", ["eval/reward", "eval/reverse-text/completions/mean_length", "entropy"])
def test_the_last_and_the_best_are_kept(tmp_path, tiny, best_by):
    settings = ["train.steps=12", "train.checkpoint_every=3", "train.keep_checkpoints=2", "eval.every=2"]
    run = train_tiny(tmp_path, tiny(), *settings, *[f"train.best_by={best_by}"] * (best_by != "eval/reward"))
    lines = [
        line for line in metrics(run)[1:] if best_by in line and ("/" in best_by or line["step"] % 3 == 0)
    ]
    best = max(lines, key=lambda line: line[best_by])["step"]
    assert steps_saved(run) == sorted({best, 9, 12})
    assert [(run / it).resolve().name for it in ("best", "final")] == [f"step-{best}", "step-12"]


def test_the_log_is_kept_with_its_times(tmp_path, tiny):
    run_file = tiny_run_file(tmp_path, tiny(), LETTERS)
    done = roundpen("train", run_file, "train.best_by=rewrd", "--out", tmp_path / "run")
    times, lines = zip(
        *(it.split(" ", 1) for it in (tmp_path / "run/log.txt").read_text().splitlines()), strict=True
    )
    assert list(lines) == done.stderr.splitlines()
    assert all(time.strptime(it, "%Y-%m-%dT%H:%M:%SZ") for it in times)
    assert "no metric is called `rewrd` so far; did you mean `reward`?" in done.stderr
    line, masks = (
        metrics(tmp_path / "run")[0],
        [it["sequences"][0]["mask"] for it in traces(tmp_path / "run")],
    )
    assert [line["tokens/masked"], line["tokens/policy"]] == [
        sum(it.count(bit) for it in masks) for bit in (0, 1)
    ]


def test_diverged_weights_do_not_push_the_good_ones_out(tmp_path, tiny):
    settings = ["train.steps=10", "train.checkpoint_every=1", "train.keep_checkpoints=2"]
    run = train_tiny(tmp_path, tiny(), *settings, "train.steps=2")
    log = resume(run, *settings, "train.learning_rate=1e30", "train.max_failure_rate=0.9", status=1)
    assert "step 3 is not saved" in log
    assert steps_saved(run) == [1, 2]


def test_a_run_that_only_skips_is_stopped(tmp_path, tiny):
    command = ["train", tiny_run_file(tmp_path, tiny()), "train.steps=20", "train.entropy_coef=1e39"]
    log = roundpen(*command, "--out", tmp_path / "run", status=1).stderr
    assert log.count("update skipped") == 10
    assert "not finite in 10 steps in a row" in log


def test_the_best_stays_when_evaluation_is_turned_off(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny(), "train.steps=4", "eval.every=2", "train.checkpoint_every=1")
    best = (run / "best").resolve()
    resume(run, "train.steps=12", "eval.every=0", "train.keep_checkpoints=1")
    assert (run / "best").resolve(strict=True) == best


def test_a_checkpoint_is_checked_wherever_it_is_used(tmp_path, six_steps, copy):
    command, last = ["train", copy / "run.toml", "train.steps=7"], copy / "checkpoints/step-6"
    assert "seed from 42 to 9" in roundpen(*command, "seed=9", "--from", last, "--out", tmp_path / "a").stderr
    command += [f"model.adapter={last}", "--dry-run"]
    assert "`model.quantization=none`" in roundpen(*command, "model.quantization=4bit").stderr
    assert "roundpen merge" in roundpen(*command, "lora=false", status=2).stderr
    flip_a_bit(last / "adapter_model.safetensors")
    assert "is damaged" in roundpen(*command, status=2).stderr
