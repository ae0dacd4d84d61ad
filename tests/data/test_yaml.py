"""YAML as a format of tasks, for any environment."""

import json

import pytest

from support.binary import roundpen, write_rows, write_run_file

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture
def first_task(tmp_path):
    def first_task(content, *options, status=0):
        (tmp_path / "t.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        run_file = write_run_file(tmp_path / "run.toml", env=[{"plugin": "qa", "data": "t.yaml"}])
        script = write_rows(tmp_path / "replies.jsonl", ["x"])
        done = roundpen("play", run_file, "--replies", script, *options, status=status)
        return done.stderr if status else json.loads(done.stdout, parse_float=str)["task"]

    return first_task


def test_scalars_keep_their_spelling(first_task):
    task = first_task(
        "question: |\n  a\n  b\nanswer: 007\nmore: [1.10, no, True, true, ~, 1e3, '5', !!str 6, -2]\n"
    )
    more = ["1.10", "no", "True", True, None, "1e3", "5", "6", -2]
    assert task == {"question": "a\nb\n", "answer": "007", "more": more}


@pytest.mark.parametrize(
    "content",
    [
        "- &first {question: a, answer: b}\n- <<: *first\n  question: c\n",
        "question: a\nanswer: b\n---\n# The second\nquestion: c\nanswer: b\n---\n",
        "tasks:\r\n\r\n  - question: a\r\n    answer: b\r\n  - question: c\r\n    answer: b".encode("utf-16"),
    ],
)
def test_rows_may_be_a_list_or_documents(first_task, content):
    assert first_task(content, "--task", 1) == {"question": "c", "answer": "b"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("question: a\nanswer: b\nanswer: c\n", "line 3: `answer` is there twice"),
        ('question: a\nanswer: "C:\\q"\n', "line 2, column"),
        ("just words\n", "line 1: this is not a task"),
        ("a: " + "[" * 200 + "]" * 200, "over 128 levels"),
        (BOMB, "aliases add over 32 MiB"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused_at_its_place(first_task, content, said):
    log = first_task(content, status=2)
    assert "t.yaml" in log
    assert said in log
