"""Every format, as the usual libraries write it, gives plugins the same rows."""

import csv
import datetime
import decimal
import gzip
import io
import json
import random

import pytest

from support.binary import roundpen, traces, write_rows
from support.hub import parquet

ROWS = [
    {"question": 'Is "1,5" a number;\nor\ttwo?', "answer": "025"},
    {"question": "é 🙂 \\frac{1}{2}", "answer": "[1,2]"},
    {"question": " padded ", "answer": ""},
]


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(rows, **dialect):
    written = io.StringIO()
    writer = csv.DictWriter(written, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


FILES = {
    "rows.jsonl": lambda rows: lines(rows).encode(),
    "rows.JSONL.gz": lambda rows: gzip.compress(lines(rows).encode()),
    "lines.json": lambda rows: lines(rows).encode(),
    "unnamed": lambda rows: lines(rows).encode(),
    "list.json": lambda rows: json.dumps(rows).encode(),
    "indented.json.gz": lambda rows: gzip.compress(json.dumps(rows, indent=2).encode()),
    "wrapped.json": lambda rows: json.dumps({"version": 1, "data": rows}, indent=1).encode(),
    "pandas.json": lambda rows: json.dumps(
        {name: dict(enumerate(row[name] for row in rows)) for name in rows[0]}
    ).encode(),
    "rows.csv": lambda rows: table(rows).encode(),
    "excel.csv": lambda rows: table(rows, delimiter=";").encode("utf-8-sig"),
    "titled.csv": lambda rows: ("My tasks\n\n" + table(rows, quoting=csv.QUOTE_ALL) + ",\n").encode(),
    "excel.tsv": lambda rows: table(rows, delimiter="\t").encode("utf-16"),
    "rows.parquet": lambda rows: parquet(rows, row_group_size=2),
    "zstd.parquet": lambda rows: parquet(rows, compression="zstd", data_page_version="2.0"),
    "rows.parquet.gz": lambda rows: gzip.compress(parquet(rows)),
}


def test_stray_quotes_in_tsv_join_no_rows(tmp_path, read):
    (tmp_path / "rows.tsv").write_text('text\tnote\n"Why\ta\nHow\tb\nIs it 5"\tc\n')
    assert [row["text"] for row in read("rows.tsv")] == ['"Why', "How", 'Is it 5"']


@pytest.mark.parametrize(
    ("written", "answers"),
    [
        ('question, answer\nq, "a, b" \nq, 5" nail\n', ["a, b", '5" nail']),
        ('question,answer\r\nq,"a\r\n\r\n""b"""\r\n\r\n,\r\n', ['a\n\n"b"']),
        ('\ufeff"question","answer"\nq,a\n\ufeff"question","answer"\nq,b', ["a", "b"]),
        ('question,answer\nq,"a" b\nq,"c"d"\nq,"open\nq,e\nq,"f"\n', ["e", "f"]),
    ],
    ids=["padded", "crlf", "joined", "stray"],
)
def test_csv_quotes_are_read_exactly_or_the_row_is_skipped(tmp_path, read, written, answers):
    (tmp_path / "rows.csv").write_bytes(written.encode())
    assert [row["answer"] for row in read({"path": "rows.csv", "max_skipped": 1})] == answers


@pytest.mark.parametrize("name", FILES)
def test_a_format_gives_the_rows_that_were_written(tmp_path, read, name):
    (tmp_path / name).write_bytes(FILES[name](ROWS))
    assert read(name) == ROWS


@pytest.mark.parametrize("name", FILES)
def test_score_reads_seeded_awkward_texts_in_a_format(tmp_path, name):
    draw = random.Random(name)
    pieces = [*"\",;|\t\n\\{}[]' #/", "NaN", "é", "ab", '""', "```"]
    texts = ["x" + "".join(draw.choices(pieces, k=draw.randrange(12))) + "y" for _ in range(200)]
    rows = [{"text": "t", "target": text, "output": texts[at - at % 2]} for at, text in enumerate(texts)]
    (tmp_path / name).write_bytes(FILES[name](rows))
    done = roundpen("score", "--reward", "reverse-text", "--field", "completion=output", tmp_path / name)
    found = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
    assert [row["detail"]["target"] for row in found] == texts
    assert [row["reward"] for row in found] == [row["target"] == row["output"] for row in rows]


def test_what_python_writes_for_missing_and_long_numbers(tmp_path, read):
    write_rows(tmp_path / "rows.jsonl", [{"a": float("nan"), "b": "NaN", "c": 10**30 + 1}])
    assert read("rows.jsonl") == [{"a": None, "b": "NaN", "c": 10**30 + 1}]


def test_a_cell_that_may_or_may_not_have_a_decimal_comma_needs_the_setting(tmp_path, command, read):
    (tmp_path / "rows.csv").write_text("question;answer\n-0,05;1.234,50\n1.250;1,2,3\n1,2;7\n")
    for said, cells in [
        (True, "-0.05 1234.50 1250 1,2,3 1.2 7"),
        (False, "-0,05 1.234,50 1.250 1,2,3 1,2 7"),
    ]:
        rows = read({"path": "rows.csv", "decimal_comma": said})
        assert [cell for row in rows for cell in row.values()] == cells.split()
    assert "line 3: `1.250` may be the number 1250" in command("eval", data="rows.csv", status=2).stderr
    (tmp_path / "rows.csv").write_text("answer;completion\n1,2;7\n")
    assert "--decimal-comma" in roundpen("score", "--reward", "math", tmp_path / "rows.csv", status=2).stderr


def test_parquets_types_become_json(tmp_path, read):
    same = {"int": -(2**62), "yes": True, "none": None, "nested": [{"a": [1.5, None]}], "empty": []}
    other = {"nan": float("nan"), "day": datetime.date(2024, 2, 1), "cost": decimal.Decimal("-0.50")}
    (tmp_path / "rows.parquet").write_bytes(parquet([same | other | {"bytes": b"\xff"}]))
    assert read("rows.parquet") == [same | {"nan": None, "day": "2024-02-01", "cost": -0.5, "bytes": "/w=="}]


def test_verls_layout_has_its_answer_brought_to_the_top(tmp_path, read):
    row = {
        "data_source": "openai/gsm8k",
        "prompt": [{"role": "user", "content": "2+2?"}],
        "reward_model": {"style": "rule", "ground_truth": "4"},
        "extra_info": {"split": "train", "index": 0},
    }
    (tmp_path / "train.parquet").write_bytes(parquet([row]))
    assert read("train.parquet") == [row | {"ground_truth": "4"}]


def test_fields_are_mapped_decoded_and_chosen(tmp_path, read):
    (tmp_path / "rows.csv").write_text('Q,golds,options,notes\nWhy?,"[""a"", ""b""]","[1, 2]",long\n')
    fields = {"question": "q", "answer": "golds[-1]"}
    data = {"path": "rows.csv", "fields": fields, "json": "options", "columns": ["options"]}
    assert read(data) == [{"options": [1, 2], "question": "Why?", "answer": "b"}]


def test_folders_globs_and_lists_name_several_files(tmp_path, read):
    for number, name in enumerate(["train/a.jsonl", "train/b.jsonl", "test/a.jsonl", "train/.hidden.jsonl"]):
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        write_rows(tmp_path / "set" / name, [{"n": number}])
    (tmp_path / "set/train/README.md").write_text("Not data")
    for data, numbers in [
        ("set", [0, 1]),
        ({"path": "set", "split": "test"}, [2]),
        ("set/**/a.jsonl", [2, 0]),
        (["set/train/*", "set/test"], [0, 1, 2]),
    ]:
        assert [row["n"] for row in read(data)] == numbers


def test_skipped_rows_are_counted_with_their_reasons(tmp_path, command):
    rows = [{"q": str(number), "a": None if number in (3, 5) else 1} for number in range(8)]
    (tmp_path / "rows.jsonl").write_text(lines(rows) + '{"q": "cut\n')
    data = {"path": "rows.jsonl", "fields": {"answer": "a"}}
    assert "`data.max_skipped = 0.34`" in command("eval", data=data, status=2).stderr
    done = command("eval", data=data | {"max_skipped": 0.34})
    assert done.metrics["eval/puppet/tasks"] == 6
    assert "3 of 9 rows" in done.stderr
    assert f"2 like {tmp_path}/rows.jsonl, line 4: `data.fields` names `a`, which has no value" in done.stderr
    assert f"1 at {tmp_path}/rows.jsonl, line 9: not valid JSON" in done.stderr
    assert "line 4" in command("eval", "env.data.strict=true", data=data, status=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.csv", b"PK\x03\x04...", "save it as CSV"),
        ("rows.csv", b"a,a\n1,2\n", "two columns are called `a`"),
        ("rows.csv", b"question,answer\n1,2,3\n", "line 2: the row has 3 cells"),
        ("rows.csv", b"question\na\nb\ncaf\xe9\n", "line 4: this is not UTF-8"),
        ("rows.csv", b"question,answer\n" + b'x","y\n' * 100_000, "double each quote"),
        ("rows.json", b'[{"a": 1}, {"a": 2}', "cut short"),
        ("rows.jsonl.gz", gzip.compress(lines(ROWS * 99).encode())[:-30], "cannot read"),
        ("rows.parquet", parquet(ROWS)[:-30], "damaged or cut short"),
        ("rows.parquet", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, command, name, content, message):
    (tmp_path / name).write_bytes(content)
    log = command("eval", data=name, status=2).stderr
    assert name in log
    assert message in log


@pytest.mark.parametrize(
    ("written", "answers", "said"),
    [
        ("a,2\nb,3.5\nTotal,5.5", "2 3.5", "line 4: the row sums up"),
        ('a,"1,000"\nb,3\nSubtotal,1003\nc,1\nd,2\nSum:,3\nGRAND TOTAL,"1,006"', "1,000 3 1 2", "3 like"),
        ("a,2\nb,3\nc,3\nAverage,2.67", "2 3 3", "line 5: the row sums up"),
        ("a,2\nb,3\nTotal of 2 and 3?,5", "2 3 5", None),
        ("a,2\nb,3\nTotal,latoT", "2 3 latoT", None),
        ("a,2\nb,3\nTotal,7", "2 3 7", "does not add up"),
        (",apples\na,2\nb,3", "2 3", "line 2: the row gives the units"),
        ("Unit of mass?,kg\na,2\nb,3", "kg 2 3", None),
    ],
    ids=range(8),
)
def test_totals_and_units_are_skipped_but_no_task_is(tmp_path, command, written, answers, said):
    (tmp_path / "rows.csv").write_text(f"question,answer\n{written}\n")
    done = command("eval", data="rows.csv")
    played = traces(done.run)
    assert [trace["task"]["answer"] for trace in played] == answers.split()
    assert [trace["task_id"] for trace in played] == [str(number) for number in range(len(played))]
    assert said in done.stderr if said else "warning" not in done.stderr


def test_latex_with_single_backslashes_is_neither_graded_nor_trained_on(tmp_path, read):
    rows = [r"one\ntwo\tthree", r"\\frac12", r"\frac12", r"2\times3", r"\sqrt2"]
    (tmp_path / "rows.jsonl").write_text("".join(f'{{"answer": "{it}", "completion": "1"}}\n' for it in rows))
    done = roundpen("score", "--reward", "qa", tmp_path / "rows.jsonl")
    assert r"rows.jsonl, line 3: `\frac` looks like LaTeX" in done.stderr
    assert ["double each backslash" in it for it in done.stdout.splitlines()] == [False] * 2 + [True] * 3
    assert len(read({"path": "rows.jsonl", "max_skipped": 1})) == 2


def test_a_plugin_gets_the_columns_of_a_table_as_it_declares_them(tmp_path):
    (tmp_path / "sized.py").write_text(
        "import roundpen_sdk as rp\n\n\n"
        "@rp.reward\n"
        "def sized(reply: str, size: int, slack: int = 0, *, strict: bool = True) -> float:\n"
        "    return float(abs(len(reply) - size) <= slack and strict is False)\n"
    )
    (tmp_path / "rows.csv").write_text("Size,SLACK,completion\n3,,abc\n2,,abc\n2,1,abc\n")
    done = roundpen(
        "score", "--reward", tmp_path / "sized.py", "--set", 'strict="false"', tmp_path / "rows.csv"
    )
    assert [json.loads(line)["reward"] for line in done.stdout.splitlines()] == [1, 0, 1]
