"""An outage is no score, and costs no checkpoint."""

import itertools
import json

import pytest

from support.binary import metrics, roundpen, toml, traces, write_rows
from support.llm_server import LlmServer, Status
from support.runs import tiny_run_file, train_tiny
from support.served import asking, evaluate


def kept(run):
    return sorted(int(it.name.removeprefix("step-")) for it in (run / "checkpoints").iterdir())


def best(run):
    return int((run / "best").resolve(strict=True).name.removeprefix("step-"))


def test_an_evaluation_that_an_outage_has_thinned_does_not_become_the_best(tmp_path, tiny):
    calls = itertools.count()

    def verdict(_):
        # Four evaluations of 20 tasks: none right, half right, one right before an outage, and none right.
        evaluation, at = divmod(next(calls), 20)
        if evaluation == 2 and at > 0:
            return Status(429)
        return "PASS" if (evaluation == 1 and at % 2) or evaluation == 2 else "FAIL"

    rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": f"Say {at}."} for at in range(20)])
    judged = {
        "name": "judged",
        "plugin": "prompt",
        "eval": [{"name": "judged", "data": rows}],
        "retries": 0,
        "weight": 1e-6,
    }
    judged |= {"data": write_rows(tmp_path / "other.jsonl", [{"prompt": "Other."}])}
    judged["reward"] = {
        "plugin": "llm-judge",
        "settings": {"rubric": "Is it so?"},
        "grants": {"models": ["judge"]},
    }
    judged["grammar"] = {"regex": "[a-z]{3}"}
    with LlmServer(verdict) as judge:
        settings = [f"env.1.{key}={toml(value)}" for key, value in judged.items()]
        settings += [f"llm.judge.url={judge.url}", "llm.judge.retries=0"]
        settings += ["llm.judge.temperature=1", "train.best_by=eval/judged/reward"]
        settings += ["train.steps=3", "eval.every=1", "train.checkpoint_every=1", "train.keep_checkpoints=1"]
        run = train_tiny(tmp_path, tiny(), *settings)
    lines = [it for it in metrics(run) if "eval/judged/tasks" in it]
    assert [it.get("eval/judged/reward") for it in lines] == [0, 0.5, None, 0]
    assert (best(run), kept(run)) == (1, [1, 3])


def test_eval_fails_with_its_episodes_and_counts_them_as_wrong(tmp_path, puppet):
    tasks = [{"id": 0}] + [{"id": at, "score": "fault-unavailable"} for at in range(1, 20)]
    with LlmServer(lambda _: "b") as server:
        played = evaluate(tmp_path, {"url": server.url}, {"plugin": puppet}, tasks, status=1)
    assert played.metrics["eval/correct_of_all"] == pytest.approx(1 / 20)
    assert "eval/reward" not in played.metrics
    assert "95.0% of the episodes failed" in played.log


def test_score_leaves_an_episode_that_failed_midway_without_a_reward(tmp_path, puppet):
    with LlmServer(lambda _: "step fault-unavailable") as server:
        evaluate(tmp_path, {"url": server.url}, {"plugin": puppet}, [asking("A", "B")], status=1)
    result = json.loads(roundpen("score", "--reward", puppet, tmp_path / "eval-0", status=1).stdout)
    assert (result["outcome"], result["reward"]) == ("failed", None)


@pytest.mark.parametrize("change", ["env.reward={plugin='reverse-text',weight=9}", "eval.tasks=3"])
def test_scores_from_before_and_after_a_change_are_not_compared(tmp_path, tiny, change):
    settings = ["eval.every=1", "train.checkpoint_every=1", "train.keep_checkpoints=1"]
    run = train_tiny(tmp_path, tiny(), *settings, "train.steps=3")
    before = best(run)
    command = ["train", tmp_path / "tiny.toml", *settings, "train.steps=6", change, "--out", run, "--resume"]
    assert "now measures something else" in roundpen(*command).stderr
    after = max((it for it in metrics(run) if it["step"] > 3), key=lambda it: it.get("eval/reward", -1))[
        "step"
    ]
    assert (best(run), kept(run)) == (after, sorted({before, after, 6}))


def test_the_best_by_an_earlier_metric_is_kept(tmp_path, tiny):
    settings = ["eval.every=1", "train.checkpoint_every=1", "train.keep_checkpoints=1"]
    run = train_tiny(tmp_path, tiny(), *settings, "train.steps=3")
    before = best(run)
    for steps in (6, 7):
        changed = [f"train.steps={steps}", "train.best_by=num_tokens"]
        roundpen("train", tmp_path / "tiny.toml", *settings, *changed, "--out", run, "--resume")
        assert (best(run), kept(run)) == (steps, [before, steps])


def test_a_reference_that_has_changed_stops_a_resume(tmp_path, tiny):
    source = train_tiny(tmp_path / "source", tiny())
    settings = [f"model.adapter={source / 'final'}", "train.beta=0.1"]
    run = train_tiny(tmp_path, tiny(), *settings)
    roundpen("train", tmp_path / "source/tiny.toml", "train.steps=2", "--out", source, "--resume")
    resume = ["train", tmp_path / "tiny.toml", *settings, "train.steps=2", "--out", run, "--resume"]
    assert "has changed since the run began" in roundpen(*resume, status=2).stderr
    roundpen(*resume[:5], f"model.adapter={source / 'checkpoints/step-1'}", *resume[5:])


@pytest.mark.parametrize("steps", [3, 10])
def test_the_only_checkpoint_is_never_a_diverged_one(tmp_path, tiny, steps):
    settings = ["train.checkpoint_every=1", "train.keep_checkpoints=1", "train.best_by=none"]
    run = train_tiny(tmp_path, tiny(), *settings, "train.steps=2")
    settings += [f"train.steps={steps}", "train.learning_rate=1e30", "train.max_failure_rate=0.9"]
    roundpen("train", tiny_run_file(tmp_path, tiny()), *settings, "--out", run, "--resume", status=1)
    assert kept(run) == [2]
    roundpen(
        "eval", run / "run.toml", f"model.adapter={run / 'checkpoints/step-2'}", "--out", tmp_path / "eval"
    )
    assert {it["outcome"] for it in traces(tmp_path / "eval")} == {"scored"}


def test_a_plugins_words_are_not_taken_for_a_divergence(tmp_path, tiny):
    words = "the model's logits are not finite; check its weights, or lower `train.learning_rate`"
    (tmp_path / "echo.py").write_text(
        f"import roundpen_sdk as rp\n@rp.reward\ndef grade(reply):\n    raise ValueError({words!r})\n"
    )
    env = {"plugin": "prompt", "data": write_rows(tmp_path / "rows.jsonl", [{"prompt": "Go."}])}
    run = train_tiny(
        tmp_path,
        tiny(),
        "train.steps=2",
        "train.checkpoint_every=1",
        "train.max_failure_rate=1",
        env=env | {"reward": {"plugin": tmp_path / "echo.py"}},
    )
    assert kept(run) == [1, 2]
