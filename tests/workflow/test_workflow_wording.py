"""A run file gives the messages of the policy, the executor and the judge to the byte."""

import json
import re

import pytest

from support.binary import roundpen, write_rows, write_run_file
from support.llm_server import LlmServer, Reply, in_order, prompt_of
from support.workflows import SUM, add, asker, executor, fenced, play

ROW = SUM | {"problem": " What is {6} times 7?\n"}
CHOICE = {"question": "Who?", "choices": ["Ann", "Bo"], "answer": "A", "context": "Ann did."}
CODE = {"source": "code", "problem": "Write f.", "test": "assert f(1)\nassert f(2)", "entry_point": "f"}


def messages(request):
    return [(it["role"], it["content"]) for it in request["messages"]]


def test_each_message_is_as_the_run_file_says(tmp_path):
    wording = {
        "problem": "{written}",
        "custom": "{prompt}|{problem}|{input} ",
        "executor_system": "Work.",
        "judge_system": "Judge.",
        "judge": "{truth_text} = {answer_text}?",
        "state": "\n{ids} {count}/{distinct}\n{feedback}",
        "feedback": "({lines})",
        "feedback_lines": "{status}{message}{outcome}",
        "message_line": " {text}",
        "result_line": " -> {text}",
        "added": "+{node}",
        "unknown_operator": "No {text}.",
    }
    settings = {"system": " Build.\n", "template": "{round}:{problem}{state}\n", "wording": wording}
    with LlmServer(lambda _: "41") as server:
        llm = {name: {"url": server.url} for name in ("executor", "judge")}
        trace = play(
            tmp_path, ROW, llm, add("Custom", "Guess", "Guess"), settings=settings | {"max_rounds": 3}
        )
    problem, state = ROW["problem"], "\nnode_0 1/1\n"
    turns = [f"1:{problem}\n", f"2:{problem}{state}(Success +Custom -> 41)\n"]
    turns += [f"3:{problem}{state}(Failed No Guess.)\n"]
    assert [it for it in messages(trace) if it[0] != "assistant"] == [
        *(message for turn in turns for message in [("system", " Build.\n"), ("user", turn)]),
        ("user", "(Failed No Guess.)"),
    ]
    assert [messages(request) for request in server.requests] == [
        [("system", "Work."), ("user", f"Take care.|{problem}| ")],
        [("system", "Judge."), ("user", "42 = 41?")],
    ]


@pytest.mark.parametrize("row", [SUM, CHOICE, CODE])
def test_no_word_is_left_when_every_text_is_replaced(tmp_path, row):
    listed = json.loads(roundpen("plugin", "check", "workflow", "--json").stdout)["settings"]["properties"]

    def placeholders(schema):
        return "§" + " ".join(re.findall(r"\{\w+\}", schema["default"]))

    wording = {key: placeholders(schema) for key, schema in listed["wording"]["properties"].items()}
    wording |= {"problem": "{options}{context}", "judge": "§", "feedback": "{lines}"}
    settings = {"template": placeholders(listed["template"]), "wording": wording, "max_rounds": 40}
    operators = ["Plan", "Decompose", "Custom", "Programmer", "Test", "Review", "Verify", "Revise"]
    both = "<action>add</action><structure>parallel</structure><operators>Custom,AnswerGenerate</operators>"
    replies = [
        "",
        "",
        "<action>finish</action>",
        "<action>delete</action><target>7</target>",
        *add(*operators),
    ]
    replies += [
        both,
        "7",
        "77777",
        "77777",
        *add("ScEnsemble", "Aggregate", "Format"),
        "<action>finish</action>",
    ]
    with LlmServer(lambda _: "7") as server:
        trace = play(tmp_path, row, {"executor": {"url": server.url}}, replies, settings=settings)
    texts = [text for role, text in messages(trace) if role == "user"] + [*map(prompt_of, server.requests)]
    own = {*operators, "AnswerGenerate", "ScEnsemble", "Aggregate", "Format", "Take", "care", "Ann", "did"}
    words = set(re.findall(r"[A-Za-z]{3,}", " ".join(texts)))
    of_python = {"NameError", "solve", "assert", "numpy", "sortedcontainers"}
    assert words - own - of_python == {"node"}
    assert len(server.requests) >= 8


def test_an_unknown_key_is_refused(tmp_path):
    env = {"plugin": "workflow", "data": write_rows(tmp_path / "tasks.jsonl", [SUM])}
    run_file = write_run_file(tmp_path / "run.toml", env=[env | {"settings": {"wording": {"plans": ""}}}])
    assert "the nearest is `plan`" in roundpen("play", run_file, status=2).stderr


def test_programmer_is_told_the_packages_that_it_has(tmp_path):
    for path in ("packages/abacus/__init__.py", "packages/abacus-1.dist-info/METADATA", "packages/rod.py"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("ANSWER = 42")
    code = fenced("import abacus\ndef solve():\n    return abacus.ANSWER")
    with LlmServer(executor(Programmer=code)) as server:
        grants = {"models": ["executor"], "packages": tmp_path / "packages"}
        assert play(tmp_path, SUM, {"executor": {"url": server.url}}, grants=grants)["reward"] == 1
    [request] = [prompt_of(it) for it in server.requests if asker(it) == "Programmer"]
    assert request.endswith("these packages: abacus, numpy, rod, sortedcontainers.")


def test_a_judge_that_is_cut_off_gets_more_tokens(tmp_path):
    thinking = Reply("", "length", {"reasoning_content": "INCORRECT, unless"})
    with LlmServer(executor("41")) as server, LlmServer(in_order(thinking, "CORRECT")) as judge:
        assert (
            play(tmp_path, SUM, {"executor": {"url": server.url}, "judge": {"url": judge.url}})["reward"] == 1
        )
    assert [it["max_tokens"] for it in judge.requests] == [256, 4096]
