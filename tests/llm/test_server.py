"""Each way that a server can fail, and who answers for it."""

import threading
import time

import pytest

from support.binary import metrics, roundpen, traces, write_rows
from support.llm_server import DROP, HALF, HANG, LlmServer, Reply, Status, in_order, prompt_of
from support.runs import tiny_run_file
from support.served import asking, evaluate

OUTAGES = {
    "429": Status(429, headers={"Retry-After": 0}),
    "500": Status(500),
    "hang": HANG,
    "half": HALF,
    "drop": DROP,
    "html": Status(200, b"<html>"),
    "no choice": Status(200, {"choices": []}),
    "abort": Reply("The answer is", "abort"),
}
GRANT = {"grants": {"models": {"oracle": "executor"}}}
TOO_LONG = "This model's maximum context length is 100 tokens. However, "


@pytest.fixture
def run(tmp_path, puppet):
    """Evaluates the puppet's tasks with a server as the policy."""

    def run(server, *tasks, status=0, env=None, sampling=None, **model):
        model, env = {"url": server.url} | model, {"plugin": puppet} | (env or {})
        return evaluate(tmp_path, model, env, list(tasks) or [{}], status, sampling=sampling or {})

    return run


def test_every_passing_fault_is_tried_again(run):
    scripts = {name: in_order(fault, "Fine.") for name, fault in OUTAGES.items()}
    with LlmServer(lambda request: scripts[prompt_of(request)](request)) as server:
        result = run(server, *map(asking, OUTAGES), timeout="2s")
    assert [trace["messages"][-1]["content"] for trace in result.traces] == ["Fine."] * len(OUTAGES)
    assert len(server.requests) >= 2 * len(OUTAGES)


@pytest.mark.parametrize("outage", ["429", "500", "hang", "half", "dies"])
def test_an_executor_that_fails_is_asked_again_and_gives_no_reward(play, tmp_path, puppet, outage):
    def answer(_request):
        return OUTAGES[outage] if outage in OUTAGES else server.stop() or DROP

    with LlmServer(answer) as server:
        llm = {"url": server.url, "retries": 1, "timeout": "1s"}
        trace = play("step ask Go.", tables={"llm": {"executor": llm}}, retries=0, status=1, **GRANT)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)
    assert f"{server.url} " in trace["error"]
    assert "after 2 tries" in trace["error"]
    assert [prompt_of(it) for it in server.requests].count("Go.") == (1 if outage == "dies" else 2)


def test_retry_after_holds_back_the_other_calls_too(run):
    times, both = [], threading.Barrier(2)

    def answer(request):
        times.append(time.monotonic())
        if len(times) > 2:
            return "Fine."
        both.wait(30)
        return Status(429, headers={"Retry-After": 2}) if prompt_of(request) == "a" else Status(500)

    with LlmServer(answer) as server:
        assert run(server, asking("a"), asking("b")).outcomes == ["scored"] * 2
    assert min(times[2:]) - times[1] >= 2


def test_calls_run_side_by_side_up_to_the_limit_and_the_queue_is_no_time_out(run):
    together = threading.Barrier(3)

    def answer(_request):
        together.wait(30)
        time.sleep(0.2)
        return "Fine."

    with LlmServer(answer) as server:
        result = run(server, *[{}] * 36, concurrency=3, timeout="2s", retries=0)
    assert (result.outcomes, server.most_at_once) == (["scored"] * 36, 3)


@pytest.mark.parametrize("outage", ["500", "hang"])
def test_the_queue_of_a_server_that_stays_down_fails_without_being_sent(run, outage):
    with LlmServer(in_order(OUTAGES[outage])) as server:
        result = run(server, *[{}] * 100, status=1, concurrency=2, timeout="0.5s", retries=1)
    assert result.outcomes == ["failed"] * 100
    assert len(server.requests) < 20
    assert f"the server at {server.url} is down" in result.log


def test_a_server_that_comes_back_is_used_again(run):
    with LlmServer(in_order(*[Status(503)] * 4, "Fine.")) as server:
        result = run(server, *[{}] * 20, env={"retries": 4}, concurrency=2, retries=0)
    assert result.outcomes == ["scored"] * 20


def test_prompts_that_a_server_chokes_on_fail_no_others(run):
    with LlmServer(lambda request: Status(500) if prompt_of(request) == "bad" else "Fine.") as server:
        result = run(server, *[asking("bad")] * 8, *[asking("good")] * 8, concurrency=1, retries=0, status=1)
    assert result.outcomes == ["failed"] * 8 + ["scored"] * 8


def test_a_lasting_fault_is_not_tried_again_and_says_what_to_do(run):
    with LlmServer(in_order("Fine.")) as elsewhere:
        faults = {
            "`key_env`": Status(401),
            "its key": Status(403),
            "/v1": Status(404),
            "redirects": Status(307, headers={"Location": f"{elsewhere.url}/chat/completions"}),
            "16 MiB": "x" * (17 << 20),
        }
        with LlmServer(lambda request: faults[prompt_of(request)]) as server:
            result = run(server, *map(asking, faults), status=1)
    assert (len(server.requests), elsewhere.requests) == (len(faults), [])
    for remedy, trace in zip(faults, result.traces, strict=True):
        assert (trace["outcome"], remedy in trace["error"]) == ("failed", True)


def test_a_refusal_counts_against_the_policy_only_if_its_text_is_the_cause(run):
    def quoting(request):
        text = prompt_of(request)
        return Status(400, f"cannot read {text}") if "seed" in text else "wrong model, seed and max_tokens"

    with LlmServer(quoting) as server:
        assert run(server, asking("a", "b"), asking("seed")).outcomes == ["rejected", "ungradable"]
    assert all("seed" in request for request in server.requests)
    with LlmServer(in_order("Fine.", Status(400, "Your credit is too low"))) as server:
        (trace,) = run(server, asking("a", "b"), status=1).traces
    assert (trace["outcome"], "Your credit is too low" in trace["error"]) == ("failed", True)
    with LlmServer(in_order("Fine.", Reply("Well", "content_filter"))) as server:
        assert run(server, asking("a", "b")).outcomes == ["rejected"]


def test_fields_that_a_server_refuses_are_dropped_unless_they_shape_the_reply(run):
    def strict(request):
        if "max_tokens" in request:
            return Status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        refused = [field for field in ("seed", "stop", "top_p") if field in request]
        return Status(400, f"Unsupported parameter: '{refused[0]}'") if refused else "Fine. END more"

    with LlmServer(strict) as server:
        result = run(server, asking("a", "b"), sampling={"stop": "END"})
        assert result.traces[0]["messages"][-1]["content"] == "Fine. "
        assert server.requests[-1]["max_completion_tokens"] == 512
        assert sum(len(request["messages"]) == 3 for request in server.requests) == 1
        assert "'top_p'" in run(server, status=1, sampling={"top_p": 0.5}).traces[0]["error"]


@pytest.mark.parametrize("exact", [True, False])
def test_the_budget_shrinks_to_fit_the_context_and_a_full_one_ends_the_episode(run, exact):
    def answer(request):
        tokens, budget = len(prompt_of(request).split()), request["max_tokens"]
        if tokens + budget <= 100:
            return "Fine."
        counted = tokens if exact else f"at least {max(101 - budget, 1)}"
        return Status(400, f"{TOO_LONG}your prompt contains {counted} input tokens.")

    with LlmServer(answer) as server:
        fits, never = run(server, asking("a " * 60, "b " * 60), asking("c " * 100)).traces
    assert (fits["outcome"], fits["state"]["reason"]) == ("scored", "context-full")
    assert never["outcome"] == "ungradable"
    budgets = [request["max_tokens"] for request in server.requests if prompt_of(request) == "a " * 60]
    assert budgets[-1] == 40 if exact else 20 <= budgets[-1] <= 40


def test_max_total_tokens_holds_on_a_server(run):
    with LlmServer(lambda request: Reply("x " * request["max_tokens"], "length")) as server:
        fits, never = run(
            server, asking("a " * 6), asking("c " * 10), sampling={"max_total_tokens": 10}
        ).traces
    assert (fits["turns"][0]["tokens"], never["outcome"]) == (4, "ungradable")


def test_training_saves_and_stops_while_an_executor_is_down_and_then_resumes(tmp_path, tiny, puppet):
    out, data = tmp_path / "run", write_rows(tmp_path / "tasks.jsonl", [{}] * 3)
    env = {"plugin": puppet, "data": data, "settings": {"always": "ask Go."}, "retries": 0} | GRANT

    def answer(_request):
        return "Fine." if len(server.requests) <= 18 else server.stop() or DROP

    with LlmServer(answer) as server:
        llm = [f"llm.executor.{it}" for it in (f"url={server.url}", "retries=1", "temperature=1")]
        run_file = tiny_run_file(tmp_path, tiny(), env)
        stopped = roundpen("train", run_file, *llm, "train.steps=6", "--out", out, status=1).stderr
    assert f"the server at {server.url}" in stopped.splitlines()[-1]
    assert "--resume" in stopped
    assert all(trace["reward"] is None for trace in traces(out, outcome="failed"))
    assert not [trace for trace in traces(out) if trace["step"] > 1 and trace["outcome"] != "failed"]
    assert list(out.glob("checkpoints/step-*"))

    with LlmServer(in_order("Fine."), port=server.port):
        roundpen("train", out / "run.toml", "--out", out, "--resume")
    assert [line["step"] for line in metrics(out)] == [1, 2, 3, 4, 5, 6]
    assert {trace["outcome"] for trace in traces(out, step=6)} == {"scored"}
