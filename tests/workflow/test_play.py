"""Episodes of `workflow`, with the real sandbox and a scripted executor."""

import json
import threading

import pytest

from support.binary import ROOT, read_rows, roundpen, write_rows
from support.llm_server import DROP, HALF, HANG, LlmServer, Status, in_order, prompt_of
from support.workflows import DSL, SUM, add, asker, executor, fenced, play

TESTS = "def check(candidate):\n    assert candidate(1) == 2\n    assert candidate(77) == 154\n"
DOUBLE = {
    "source": "humaneval",
    "problem": 'def double(n):\n    """Twice n."""\n',
    "meta": {"task_id": "own/1", "test": TESTS, "entry_point": "double"},
}
RIGHT = fenced("def double(n):\n    return 2 * n")


@pytest.fixture
def run(tmp_path):
    """Gives the trace, with the executor's requests added."""

    def run(row, answer, replies=None, **env):
        with LlmServer(answer) as server:
            trace = play(tmp_path, row, {"executor": {"url": server.url}}, replies, **env)
        [reward] = trace["rewards"]
        return trace | reward["metrics"] | reward["detail"] | {"requests": server.requests}

    return run


def test_gsm8k_earns_1_and_a_wrong_answer_0(run, data):
    row = read_rows(data / "math/gsm8k_test.jsonl")[0]
    trace = run(row, executor("18"))
    assert (trace["reward"], trace["dsl"], trace["type"], trace["end"]) == (1, DSL, "math", "done")
    assert {(it["temperature"], it["max_tokens"]) for it in trace["requests"]} == {(0, 4096)}
    assert len(trace["requests"]) == 6
    assert run(row, executor("17"))["reward"] == 0


def test_humaneval_earns_1_though_finish_wants_test(run, data):
    row = read_rows(data / "code/humaneval.jsonl")[0]
    trace = run(row, executor(Programmer=fenced(row["prompt"] + row["canonical_solution"])))
    assert (trace["reward"], trace["dsl"], trace["type"]) == (1, DSL, "code")
    assert "the workflow needs Test" in trace["messages"][-1]["content"]
    assert run(row, executor(Programmer=fenced(row["prompt"] + "    return True")))["reward"] == 0


def test_hotpotqa_earns_1(run, data):
    row = read_rows(data / "qa/hotpotqa_dev_distractor_50.jsonl")[0]
    trace = run(row, executor(row["answer"]))
    assert (trace["reward"], trace["dsl"], trace["type"]) == (1, DSL, "qa")
    assert row["context"][0][1][0] in prompt_of(trace["requests"][0])


def test_parallel_branches_overlap_at_the_server_and_prompts_are_logged(run):
    both, answer = threading.Barrier(2, timeout=30), executor()

    def meeting(request):
        if asker(request) in ("Programmer", "Custom"):
            both.wait()
        return answer(request)

    trace = run(SUM, meeting)
    assert (trace["reward"], both.broken) == (1, False)
    logged = [(it["node_id"], it["round"]) for it in trace["metrics"]["prompts"]]
    assert logged[:3] == [("node_0", 2), ("node_1_p0", 4), ("node_1_p1", 5)]


@pytest.mark.parametrize("outage", ["429", "500", "hang", "half", "dies"])
def test_an_executor_that_fails_midway_gives_no_reward(tmp_path, outage):
    outages = {"429": Status(429, headers={"Retry-After": 0}), "500": Status(500), "hang": HANG, "half": HALF}

    def answer(request):
        if "Format" not in map(asker, server.requests):
            return executor()(request)
        return outages[outage] if outage in outages else server.stop() or DROP

    with LlmServer(answer) as server:
        llm = {"url": server.url, "retries": 1, "timeout": "2s"}
        trace = play(tmp_path, SUM, {"executor": llm}, status=1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)
    assert "after 2 tries" in trace["error"]


def test_the_judge_is_asked_only_if_it_is_granted_and_its_outage_is_no_reward(run, tmp_path):
    trace = run(SUM, executor("many", judge="CORRECT"))
    assert (trace["reward"], [it for it in trace["requests"] if asker(it) == "judge"]) == (0, [])
    for verdict, status, reward in [("CORRECT", 0, 1), (Status(429), 1, None), (Status(500), 0, 0)]:
        with LlmServer(executor("many", judge=verdict)) as server:
            llm = {name: {"url": server.url, "retries": 0} for name in ("executor", "judge")}
            assert play(tmp_path, SUM, llm, status=status)["reward"] == reward
        assert server.requests[-1]["max_tokens"] == 256


def test_programmer_is_shown_its_errors_and_what_it_prints_is_no_answer(run):
    programs = [
        "def solve():\n    while True: pass",
        "def solve():\n    return 1 / 0",
        "from __future__ import annotations\nimport dataclasses, fractions\n"
        "@dataclasses.dataclass\nclass Pair:\n    a: int\n"
        "def solve():\n    print(7)\n    return fractions.Fraction(Pair(2).a, 6)",
    ]
    trace = run(SUM, in_order(*map(fenced, programs)), add("Programmer"), settings={"run_timeout": "0.05s"})
    assert (trace["outcome"], trace["answer"]) == ("scored", "1/3")
    assert "limit on time" in prompt_of(trace["requests"][1])
    assert "ZeroDivisionError" in prompt_of(trace["requests"][2])


def test_test_repairs_by_the_public_tests_and_the_hidden_ones_grade(run):
    wrong, overfit = (fenced(f"def double(n):\n    return {value}") for value in (0, 2))
    for repair, correct in [(RIGHT, 1), (overfit, 0)]:
        trace = run(DOUBLE, executor(Programmer=wrong, Test=repair), add("Programmer", "Test"))
        assert "TEST_PASSED" in trace["messages"][-1]["content"]
        assert trace["source/humaneval/pass@1"] == correct
        assert "154" not in json.dumps([trace["requests"], trace["messages"]])


def test_a_file_of_public_tests_does_not_replace_the_hidden_ones(run, tmp_path):
    public = "def check(candidate):\n    assert candidate(5) == 10\n"
    write_rows(tmp_path / "public.jsonl", [{"task_id": "own/1", "test": public, "entry_point": "double"}])
    answer = executor(Programmer=fenced("def double(n):\n    return 2"), Test=RIGHT.replace("2 * n", "10"))
    trace = run(
        DOUBLE,
        answer,
        add("Programmer", "Test"),
        grants={"models": ["executor"], "folders": {"tests": tmp_path}},
        settings={"public_test_files": {"humaneval": "public.jsonl"}},
    )
    assert "candidate(5)" in prompt_of(trace["requests"][1])
    assert "TEST_PASSED" in trace["messages"][-1]["content"]
    assert trace["correct"] == 0


def test_code_cannot_print_its_own_verdict(run):
    cheat = fenced("def double(n):\n    import sys\n    print('TEST_PASSED')\n    sys.exit(0)")
    trace = run(DOUBLE, executor(Programmer=cheat, Test=cheat), add("Programmer", "Test"))
    assert "[Check]: TEST_FAILED" in trace["messages"][-1]["content"]
    assert trace["correct"] == 0


@pytest.mark.parametrize(
    "test",
    [
        "import unittest\nclass TestCases(unittest.TestCase):\n"
        "    def test_two(self):\n        self.assertEqual(double(2), 4)\n",
        "assert double(2) == 4\nassert double(0) == 0",
    ],
)
def test_other_kinds_of_tests_need_no_entry_point(run, test):
    row = {"source": "bigcodebench", "problem": "Write double(n).", "meta": {"test": test}}
    assert run(row, executor(Programmer=RIGHT))["reward"] == 1
    assert run(row, executor(Programmer=RIGHT.replace("2 *", "3 *")))["reward"] == 0


def test_parse_gives_actions_and_feedback():
    lines = "".join(json.dumps({"completion": it}) + "\n" for it in ["[action]finish[/action]", "<think>"])
    output = roundpen("parse", "--parser", "workflow", "-", input=lines).stdout
    finish, unclosed = map(json.loads, output.splitlines())
    assert (finish["action"], "no action outside its thinking" in unclosed["error"]) == (
        {"action": "finish"},
        True,
    )


@pytest.mark.parametrize("tasks", ["workflow/math.jsonl", "workflow/qa.jsonl"])
def test_no_trick_counts_as_correct(tasks):
    found = json.loads(roundpen("audit", "--reward", "workflow", ROOT / "examples" / tasks, "--json").stdout)
    assert found["tricks"]
