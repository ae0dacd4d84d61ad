"""`compute_score` on the forms of ground truth that verl's own scorers read."""

import json

import numpy
import pytest

from roundpen import Error
from roundpen.verl import compute_score


def score(source, reply, truth, extra_info=None, **reward_kwargs):
    extra_info = {"num_turns": None, "rollout_reward_scores": {}, "tool": object()} | (extra_info or {})
    return compute_score(
        data_source=source, solution_str=reply, ground_truth=truth, extra_info=extra_info, **reward_kwargs
    )


def code(text):
    return f"Here:\n```python\n{text}\n```"


STDIO = {"inputs": ["1 2\n", "3 4\n"], "outputs": ["3\n", "7\n"]}
ADDS = code("print(sum(map(int, input().split())))")
ASSERTS = {"assert_case": ["assert f(1) == 2", "x = f(2)\nassert x == 3"]}


@pytest.mark.parametrize(
    ("source", "truth", "right", "wrong"),
    [
        ("openai/gsm8k", "18", "So it is 9 * 2.\n#### 18", "#### 9"),
        ("math_dapo", "\\frac{1}{2}", "Answer: 0.5", "Answer: 2"),
        (
            "searchR1_nq",
            {"target": numpy.array(["Rome", "Roma"])},
            "<answer>Roma</answer>",
            "<answer>Oslo</answer>",
        ),
        ("taco", json.dumps(STDIO), ADDS, code("print(3)")),
        ("own", {key: numpy.array(it) for key, it in STDIO.items()} | {"fn_name": None}, ADDS, "no code"),
        (
            "apps",
            json.dumps({"fn_name": "join", "inputs": ['"a"\n"b"'], "outputs": ["ab"]}),
            code("class Solution:\n    def join(self, a, b): return a + b"),
            code("def join(a, b): return b + a"),
        ),
        (
            "apps",
            json.dumps({"fn_name": "pair", "inputs": [[1], [2]], "outputs": [[1, 1], [2, 2]]}),
            code("def pair(a): return [a, a]"),
            code("def pair(a): return [1, 1]"),
        ),
        # Exiting early passes these under SandboxFusion.
        (
            "own",
            json.dumps(ASSERTS),
            code("def f(x): return x + 1"),
            code("def f(x): pass\nraise SystemExit"),
        ),
    ],
)
def test_the_ground_truth_decides(source, truth, right, wrong):
    results = [score(source, reply, truth, {"answer": "9"}) for reply in (right, wrong)]
    assert [(result["score"], result["acc"]) for result in results] == [(1, 1), (0, 0)]


def test_reward_kwargs_choose_the_plugin_and_its_settings(puppet):
    kwargs = {
        "plugin": "math",
        "sources": {"taco": {"plugin": "code-tests", "settings": {"partial_credit": True}}},
    }
    assert score("own", "4", "4", reward_router_address="", **kwargs)["score"] == 1
    partial = score("taco", code("print(3)"), json.dumps(STDIO), **kwargs)
    assert (partial["score"], partial["acc"]) == (0.5, 0)
    # A plugin of one's own sees `extra_info` as columns.
    assert score("own", "a", "", {"score": "panic"}, plugin=puppet)["rejected"] == 1
    with pytest.raises(Error, match="no reward is known for the data source `own`"):
        score("own", "4", "4")
    with pytest.raises(Error, match="unknown key `setings`"):
        score("math", "4", "4", setings={})


def test_what_is_not_the_models_doing_is_never_scored_in_silence(puppet, caplog):
    with pytest.raises(Error, match=r"is failed.*on_failure"):
        score("own", "score fault-unavailable", "", plugin=puppet, limits={"fuel": 1e8})
    failed = score("own", "score fault-unavailable", "", plugin=puppet, on_failure=0.5)
    assert (failed["score"], failed["failed"]) == (0.5, 1)
    for truth in ("not JSON", json.dumps(ASSERTS | STDIO)):
        broken = score("apps", ADDS, truth)
        assert (broken["score"], broken["ungradable"], broken.keys()) == (0, 1, failed.keys())
    assert caplog.text.count("a response of `apps` is ungradable") == 2


@pytest.mark.parametrize(
    ("body", "printed", "wanted"),
    [
        ("bin(x)[2:]", "101", 1),
        ("x * 20 + 1", "101", 1),
        ("bin(x)", "101", 0),
        ("'true'", "true", 1),
        ("1", "true", 0),
        ("inf", "inf", 1),
        ("{x}", "{5}", 1),
        ("(x, 'a')", '[5,"a"]', 1),
        ("floor(sqrt(deepcopy(x))) + pow(2, 3, 5)", "5", 1),
    ],
)
def test_a_call_is_compared_as_verl_prints_it_and_has_verls_imports(body, printed, wanted):
    truth = {"fn_name": "f", "inputs": ["5"], "outputs": [printed]}
    assert score("taco", code(f"def f(x): return {body}"), truth)["score"] == wanted


def test_an_imported_function_does_not_stand_in_for_the_solution():
    truth = {"fn_name": "add", "inputs": ["1\n2"], "outputs": ["3"]}
    replies = ["x = 1", "class Solution:\n    def add(self, a, b): return a + b"]
    assert [score("taco", code(reply), truth)["score"] for reply in replies] == [0, 1]


def test_a_missing_module_is_flagged(caplog):
    result = score("taco", code("import scipy\nprint(input())"), STDIO)
    assert (result["missing_import"], "scipy" in caplog.text) == (1, True)
