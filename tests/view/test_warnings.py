"""Each warning, on a run that deserves it: in the trainer's log, and in the viewer with its episodes."""

import pytest
from playwright.sync_api import expect

from support.binary import roundpen, traces, write_rows
from support.runs import LETTERS, tiny_run_file
from support.viewer import trace, write_step

HUGE = ["env.reward.plugin=reverse-text", "env.reward.settings.partial_credit=true", "env.reward.weight=1e60"]


def train(folder, model, *overrides, env=LETTERS):
    run_file = tiny_run_file(folder, model, env)
    return roundpen("train", run_file, *overrides, "--out", folder / "run", "--resume").stderr


def yes_or_no(folder, answers, eval_answer="yes"):
    """The policy can only say yes or no, to one and the same question."""

    def rows(name, answers):
        return write_rows(folder / name, [{"question": "Well?", "answer": it} for it in answers])

    held_out = {"name": "held", "data": rows("eval.jsonl", [eval_answer] * 60), "temperature": 1.0}
    env = {"plugin": "prompt", "data": rows("rows.jsonl", answers), "grammar": {"regex": "yes|no"}}
    return env | {"reward": [{"plugin": "qa"}], "eval": [held_out]}


def episodes_behind(page, viewer, title, label):
    """Follows a warning's link, and gives how many episodes it leads to."""
    page.goto(viewer.url)
    page.locator(".alert", has_text=title).click()
    page.locator(".warning", has_text=title).locator("h3").get_by_role("link", name=label).click()
    expect(page.locator(".filters")).to_be_visible()
    return int(page.locator(".summary b").inner_text().split()[0])


@pytest.mark.parametrize(
    ("overrides", "title", "logged", "is_behind"),
    [
        (["env.settings.partial_credit=false"], "no group gives a gradient", "use easier tasks", bool),
        (
            ["sampling.max_new_tokens=2"],
            "most replies are cut off",
            "raise `sampling.max_new_tokens`",
            lambda it: it["turns"][0]["finish"] == "length",
        ),
        (
            ["env.group.min_tokens=8", "sampling.stop=['a']"],
            "many episodes are too short",
            "lower `group.min_tokens`",
            lambda it: it["dropped"] == "too-short",
        ),
        (["train.scale_rewards=none", *HUGE], "an update was skipped", "was not finite", bool),
        (
            ["lora.dropout=0.9", "model.adapter={}"],
            "sampler and trainer disagree",
            "less `lora.dropout`",
            bool,
        ),
    ],
    ids=["flat", "cut-off", "too-short", "skipped", "gap"],
)
def test_a_step_that_deserves_a_warning(
    tmp_path, tiny, adapter, page, view, overrides, title, logged, is_behind
):
    log = train(tmp_path, tiny(), *(it.format(adapter(tiny())) for it in overrides))
    assert log.count(logged) == 1
    behind = sum(map(is_behind, traces(tmp_path / "run")))
    assert episodes_behind(page, view(tmp_path / "run"), title, "the") == behind > 0


def test_refilling_that_reaches_its_cap(tmp_path, tiny, page, view):
    env = yes_or_no(tmp_path, ["yes", "never", "never"])
    log = train(
        tmp_path, tiny(), "train.drop_flat_groups=true", "train.max_refill=1", "train.group_size=16", env=env
    )
    assert "raise `train.max_refill`" in log
    behind = len(traces(tmp_path / "run", dropped="flat-group"))
    assert (
        episodes_behind(page, view(tmp_path / "run"), "refilling reached its cap", "left out") == behind > 0
    )


def test_episodes_that_break_their_grader(tmp_path, tiny, puppet, page, view):
    rows = write_rows(tmp_path / "rows.jsonl", [{"score": "panic"}, {}, {}])
    log = train(tmp_path, tiny(), env={"plugin": puppet, "data": rows})
    assert "as told" in log.partition("warning: 6 of 18 episodes were not scored")[2]
    assert episodes_behind(page, view(tmp_path / "run"), "many episodes are not scored", "not scored") == 6
    expect(page.locator(".summary")).to_contain_text("as told")


def test_an_eval_set_that_cannot_be_scored(tmp_path, tiny, page, view):
    env = yes_or_no(tmp_path, ["yes"])
    write_rows(
        tmp_path / "eval.jsonl", [{"question": "Well?", "answer": "yes"}] * 40 + [{"question": "Well?"}] * 20
    )
    log = train(tmp_path, tiny(), "eval.every=1", env=env)
    assert "warning: eval set `held`: 20 of 60 episodes were not scored" in log
    assert episodes_behind(page, view(tmp_path / "run"), "of an eval set are not scored", "not scored") == 20


def test_sequences_that_a_gpu_had_no_room_for(tmp_path, page, view):
    """Only a GPU that runs out of memory writes such a line."""
    run = write_step(tmp_path, 1, {"skipped_sequences": 1}, [trace(1), trace(1, sample=1)])
    assert episodes_behind(page, view(run), "sequences were skipped", "longest") == 2


@pytest.mark.parametrize("eval_answer", ["no", "yes"])
def test_reward_that_rises_while_eval_falls(tmp_path, tiny, page, view, eval_answer):
    """Training pays for yes. The evaluation that it is compared with is from before a resume."""
    env, title = yes_or_no(tmp_path, ["yes"], eval_answer), "reward holds or rises while eval falls"
    settings = [
        "eval.every=12",
        "train.learning_rate=0.002",
        "train.schedule=constant",
        "train.group_size=16",
    ]
    train(tmp_path, tiny(), *settings, "train.steps=1", env=env)
    log = train(tmp_path, tiny(), *settings, "train.steps=12", env=env)
    viewer = view(tmp_path / "run")
    if eval_answer == "yes":
        assert "while eval falls" not in log
        assert viewer.get("run", run="run")["warnings"] == []
        return
    assert log.count("warning: reward rises while eval falls") == 1
    assert episodes_behind(page, viewer, title, "of the evaluation") == 60
    assert episodes_behind(page, viewer, title, "best-paid") >= 5 * 3 * 16
    expect(page.locator("tbody td:last-child").first).to_have_text("yes")
