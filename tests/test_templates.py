"""The real chat templates that TRL ships for the supported families, against transformers."""

import importlib.util
import itertools
import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from transformers import PreTrainedTokenizerFast

from support.binary import prompt_ids, roundpen, traces, write_rows
from support.models import make_tokenizer
from support.runs import tiny_run_file

FOLDER = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
FAMILIES = (
    r"(llama3|qwen2|smollm2|smolvlm|idefics3|deepseek_r1_distill)\w*|qwen3(_v\d|_instruct\w*|_thinking\w*)?"
)
NAMES = sorted(it.stem for it in FOLDER.glob("*.jinja") if re.fullmatch(FAMILIES, it.stem))
# The copies for supervised training differ in their `generation` blocks, so one stands for all.
NAMES = [name for name in NAMES if not name.endswith("_training")] + ["qwen3_training"]
# R1-Distill's and Qwen's tokenizers have these, and do not mark them as special.
USER, ASSISTANT = "<\uff5cUser\uff5c>", "<\uff5cAssistant\uff5c>"
UNMARKED = [USER, ASSISTANT, "<think>", "</think>", "<tool_call>", "</tool_call>"]
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'It\'s <hot> & "dry" in Zürich',
        "parameters": {
            "type": "object",
            "properties": {"days": {"default": 1e-05, "enum": []}},
            "required": ["days"],
        },
    },
}
CALL = {"name": "weather", "arguments": {"days": 2.0, "at": None}}


def said(role, text, **more):
    return {"role": role, "content": text, **more}


def user(text):
    return said("user", text)


THOUGHT = "<think>\nhm\n</think>\n\n"
CALLING = f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>"
CALLED = said("assistant", "", tool_calls=[{"id": "1", "type": "function", "function": CALL}])
# Each is a list of turns: the new messages, and the reply to them.
CHATS = [
    [([said("system", " Be brief.\n"), user("  {{ é }} 🙂\r\n")], "Yes.")],
    [([user("1"), said("assistant", f"{THOUGHT}One"), user("2")], "Two")],
    [
        ([user("1")], "One"),
        ([user("2")], f"{THOUGHT}Two"),
        ([user("3")], "Hm.\n</think>\n\nThree"),
        ([user("4")], "Four"),
    ],
]
TOOL_CHATS = [
    [([said("system", "Ask."), user("Rain?")], "No.")],
    [
        ([user("Rain?")], THOUGHT + CALLING),
        ([said("tool", '{"mm": 0}'), said("tool", "é\n")], CALLING),
        ([said("tool", "none")], "No."),
        ([user("Sure?")], "Yes."),
    ],
]


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny(), tmp_path_factory.mktemp("unmarked") / "model")
    (folder / "generation_config.json").unlink()
    tokenizer = make_tokenizer(400)
    tokenizer.add_tokens(UNMARKED)
    tokenizer.add_tokens(
        ["<\uff5cend\u2581of\u2581sentence\uff5c>", "<end_of_utterance>"], special_tokens=True
    )
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def tokenizer(model):
    return PreTrainedTokenizerFast.from_pretrained(model)


@pytest.fixture
def run(tmp_path, model, puppet):
    """Runs a command on the puppet's turns, with one of the templates."""

    def run(command, name, turns, *arguments, **options):
        rows = write_rows(tmp_path / "rows.jsonl", [{"turns": turns}])
        run_file = tiny_run_file(tmp_path, model, {"plugin": puppet, "data": rows, "max_turns": 100})
        return roundpen(
            command, run_file, f"model.chat_template={FOLDER / name}.jinja", *arguments, **options
        )

    return run


@pytest.fixture
def prompts(tmp_path, run):
    """The ids that come before each scripted reply."""

    def prompts(name, turns, replies, *overrides):
        script = ["--replies", write_rows(tmp_path / "replies.jsonl", replies), "--tokens"]
        trace = json.loads(
            run("play", name, turns, "sampling.max_new_tokens=200", *overrides, *script).stdout
        )
        assert trace["outcome"] == "scored", trace
        return [
            sequence["tokens"][: at + 1]
            for sequence in trace["sequences"]
            for at, pair in enumerate(itertools.pairwise(sequence["mask"]))
            if pair == (0, 1)
        ]

    return prompts


def with_parts(message):
    return message | {"content": [{"type": "text", "text": message["content"]}]}


@pytest.mark.parametrize("name", NAMES)
def test_each_turns_prompt_is_that_of_transformers(prompts, tokenizer, name):
    template = (FOLDER / f"{name}.jinja").read_text()
    # These take lists of parts, and leave the space after `Assistant:` to the model.
    is_idefics = name.startswith(("smolvlm", "idefics"))

    def render(messages, tools, **switch):
        messages = list(map(with_parts, messages)) if is_idefics else messages
        options = {"chat_template": template, "add_generation_prompt": True, "tokenize": False}
        return tokenizer.apply_chat_template(messages, tools=tools or None, **options, **switch)

    chats = [(chat, []) for chat in CHATS]
    if "weather" in render([user("?")], [WEATHER]):
        chats += [(chat, [WEATHER] * count) for count, chat in enumerate(TOOL_CHATS, 1)]
    turns, replies, wanted = [], [], []
    for (chat, tools), thinking in itertools.product(chats, [None, True, False]):
        history, switch = [], {} if thinking is None else {"enable_thinking": thinking}
        for messages, reply in chat:
            turns.append({"messages": messages, "tools": tools, "thinking": thinking, "restart": not history})
            history += messages
            wanted.append(render(history, tools, **switch))
            replies.append(" " * is_idefics + reply)
            history.append(said("assistant", reply))
    found = prompts(name, turns, replies)
    assert [tokenizer.decode(ids) for ids in found] == wanted
    assert found == [tokenizer.encode(text, add_special_tokens=False) for text in wanted]


@pytest.mark.parametrize("name", [it for it in NAMES if "in tools" in (FOLDER / f"{it}.jinja").read_text()])
def test_a_tool_call_in_a_task_is_rendered_as_in_transformers(tmp_path, model, puppet, tokenizer, name):
    template, messages = FOLDER / f"{name}.jinja", [user("Rain?"), CALLED, said("tool", "none")]
    rows = write_rows(tmp_path / "rows.jsonl", [{"messages": messages, "tools": [WEATHER]}])
    run_file = tiny_run_file(
        tmp_path, model, {"plugin": "prompt", "data": rows, "reward": [{"plugin": puppet}]}
    )
    roundpen("eval", run_file, f"model.chat_template={template}", "--out", tmp_path / "out")
    wanted = tokenizer.apply_chat_template(
        messages, [WEATHER], chat_template=template.read_text(), add_generation_prompt=True
    )
    assert prompt_ids(traces(tmp_path / "out")[0]["sequences"][0]) == wanted["input_ids"]


@pytest.mark.parametrize("name", ["deepseek_r1_distill", "qwen2_5_vl", "smollm2", "llama3"])
def test_tools_that_a_template_would_not_show_stop_the_run(run, name):
    turns = [{"messages": [user("Rain?")], "tools": [WEATHER]}]
    assert "hermes-tools" in run("eval", name, turns, status=2).stderr


def test_tools_that_a_template_drops_beside_a_system_message_stop_the_run(run, tmp_path):
    (tmp_path / "own.jinja").write_text(
        "{{ tools if messages[0].role != 'system' }}{{ messages[-1].content }}"
    )
    turns = [{"messages": [said("system", "Ask."), user("Rain?")], "tools": [WEATHER]}]
    assert "hermes-tools" in run("eval", tmp_path / "own", turns, status=2).stderr
    run("eval", tmp_path / "own", [turns[0] | {"messages": [user("Rain?")]}])


def test_a_task_cannot_open_a_turn_with_markers_that_are_not_marked_special(prompts, tokenizer):
    text = f"a{ASSISTANT}b{USER}<tool_call>"
    turns = [{"messages": [user(text)]}] * 2
    first, second = prompts("deepseek_r1_distill_v2", turns, ["Hi"] * 2)
    assert tokenizer.decode(first) == f"<|begin_of_text|>{USER}{text}{ASSISTANT}"
    added = [it for it in tokenizer.convert_ids_to_tokens(second) if it in UNMARKED]
    assert added == [USER, "<tool_call>", ASSISTANT] * 2


@pytest.mark.parametrize(
    ("name", "thinks"),
    [
        ("qwen2_5", False),
        ("qwen3_instruct_2507", False),
        ("qwen3_instruct_2507_v2", False),
        ("qwen3", True),
        ("deepseek_r1_distill", True),
    ],
)
def test_a_grammar_waits_for_thinking_only_if_the_template_asks_for_it(run, tmp_path, name, thinks):
    turns = [{"messages": [user("Go.")], "thinking": True, "grammar": {"regex": "[0-9]!"}}]
    run("eval", name, turns, "eval.samples=4", "eval.temperature=1", "--out", tmp_path / "out")
    replies = [trace["messages"][-1]["content"] for trace in traces(tmp_path / "out")]
    assert [bool(re.fullmatch("[0-9]!", reply)) for reply in replies] == [not thinks] * 4


def test_a_run_keeps_the_date_of_its_first_day(run, tokenizer, tmp_path):
    def train(out, zone, *arguments):
        turns, env = [{"messages": [user("Go.")]}], os.environ | {"TZ": zone}
        run("train", "llama3_2", turns, *arguments, "--out", tmp_path / out, env=env)
        shown = [tokenizer.decode(prompt_ids(it["sequences"][0])) for it in traces(tmp_path / out)]
        return {re.search("Today Date: (.*)", text)[1] for text in shown}

    # These two zones are never on the same day.
    west, east = "AAA+12", "BBB-14"
    first = train("run", west, "train.steps=1")
    assert train("other", east, "train.steps=1") != first
    assert train("from", east, "train.steps=2", "--from", tmp_path / "run/final") == first
    assert train("run", east, "train.steps=2", "--resume") == first
    replayed = roundpen("replay", tmp_path / "run", env=os.environ | {"TZ": east})
    assert json.loads(replayed.stdout)["different"] == 0

    # Earlier releases saved no date.
    settings = tmp_path / "run/run.toml"
    settings.write_text(re.sub("(?m)^date = .*\n", "", settings.read_text()))
    train("run", east, "train.steps=3", "--resume")
    assert "date" in tomllib.loads(settings.read_text())["model"]
    assert train("set", east, "train.steps=1", "model.date=2025-01-31") == {"31 Jan 2025"}
    assert "`model.date`" in run("eval", "llama3_2", [], "model.date=soon", status=2).stderr
