"""`roundpen score`: order, broken rows, and the summary."""

import json

import pytest

from more_cases import triple
from support.binary import roundpen, write_rows


def results(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_results_keep_their_order_and_a_broken_row_spoils_no_other(tmp_path):
    slow, wrong = triple("    sum(range(10**6))\n    return 3 * n"), triple("    return 0")
    lines = [
        json.dumps(slow).encode(),
        b"{broken",
        b"",
        b'{"prompt": "x"}',
        b"\xff",
        b"[" * (33 << 20),
        json.dumps(wrong).encode(),
    ]
    (tmp_path / "rows.jsonl").write_bytes(b"\n".join(lines))
    done = roundpen("score", "--reward", "code-tests", "--jobs", 4, tmp_path / "rows.jsonl")
    assert [result["reward"] for result in results(done)] == [1, None, None, None, None, 0]
    assert all(f"rows.jsonl, line {line}: " in done.stderr for line in (2, 4, 5, 6))
    assert "line 4: the row has no `completion`" in results(done)[2]["detail"]["error"]


def test_the_summary_has_pass_at_k_over_the_completions_of_each_task(tmp_path):
    def row(task, right):
        return {"task_id": task, "text": "ab", "target": "ba", "completion": "ba" if right else "ab"}

    rows = [row("a", False)] * 3 + [row("b", False)] * 4 + [row("a", True)]
    log = roundpen("score", "--reward", "reverse-text", "-", input="\n".join(map(json.dumps, rows))).stderr
    assert "8 rows, mean reward 0.1250" in log
    assert all(f"{line} over 2 tasks" in log for line in ["pass@1 0.1250", "pass@2 0.2500", "pass@4 0.5000"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them_score_the_same(tmp_path, encoding):
    rows = write_rows(tmp_path / "rows.jsonl", [triple("    return 3 * n"), triple("    return 'é'")])
    clean = results(roundpen("score", "--reward", "code-tests", rows))
    untidy = (
        rows.read_text()
        .replace("\n", "\r\n\r\n")
        .replace('"completion"', '"Completion"')
        .replace('"test"', '"TEST"')
    )
    rows.write_bytes(untidy.encode(encoding))
    found = results(roundpen("score", "--reward", "code-tests", rows))
    assert [(it["reward"], it["detail"]) for it in found] == [(it["reward"], it["detail"]) for it in clean]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "tiem=2"], "did you mean `time`?"),
        (["--set", "time=soon"], "is not a time"),
        (["--set", "memory=8GiB"], "`limits.code_memory`"),
        (["--set", "time=1ns"], "even an empty program"),
        (["--limit", "fule=1"], "did you mean `fuel`?"),
        (["--packages", "absent"], "cannot open the folder of packages"),
    ],
)
def test_a_wrong_option_stops_before_any_row(tmp_path, options, message):
    done = roundpen(
        "score", "--reward", "code-tests", *options, write_rows(tmp_path / "rows", [triple("")]), status=2
    )
    assert (message in done.stderr, done.stdout) == (True, "")
