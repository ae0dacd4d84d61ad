"""The group rules, penalties and curricula in whole runs. The puppet calls every reply correct."""

import json
import math
import re
import shutil
import statistics

import pytest
from transformers import AutoTokenizer

from support.binary import metrics, prompt_ids, roundpen, timeless_metrics, traces, write_rows

FLOOR = -1


@pytest.fixture
def train(tmp_path, command):
    write_rows(tmp_path / "rows.jsonl", [{"id": number} for number in range(50)])
    sizes = ["sampling.max_new_tokens=10", "train.prompts_per_step=6", "train.group_size=4"]
    return lambda *overrides, **env: command("train", *sizes, *overrides, data="rows.jsonl", **env)


def groups(run):
    return [traces(run, group=first["group"], step=first["step"]) for first in traces(run, sample=0)]


def length(trace):
    return trace["turns"][0]["tokens"]


def loss(trained_on):
    """Before the first update every ratio is 1."""
    return -sum(it["advantage"] * length(it) for it in trained_on) / sum(map(length, trained_on))


def test_a_reply_ends_at_a_stop_string_that_stays_in_its_tokens(train, tiny):
    stops, tokenizer = ["b", "ac"], AutoTokenizer.from_pretrained(tiny())
    stopped = 0
    for trace in traces(train(f"sampling.stop={json.dumps(stops)}").run):
        [sequence] = trace["sequences"]
        sampled = sequence["tokens"][len(prompt_ids(sequence)) :]
        assert not any(stop in tokenizer.decode(sampled[:-1]) for stop in stops)
        whole = tokenizer.decode(sampled)
        if sampled[-1] < 380 and (ends := [whole.index(stop) for stop in stops if stop in whole]):
            assert (trace["messages"][-1]["content"], trace["turns"][0]["finish"]) == (
                whole[: min(ends)],
                "stop",
            )
            stopped += 1
    assert stopped > 5


def test_a_base_model_is_shown_plain_text(tmp_path, train, tiny):
    (shutil.copytree(tiny(), tmp_path / "base") / "chat_template.jinja").unlink()
    assert "`sampling.plain = true`" in train("model.name=base", status=2).stderr
    [sequence] = traces(train("model.name=base", "sampling.plain=true").run)[0]["sequences"]
    assert AutoTokenizer.from_pretrained(tiny()).decode(prompt_ids(sequence)) == "Go."


@pytest.mark.parametrize("mask", [True, False])
def test_a_cut_off_reply_gets_the_floor_ungraded_in_training_only(train, mask):
    run = train("eval.temperature=1", group={"grade_cut_off": False, "mask_cut_off": mask}, held_out=8).run
    played = traces(run, split="train")
    cut = [trace for trace in played if trace["turns"][0]["finish"] == "length"]
    assert 0 < len(cut) < len(played)
    assert all((it["reward"], it["rewards"], it["limit"]) == (FLOOR, [], "tokens") for it in cut)
    assert {it["dropped"] for it in cut} == {"cut-off" if mask else None}
    line = metrics(run)[1]
    assert line["correct"] == pytest.approx(1 - len(cut) / len(played))
    assert line["loss"] == pytest.approx(loss([it for it in played if it["dropped"] != "cut-off"]), abs=1e-4)
    assert line["eval/puppet/completions/clipped_ratio"] > 0
    assert line["eval/correct"] == 1


def test_flat_groups_are_replaced_but_stay_in_the_reward_and_the_traces(train):
    run = train("train.group_size=2", "train.prompts_per_step=12", "train.drop_flat_groups=true").run
    [line], flat = metrics(run), [it for it in groups(run) if it[0]["reward"] == it[1]["reward"]]
    assert len(flat) == line["groups/refilled"] == line["groups/played"] - 12 > 0
    assert line["groups/trained"] == 12
    assert {trace["dropped"] for group in flat for trace in group} == {"flat-group"}
    assert line["reward"] == pytest.approx(statistics.mean(trace["reward"] for trace in traces(run)))
    assert line["loss"] == pytest.approx(loss(traces(run, dropped=None)), abs=1e-4)


def test_refilling_is_capped_and_short_replies_are_counted(train):
    done = train("train.drop_flat_groups=true", "train.max_refill=1.5", group={"min_tokens": 11})
    [line] = metrics(done.run)
    assert [line[f"groups/{name}"] for name in ["played", "trained", "unfilled"]] == [15, 0, 6]
    assert (line["dropped/too-short"], line["correct"]) == (60, 1)
    assert "lower `group.min_tokens`" in done.stderr


def test_the_length_penalty_ranks_a_correct_group_by_its_sampled_tokens(train):
    played = groups(train(length_penalty={"probability": 1}).run)
    for group in played:
        shortest, longest = min(map(length, group)), max(map(length, group))
        for trace in group:
            graded = trace["rewards"][0]["value"]
            share = (1 + math.cos(math.pi * (length(trace) - shortest) / (longest - shortest or 1))) / 2
            assert trace["reward"] == pytest.approx(FLOOR + (graded - FLOOR) * share)
            assert trace["reward"] + trace.get("length_penalty", 0) == pytest.approx(graded)
    assert any(trace["reward"] == FLOOR for group in played for trace in group)


def test_the_thinking_penalty_counts_tokens_with_the_models_tokenizer(train, tiny):
    tokenizer, penalised = AutoTokenizer.from_pretrained(tiny()), 0
    grammar = {"regex": "([a-m]|[n-z][0-9]{30})</think>[a-z]"}
    run = train(
        "train.group_size=8", "sampling.max_new_tokens=50", thinking_penalty=True, grammar=grammar
    ).run
    for group in groups(run):
        thoughts = [it["messages"][-1]["content"].partition("</think>")[0] for it in group]
        sizes = [(it, len(tokenizer.encode(text))) for it, text in zip(group, thoughts, strict=True)]
        mean = statistics.mean(size for _, size in sizes)
        for trace, size in sizes:
            share = max(0.2, 1 - 0.5 * (max(0, size - mean - 5) / max(mean, 1)) ** 2)
            assert trace["reward"] == pytest.approx(FLOOR + (trace["rewards"][0]["value"] - FLOOR) * share)
            penalised += share < 1
    assert penalised > 0


def test_the_token_cap_grows_and_leaves_room_for_the_prompt(train):
    # The prompt has 22 tokens.
    run = train("train.steps=4", "sampling.max_total_tokens=29", curriculum={"start_tokens": 2}).run
    assert [line["env/puppet/token_cap"] for line in metrics(run)] == [2, 4, 6, 8]
    assert [line["completions/max_length"] for line in metrics(run)] == [2, 4, 6, 7]


def test_the_retry_curriculum_ends_cleanly_and_survives_a_resume(tmp_path, train):
    write_rows(tmp_path / "rows.jsonl", [{"score": "panic"}, {}, {"score": "panic"}, {}, {}])
    env = {"shuffle": "never", "curriculum": {"max_retries": 3}}
    settings = ["train.prompts_per_step=2", "train.max_failure_rate=1", "train.schedule=constant"]
    whole = train(*settings, "train.steps=99", **env)
    assert "".join(trace["task_id"] for trace in traces(whole.run, sample=0)) == "01234" + "02" * 3
    assert [line["env/puppet/retry_queue"] for line in metrics(whole.run)] == [1, 2, 2, 2, 1, 0]
    assert [line["frac_groups_solved"] for line in metrics(whole.run)] == [0.5, 0.5, 0.5, 0, 0, 0]
    assert whole.stdout == f"{whole.run}/checkpoints/step-6\n"
    broken = train(*settings, "train.steps=4", **env).run
    for _ in range(2):
        done = train(*settings, "train.steps=99", "--resume", "--out", broken, **env)
        assert "the retry curriculum is finished after step 6" in done.stderr
    assert (timeless_metrics(broken), traces(broken)) == (timeless_metrics(whole.run), traces(whole.run))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("env.curriculum.start_tokens=11", "at most `sampling.max_new_tokens`"),
        ("env.length_penalty.probability=2", "from 0 to 1"),
        ("env.thinking_penalty.alhpa=1", "did you mean `alpha`?"),
        ("env.held_out=1.5", "a share below 1"),
        ("env.eval.top_p=0", "above 0"),
        ("env.data.spilt=a", "did you mean `split`?"),
        ('sampling.stop=[""]', "1 to 256 bytes"),
    ],
)
def test_a_wrong_rule(train, override, message):
    log = train(override, status=2).stderr
    assert f"the argument `{override}`" in log
    assert message in log


def test_a_copied_run_file_with_quoted_values_is_the_same(tmp_path, train):
    env = {"held_out": 0.1, "weight": 2, "length_penalty": True, "group": {"mask_cut_off": True}}
    clean = train("--dry-run", "env.name=42", **env).stdout
    quoted = re.sub(r"(?m)= ([\d.e-]+|true|false)$", '=\u00a0"\\1"', clean).replace("seed ", "seed\u00a0")
    (tmp_path / "copied.toml").write_text(f"```toml\n{quoted}```\n")
    assert 'seed\u00a0=\u00a0"42"' in quoted
    assert roundpen("train", tmp_path / "copied.toml", "--dry-run").stdout == clean
