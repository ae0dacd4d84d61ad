"""Native tasks of Windows Agent Arena, against evaluators that behave as OpenAdapt's do."""

import pytest

from support.evaluator import Evaluator
from support.machine import ACTED

GOLD = {"type": "cloud_file", "path": "gold.txt", "dest": "gold.txt"}
SAVED = {"func": "compare_text_file", "result": {"type": "vm_file", "path": "doc.txt"}, "expected": GOLD}


def step(kind, **parameters):
    return {"type": kind, "parameters": parameters}


def native(evaluator, *config):
    return {"id": "n-1", "instruction": "Edit", "config": config, "evaluator": evaluator}


def saving(command):
    return native(SAVED | {"postconfig": [step("execute", command=["sh", "-c", command])]})


SAVE = saving(f"test -f {ACTED} && printf milk > doc.txt")


@pytest.fixture(params=["server", "endpoint"])
def evaluator(request, machine):
    evaluator = Evaluator(machine)
    evaluator.cloud["gold.txt"] = "milk"
    machine.routes["/evaluate"] = getattr(evaluator, request.param)
    return evaluator


def test_postconfig_runs_once_after_the_actions(machine, evaluator, operate):
    before = [step("activate_window", window_name="Closed", strict=True), step("open", path="never-made")]
    task = native(SAVED | {"postconfig": before + SAVE["evaluator"]["postconfig"]})
    assert operate(machine, task)["reward"] == 1
    assert machine.sent("/setup/activate_window") == [{"window_name": "Closed", "strict": True}]
    assert all("postconfig" not in it["evaluator"] for it in machine.sent("/evaluate"))


def test_a_file_that_was_never_saved_scores_0(machine, evaluator, operate):
    trace = operate(machine, native(SAVED))
    assert (trace["outcome"], trace["reward"]) == ("scored", 0)


def test_an_expected_file_that_cannot_be_downloaded_is_an_outage(machine, evaluator, operate):
    evaluator.cloud.clear()
    trace = operate(machine, SAVE, status=1)
    assert (trace["outcome"], trace["reward"], machine.actions) == ("failed", None, [])


@pytest.mark.parametrize(("conj", "reward"), [("and", 0), ("or", 1)])
def test_several_metrics_are_combined(machine, evaluator, operate, conj, reward):
    rule = {"type": "rule", "rules": {"expected": "eggs"}}
    lists = {
        "func": ["exact_match", SAVED["func"]],
        "result": [SAVED["result"]] * 2,
        "expected": [rule, GOLD],
    }
    assert operate(machine, native(SAVE["evaluator"] | lists | {"conj": conj}))["reward"] == reward


def test_several_checks_of_a_yaml_task_are_graded(machine, evaluator, operate):
    listed = {"check": "command", "run": "ls", "expect": ACTED, "match": "contains"}
    assert operate(machine, {"name": "Go", "evaluate": [listed, listed | {"match": "exact"}]})["reward"] == 1


@pytest.mark.parametrize(
    "said",
    [
        {"reason": "Failed to load evaluators: no such folder", "error": "no such folder"},
        {"reason": "No evaluator config"},
        {"reason": "Task not completed (score=0.00) - could not determine expected value"},
        {"actual": None, "expected": "1"},
    ],
)
@pytest.mark.parametrize("evaluator", ["server"], indirect=True)
def test_a_failure_that_is_answered_with_0_is_an_outage(machine, evaluator, operate, said):
    failed = 200, {"success": False, "score": 0.0} | said
    machine.routes["/evaluate"] = lambda task: failed if machine.actions else evaluator.server(task)
    trace = operate(machine, SAVE, status=1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)


@pytest.mark.parametrize("evaluator", ["endpoint"], indirect=True)
def test_a_policy_that_makes_its_result_unreadable_gets_the_floor(machine, evaluator, operate):
    spoil = f"if test -f {ACTED}; then mkdir doc.txt; fi"
    task = saving(spoil) | {"config": [step("execute", command=f"rm -rf {ACTED} doc.txt")]}
    trace = operate(machine, task)
    assert (trace["outcome"], trace["diagnosis"], trace["reward"]) == ("rejected", "provoked", 0)


def test_a_machine_that_is_lost_during_grading_is_an_outage(machine, operate):
    def evaluate(_):
        if machine.actions:
            machine.routes = dict.fromkeys(machine.routes, lambda _: None)
        return 200, {"score": 0.0, "reason": "Score: 0.00"}

    machine.routes["/evaluate"] = evaluate
    assert operate(machine, SAVE, status=1)["outcome"] == "failed"


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ({"options": {"ignore_blanks": False}}, "ignores `options`"),
        ({"result": {"type": "vlc_config"}}, "the getter `vlc_config`"),
        ({"func": "is_first_line_centered"}, "the metric `is_first_line_centered`"),
    ],
)
def test_what_the_evaluator_would_score_wrongly_is_ungradable(machine, operate, part, said):
    machine.routes["/evaluate"] = lambda task: (200, {"score": int("agent_last_action" in task)})
    machine.routes["/task/n-1"] = lambda _: (200, native(SAVED | part))
    for task in (native(SAVED | part), {"id": "n-1"}):
        trace = operate(machine, task, status=1)
        assert (trace["outcome"], said in trace["error"]) == ("ungradable", True)
    assert operate(machine, task, settings={"complete_evaluator": True})["reward"] == 1
    assert machine.sent("/evaluate")[-1]["evaluator"] == SAVED | part


@pytest.mark.parametrize("evaluator", ["server"], indirect=True)
def test_a_task_starts_without_what_the_last_one_left(machine, evaluator, operate):
    machine.windows = ["Old"]
    operate(machine, native(SAVED), settings={"clean_start": False})
    assert machine.windows == ["Old"]
    operate(machine, {"name": "Go", "evaluate": {"check": "file", "path": ACTED}})
    assert (machine.windows, machine.sent("/setup/clear_task_files")) == ([], [])
    machine.requests.clear()
    operate(machine, native(SAVED, step("activate_window", window_name="New")))
    called = [path.removeprefix("/setup/") for path, _ in machine.requests if path.startswith("/setup/")]
    assert called == ["close_all", "clear_task_files", "activate_window"]


@pytest.mark.parametrize("command", [["google-chrome", "--flag"], "google-chrome --flag"])
def test_chrome_is_started_by_its_name_on_the_machine(machine, operate, command):
    machine.install("chrome", 'echo "$@" > started')
    task = {"name": "Go", "setup": [{"execute": command}], "evaluate": {"check": "file", "path": ACTED}}
    assert operate(machine, task)["reward"] == 1
    assert (machine.folder / "started").read_text() == "--flag\n"


def test_open_waits_for_its_program(machine, operate):
    machine.routes["/execute_windows"] = machine.routes["/probe"]
    operate(machine, {"name": "Go", "setup": [{"open": "a"}], "evaluate": {"check": "file", "path": "b"}})
    assert machine.sent("/execute_windows")[0]["command"].endswith("time.sleep(5)")
