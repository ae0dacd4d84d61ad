"""/score."""

import pytest

from support.binary import read_rows
from support.scoring import score
from support.service import Service, answer, wait_for


def test_a_batch_gets_what_the_command_gives(service, data):
    rows = read_rows(data / "code/humaneval.jsonl")[:30]
    rows = [
        it | {"completion": it["canonical_solution"] if at % 3 else "    pass"} for at, it in enumerate(rows)
    ]
    results = service.post("/score", reward="code-tests", rows=rows)["results"]
    assert results == score("code-tests", rows)
    assert [it["reward"] for it in results] == [0, 1, 1] * 10


def test_a_bad_row_spoils_only_itself(service):
    right = {"reward_model": {"ground_truth": "1/2"}, "completion": "\\boxed{0.5}"}
    results = service.post("/score", reward="math", rows=[7, {"answer": "1"}, {"completion": "1"}, right])[
        "results"
    ]
    assert [it["reward"] for it in results] == [None, None, None, 1]
    assert "completion" in results[1]["detail"]["error"]


def test_an_environment_gets_a_completion_as_its_reply(service):
    [result] = service.post("/score", env="puppet", rows=[{"completion": "b  "}])["results"]
    assert result["detail"]["state"] == {"reason": "done", "actions": [{"words": 3}]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "either"),
        ({"reward": "maths"}, "`math`"),
        ({"reward": "math", "settings": {"nonsense": 1}}, "nonsense"),
        ({"reward": "llm-judge"}, "wants a model"),
        ({"env": "wordz"}, "`words`"),
        ({"reward": "math", "limits": {}}, "limits"),
    ],
)
def test_a_wrong_request_is_told_why(service, fields, words):
    assert words in service.post("/score", status=422, rows=[], **fields)["detail"]


def test_only_offered_rewards_can_be_named_and_leaving_ends_the_work(service, puppet):
    assert "no reward is called" in service.post("/score", status=422, reward=str(puppet), rows=[])["detail"]
    with Service("--reward", puppet) as own:
        rows = [{"completion": "b"}]
        assert own.post("/score", reward="puppet", rows=rows)["results"][0]["reward"] == 1
        [broken] = own.post("/score", reward="puppet", settings={"always": "panic"}, rows=rows)["results"]
        assert (broken["outcome"], own.metric('outcomes_total{outcome="rejected"}')) == ("rejected", 1)
    with service.begin("/score", env="puppet", rows=[{"completion": "score loop"}] * 5):
        service.until("episodes", 5)
    service.until("episodes", 0)
    service.until("queue", 0)


def test_slow_code_holds_up_neither_another_reward_nor_an_environment(service):
    rows = [{"test_list": ["assert f()"], "completion": "def f():\n  while True: pass"}] * 100
    with service.begin("/score", reward="code-tests", settings={"time": "9m"}, rows=rows):
        wait_for(lambda: service.metric("episodes") >= 32, "the loops")
        [result] = service.post("/score", reward="math", rows=[{"answer": 1, "completion": "1"}])["results"]
        assert (result["outcome"], service.post("/reset")["done"]) == ("scored", False)
    service.until("episodes", 0)


def test_no_form_of_a_reply_escapes_its_grading(service):
    def chat(*messages):
        return [{"role": role, "content": content} for role, content in messages]

    right = "\\boxed{1}"
    completions = [
        "\ud83d \\boxed{2}",
        chat(("assistant", "no idea"), ("tool", right)),
        chat(("assistant", None)),
        chat(("assistant", None), ("tool", "2"), ("assistant", [{"type": "text", "text": right}])),
    ]
    rows = [{"answer": "1", "completion": it, "level": float("nan")} for it in completions]
    _, found = answer(service.begin("/score", reward="math", settings=None, rows=rows))
    assert [it["reward"] for it in found["results"]] == [0, 0, 0, 1]
    assert service.run("print(len(input())) # \ud83d", stdin="\ud83d")["run_result"]["stdout"] == "1\n"
    assert service.post("/step", action={"reply": "\ud83d", "tokens": None})["reward"] == 0
