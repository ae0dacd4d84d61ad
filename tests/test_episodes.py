"""The course of an episode, and who answers for a failure."""

import json

import pytest

from support.binary import QUICKSTART, roundpen, write_rows


def says(*texts):
    return [{"messages": [{"role": "user", "content": text}]} for text in texts]


def test_turns_actions_and_step_rewards_reach_the_reward(play):
    trace = play("one two", "", "b", task={"turns": says("A", "B", "C"), "step_reward": 0.25})
    assert [message["content"] for message in trace["messages"]] == ["A", "one two", "B", "", "C", "b"]
    assert [turn["parse_error"] for turn in trace["turns"]] == [None, "say something", None]
    state = trace["rewards"][0]["detail"]["state"]
    assert state == {"reason": "done", "actions": [{"words": 2}, "say something", {"words": 1}]}
    assert trace["reward"] == 1.0 + 3 * 0.25


@pytest.mark.parametrize(("replies", "max_turns", "reason"), [(3, 2, "max-turns"), (2, 9, "stopped")])
def test_an_episode_that_is_cut_short_is_still_graded(play, replies, max_turns, reason):
    trace = play(*["b"] * replies, task={"turns": says("A", "B", "C")}, max_turns=max_turns)
    assert (trace["outcome"], trace["end"], len(trace["turns"])) == ("scored", reason, 2)
    assert trace["rewards"][0]["detail"]["state"]["reason"] == reason


def test_the_floor_is_the_least_of_the_weighted_ranges_less_penalties(play, puppet):
    rewards = [{"plugin": puppet, "name": "a", "weight": 0.5}, {"plugin": puppet, "name": "b", "weight": -2}]
    assert play("b", reward=rewards)["reward"] == 0.5 - 2
    for step_reward, floor in [(-0.25, -0.5 - 4 - 0.5), (0.25, -0.5 - 4)]:
        task = {"turns": says("A", "B"), "step_reward": step_reward}
        assert play("b", "score panic", task=task, reward=rewards, max_turns=2)["reward"] == floor


@pytest.mark.parametrize(
    ("task", "outcome"),
    [
        ({"validate": "fault-task"}, "ungradable"),
        ({"reset": "fault-task"}, "ungradable"),
        ({"step_reward": "a text"}, "ungradable"),
        ({"validate": "panic"}, "failed"),
        ({"reset": "panic"}, "failed"),
        ({"reset": "loop"}, "failed"),
    ],
)
def test_nothing_before_the_first_reply_is_the_policys_fault(play, task, outcome):
    trace = play("b", task=task, status=1)
    assert (trace["outcome"], trace["reward"], trace["turns"]) == (outcome, None, [])


@pytest.mark.parametrize("role", ["step", "score"])
def test_an_outage_is_tried_again_and_then_left_out(play, role):
    trace = play(f"{role} fault-unavailable", status=1)
    assert (trace["outcome"], trace["reward"], trace["retries"]) == ("failed", None, 2)


def test_a_retry_does_not_ask_for_the_same_reply_again(play, tmp_path):
    play("b")
    done = roundpen("play", tmp_path / "play.toml", input="step fault-unavailable\nb\nb\n", status=1)
    assert done.stderr.count("[user] Go.") == 1
    assert done.stdout.startswith("failed")


def test_an_outage_of_one_reward_does_not_excuse_breaking_another(play, puppet):
    down = {"plugin": puppet, "name": "down", "settings": {"always": "fault-unavailable"}}
    trace = play("score panic", reward=[down, {"plugin": puppet}], retries=0)
    assert (trace["outcome"], trace["reward"]) == ("rejected", -2)


def test_a_person_can_play_the_quickstart_without_a_model(tmp_path):
    arguments = ["play", QUICKSTART, "model.name=./absent", "--task", "eval/3"]
    trace = json.loads(roundpen(*arguments, "--replies", write_rows(tmp_path / "replies", ["no"])).stdout)
    assert (trace["split"], trace["task_id"], trace["reward"]) == ("words", "eval/3", 0)
    done = roundpen(*arguments, input=trace["task"]["target"] + "\n")
    assert trace["task"]["text"] in done.stderr
    assert done.stdout.startswith("scored, reward 1\n")


@pytest.mark.parametrize("name", ["reverse-text", "prompt"])
@pytest.mark.slow
def test_a_fresh_build_of_a_built_in_plays_like_the_one_inside(build, puppet, tmp_path, name):
    rows = write_rows(tmp_path / "rows.jsonl", [{"text": "a b", "target": "b a"}])
    own = (
        []
        if name == "reverse-text"
        else [f"env.data={rows}", "env.settings={}", f"env.reward.plugin={puppet}"]
    )

    def play(plugin):
        replies = write_rows(tmp_path / "replies", ["b a"])
        trace = json.loads(
            roundpen("play", QUICKSTART, f"env.plugin={plugin}", *own, "--replies", replies).stdout
        )
        return trace["messages"], trace["reward"], trace["rewards"][0]["detail"]

    assert play(build(f"plugins/{name}")) == play(name)
    assert f"{name} (environment" in roundpen("plugin", "list").stdout


def test_a_person_who_leaves_is_not_asked_again():
    assert roundpen("play", QUICKSTART, input="", status=1).stderr.count("[you") == 1
