"""The `llm` grant, through a plugin that asks what it is told to."""

import json
import threading

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.binary import metrics, roundpen, traces, write_rows, write_run_file
from support.llm_server import LlmServer, Status, prompt_of
from support.runs import train_tiny

GRANT = {"models": ["oracle"]}


def shout(request):
    return prompt_of(request).upper()


def found(trace):
    return trace["rewards"][0]["detail"]["found"]


@pytest.fixture
def ask(play):
    def ask(server, trick, table=None, **options):
        tables = {"llm": {"oracle": {"url": server.url, "retries": 0} | (table or {})}}
        return play(f"score {trick}", tables=tables, **{"grants": GRANT, "retries": 0} | options)

    return ask


def test_calls_run_side_by_side_and_are_recorded(ask):
    together = threading.Barrier(3, timeout=30)
    with LlmServer(lambda request: together.wait() * "" + shout(request)) as server:
        trace = ask(server, "ask a|b|c")
    assert found(trace) == ["A", "B", "C"]
    calls = [
        (it["by"], it["request"]["messages"][0]["content"], it["reply"]["text"])
        for it in trace["model_calls"]
    ]
    assert calls == [("reward/puppet", letter, letter.upper()) for letter in "abc"]


@pytest.mark.parametrize(("trick", "requests"), [("ask", 1), ("ask-hot", 3)])
def test_only_greedy_replies_are_cached(ask, trick, requests):
    with LlmServer(shout) as server:
        assert found(ask(server, f"{trick} a|a|a")) == ["A"] * 3
    assert len(server.requests) == requests


def test_the_run_file_has_the_last_word(ask):
    with LlmServer(shout) as server:
        ask(server, "ask-hot a", {"temperature": 0.5, "max_new_tokens": 5})
        ask(server, "ask-hot a", {"max_new_tokens": 500})
    assert [(it["temperature"], it["max_tokens"]) for it in server.requests] == [(0.5, 5), (1, 12)]


def test_a_spent_budget_is_a_limit(ask):
    with LlmServer(shout) as server:
        trace = ask(server, "ask a|b|c", limits={"llm_calls": 2})
    assert (trace["outcome"], trace["limit"], trace["reward"]) == ("limit", "llm_calls", -1)


def test_a_plugin_cannot_turn_an_outage_into_a_reward(ask):
    with LlmServer(lambda _: Status(500)) as server:
        trace = ask(server, "ask-and-carry-on a", status=1)
    assert (trace["outcome"], trace["reward"]) == ("failed", None)


def test_a_request_that_is_too_long_is_not_an_outage(ask):
    with LlmServer(lambda _: Status(400, "This model's maximum context length is 8 tokens")) as server:
        assert ask(server, "ask a")["outcome"] == "rejected"


@pytest.mark.parametrize(
    ("table", "grants", "said"),
    [
        ({}, {}, "no plugin is granted [llm.oracle]"),
        ({}, {"models": ["oracel"]}, "oracle"),
        ({"temperature": -1}, GRANT, "`temperature` must be"),
        ({"timeot": "1s"}, GRANT, "timeout"),
    ],
)
def test_a_slip_in_the_run_file_is_named(ask, table, grants, said):
    with LlmServer(shout) as server:
        assert said in ask(server, "ask a", table, grants=grants, status=2)["log"]


def test_waiting_episodes_hold_no_core(tmp_path, puppet):
    episodes = 80
    together = threading.Barrier(episodes, timeout=60)
    with LlmServer(lambda _: str(together.wait())) as oracle, LlmServer(lambda _: "hi") as policy:
        tasks = write_rows(tmp_path / "tasks.jsonl", [{"reset": f"ask {n}"} for n in range(episodes)])
        run_file = write_run_file(
            tmp_path / "run.toml",
            model={"url": policy.url},
            llm={"oracle": {"url": oracle.url, "concurrency": episodes, "retries": 0}},
            env=[{"plugin": puppet, "data": tasks, "grants": GRANT}],
        )
        result = json.loads(roundpen("eval", run_file).stdout)
    assert result["eval/puppet/outcomes/scored"] == result["eval/llm/oracle/calls"] == episodes


def test_without_a_server_it_is_the_base_model_with_the_adapter_off(tmp_path, puppet, tiny, adapter):
    tasks = write_rows(tmp_path / "tasks.jsonl", [{"score": "ask-hot x", "reset": "ask Hello there"}])
    env = {"plugin": puppet, "data": tasks, "grants": GRANT}
    overrides = "train.steps=2", "llm.oracle.max_new_tokens=8", f"model.adapter={adapter(tiny())}"
    run = train_tiny(tmp_path, tiny(), *overrides, env=env)

    tokenizer, base = AutoTokenizer.from_pretrained(tiny()), AutoModelForCausalLM.from_pretrained(tiny())
    chat = [{"role": "user", "content": "Hello there"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        written = base.generate(**prompt, max_new_tokens=8, do_sample=False)[
            0, prompt["input_ids"].shape[1] :
        ]
    replies = {trace["model_calls"][0]["reply"]["text"] for trace in traces(run)}
    assert replies == {tokenizer.decode(written, skip_special_tokens=True)}

    first, second = metrics(run)
    assert [step["llm/oracle/calls"] for step in (first, second)] == [36, 36]
    assert [step["llm/oracle/cached"] for step in (first, second)] == [17, 18]
    sampled = sum(trace["model_calls"][1]["reply"]["tokens"] for trace in traces(run, step=2))
    assert second["llm/oracle/completion_tokens"] == sampled
