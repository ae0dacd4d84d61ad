"""The curves in a browser, and how the pages follow a run that goes on."""

import math
import re

from playwright.sync_api import expect

from support.binary import metrics, roundpen
from support.runs import tiny_run_file
from support.viewer import append, line_of, trace, write_step

COLOURS_DRAWN = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const solid = [...new Uint32Array(data.buffer)].filter((pixel) => pixel >>> 24 === 255);
    return [...new Set(solid)].map((it) => `rgb(${it & 255}, ${(it >> 8) & 255}, ${(it >> 16) & 255})`);
}"""


def chart(page, title):
    return page.locator(".chart", has=page.get_by_text(title, exact=True)).first


def shown_value(figure, label):
    return figure.locator(f'.legend [title="{label}"] b')


def point_at(page, figure, share):
    box = figure.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)


def two_runs(folder):
    for step in range(1, 12):
        write_step(folder / "fast", step, {"reward": step / 4, "entropy": 3})
        write_step(folder / "slow", step, {"reward": -step})
    return folder


def test_a_real_run_appears_and_is_followed_through_a_resume(tmp_path, tiny, page, view):
    (runs := tmp_path / "runs").mkdir()
    page.goto(view(runs).url)
    expect(page.get_by_text("No run has begun")).to_be_visible()
    train = ["train", tiny_run_file(tmp_path, tiny()), "eval.every=2", "--out", runs / "first", "--resume"]
    roundpen(*train, "train.steps=2", "train.checkpoint_every=1")
    expect(page.locator("#progress")).to_have_text("step 2 of 2")
    roundpen(*train, "train.steps=3", "seed=5", "--from", runs / "first/checkpoints/step-1")
    expect(page.locator("#progress")).to_have_text("step 3 of 3")
    expect(page.locator("#activity")).to_have_text("finished")

    last = metrics(runs / "first")[-1]
    for title, name in [
        ("Reward", "reward"),
        ("Reward", "eval/reward"),
        ("Length in tokens", "completions/mean_length"),
        ("Entropy", "entropy"),
        ("Outcomes", "outcomes/scored"),
        ("Seconds", "time/step"),
    ]:
        chart(page, title).scroll_into_view_if_needed()
        expect(shown_value(chart(page, title), name)).to_have_text(f"{last[name]:.3g}")


def test_runs_are_overlaid_and_a_click_leads_to_the_step(tmp_path, page, view):
    page.goto(view(two_runs(tmp_path)).link("curves", run="slow"))
    reward = chart(page, "Reward")
    expect(reward.locator(".legend b")).to_have_text(["2.75", "-11"])
    colours = reward.locator(".legend i").evaluate_all("all => all.map((it) => it.style.borderColor)")
    assert len(set(colours)) == 2
    assert set(colours) <= set(reward.locator("canvas").evaluate(COLOURS_DRAWN))
    point_at(page, reward, 0.5)
    expect(reward.locator(".legend b")).to_have_text(["1.5", "-6"])

    page.get_by_role("checkbox", name="fast").uncheck()
    expect(reward.locator(".legend b")).to_have_text(["-11"])
    page.reload()
    expect(reward.locator(".legend b")).to_have_text(["-11"])
    point_at(page, reward, 0.3)
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("spinbutton", name="Step")).to_have_value("4")
    assert page.url.endswith("#/step?run=slow&step=4")


def test_a_click_opens_the_run_of_the_nearest_line_and_the_tab_leads_back(tmp_path, page, view):
    page.goto(view(two_runs(tmp_path)).link("curves", run="slow", runs=["fast", "slow"]))
    reward = chart(page, "Reward")
    expect(reward.locator(".legend b")).to_have_count(2)
    curves, box = page.url, reward.locator(".u-over").bounding_box()
    page.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + 5)
    expect(page).to_have_url(re.compile(r"#/step\?run=fast&step=9$"))
    expect(page.locator(".legend b")).to_have_text("2.25")
    page.get_by_role("link", name="Curves").click()
    assert page.url.partition("&")[2] == curves.partition("&")[2]


def test_zoom_smoothing_and_search_are_kept_in_the_link(tmp_path, page, view):
    page.goto(view(two_runs(tmp_path) / "fast").url)
    reward = chart(page, "Reward")
    point_at(page, reward, 0.42)
    page.mouse.down()
    point_at(page, reward, 0.78)
    page.mouse.up()
    expect(page.get_by_role("button", name="show all")).to_contain_text("Steps 5")
    page.mouse.move(0, 0)
    picture = reward.locator("canvas").evaluate("it => it.toDataURL()")
    page.get_by_label("Smoothing").fill("0.9")
    page.wait_for_function("old => document.querySelector('canvas').toDataURL() !== old", arg=picture)
    page.get_by_label("Find a metric").fill("REW")

    page.reload()
    expect(page.locator("figcaption")).to_have_text(["reward"])
    expect(page.get_by_label("Smoothing")).to_have_value("0.9")
    point_at(page, chart(page, "reward"), 0.5)
    expect(shown_value(chart(page, "reward"), "reward")).to_have_text("1.75")


def test_a_half_written_line_counts_once_it_is_whole(tmp_path, page, view):
    run = write_step(tmp_path, 1, {"reward": 0.25})
    line = line_of({"step": 2, "reward": math.pi})
    append(run / "metrics.jsonl", line[:-6])
    page.goto(view(run).url)
    expect(shown_value(chart(page, "Reward"), "reward")).to_have_text("0.25")
    expect(page.get_by_text("cannot read")).to_have_count(0)
    append(run / "metrics.jsonl", line[-6:])
    expect(shown_value(chart(page, "Reward"), "reward")).to_have_text("3.14")


def test_lists_follow_the_run_and_keep_what_is_being_typed(tmp_path, page, view):
    viewer = view(write_step(tmp_path, 1, {"reward": 0}))
    page.goto(viewer.link("step"))
    expect(page.locator("tbody tr")).to_contain_text(["a reply"])
    write_step(tmp_path, 2, {"reward": 0}, [trace(2, reply="news")])
    expect(page.locator("tbody tr")).to_contain_text(["news"])

    page.get_by_role("link", name="Episodes", exact=True).click()
    page.get_by_label("Text").fill("news")
    expect(page.locator(".summary b")).to_have_text("1 episode")
    write_step(tmp_path, 3, {"reward": 0}, [trace(3, reply="more news"), trace(3, sample=1)])
    expect(page.locator(".summary b")).to_have_text("2 episodes")
    expect(page.get_by_label("Text")).to_be_focused()


def test_the_settings_of_two_runs_are_compared(tmp_path, page, view):
    for name, rate in [("fast", 0.5), ("slow", 0.25)]:
        append(two_runs(tmp_path) / name / "run.toml", f"seed = 1\n[[env]]\nsettings.rate = {rate}\n")
    append(tmp_path / "fast/log.txt", "2030-01-01T00:00:00Z warning: look out\n")
    page.goto(view(tmp_path).link("settings", run="fast"))
    expect(page.locator(".settings td")).to_have_text(["seed", "1", "env.0.settings.rate", "0.5"])
    expect(page.locator(".log .caution")).to_contain_text("look out")
    page.get_by_label("Differences from").select_option("slow")
    expect(page.locator(".settings td")).to_have_text(["env.0.settings.rate", "0.5", "0.25"])
