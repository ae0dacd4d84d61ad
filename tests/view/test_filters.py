"""Finding episodes, and following a task."""

import pytest
from playwright.sync_api import expect

from support.viewer import append, trace, viewing, write_step

CUT_OFF = [{"reply": 1, "finish": "length", "tokens": 9, "action": None, "parse_error": None}]


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    """In each of 30 steps, two episodes of a sum and one of a poem."""
    run = tmp_path_factory.mktemp("filters")
    append(run / "run.toml", '[[env]]\nname = "sums"\n[[env]]\nname = "poems"\n')
    for step in range(1, 31):
        broken = {"outcome": "rejected", "error": "it trapped"} if step % 10 == 0 else {}
        episodes = [
            trace(step, 0, 0, f"It is {step}", env="sums", reward=step / 10),
            trace(step, 0, 1, 'Ein "GRÜNER"\nBaum', env="sums", reward=0.0, turns=CUT_OFF),
            trace(step, 1, 0, "Roses", env="poems", reward=-1.0, task={"theme": "thorns"}, **broken),
        ]
        write_step(run, step, {"reward": 0.0}, episodes)
    with viewing(run) as viewer:
        yield viewer


def test_filters_narrow_the_list_and_are_kept_in_the_link(page, viewer):
    count = page.locator(".summary b")
    page.goto(viewer.link("episodes"))
    expect(count).to_have_text("90 episodes")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(40)
    page.get_by_label("Environment").select_option("poems")
    expect(page.locator("tbody tr")).to_have_count(30)
    page.get_by_label("Outcome").select_option("rejected")
    expect(count).to_have_text("3 episodes")
    expect(page.locator(".summary")).to_contain_text("3 times: it trapped")

    page.get_by_role("link", name="Clear").click()
    expect(count).to_have_text("90 episodes")
    page.get_by_label("Least reward").fill("0")
    page.get_by_label("Most reward").fill("1.5")
    expect(count).to_have_text("45 episodes")
    page.get_by_label("Text").fill("it IS 1")
    page.get_by_label("First").select_option("lowest reward")
    replies = page.locator("td:last-child")
    wanted = [f"It is {step}" for step in (1, 10, 11, 12, 13, 14, 15)]
    expect(replies).to_have_text(wanted)
    page.reload()
    expect(replies).to_have_text(wanted)
    expect(page.get_by_label("Most reward")).to_have_value("1.5")

    replies.last.click()
    expect(page.locator(".episode.chosen")).to_contain_text("It is 15")
    page.go_back()
    expect(replies).to_have_text(wanted)


@pytest.mark.parametrize(
    ("fields", "total"),
    [
        ({"text": '"grüner"\nb'}, 30),
        ({"text": "thorns"}, 30),
        ({"text": "thorns", "in": "replies"}, 0),
        ({"text": "roses", "in": "replies", "from": 29}, 2),
        ({"text": "trapped"}, 3),
        ({"text": "content"}, 0),
        ({"outcome": "error", "to": 20}, 2),
        ({"finish": "length"}, 30),
        ({"dropped": "any"}, 0),
        ({"split": "eval"}, 0),
        ({"task_id": "task-1"}, 30),
    ],
)
def test_what_a_filter_finds(viewer, fields, total):
    [run] = viewer.get("runs")
    assert viewer.get("episodes", run=run["name"], **fields)["total"] == total


def test_a_task_is_followed_across_steps(page, viewer):
    page.goto(viewer.link("group", step=7, split="train", group=0))
    page.get_by_role("link", name="Follow task task-0").click()
    expect(page.locator("td:first-child")).to_have_text([str(step) for step in range(1, 31)])
    expect(page.locator(".legend b")).to_have_text("1.5")
    expect(page.locator("tbody tr").nth(6).locator(".chip")).to_have_text(["0.7", "0"])


def test_a_link_to_what_is_not_there_says_so(page, viewer):
    page.goto(viewer.link("group", step=99, split="train", group=0))
    expect(page.get_by_role("alert")).to_contain_text("no such group")
    page.goto(viewer.link("curves", run="gone"))
    expect(page.get_by_role("alert")).to_contain_text("no run called `gone`")
    page.goto(viewer.link("episodes", min="much"))
    expect(page.get_by_role("alert")).to_contain_text("`much` where it needs a number")
    expect(page.get_by_text("Reading the traces")).to_have_count(0)
    page.goto(viewer.link("episodes", offset=500))
    expect(page.locator(".pager")).to_contain_text("Page 2 of 2")
