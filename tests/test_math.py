import re

import pytest

from support import costly_math
from support.binary import read_rows, roundpen, write_rows, write_run_file
from support.scoring import misjudged, play, rewards, score

TASK = {"problem": "What is 2 + 3?", "answer": 5}
STRICT = {"format": "transcript", "extract": "tags", "wrong_reward": -1}


@pytest.mark.parametrize(
    ("name", "disputed"),
    [("hard_cases", []), ("equivalence_pairs", ["1,22"]), ("gsm8k_outputs", []), ("math_outputs", [])],
)
def test_verdicts_agree_with_the_labels(data, name, disputed):
    rows = read_rows(data / f"math/{name}.jsonl")
    results = zip(rows, score("math", rows), strict=True)
    assert [row["gold"] for row, result in results if result["reward"] != row["expected"]] == disputed


def test_reported_cases():
    assert misjudged("math") == []


def last_box(solution):
    rest, depth = solution.rsplit(r"\boxed{", 1)[1], 1
    for at, character in enumerate(rest):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return rest[:at]


@pytest.mark.parametrize(
    ("name", "answer", "misses"),
    [
        ("gsm8k_test", lambda row: row["answer"].split("#### ")[1], 0),
        ("math500", lambda row: row["answer"], 0),
        ("aime24", lambda row: row["answer"], 0),
        ("amc23", lambda row: int(row["answer"]), 0),
        ("minerva_math", lambda row: last_box(row["solution"]), 0),
        ("olympiadbench", lambda row: row["final_answer"][0], 0),
    ],
)
def test_a_gold_answer_equals_itself_and_not_one_more(data, name, answer, misses):
    rows = read_rows(data / f"math/{name}.jsonl")

    def paid(before):
        boxed = [row | {"completion": rf"So \boxed{{{before}{answer(row)}}}."} for row in rows]
        return sum(result["reward"] == 1 for result in score("math", boxed))

    assert (len(rows) - paid(""), paid("1 + ")) == (misses, 0)


@pytest.mark.parametrize(
    ("name", "column"),
    [("gsm8k_test", "answer"), ("math500", "solution"), ("aime24", "solution"), ("minerva_math", "solution")],
)
def test_a_whole_solution_earns_its_own_answer(data, name, column):
    rows = [row | {"completion": row[column]} for row in read_rows(data / f"math/{name}.jsonl")]
    results = zip(rows, score("math", rows), strict=True)
    assert [row["completion"][-80:] for row, result in results if result["reward"] != 1] == []


def test_costly_replies_are_wrong_at_a_bounded_cost():
    rows = costly_math.rows()
    for row, result in zip(rows, score("math", rows), strict=True):
        assert (result["outcome"], result["reward"]) == ("scored", 0), row["name"]
        assert result["fuel"] < 300_000_000, row["name"]


def test_gold_answers_are_read_in_the_layouts_of_the_public_sets():
    rows = [
        {"Gold": "5", "answer": "6"},
        {"final_answer": ["$5$"], "solution": "6"},
        {"final_answer": "['$5$']"},
        {"answer": 5.0},
        {"answer": "2 + 3 = <<2+3=5>>5\r\n#### 5"},
        {"reward_model": {"ground_truth": "5"}},
        {"solution": r"It is $\boxed{5}$, and not 6."},
    ]
    assert {result["reward"] for result in score("math", [row | {"completion": "5"} for row in rows])} == {1}
    assert rewards("math", {"answer": ["1", "2"]}, [r"\boxed{2, 1}", r"\boxed{1}"]) == [1, 0]
    assert rewards("math", {"answer": "[1, 2]"}, [r"\boxed{[1,2]}", r"\boxed{2, 1}"]) == [1, 0]
    assert rewards("math", {"answer": 10**30 + 1}, [str(10**30 + 1), str(10**30)]) == [1, 0]


def test_a_row_without_a_readable_gold_answer_is_ungradable():
    golds = [None, "", [], r"\frac{1}{", {"a": 1}]
    rows = [{"answer": gold, "solution": "1", "completion": r"\boxed{1}"} for gold in golds]
    assert {(result["outcome"], result["reward"]) for result in score("math", rows)} == {("ungradable", None)}


def test_a_problem_in_nemo_gyms_layout_is_read(tmp_path):
    request = {"input": [{"role": "user", "content": "2 + 3? (A) 4 (B) 5 (C) 6"}]}
    trace = play(tmp_path, "math", {"responses_create_params": request, "expected_answer": "5"}, r"\boxed{B}")
    assert (trace["messages"][0]["content"], trace["reward"]) == (request["input"][0]["content"], 1)


def test_an_unreadable_gold_answer_is_reported_before_anything_is_sampled(tmp_path, tiny):
    rows = [TASK | {"problem": f"Problem {number}"} for number in range(9)]
    rows[4]["answer"] = r"\frac{1}{"
    env = {"plugin": "math", "data": write_rows(tmp_path / "rows.jsonl", rows)}
    run_file = write_run_file(tmp_path / "run.toml", model={"name": tiny()}, env=[env])
    log = roundpen("train", run_file, "--dry-run").stderr
    assert re.search(r"rows.jsonl\D+5\b.*`answer` has braces that do not match", log)


def test_strict_tags_want_a_box_inside_them():
    right = [r"hm </think> <answer>\boxed{5}</answer>", "hm <answer>So\n\\boxed{5}"]
    wrong = [
        r"\boxed{5}</think>",
        r"</think>\boxed{5}<answer>5</answer>",
        r"</think><answer></answer>\boxed{5}",
        "",
    ]
    assert rewards("math", TASK, right + wrong, **STRICT) == [1, 1, -1, -1, -1, -1]
    assert rewards("math", TASK, [r"\boxed{5}", "#### 5"], extract="boxed") == [1, 0]
    assert rewards("math", TASK, [r"\boxed{5}", r"</think>\boxed{5}"], use_thinking=True) == [0, 1]


def test_the_problem_repeated_is_no_answer():
    row = {"problem": r"Is the larger of 3 and 4 equal to \boxed{4}?", "answer": 4}
    assert rewards("math", row, [row["problem"], row["problem"] + " It is 4."]) == [0, 1]


def test_the_expression_to_compute_is_no_answer():
    row = {"problem": r"Compute $12 \cdot 13$.", "answer": 156}
    assert rewards("math", row, [r"\boxed{13 \times 12}", r"\boxed{12 \cdot 13 = 156}"]) == [0, 1]


def test_the_transcript_ends_inside_the_thinking(tmp_path):
    trace = play(tmp_path, "math", TASK, r" 2 + 3 </think> <answer>\boxed{5}", **STRICT)
    assert re.fullmatch(
        r".*<answer>.*\nUser: .*\n\nWhat is 2 \+ 3\?\nAssistant: <think>", trace["messages"][0]["content"]
    )
    assert trace["reward"] == 1


def test_a_chat_keeps_its_own_instruction(tmp_path):
    asked = play(tmp_path, "math", TASK, "5", system="Be brief.")["messages"]
    assert [message["content"][:16] for message in asked] == ["Be brief.", "What is 2 + 3?\n\n", "5"]
    verl = {
        "prompt": [{"role": "user", "content": "2 + 3, after ####"}],
        "reward_model": {"ground_truth": "5"},
    }
    trace = play(tmp_path, "math", verl, "#### 5")
    assert (trace["messages"][0]["content"], trace["reward"]) == ("2 + 3, after ####", 1)
