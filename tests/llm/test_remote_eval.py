"""`eval` with a server as its policy: what is sent, and what is made of the answers."""

import json

import pytest

from support.binary import roundpen, write_run_file
from support.llm_server import LlmServer, Reply, Status, in_order, prompt_of
from support.runs import LETTERS
from support.served import asking, evaluate, turn

KEY = "sk-test/0123456789abcdef"


@pytest.fixture
def ask(tmp_path, puppet):
    """Evaluates the puppet against `answer`, and returns the evaluation and the requests."""

    def ask(answer, *tasks, model=None, env=None, **options):
        with LlmServer(answer) as server:
            model, env = {"url": server.url} | (model or {}), {"plugin": puppet} | (env or {})
            return evaluate(tmp_path, model, env, list(tasks) or [{}], **options), server.requests

    return ask


def said(request):
    return [(message["role"], message["content"]) for message in request["messages"]]


def test_replies_are_graded_and_counted_with_no_local_model(ask):
    tasks = [{"question": f"What is {n} + {n}?", "answer": str(2 * n)} for n in range(4)]

    def answer(request):
        return "It is \\boxed{4}" if "2 + 2" in prompt_of(request) else Reply("Let me see", "length")

    result, requests = ask(answer, *tasks, env={"plugin": "math", "name": "sums"})
    assert result.metrics["eval/correct"] == 0.25
    assert result.metrics["eval/sums/completions/mean_length"] == 3
    assert result.metrics["eval/sums/completions/clipped_ratio"] == 0.75
    assert {request["model"] for request in requests} == {"scripted"}


def test_a_plain_request_has_only_what_strict_servers_take(ask):
    _, (request,) = ask(in_order("Hi"))
    assert set(request) == {"model", "messages", "temperature", "top_p", "seed", "max_tokens"}


def test_settings_are_sent_and_each_sample_has_a_seed_that_repeats(ask):
    settings = {"samples": 3, "temperature": 0.5, "top_p": 0.9, "top_k": 7, "max_new_tokens": 11}
    body = {"min_p": 0.1, "chat_template_kwargs": {"effort": "low", "enable_thinking": True}}
    task = {"turns": [turn("Go.", thinking=False)]}
    first, again = (ask(in_order("Hi"), task, model={"body": body}, eval=settings)[1] for _ in range(2))
    sent = {"temperature": 0.5, "top_p": 0.9, "top_k": 7, "max_tokens": 11, "min_p": 0.1}
    assert first[0].items() >= sent.items()
    assert first[0]["chat_template_kwargs"] == {"effort": "low", "enable_thinking": False}
    seeds = {request["seed"] for request in first}
    assert len(seeds) == 3
    assert seeds == {request["seed"] for request in again}


def test_turns_extend_the_conversation_until_a_restart(ask):
    turns = [turn("a"), turn("b", max_new_tokens=5), turn("c", restart=True), turn("d")]
    thought = Reply(None, fields={"reasoning": "Hm."})
    result, requests = ask(in_order(thought, "2", "3", "4"), {"turns": turns})
    assert requests[1]["messages"][1] == {"role": "assistant", "content": ""}
    assert said(requests[1]) == [("user", "a"), ("assistant", ""), ("user", "b")]
    assert said(requests[3]) == [("user", "c"), ("assistant", "3"), ("user", "d")]
    assert [request["max_tokens"] for request in requests] == [512, 5, 512, 512]
    assert result.traces[0]["messages"][1]["reasoning_content"] == "Hm."


def test_a_plain_prompt_goes_to_completions_and_is_cut_at_every_stop_string(ask):
    sampling = {"plain": True, "stop": list("12345")}
    result, requests = ask(in_order(Reply(" x5y", "length"), "z"), asking("a", "b"), sampling=sampling)
    assert [request["prompt"] for request in requests] == ["a", "a xb"]
    assert requests[0]["stop"] == list("1234")
    assert result.traces[0]["turns"][0]["finish"] == "stop"


def native(call_id, arguments):
    return {"id": call_id, "type": "function", "function": {"name": "divide", "arguments": arguments}}


def test_tool_calls_are_answered_under_their_ids(ask, build):
    signed = native("first", '{"a": 1, "b": 4}') | {"signature": "keep"}
    calls = Reply("Wait.", "tool_calls", {"tool_calls": [signed, native("second", '{"a": ')]})
    written = '<tool_call>{"name": "divide", "arguments": {"a": 3, "b": 2}}</tool_call>'
    env = {"plugin": build("tests/guests/tricks/rust")}
    result, (first, _, last) = ask(in_order(calls, written, "print"), env=env)
    assert first["tools"] == last["tools"]
    assert first["tools"][0]["function"]["name"] == "divide"
    _, asked, good, bad, asked_in_text, third = last["messages"]
    assert (asked["content"], asked_in_text["content"]) == ("Wait.", "")
    assert [call["id"] for call in asked["tool_calls"]] == ["first", "second"]
    assert asked["tool_calls"][0]["signature"] == "keep"
    assert [json.loads(call["function"]["arguments"]) for call in asked["tool_calls"]] == [
        {"a": 1, "b": 4},
        {},
    ]
    assert good == {"role": "tool", "content": "0.25", "tool_call_id": "first", "name": "divide"}
    assert (bad["tool_call_id"], bad["content"][:6], set(bad)) == ("second", "error:", set(good))
    assert (third["tool_call_id"], third["content"]) == (asked_in_text["tool_calls"][0]["id"], "1.5")
    assert result.traces[0]["metrics"] == {"tool_calls": 3, "tool_bad_calls": 1, "tool_errors": 1}


def test_a_call_that_gets_no_result_goes_back_as_text(ask):
    tool = {"name": "divide", "parameters": {"type": "object"}}
    calls = Reply(None, "tool_calls", {"tool_calls": [native("first", "")]})
    _, requests = ask(in_order(calls, "Done."), {"turns": [turn("a", tools=[tool]), turn("b")]})
    assert requests[0]["tools"] == [{"type": "function", "function": tool}]
    text = '<tool_call>\n{"name":"divide","arguments":{}}\n</tool_call>'
    assert requests[1]["messages"][1] == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("grammar", "field", "sent"),
    [
        ({"regex": "[0-9]+"}, "structured_outputs", {"regex": "[0-9]+"}),
        ({"lark": "start: /[0-9]/+"}, "structured_outputs", {"grammar": "start: /[0-9]/+"}),
        (
            {"json_schema": {"type": "integer"}},
            "response_format",
            {"type": "json_schema", "json_schema": {"name": "reply", "schema": {"type": "integer"}}},
        ),
    ],
)
def test_a_grammar_is_sent_and_a_server_that_ignores_it_is_noticed(ask, grammar, field, sent):
    result, requests = ask(prompt_of, asking("42"), asking("4.5"), env={"grammar": grammar}, status=1)
    assert requests[0][field] == sent
    assert result.outcomes == ["scored", "failed"]
    assert "does not hold replies to the grammar" in result.traces[1]["error"]


def test_the_key_is_sent_and_is_in_no_file_or_log_though_the_server_repeats_it(tmp_path, puppet):
    answers = {
        "reply": Reply(f"It is {KEY}", fields={"reasoning_content": KEY}),
        "500": Status(500, f"{'x' * 280} {KEY}"),
        "400": Status(400, {"detail": [KEY]}),
        "403": Status(403, json.dumps({"key": KEY}).replace("/", "\\/").encode()),
        "junk": Status(200, f"<p>{KEY}".encode()),
    }
    with LlmServer(lambda request: answers.get(prompt_of(request), "OK"), key=KEY) as server:
        model = {"url": server.url, "key_env": "TEST_KEY", "retries": 0}
        variables = {"TEST_KEY": KEY, "RUST_LOG": "roundpen_remote=trace,reqwest=trace,hyper_util=trace,info"}
        result = evaluate(
            tmp_path, model, {"plugin": puppet}, list(map(asking, answers)), variables=variables, status=1
        )
    assert result.outcomes == ["scored", "failed", "ungradable", "failed", "failed"]
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"0123456789" + b"abcdef" in data for data in written if not data.startswith(b"\0asm"))
    assert "sk-test" not in result.log + json.dumps(result.traces)


def test_no_key_is_sent_unasked_and_loopback_takes_no_proxy(tmp_path, puppet):
    with LlmServer(in_order("Hi")) as server, LlmServer(in_order("Hi")) as proxy:
        variables = {"OPENAI_API_KEY": KEY, "NO_PROXY": "", "no_proxy": ""}
        variables |= dict.fromkeys(["HTTP_PROXY", "http_proxy"], proxy.url.removesuffix("/v1"))
        evaluate(tmp_path, {"url": server.url}, {"plugin": puppet}, [{}], variables=variables)
    assert (set(server.authorizations), proxy.authorizations) == ({None}, [])


@pytest.mark.parametrize(
    ("model", "key", "remedy"),
    [
        ({}, None, "set `key_env`"),
        ({"key_env": "TEST_KEY"}, None, "`TEST_KEY` is not set"),
        ({"key_env": "TEST_KEY"}, "sk-wrong-key", "check the key in the environment variable `TEST_KEY`"),
        ({"key_env": "TEST_KEY"}, KEY + "\r\n", "line break"),
        ({"key_env": KEY}, None, "that `key_env` names"),
        ({"key_env": "TEST_KEY", "name": "scriptd"}, KEY, "did you mean `scripted`?"),
        ({"url": f"http://127.0.0.1/v1?key={KEY}"}, None, "as `key_env`"),
        ({"body": {"stream": True}}, None, "`body.stream`"),
    ],
)
def test_a_wrong_setting_is_found_before_the_run(tmp_path, puppet, model, key, remedy):
    with LlmServer(in_order("Hi"), key=KEY) as server:
        variables = {"TEST_KEY": key} if key else {}
        result = evaluate(tmp_path, {"url": server.url} | model, {"plugin": puppet}, [{}], 2, variables)
    assert remedy in result.log
    assert "sk-" not in result.log
    assert not server.requests


def test_a_name_is_needed_among_several_and_an_alias_is_tried(tmp_path, puppet):
    def answer(request):
        return "Hi" if request.get("model") in ("alias", None) else Status(404, "no such model")

    def run(server, status, **model):
        return evaluate(tmp_path, {"url": server.url} | model, {"plugin": puppet}, [{}], status)

    with LlmServer(answer, models=["small", "large"]) as server:
        assert "name one of `small`, `large`" in run(server, 2).log
        assert "has no model `lagre`; did you mean `large`?" in run(server, 2, name="lagre").log
        assert run(server, 0, name="alias").outcomes == ["scored"]
    with LlmServer(answer, models=None) as server:
        assert run(server, 0).outcomes == ["scored"]
    assert "cannot be reached" in run(server, 1, retries=0).log


def test_a_server_cannot_be_trained(tmp_path):
    with LlmServer(in_order("Hi")) as server:
        run_file = write_run_file(tmp_path / "run.toml", model={"url": server.url}, env=[LETTERS])
        assert "url" in roundpen("train", run_file, "--out", tmp_path / "run", status=2).stderr


@pytest.mark.parametrize("table", ["model", "llm.judge", "vllm"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("retires = 1", "line 2: unknown key `retires`; did you mean `retries`?"),
        ('timeout = "soon"', "line 2: `{}.timeout`: `soon` is not a time"),
    ],
)
def test_each_table_of_a_server_names_the_line_of_a_mistake(tmp_path, table, line, message):
    (tmp_path / "run.toml").write_text(f'[{table}]\n{line}\n[[env]]\nplugin = "reverse-text"\n')
    assert message.format(table) in roundpen("eval", tmp_path / "run.toml", status=2).stderr
