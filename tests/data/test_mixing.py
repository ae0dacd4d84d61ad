"""Several environments and sources in one run. The puppet calls every reply correct."""

import json
import statistics
from collections import Counter

import pytest

from support.binary import metrics, roundpen, timeless_metrics, traces, write_rows

SIZES = {"a": 30, "b": 10, "c": 5}


def questions(name, count, **columns):
    return [{"question": f"{name} {number}?"} | columns for number in range(count)]


def sources(**keys):
    return [{"data": f"{name}.jsonl"} | keys.get(name, {}) for name in SIZES]


def prompts(run, **wanted):
    return traces(run, split="train", sample=0, **wanted)


def counted(played):
    return Counter(trace["source"] for trace in played)


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, size in SIZES.items():
        write_rows(tmp_path / f"{name}.jsonl", questions(name, size))


def test_the_run_follows_the_weights_and_each_step_keeps_the_least_shares(command, puppet):
    other = [f"env.1.plugin={puppet}", "env.1.name=rare", "env.1.data=c.jsonl", "env.1.weight=0.01"]
    mix = sources(a={"weight": 3}, c={"weight": 0.01, "min_share": 0.2})
    steps = ["train.steps=8", "train.prompts_per_step=6"]
    run = command("train", *steps, *other, "env.rare.min_share=0.1", source=mix).run
    assert counted(prompts(run)) == {"a": 18, "b": 6, "c": 16, None: 8}
    for line in metrics(run):
        assert (line["env/puppet/source/c/episodes"], line["env/rare/episodes"]) == (4, 2)
        rewards = [trace["reward"] for trace in traces(run, step=line["step"], source="c")]
        assert line["env/puppet/source/c/reward"] == pytest.approx(statistics.mean(rewards))
        assert line["env/puppet/source/c/reward_std"] == pytest.approx(statistics.stdev(rewards))
        assert (
            line["env/puppet/source/c/rewards/puppet/correct"] == line["env/rare/rewards/rare/correct"] == 1
        )
    assert (line["env/puppet/source/a/tasks_served"], line["env/puppet/tasks_served"]) == (18, 40)
    first_pass = prompts(run, source="c")[:5]
    assert sorted(trace["task_id"] for trace in first_pass) == [f"c/{number}" for number in range(5)]
    assert {trace["task"]["source"] for trace in first_pass} == {"c"}


def test_a_column_tells_the_sources_of_one_file_apart(tmp_path, command):
    rows = questions("x", 6, source="GSM8K") + questions("y", 2, dataset="gsm8k ") + [{"question": "Whose?"}]
    write_rows(
        tmp_path / "all.jsonl", rows + questions("z", 3, source="qa") + questions("w", 3, source="off")
    )
    write_rows(tmp_path / "exam.jsonl", questions("e", 2, source="QA") + questions("z", 1))
    tables = [{"name": "gsm8k", "weight": 2}, {"name": "off", "weight": 0}]
    done = command("train", "train.prompts_per_step=12", data="all.jsonl", source=tables, eval="exam.jsonl")
    assert counted(prompts(done.run)) == {"gsm8k": 8, "qa": 4}
    assert {trace["task_id"] for trace in prompts(done.run, source="gsm8k")} == set("01234567")
    assert "all.jsonl, line 9: the row has no short name of its source" in done.stderr
    assert "are also in an eval set, and are left out of training" in done.stderr
    assert [metrics(done.run)[0][f"eval/exam/{it}episodes"] for it in ["", "source/qa/"]] == [3, 2]


def test_held_out_rows_come_from_every_source_and_are_trained_on_in_none(tmp_path, command):
    write_rows(tmp_path / "c.jsonl", questions("c", 5, score="panic"))
    env = {"source": sources(c={"held_out": 2}), "held_out": 8}
    done = command("eval", **env)
    assert counted(traces(done.run)) == {"a": 6, "b": 2, "c": 2}
    assert [done.metrics[f"eval/puppet/source/{name}/correct"] for name in SIZES] == [1, 1, 0]
    assert counted(traces(command("eval", "eval.tasks=3", **env).run)) == dict.fromkeys(SIZES, 1)
    write_rows(tmp_path / "copy.jsonl", questions("b", 10, source="own"))
    settings = ["train.prompts_per_step=32", "train.max_failure_rate=1", "eval.every=0"]
    env["source"].append({"data": "copy.jsonl", "held_out": 0})
    played = prompts(command("train", *settings, **env).run, source="copy")
    held = {trace["task"]["question"] for trace in traces(done.run, source="b")}
    assert {it["task"]["question"] for it in played} == {it["question"] for it in questions("b", 10)} - held
    assert {trace["task"]["source"] for trace in played} == {"own"}


def test_a_refill_comes_from_the_same_source(tmp_path, command):
    write_rows(tmp_path / "b.jsonl", questions("bad", 2, validate="fault-task") + questions("b", 2))
    run = command("train", "train.prompts_per_step=3", source=sources(), shuffle="never").run
    assert [trace["task_id"] for trace in prompts(run)] == ["a/0", "b/0", "c/0", "b/1", "b/2"]


@pytest.mark.parametrize("grouping", ["train.prompts_per_step=4", "train.samples_per_source=4"])
@pytest.mark.parametrize("curriculum", [{}, {"max_retries": 1}])
def test_a_resumed_run_is_the_same(tmp_path, command, grouping, curriculum):
    write_rows(tmp_path / "c.jsonl", questions("c", 3) + questions("hard", 2, score="panic"))
    env = {"source": sources(c={"weight": 4, "min_share": 0.5}), "curriculum": curriculum}
    settings = [grouping, "train.schedule=constant", "train.max_failure_rate=1"]
    whole, broken = (command("train", *settings, f"train.steps={steps}", **env).run for steps in [5, 2])
    roundpen("train", broken / "run.toml", "train.steps=5", "--resume", "--out", broken)
    assert (timeless_metrics(broken), traces(broken)) == (timeless_metrics(whole), traces(whole))
    if curriculum:
        tries = Counter((it["task_id"], it["step"]) for it in traces(whole, source="c"))
        assert sorted(task for task, _ in tries) == ["c/0", "c/1", "c/2", "c/3", "c/3", "c/4", "c/4"]


def test_a_source_that_joins_a_resumed_run_gets_only_its_share(command):
    run = command("train", "train.steps=3", source=sources()[:1], shuffle="never").run
    done = command("train", "train.steps=4", "--resume", "--out", run, source=sources()[:2], shuffle="never")
    assert [trace["task_id"] for trace in prompts(run, step=4)] == ["a/6", "b/0"]
    assert "has changed" not in done.stderr


def test_groups_by_source_compare_different_tasks(tmp_path, command):
    write_rows(tmp_path / "a.jsonl", questions("a", 7))
    write_rows(tmp_path / "b.jsonl", [*questions("b", 10), {"validate": "fault-task"}])
    done = command("train", "train.samples_per_source=6", "train.steps=7", source=sources())
    assert "`train.group_size` does nothing" in done.stderr
    for step in range(1, 8):
        for index, name in enumerate(SIZES):
            group = traces(done.run, step=step, group=index, source=name, outcome="scored")
            assert (len(group), len({it["task_id"] for it in group})) == (6, min(6, SIZES[name]))
            assert len({it["seed"] for it in group}) == 6
            rewards = [it["reward"] for it in group]
            mean, deviation = statistics.mean(rewards), statistics.stdev(rewards)
            wanted = [(reward - mean) / (deviation + 1e-4) for reward in rewards]
            assert [it["advantage"] for it in group] == pytest.approx(wanted)
    assert traces(done.run, outcome="ungradable")
    assert set(Counter(it["task_id"] for it in traces(done.run, source="a")).values()) <= {5, 6, 7}
    refusal = roundpen("train", done.run / "run.toml", "train.group_size=4", "--dry-run", status=2).stderr
    assert "the argument `train.group_size=4`: `train.group_size` does nothing" in refusal


def test_a_step_may_have_several_groups_of_each_source(command):
    done = command("train", "train.samples_per_source=2", "train.groups_per_source=3", source=sources())
    [line] = metrics(done.run)
    assert line["groups/played"] == 3 * len(SIZES)
    for index, name in enumerate([*SIZES] * 3):
        group = traces(done.run, step=1, group=index, source=name)
        assert len(group) == 2
        assert sum(it["advantage"] for it in group) == pytest.approx(0, abs=1e-6)
    assert len({it["task_id"] for it in traces(done.run, source="a")}) == 6
    refusal = command("train", "train.groups_per_source=3", source=sources(), status=2).stderr
    assert "without `samples_per_source`" in refusal


def test_a_flat_source_is_played_again_up_to_the_cap(tmp_path, command):
    write_rows(tmp_path / "c.jsonl", questions("c", 5, score="panic"))
    settings = ["train.samples_per_source=2", "train.drop_flat_groups=true", "train.max_failure_rate=1"]
    [line] = metrics(command("train", *settings, source=sources()[2:]).run)
    assert [line[f"groups/{name}"] for name in ["played", "refilled", "unfilled"]] == [4, 3, 1]


def test_play_finds_a_task_in_any_source(tmp_path, command):
    write_rows(tmp_path / "c.jsonl", [{"id": 7, "question": "Seven?"}])
    command("train", "--dry-run", source=sources(), held_out=0.5)
    replies = write_rows(tmp_path / "replies.jsonl", ["So."])
    for task, source, question in [("b/3", "b", "b 3?"), ("7", "c", "Seven?"), ("c/7", "c", "Seven?")]:
        done = roundpen("play", tmp_path / "run.toml", "--task", task, "--replies", replies)
        trace = json.loads(done.stdout)
        assert (trace["source"], trace["task"]["question"]) == (source, question)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"source": sources(a={"min_share": 0.6}, b={"min_share": 0.5})}, "add up to 1.100"),
        ({"source": sources(**{name: {"min_share": 0.1} for name in SIZES})}, "need 3 in each step"),
        ({"source": sources(b={"weight": -1})}, "`env.0.source.1.weight` must be 0 or more"),
        ({"source": sources(b={"name": "A"})}, "two sources are called `A`"),
        ({"source": sources(c={"held_out": 5})}, "leaves none of the source `c`"),
        ({"source": [{"data": "a.jsonl", "weight": 0}]}, "every source has a `weight` of 0"),
        ({"source": [{"name": "a"}]}, "the source `a` has no tasks"),
        ({"source": sources(), "data": "a.jsonl"}, "belongs to no source"),
        (
            {"source": [{"name": "c 1"}], "data": "c.jsonl", "source_column": "question"},
            "did you mean `c 1?`",
        ),
        ({"data": "c.jsonl", "source_column": "topic"}, "set `source_column` to one of `question`"),
    ],
    ids=range(10),
)
def test_a_mix_that_cannot_be_meant(command, env, message):
    assert message in command("train", "--dry-run", status=2, **env).stderr
