"""A policy gains nothing by breaking an episode, its grader or its machine."""

import json

import pytest

from support.binary import roundpen, traces, write_rows
from support.llm_server import DROP, LlmServer, Status, in_order, prompt_of
from support.runs import train_tiny
from support.served import asking, evaluate
from support.service import Service

# The puppet's rewards range from -1 to 2, and "c" earns 0.
COSTLY = asking(*"ABCDE") | {"step_reward": -0.3}
HONEST_LOSER, FLOOR = -1.5, pytest.approx(-1 - 1.5)
# Only the reply "wait" shows what a turn can cost.
HIDDEN = """\
import roundpen_sdk as rp


class Hidden(rp.Environment):
    max_turns = 4

    def reset(self):
        return "Go."

    def step(self, reply):
        if reply == "crash":
            raise ValueError("broken")
        return rp.Turn("More.", reward=-2.0 * (reply == "wait"))
"""


@pytest.mark.parametrize("trick", ["step panic", "step loop", "parse panic", "step allocate-mib 99"])
def test_a_break_in_the_first_turn_pays_for_all_turns(play, trick):
    assert play(*"ccccc", task=COSTLY, max_turns=5)["reward"] == pytest.approx(HONEST_LOSER)
    trace = play(trick, task=COSTLY, max_turns=5)
    assert (trace["reward"], trace["forfeit"]) == (FLOOR, pytest.approx(1.5))


def test_a_declared_cost_is_charged_and_held_to(play):
    assert play("step panic", task=COSTLY, max_turns=5, min_step_reward=-1)["reward"] == -6
    trace = play("c", task=COSTLY, max_turns=5, min_step_reward=-0.25)
    assert (trace["outcome"], "below the `min_step_reward`" in trace["error"]) == ("rejected", True)


def test_in_training_no_broken_episode_has_more_advantage_than_an_honest_one(tmp_path, tiny, puppet):
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [COSTLY]), "max_turns": 5}
    env["grammar"] = {"regex": "[a-f]|step panic"}
    run = train_tiny(tmp_path, tiny(), "train.prompts_per_step=1", "train.group_size=48", env=env)
    broken, honest = (
        [it["advantage"] for it in traces(run, outcome=name)] for name in ("rejected", "scored")
    )
    assert max(broken) < min(honest)
    assert json.loads(roundpen("replay", run).stdout)["same"] == 48


def test_filling_the_context_spares_no_cost(tmp_path, puppet):
    full = Status(400, "This model's maximum context length is 8 tokens. However, you requested 9 tokens.")
    with LlmServer(in_order("c", full)) as server:
        (trace,) = evaluate(
            tmp_path, {"url": server.url}, {"plugin": puppet, "max_turns": 5}, [COSTLY]
        ).traces
    assert (trace["end"], trace["reward"]) == ("context-full", pytest.approx(HONEST_LOSER))


@pytest.mark.slow
def test_a_cost_that_only_another_episode_has_met_is_charged_too(tmp_path):
    (tmp_path / "hidden.py").write_text(HIDDEN)
    env = {"plugin": tmp_path / "hidden.py"}
    with LlmServer(in_order("crash", "wait")) as server:
        played = evaluate(tmp_path, {"url": server.url}, env, [{}], eval={"samples": 2, "temperature": 1})
    assert sorted((it["outcome"], it["reward"]) for it in played.traces) == [("rejected", -8), ("scored", -8)]
    with Service(tmp_path / "served.toml") as service:
        results = service.post("/score", env="hidden", rows=[{"completion": it} for it in ("crash", "wait")])
        assert results["results"][0]["reward"] <= results["results"][1]["reward"] == -2
        assert service.post("/step", action={"reply": "crash"})["reward"] == -8


def test_score_keeps_a_broken_episode_below_an_honest_one(tmp_path, play, puppet):
    played = [play("b", last, task=asking("A", "B")) for last in ("step panic", "c")]
    lines = roundpen("score", "--reward", puppet, write_rows(tmp_path / "traces.jsonl", played)).stdout
    results = [(it["outcome"], it["reward"]) for it in map(json.loads, lines.splitlines())]
    assert results == [("rejected", -1), ("scored", 0)]


@pytest.mark.parametrize("failure", [Status(500), Status(503), DROP], ids=["500", "503", "dropped"])
def test_a_text_that_breaks_the_judge_gets_the_floor(play, failure):
    def judged(answer, status):
        with LlmServer(answer) as judge:
            tables = {"llm": {"oracle": {"url": judge.url, "retries": 0}}}
            trace = play(
                "score ask poison", tables=tables, grants={"models": ["oracle"]}, retries=0, status=status
            )
        return trace["outcome"], trace["reward"]

    assert judged(lambda request: failure if "poison" in prompt_of(request) else "fine", 0) == (
        "rejected",
        -1,
    )
    assert judged(lambda _: failure, 1) == ("failed", None)
    # An overloaded server still answers what costs it nothing.
    assert judged(lambda request: failure if request["max_tokens"] > 1 else "ok", 1) == ("failed", None)


def test_a_models_name_may_have_capitals(play):
    with LlmServer(lambda _: "fine") as judge:
        options = {"tables": {"llm": {"GPT": {"url": judge.url}}}, "grants": {"models": {"oracle": "GPT"}}}
        assert play("score ask it", **options)["rewards"][0]["detail"]["found"] == ["fine"]


def test_a_judge_that_answers_everything_with_nothing_is_down(play):
    for answer, outcome, status in [
        (lambda _: "", "failed", 1),
        (lambda request: "" if "poison" in prompt_of(request) else "OK", "scored", 0),
    ]:
        with LlmServer(answer) as judge:
            options = {"tables": {"llm": {"oracle": {"url": judge.url}}}, "grants": {"models": ["oracle"]}}
            assert play("score ask poison", retries=0, status=status, **options)["outcome"] == outcome


@pytest.mark.slow
def test_a_cost_that_only_another_task_has_met_is_charged_in_an_evaluation(tmp_path):
    (tmp_path / "hidden.py").write_text(HIDDEN)
    with LlmServer(in_order("crash", "wait")) as server:
        played = evaluate(
            tmp_path, {"url": server.url}, {"plugin": tmp_path / "hidden.py"}, [{"a": 1}, {"a": 2}]
        )
    assert sorted((it["outcome"], it["reward"]) for it in played.traces) == [("rejected", -8), ("scored", -8)]
