"""Where a reply's thinking ends, which the host decides for every plugin."""

import json

import pytest

from support.binary import ROOT, roundpen, traces, write_rows
from support.llm_server import LlmServer, Reply
from support.runs import tiny_run_file, train_tiny
from support.scoring import rewards
from support.served import evaluate

CODE = "```python\ndef f(x):\n    return 2 * x\n```"
RIGHT = {
    "math": ({"answer": "18"}, r"\boxed{18}"),
    "qa": ({"answer": "Paris"}, "<answer>Paris</answer>"),
    "code-tests": ({"test_list": ["assert f(2) == 4"]}, CODE),
    "reverse-text": ({"text": "abc", "target": "cba"}, "cba"),
}
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
# A thought, and then an answer.
ENDED = [
    "<think>{}</think>{}",
    "{}\n</think>\n\n{}",
    "<THINKING>{}</THINKING> {}",
    "[THINK]{}[/THINK]{}",
    "<think>a</think><think>{}</think>{}",
    ANALYSIS + "{}" + FINAL + "{}",
]
UNFINISHED = ["<think>{}", "<think>a</think><think>{}", "[THINK]{}", ANALYSIS + "{}"]
CALL = '<tool_call>{"name": "calculate", "arguments": {"a": 1, "operation": "+", "b": 2}}</tool_call>'


@pytest.mark.parametrize("plugin", RIGHT)
def test_every_built_in_grades_the_answer_alone(plugin):
    row, right = RIGHT[plugin]
    assert rewards(plugin, row, [form.format("Hm.", right) for form in ENDED]) == [1] * len(ENDED)
    thought = [form.format(right, "") for form in ENDED + UNFINISHED]
    assert rewards(plugin, row, thought) == [0] * len(thought)
    opened = row | {"starts_thinking": True, "cut_off": True}
    assert rewards(plugin, opened, [right, f"Hm.</think>{right}"]) == [0, 1]


def test_a_tag_in_a_programs_string_is_no_end_of_thinking():
    code = "```python\ndef f(x):\n    return x.split('</think>')[-1]\n```"
    row = {"test_list": ["assert f('a</think>b') == 'b'"]}
    assert rewards("code-tests", row, [code, f"<think>Hm.</think>{code}"]) == [1, 1]


@pytest.fixture(params=["", "<think>\n"], ids=["plain", "opened"])
def template(request, tmp_path):
    """Its file, and whether it opens the thinking."""
    turns = "{% for it in messages %}{{ it.content }}<|im_end|>{% endfor %}"
    (tmp_path / "chat.jinja").write_text(turns + "{{ " + json.dumps(request.param) + " }}")
    return tmp_path / "chat.jinja", bool(request.param)


def test_sampled_text_is_thinking_if_the_template_has_opened_that(tmp_path, tiny, template):
    file, opens = template
    run = train_tiny(tmp_path, tiny(), f"model.chat_template={file}")
    assert any(it["reward"] for it in traces(run)) != opens
    assert json.loads(roundpen("replay", run).stdout)["different"] == 0


def test_a_draft_is_not_paid_if_the_template_has_opened_the_thinking(tmp_path, tiny, template):
    file, opens = template
    rows = write_rows(tmp_path / "rows.jsonl", [RIGHT["code-tests"][0] | {"text": "Double it."}])
    run_file = tiny_run_file(tmp_path, tiny(), {"plugin": "code-tests", "data": rows})
    replies = ["--replies", write_rows(tmp_path / "replies.jsonl", [CODE]), "--tokens"]
    trace = json.loads(roundpen("play", run_file, f"model.chat_template={file}", *replies).stdout)
    assert trace["reward"] == (not opens)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        (Reply(f"Perhaps {CALL} or", "length"), 0),
        (Reply(f"{ANALYSIS}Perhaps {CALL}{FINAL}3"), 0),
        (Reply(f"Perhaps {CALL}</think>{CALL}"), 1),
        (
            Reply(
                f"{ANALYSIS}Add.<|end|><|start|>assistant<|channel|>commentary to=functions.calculate "
                '<|constrain|>json<|message|>{"a": 1, "operation": "+", "b": 2}'
            ),
            1,
        ),
    ],
)
@pytest.mark.slow
def test_a_call_that_is_only_considered_is_not_run(tmp_path, reply, calls):
    env = {"plugin": ROOT / "examples/plugins/calculator.py", "max_turns": 1}
    with LlmServer(lambda _: reply) as server:
        task = {"question": "1 + 2?", "answer": 3}
        played = evaluate(tmp_path, {"url": server.url}, env, [task], sampling={"thinking": True})
    assert len(played.traces[0]["turns"][0].get("tool_calls", [])) == calls


@pytest.mark.parametrize(
    ("plugin", "action"), [("desktop", "DONE()"), ("workflow", "<action>finish</action>")]
)
def test_a_parser_finds_no_action_in_thinking(plugin, action):
    rows = [{"completion": form.format(action, "")} for form in ENDED + UNFINISHED]
    rows += [{"completion": action, "starts_thinking": True, "cut_off": True}]
    rows += [{"completion": form.format("Hm.", action)} for form in ENDED]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    results = roundpen("parse", "--parser", plugin, "-", input=lines).stdout.splitlines()
    found = [bool(json.loads(line).get("action")) for line in results]
    assert found == [False] * (len(rows) - len(ENDED)) + [True] * len(ENDED)
