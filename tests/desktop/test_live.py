"""The live adapter against servers that fail, grade and are shared."""

import itertools
import json
import threading

import pytest

from support.binary import roundpen, traces
from support.llm_server import LlmServer, Reply, Status, prompt_of
from support.machine import ACTED, SUCCESS, Machine, failure

CLICK = "CLICK(x=0.5, y=0.5)"
ALWAYS = {"check": "python", "code": "print(True)"}
TRUE = {"check": "python", "code": f"import os; print(os.path.exists({ACTED!r}))"}
FALSE = {"check": "python", "code": "print(False)"}
SEEN = {"check": "screenshot", "description": "An editor is open"}
EASY = {"name": "Rest", "evaluate": [TRUE]}
NATIVE = {"id": "n-1", "instruction": "Rest", "config": [], "evaluator": {"func": "is_rested"}}


def command(run, expect, match="exact"):
    return {"check": "command", "run": run, "expect": expect, "match": match}


def scoring(score):
    """Only the request at the end names the last action."""
    return lambda body: (200, {"score": score * ("agent_last_action" in body)})


def test_every_kind_of_check_passes_and_fails(machine, operate):
    (machine.folder / "wide.txt").write_text("buy milk\r\ntoday", encoding="utf-16")
    checks = [
        (command("echo ' 7 '", 7), True),
        (command("echo 77", 7), False),
        (command("echo an error here", "error", "contains"), True),
        (command("echo v1.25", r"\d\.\d+$", "regex"), True),
        (command("echo v1.x", r"\d\.\d+$", "regex"), False),
        (command("echo abcdx", "abcde", "fuzzy"), True),
        (command("echo abcxx", "abcde", "fuzzy"), False),
        ({"check": "file", "path": "wide.txt", "contains": "milk\ntoday"}, True),
        ({"check": "file", "path": "wide.txt", "contains": "eggs"}, False),
        ({"check": "file", "path": "wide.txt", "exists": False}, False),
        ({"check": "file", "path": "none.txt", "exists": False}, True),
        ({"check": "file", "path": "none.txt"}, False),
        (TRUE, True),
        (command("true", ""), True),
        (command("no-such-program", ""), False),
        ({"check": "python", "code": "1 / 0"}, False),
    ]
    # Until the first action, each check is answered with a failure.
    execute = machine.execute
    machine.routes["/execute"] = lambda body: execute(
        body if machine.actions else {"command": "echo no; exit 127", "shell": True}
    )
    trace = operate(machine, {"name": "Check", "milestones": [check for check, _ in checks]})
    assert [it["passed"] for it in trace["rewards"][0]["detail"]["milestones"]] == [it for _, it in checks]
    assert (trace["reward"], trace["found"]["milestones_total"]) == (0.5, 16)


@pytest.mark.parametrize(("combine", "reward"), [("and", 0), ("OR", 1)])
def test_checks_are_combined(machine, operate, combine, reward):
    assert operate(machine, EASY | {"evaluate": [TRUE, FALSE], "combine": combine})["reward"] == reward


def test_set_up_steps_run_in_order(machine, operate):
    machine.routes["/file"] = lambda _: (200, b"fetched")
    task = f"""
    setup:
      - echo an error > first
      - execute: [cp, first, second]
      - download: {{url: {machine.url}/file, dest: deep/got}}
      - {{type: create_folder, parameters: {{path: made}}}}
      - launch: cat second deep/got > made/part && mv made/part made/all
      - sleep: 0.1
      - until test -f made/all; do sleep 0.1; done
    evaluate:
      - {{check: file, path: made/all, contains: "an error\\nfetched"}}
      - {{check: file, path: {ACTED}}}
    """
    trace = operate(machine, task)
    assert (trace["reward"], trace["task_id"]) == (1, "task")
    assert "Goal: task\n" in trace["messages"][1]["content"][1]["text"]


@pytest.mark.parametrize(
    ("route", "answer"),
    [
        ("/screenshot", (200, b"")),
        ("/screenshot", (200, b"\x89PNG" * 100)),
        ("/screenshot", failure("no display")),
        ("/execute_windows", failure("it broke")),
        ("/execute_windows", None),
        ("/execute", None),
        ("/evaluate", failure("it broke")),
        ("/evaluate", (200, b"<html>")),
        ("/evaluate", (200, {"score": 0.0, "error": "no evaluators"})),
        ("/setup/close_all", (503, b"")),
    ],
)
def test_an_outage_is_never_a_reward(machine, operate, route, answer):
    machine.routes[route] = lambda _: answer
    trace = operate(machine, EASY | {"evaluate": [command(f"ls {ACTED}", ACTED)]}, CLICK, "DONE()", status=1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)


def test_a_failed_set_up_step_fails_the_episode(machine, operate):
    trace = operate(
        machine, EASY | {"setup": [{"download": {"url": f"{machine.url}/no", "dest": "x"}}]}, status=1
    )
    assert trace["outcome"] == "failed"
    assert "set-up step 1" in trace["error"]


def test_a_set_up_command_may_fail_but_must_exist(machine, operate):
    assert operate(machine, EASY | {"setup": ["false"]})["reward"] == 1
    assert "no such command" in operate(machine, EASY | {"setup": ["no-such-program"]}, status=1)["error"]


def test_what_holds_before_any_action_is_not_paid(machine, operate):
    trace = operate(machine, EASY | {"evaluate": [ALWAYS]}, status=1)
    assert (trace["outcome"], "met before any action" in trace["error"]) == ("ungradable", True)
    task = {"name": "Go", "milestones": [ALWAYS, TRUE, FALSE]}
    assert (operate(machine, task)["reward"], operate(machine, task, "DONE()")["reward"]) == (0.5, 0)
    machine.routes["/evaluate"] = lambda _: (200, {"score": 0.5})
    assert operate(machine, NATIVE)["reward"] == 0


def test_a_broken_screenshot_is_fetched_anew(machine, operate):
    answers = iter([(200, machine.screenshot({})[1][:-30]), (200, b"")])
    machine.routes["/screenshot"] = lambda body: next(answers, None) or machine.screenshot(body)
    assert operate(machine, EASY)["reward"] == 1
    assert next(answers, None) is None


def test_the_evaluator_is_sent_the_checks_that_it_knows(machine, operate):
    machine.routes["/evaluate"] = scoring(0.75)
    checks = [command("false", "a+", "regex"), {"check": "file", "path": "f", "contains": "x"}, TRUE]
    assert (
        operate(machine, {"id": "t", "name": "Go", "setup": ["true"], "evaluate": checks})["reward"] == 0.75
    )
    task = {"task_id": "t", "instruction": "Go", "agent_last_action": "DONE"}
    task["config"] = [{"type": "execute", "parameters": {"command": "true"}}]
    assert machine.sent("/evaluate") == [
        task
        | {"evaluator": {"func": func, "result": result, "expected": {"type": "literal", "value": value}}}
        for func, result, value in [
            ("regex_match", {"type": "vm_command_line", "command": "false"}, "a+"),
            ("contains", {"type": "vm_file", "path": "f"}, "x"),
        ]
    ]
    assert operate(machine, {"name": "Go", "evaluate": [*checks, FALSE]})["reward"] == 0


def test_a_native_task_needs_a_configured_evaluator(machine, operate, tmp_path):
    assert "[service.evaluator]" in operate(machine, NATIVE, status=1)["error"]
    with Machine(tmp_path / "evaluator") as evaluator:
        evaluator.routes |= {"/evaluate": scoring(1), "/task/n-1": lambda _: (200, NATIVE)}
        service = {"evaluator": {"url": evaluator.url, "with": "desktop"}}
        assert operate(machine, {"id": "n-1"}, service=service)["reward"] == 1
        assert evaluator.sent("/evaluate")[0]["evaluator"] == NATIVE["evaluator"]
        assert operate(machine, {"id": "other"}, service=service, status=1)["outcome"] == "ungradable"


@pytest.mark.parametrize(
    ("verdict", "reward"), [('{"verdict": "YES"}', 1), ("No, not YES.", 0), (Status(503), None)]
)
def test_a_judge_sees_the_screen_also_without_milestones(machine, operate, verdict, reward):
    with LlmServer(lambda _: verdict if machine.actions else "NO") as judge:
        llm = {"judge": {"url": judge.url, "retries": 0}}
        trace = operate(machine, EASY | {"evaluate": [SEEN]}, llm=llm, status=int(reward is None))
    request = judge.requests[1]
    assert trace["reward"] == reward
    assert (request["temperature"], SEEN["description"] in prompt_of(request)) == (0.1, True)
    assert request["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/png;base64,")


@pytest.mark.parametrize(
    "first", [Reply("", "length", {"reasoning": "Hm"}), Reply('{"verd', "length"), "```"]
)
def test_a_judge_without_a_verdict_is_asked_again_and_never_counts_as_no(machine, operate, first):
    def judged(second, status):
        def answer(request):
            if not (machine.folder / ACTED).exists():
                return "NO"
            return first if request["max_tokens"] == 256 else second

        with LlmServer(answer) as judge:
            llm = {"judge": {"url": judge.url, "retries": 0}}
            return operate(machine, EASY | {"evaluate": [SEEN]}, llm=llm, status=status)

    assert judged("YES", 0)["reward"] == 1
    trace = judged(first, 1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)


def test_a_screen_that_keeps_the_judge_from_a_verdict_gets_the_floor(machine, operate):
    endless = Reply("Let me look", "length")
    with LlmServer(lambda _: endless if (machine.folder / ACTED).exists() else "NO") as judge:
        task = EASY | {"setup": [f"rm -f {ACTED}"], "evaluate": [SEEN]}
        trace = operate(machine, task, llm={"judge": {"url": judge.url}})
    assert (trace["outcome"], trace["diagnosis"]) == ("rejected", "provoked")


def test_a_screenshot_check_without_a_judge_is_ungradable(machine, operate):
    assert "[llm.judge]" in operate(machine, EASY | {"evaluate": [SEEN]}, status=1)["error"]


class Watch:
    """Notes who holds a machine, from an episode's set-up to its grading, and may kill it at an action."""

    def __init__(self, machine, dies_at=None):
        self.machine, self.dies_at, self.events = machine, dies_at, []
        self.busy = threading.Event()
        machine.routes |= {"/execute_windows": self.act, "/evaluate": self.grade}

    def act(self, body):
        self.busy.set()
        self.events.append("act" if "pyautogui" in body["command"] else "begin")
        if self.events.count("act") == self.dies_at:
            self.machine.routes = dict.fromkeys(self.machine.routes, lambda _: None)
            return None
        self.machine.actions.append(body["command"])
        return SUCCESS

    def grade(self, _):
        has_acted = self.events[-1] == "act"
        self.events += ["end"] * has_acted
        return 200, {"success": has_acted}


EPISODE = ["begin", "act", "act", "end"]


@pytest.fixture
def play_eight(tmp_path, live_run_file):
    def play_eight(dies_at=None):
        task = NATIVE | {"config": [{"type": "launch", "parameters": {"command": "x"}}], "max_steps": 2}
        with Machine(tmp_path / "a") as first, Machine(tmp_path / "b") as second:
            watches = Watch(first, dies_at), Watch(second)
            # Nobody gets on until both machines are in use.
            with LlmServer(lambda _: all(it.busy.wait(60) for it in watches) and CLICK) as policy:
                tables = {"model": {"url": policy.url}, "eval": {"samples": 8, "temperature": 1}}
                run_file = live_run_file([first, second], task, env={"retries": 2}, **tables)
                found = json.loads(roundpen("eval", run_file, "--out", tmp_path / "run").stdout)
        assert found.get("eval/desktop/retries") == (dies_at and 1)
        return traces(tmp_path / "run"), [it.events for it in watches]

    return play_eight


def test_eight_episodes_never_share_one_of_two_machines(play_eight):
    played, events = play_eight()
    assert [it["reward"] for it in played] == [1] * 8
    assert all(events)
    assert list(itertools.chain(*events)) == EPISODE * 8


def test_a_machine_that_dies_costs_only_its_episode(play_eight):
    played, (dead, living) = play_eight(dies_at=2)
    assert [it["reward"] for it in played] == [1] * 8
    assert sorted(it["retries"] for it in played) == [0] * 7 + [1]
    assert (dead, living) == (EPISODE[:3], EPISODE * 8)
