"""Tools, in the templates and the call syntaxes of real models."""

import json
import runpy
import shutil
import sys

import pytest
from transformers import PreTrainedTokenizerFast
from transformers.utils import get_json_schema

from support.binary import ROOT, roundpen, write_rows
from support.runs import tiny_run_file

CALCULATOR = ROOT / "examples/plugins/calculator.py"
TIMES = {"a": 123, "operation": "*", "b": 456}
MINUS = {"a": 56088, "operation": "-", "b": 789}
BY_ZERO = {"a": 1, "operation": "/", "b": 0}


def qwen(*calls):
    written = (json.dumps({"name": "calculate", "arguments": call}) for call in calls)
    return "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in written)


def llama(*calls):
    return "; ".join(json.dumps({"name": "calculate", "parameters": call}) for call in calls)


@pytest.fixture
def calculate(episode, tmp_path):
    data = write_rows(tmp_path / "tasks.jsonl", [{"question": "What is 123 * 456 - 789?", "answer": 55299}])
    return lambda *replies, **options: episode(CALCULATOR, *replies, data=data, **options)


@pytest.fixture
def schema(monkeypatch):
    """As transformers makes it of the same function."""
    monkeypatch.syspath_prepend(ROOT / "sdk/python")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return get_json_schema(runpy.run_path(CALCULATOR)["Calculator"]().calculate)


@pytest.mark.parametrize(
    ("name", "write", "first"),
    [("qwen2_5", qwen, [TIMES, BY_ZERO]), ("qwen3", qwen, [TIMES, BY_ZERO]), ("llama3_1", llama, [TIMES])],
)
def test_three_turns_give_the_ids_of_transformers(calculate, schema, tiny, data, name, write, first):
    template = data / f"templates/{name}.jinja"
    model = {"name": tiny(), "chat_template": template}
    trace = calculate(
        write(*first), write(MINUS), "It is 55299.", tables={"model": model}, arguments=["--tokens"]
    )
    assert (trace["reward"], len(trace["turns"])) == (1, 3)

    def turn(calls, results):
        calls = [{"type": "function", "function": {"name": "calculate", "arguments": call}} for call in calls]
        answers = [{"role": "tool", "content": result} for result in results]
        return [{"role": "assistant", "content": "", "tool_calls": calls}, *answers]

    results = ["56088", "error: division by zero"][: len(first)]
    messages = [trace["messages"][0], *turn(first, results), *turn([MINUS], ["55299"])]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(tiny())
    wanted = tokenizer.apply_chat_template(
        messages, tools=[schema], chat_template=template.read_text(), add_generation_prompt=True
    )["input_ids"]
    (sequence,) = trace["sequences"]
    before_last_reply = sequence["tokens"][: -trace["turns"][2]["tokens"]]
    assert tokenizer.decode(before_last_reply) == tokenizer.decode(wanted)
    assert before_last_reply == wanted
    trained = [token for token, mask in zip(sequence["tokens"], sequence["mask"], strict=True) if mask]
    assert (
        tokenizer.decode(trained, skip_special_tokens=True) == write(*first) + write(MINUS) + "It is 55299."
    )


@pytest.mark.parametrize(
    "reply",
    [
        "Let me see.\n" + qwen(TIMES, MINUS),
        f"<think>{qwen(BY_ZERO)}</think>{qwen(TIMES, MINUS)}",
        llama(TIMES, MINUS),
        "<|python_tag|>" + llama(TIMES, MINUS),
        "".join(f"<function=calculate>{json.dumps(call)}</function>" for call in (TIMES, MINUS)),
    ],
)
def test_several_calls_in_one_reply_are_answered_in_order(calculate, reply):
    messages = calculate(reply, "55299")["messages"]
    assert [(it["role"], it["content"]) for it in messages[2:4]] == [("tool", "56088"), ("tool", "55299")]
    assert len(messages) == 5


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (qwen(TIMES | {"operation": "^"}), "operation"),
        (qwen(TIMES | {"c": 1}), "`c`"),
        (qwen({"a": 1, "operation": "+"}), "`b`"),
        (qwen([1, 2]), "object"),
        ('<tool_call>{"name": "calculate", "arguments": {', "JSON"),
    ],
)
def test_a_bad_call_goes_back_to_the_policy_and_is_counted(calculate, reply, said):
    trace = calculate(reply, "55299")
    assert trace["messages"][2]["role"] == "tool"
    assert said in trace["messages"][2]["content"]
    assert (trace["outcome"], trace["metrics"]["tool_bad_calls"]) == ("scored", 1)


def test_a_template_without_tools_is_refused_and_can_be_given_them(calculate, tiny, tmp_path):
    model = shutil.copytree(tiny(), tmp_path / "model")
    template = "{% for it in messages %}{{ it.role }}: {{ it.content }}<|im_end|>{% endfor %}assistant: "
    (model / "chat_template.jinja").write_text(template)
    run_file = tiny_run_file(tmp_path, model, {"plugin": CALCULATOR, "data": tmp_path / "tasks.jsonl"})
    assert '"hermes-tools"' in roundpen("train", run_file, "--out", tmp_path / "run", status=2).stderr
    assert not (tmp_path / "run").exists()
    roundpen("train", run_file, "model.chat_template=hermes-tools", "--out", tmp_path / "run")
    assert (tmp_path / "run/final/chat_template.jinja").read_text() == template

    tables = {"model": {"name": model, "chat_template": "hermes-tools"}}
    trace = calculate(qwen(TIMES), qwen(MINUS), "It is 55299.", tables=tables, arguments=["--tokens"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(model / "tokenizer.json"))
    (sequence,) = trace["sequences"]
    shown = tokenizer.decode(sequence["tokens"])
    assert trace["reward"] == 1
    assert shown.startswith("system: You can call these tools:\n<tools>\n")
    assert "user: <tool_response>\n56088\n</tool_response>" in shown
