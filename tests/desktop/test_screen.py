"""The live adapter on a real screen: Xvfb, a Tk window and pyautogui."""

import json
import sys

import pytest
from PIL import Image

from support.binary import roundpen, traces
from support.llm_server import LlmServer, in_order
from support.machine import with_editor

NOTE = r"""
name: Save a draft, and then add a shopping list to it
setup:
  - rm -f note.txt
  - {type: create_file, parameters: {path: old/list.txt, content: "it's \\ here"}}
evaluate:
  - {check: file, path: note.txt, contains: milk}
  - {check: command, run: cat old/list.txt, expect: 'it''s \ here'}
milestones:
  - {name: Draft saved, check: command, run: cat note.txt, expect: draft}
  - {name: List saved, check: python, code: "print('milk' in open('note.txt').read())"}
  - {name: No litter, check: file, path: litter, exists: false}
"""
EDITOR, SAVE = "CLICK(x=0.5, y=0.3)", "CLICK(x=0.5, y=0.9)"
DRAFT = [EDITOR, 'TYPE(text="draft")', SAVE]
LIST = ['{"type": "type", "text": "\\nmilk", "x": 0.9, "y": 0.6}', 'KEY(key="Ctrl+S")', "DONE()"]
PATIENT = {"action_delay": 0.3, "stuck_threshold": 0}


@pytest.fixture
def editor(tmp_path):
    with with_editor(tmp_path / "machine") as machine:
        yield machine


def test_a_task_with_milestones_is_finished_and_replayed(editor, live_run_file, tmp_path):
    with LlmServer(in_order(*DRAFT, *LIST)) as policy:
        run_file = live_run_file([editor], NOTE, PATIENT, model={"url": policy.url})
        roundpen("eval", run_file, "--out", tmp_path / "run")
    [trace] = traces(tmp_path / "run")
    found = trace["rewards"][0]["metrics"]
    assert (editor.folder / "note.txt").read_text() == "draft\nmilk"
    # The first milestone no longer holds at the end, and the last held from the start.
    assert (trace["reward"], found["binary_score"], found["milestones_passed"]) == (1, 1, 2)
    pictures = list((tmp_path / "run/images").iterdir())
    assert len(pictures) > 3
    assert {Image.open(path).size for path in pictures} == {(640, 480)}
    assert json.loads(roundpen("replay", tmp_path / "run").stdout)["same"] == 1


def test_half_a_task_earns_its_milestones(editor, operate):
    trace = operate(editor, NOTE, *DRAFT, "DONE()", settings=PATIENT)
    assert (trace["reward"], trace["found"]["binary_score"]) == (0.5, 0)


def test_what_the_policy_writes_arrives_as_text(editor, operate):
    attack = "'); open('litter', 'w'); ('"
    texts = [attack, attack.replace("'", '"'), "C:\\new\\", "\n\"\"\" ''' {x} %s \\n\r\nimport os"]
    typed = [json.dumps({"type": "type", "text": text}) for text in texts]
    keys = [json.dumps({"type": "key", "key": key}) for key in [*texts, f"ctrl+{attack}", "'", '"', "\\"]]
    trace = operate(editor, NOTE, EDITOR, *typed, *keys, SAVE, "DONE()", settings=PATIENT | {"max_steps": 20})
    assert trace["outcome"] == "scored"
    assert (editor.folder / "note.txt").read_text() == "".join(texts).replace("\r", "") + "'\"\\"
    assert not (editor.folder / "litter").exists()


def test_the_pointer_leaves_a_corner_that_trips_the_fail_safe(editor, operate):
    editor.run([sys.executable, "-c", "import pyautogui; pyautogui.moveTo(0, 0)"]).check_returncode()
    task = {"name": "Save", "evaluate": [{"check": "file", "path": "note.txt"}]}
    assert operate(editor, task, SAVE, "DONE()", settings=PATIENT)["reward"] == 1
    assert len(editor.actions) == 2


def test_keys_without_effect_are_stuck_and_typing_is_not(editor, operate):
    replies = [EDITOR, *['TYPE(text="a")'] * 3, *['KEY(key="f9")'] * 3]
    trace = operate(editor, NOTE, *replies, settings={"action_delay": 0.3})
    assert (trace["found"]["stuck"], trace["found"]["steps"]) == (1, 6)
