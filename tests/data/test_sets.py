"""Training tasks and eval sets: their order, their split, their scores, and what is said of them."""

import math
import statistics

import pytest

from support.binary import metrics, read_rows, traces, write_rows


def questions(numbers):
    return [{"question": f"Is {number} prime?", "id": number} for number in numbers]


def ids(run, **wanted):
    return [int(trace["task_id"]) for trace in traces(run, sample=0, **wanted)]


@pytest.fixture(autouse=True)
def rows(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", questions(range(20)))


def test_the_order_of_two_passes(command):
    def passes(shuffle, seed=1):
        done = command(
            "train", "train.prompts_per_step=40", f"seed={seed}", data="rows.jsonl", shuffle=shuffle
        )
        first, second = ids(done.run)[:20], ids(done.run)[20:]
        assert sorted(first) == sorted(second) == list(range(20))
        return first, second

    assert passes("never") == (list(range(20)),) * 2
    first, second = passes("each-pass")
    assert sorted(first) != first != second
    assert passes("once") == (first, first) != passes("once", seed=2)


def test_held_out_problems_are_never_trained_on_and_depend_on_no_order_or_seed(rows, command):
    held = ids(command("eval", data="rows.jsonl", held_out=0.25).run)
    assert len(set(held)) == 5
    copies = [{"question": row["question"].upper(), "id": 100 + row["id"]} for row in questions(range(20))]
    write_rows(rows, questions(range(20))[::-1] + copies)
    done = command("train", "seed=9", "train.prompts_per_step=30", data="rows.jsonl", held_out=5)
    assert ids(done.run, split="puppet", step=0) == held
    assert {number % 100 for number in ids(done.run, split="train")} == set(range(20)) - set(held)
    assert "5 rows repeat a held-out problem" in done.stderr
    assert "lower `held_out`" in command("train", data="rows.jsonl", held_out=20, status=2).stderr


def test_eval_rows_are_left_out_of_training_in_any_layout(tmp_path, command):
    (tmp_path / "exam.csv").write_text("problem\nIs 77 prime?\nis 3  prime?\nIs 19 prime?\n")
    done = command("train", "train.prompts_per_step=40", data="rows.jsonl", eval="exam.csv")
    assert set(ids(done.run, split="train")) == set(range(20)) - {3, 19}
    assert "2 of the 20 tasks" in done.stderr
    assert f"The first is {tmp_path}/rows.jsonl, line 4" in done.stderr


@pytest.mark.parametrize("column", ["A", "excerpt"])
def test_rows_that_share_only_their_question_stay_in_training(tmp_path, rows, command, column):
    shared = [{"id": at, "question": "Which is true?", column: f"Claim {at}"} for at in range(6)]
    write_rows(rows, shared)
    write_rows(tmp_path / "exam.jsonl", [shared[4] | {"id": "e"}, shared[0] | {column: "Another"}])
    done = command("train", "train.prompts_per_step=12", data="rows.jsonl", eval="exam.jsonl")
    assert set(ids(done.run, split="train")) == {0, 1, 2, 3, 5}


def test_duplicate_ids_are_reported(rows, command):
    assert "warning" not in command("train", "--dry-run", data="rows.jsonl").stderr
    write_rows(rows, questions([1, 7, 2, 7, 2]))
    log = command("train", "--dry-run", data="rows.jsonl").stderr
    assert "2 of 5 ids are duplicates" in log
    assert f"`7` is at {rows}, line 2, and again at {rows}, line 4" in log


def test_an_unusable_task_is_reported_at_load_and_gives_way_to_the_next(rows, command):
    write_rows(rows, [{"id": 0, "validate": "fault-task"}, *questions(range(1, 200))])
    done = command("train", data="rows.jsonl", shuffle="never")
    assert "rows.jsonl, line 1: plugin `puppet`" in done.stderr
    assert (ids(done.run, outcome="ungradable"), ids(done.run, outcome="scored")) == ([0], [1, 2])


def test_a_dry_run_measures_prompts_against_the_context(rows, command):
    def asks(length):
        return {"turns": [{"messages": [{"role": "user", "content": "a" * length}]}]}

    # The tiny model has a token for each byte, 19 in its template, and a context of 4096.
    write_rows(rows, [asks(10)] * 40 + [asks(4077), asks(4076)])
    log = command("train", "--dry-run", data="rows.jsonl").stderr
    assert "42 prompts of env `puppet` have 29 to 4096 tokens, with a median of 29" in log
    assert "1 of 42 measured prompts of env `puppet` leave no room" in log
    assert "line 41" in log
    refusal = command("train", "--dry-run", "sampling.max_total_tokens=29", data="rows.jsonl", status=2)
    assert "no prompt of env `puppet` leaves room" in refusal.stderr


def test_eval_sets_have_their_own_sampling_and_every_task_counts_the_same(tmp_path, command):
    write_rows(tmp_path / "hard.jsonl", [{"score": "panic"}, {}, {"validate": "fault-task"}])
    sets = [
        {"data": "rows.jsonl", "samples": 4, "temperature": 1, "max_new_tokens": 5},
        {"data": "hard.jsonl"},
    ]
    done = command("eval", eval=sets, settings={"every_third": "panic"})
    found, tries = done.metrics, [traces(done.run, split="rows", group=task) for task in range(20)]
    assert (found["eval/rows/completions/max_length"], found["eval/hard/completions/max_length"]) == (5, 1)
    assert len({trace["messages"][-1]["content"] for trace in tries[0]}) > 1
    wrong = [sum(trace["outcome"] == "rejected" for trace in group) for group in tries]
    for k in [1, 2, 4]:
        expected = statistics.mean(1 - math.comb(count, k) / math.comb(4, k) for count in wrong)
        assert found[f"eval/rows/pass@{k}"] == pytest.approx(expected)
    right = 20 - sum(wrong) / 4 + len(traces(done.run, split="hard", outcome="scored"))
    assert (found["eval/correct"], found["eval/correct_of_all"]) == pytest.approx((right / 22, right / 23))
    assert "eval/pass@4" not in found


def test_resuming_on_changed_data_says_so_and_begins_a_new_pass(tmp_path, rows, command):
    exam = write_rows(tmp_path / "exam.jsonl", questions([50]))
    env = {"data": "rows.jsonl", "shuffle": "never", "eval": "exam.jsonl"}
    run = command("train", **env).run
    assert "has changed" not in command("train", "train.steps=2", "--resume", "--out", run, **env).stderr
    write_rows(rows, questions(range(30, 40)))
    write_rows(exam, questions([51]))
    log = command("train", "train.steps=3", "--resume", "--out", run, **env).stderr
    assert "the data of env `puppet` has changed" in log
    assert "the data of the eval set `exam` has changed" in log
    assert ids(run, split="train") == [0, 1, 2, 3, 30, 31]
    assert [line["env/puppet/tasks_served"] for line in metrics(run)[1:]] == [2, 4, 2]


def test_a_dry_run_checks_every_row_and_training_those_that_it_will_reach(rows, command):
    write_rows(rows, questions(range(21_000)))
    reached = ids(command("train", data="rows.jsonl").run)[1]
    write_rows(
        rows, [row | {"validate": "fault-task"} if row["id"] == reached else row for row in read_rows(rows)]
    )
    assert f"line {reached + 1}: plugin `puppet`" in command("train", data="rows.jsonl").stderr
    assert "1 of 21000 checked tasks" in command("train", "--dry-run", data="rows.jsonl").stderr
