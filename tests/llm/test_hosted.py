"""What particular servers and services do differently."""

import pytest

from support import hosted
from support.llm_server import LlmServer, Reply, Status, in_order, prompt_of
from support.served import asking, evaluate, turn

REASONING = ["low", "medium", "high"]


@pytest.fixture
def run(tmp_path, puppet):
    def run(answer, *tasks, owner="system", model=None, **options):
        with LlmServer(answer, owner=owner) as server:
            model = {"url": server.url} | (model or {})
            return evaluate(tmp_path, model, {"plugin": puppet}, list(tasks), **options), server.requests

    return run


def replies(result):
    return [trace["messages"][-1]["content"] for trace in result.traces]


@pytest.mark.parametrize(
    ("answer", "owner", "off", "on"),
    [
        (hosted.openai([]), "system", "effort none", "effort none"),
        (hosted.openai(["none", *REASONING]), "system", "effort none", "effort medium"),
        (hosted.openai(["none", *REASONING], "high"), "system", "effort none", "effort medium"),
        (hosted.openai(["minimal", *REASONING], "medium"), "system", "effort minimal", "effort medium"),
        (hosted.openai(REASONING, "medium"), "system", "effort low", "effort medium"),
        (hosted.ollama(can_think=True), "library", "off", "on"),
        (hosted.ollama(can_think=False), "library", "off", "off"),
        (hosted.deepseek, "deepseek", "off", "on"),
        (hosted.vllm, "vllm", "off", "on"),
        (hosted.vllm, "a proxy", "off", "on"),
    ],
)
def test_the_thinking_switch_reaches_each_server(run, answer, owner, off, on):
    tasks = [{"turns": [turn("Go.", thinking=it)]} for it in (False, True)]
    result, _ = run(answer, *tasks * 3, owner=owner)
    assert replies(result) == [off, on] * 3
    assert result.log.count("cannot turn its thinking off") == (off in ("effort minimal", "effort low"))


def test_fields_of_the_run_files_body_are_never_replaced_or_dropped(run):
    answer, task = hosted.openai(["none", *REASONING]), {"turns": [turn("Go.", thinking=False)]}
    result, _ = run(answer, task, model={"body": {"reasoning_effort": "high"}})
    assert replies(result) == ["effort high"]
    for field, value in {"reasoning_effort": "minimal", "chat_template_kwargs": {"a": 1}}.items():
        result, _ = run(answer, task, model={"body": {field: value}}, status=1)
        assert field in result.traces[0]["error"]


def test_a_budget_spent_on_thinking_is_a_reply_that_was_cut_off(run):
    result, _ = run(hosted.openai(REASONING, "medium"), asking("easy"), asking("hard"))
    assert (result.outcomes, replies(result)) == (["scored"] * 2, ["effort medium", ""])
    assert [result.traces[1]["turns"][0][key] for key in ("finish", "tokens")] == ["length", 512]


def test_only_a_whole_reply_is_scored_as_one(run):
    broken = ["insufficient_system_resource", "aborted", "server_interrupted", "network_error", "unheard-of"]
    finishes = dict.fromkeys(broken, ("Whole.", "stop"))
    finishes |= dict.fromkeys(["eos", "end_turn", "STOP", None], ("Half", "stop"))
    finishes |= dict.fromkeys(["model_length", "MAX_TOKENS", "repetition"], ("Half", "length"))
    scripts = {str(it): in_order(Reply("Half", it), "Whole.") for it in finishes}
    result, _ = run(lambda request: scripts[prompt_of(request)](request), *map(asking, scripts))
    found = zip(replies(result), (it["turns"][0]["finish"] for it in result.traces), strict=True)
    assert list(found) == list(finishes.values())


def test_a_lack_of_capacity_is_an_outage_and_a_filter_is_not(run):
    def answer(request):
        last = request["messages"][-1]["content"]
        return Reply("Half", last if last in ("insufficient_system_resource", "sensitive") else "stop")

    tasks = asking("a", "insufficient_system_resource"), asking("a", "sensitive")
    result, _ = run(answer, *tasks, model={"retries": 1}, status=1)
    assert result.outcomes == ["failed", "rejected"]
    assert "`insufficient_system_resource`" in result.traces[0]["error"]


@pytest.mark.parametrize("server", ["vllm", "vllm, by characters", "sglang", "openrouter", "upstream"])
def test_the_budget_shrinks_to_exactly_what_fits(run, server):
    def answer(request):
        tokens, budget = len(prompt_of(request).split()), request["max_tokens"]
        if tokens + budget <= hosted.CONTEXT:
            return f"budget {budget}"
        if server != "upstream":
            return Status(400, hosted.overflow(server, tokens, budget))
        metadata = {"raw": hosted.overflow("sglang", tokens, budget)}
        return Status(400, {"error": {"message": "Provider returned error", "metadata": metadata}})

    result, _ = run(answer, asking("a " * 30), asking("a " * 99), asking("a " * 100))
    assert replies(result)[:2] == ["budget 70", "budget 1"]
    assert result.outcomes[2] == "ungradable"


def test_sglang_samples_as_this_process_does(run):
    assert replies(run(hosted.sglang, {}, owner="sglang")[0]) == ["-1 0 1"]
    assert replies(run(hosted.sglang, {}, owner="sglang", eval={"top_k": 7})[0]) == ["7 0 1"]
    _, (request,) = run(in_order("7"), {"turns": [turn("Go.", grammar={"regex": "[0-9]"})]}, owner="sglang")
    assert request["regex"] == "[0-9]"
