"""Run folders that are hostile, damaged or changing."""

import http.client
import json
import os
import shutil
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.binary import roundpen
from support.viewer import append, line_of, trace, traces_file, write_step

MARKUP = "<img src=x onerror=window.broken=1><script>window.broken=1<script>\"'&amp;"
SECRET = "the secret"
DIGEST = "a" * 64


def test_markup_anywhere_in_a_run_shows_as_text(tmp_path, page, view):
    run, reward = tmp_path / MARKUP, trace(1)["rewards"][0]
    detail = {"passed": 0, "total": 1, "failure": {"test": MARKUP, "error": MARKUP}, MARKUP: [MARKUP]}
    node = {"number": 0, "shape": "single", "steps": [{"operator": MARKUP, "prompt": MARKUP}]}
    episode = trace(
        1,
        reply=MARKUP,
        **dict.fromkeys(["env", "source", "task_id", "error", "dropped"], MARKUP),
        task={MARKUP: MARKUP},
        rewards=[reward | {"name": MARKUP, "metrics": {MARKUP: MARKUP}, "detail": detail}],
        state={"workflow": {"nodes": [node]}},
    )
    write_step(run, 1, {"reward": 1, MARKUP: 1, f"eval/{MARKUP}/outcomes/scored": 0}, [episode])
    append(
        run / "metrics.jsonl",
        line_of({"step": 2, f"eval/{MARKUP}/outcomes/scored": 0, f"eval/{MARKUP}/outcomes/failed": 1}),
    )
    append(run / "log.txt", MARKUP)
    append(run / "run.toml", f"{json.dumps(MARKUP)} = {json.dumps(MARKUP)}")
    append(run / "tokenizer.json", json.dumps({"model": {"vocab": {MARKUP: 6}}}))
    viewer, group = view(run), {"step": 1, "split": "train", "group": 0}
    for link, places in [
        (viewer.link("curves", metric="<img"), ["figcaption", ".legend"]),
        (viewer.link("step", step=1), [".task", ".excerpt", ".switcher"]),
        (viewer.link("episodes", text=MARKUP), [".excerpt", ".summary"]),
        (viewer.link("task", task_id=MARKUP), ["h1", ".excerpt"]),
        (viewer.link("warnings"), [".warning code"]),
        (viewer.link("settings"), [".settings", ".log"]),
        (viewer.link("group", **group, show="tokens"), [".token"]),
        (viewer.link("group", **group), [".reply", ".part", ".test", ".badge", "dt", ".operator text"]),
    ]:
        page.goto(link)
        for place in places:
            expect(page.locator(f"main {place}", has_text=MARKUP).first).to_be_visible()
        expect(page.locator("main img, body script")).to_have_count(0)
    page.get_by_text("The task's row").click()
    expect(page.locator(".opening dd")).to_have_text(MARKUP)
    assert page.evaluate("window.broken") is None
    # Should a later page forget, the browser itself refuses.
    assert "TrustedHTML" in page.evaluate(
        "() => { try { document.body.innerHTML = 'x' } catch (it) { return it.message } }"
    )


def fetch(viewer, path):
    """Sends the path as it is written."""
    connection = http.client.HTTPConnection(urlsplit(viewer.url).netloc)
    connection.request("GET", path)
    answer = connection.getresponse()
    return answer.status, answer.read().decode()


def test_no_path_digest_or_name_leads_out_of_the_run(tmp_path, view):
    run = write_step(tmp_path / "run", 1, {"reward": 1})
    write_step(tmp_path / "other", 1, {SECRET: 1})
    append(tmp_path / "secret.png", SECRET)
    append(run / "own.png", SECRET)
    append(run / f"images/{DIGEST}.png", "a picture")
    viewer = view(run)
    assert fetch(viewer, f"/api/blob?run=run&sha256={DIGEST}") == (200, "a picture")
    for path in [
        "/../secret.png",
        "/vendor/..%2f..%2fsecret.png",
        f"/{tmp_path}/secret.png",
        "/api/blob?run=run&sha256=../own",
        "/api/blob?run=run&sha256=../../secret",
        f"/api/blob?run=run&sha256={tmp_path}/secret",
        "/api/run?run=../other",
        "/api/run?run=run/../other",
        f"/api/run?run={tmp_path}/other",
    ]:
        assert fetch(viewer, path)[0] == 404, path


@pytest.mark.parametrize("is_relative", [False, True])
def test_no_link_leads_out_of_the_run(tmp_path, view, is_relative):
    outside = write_step(tmp_path / "outside", 1, {SECRET: 1}, [trace(1, reply=SECRET)])
    append(outside / "log.txt", SECRET)
    append(outside / "run.toml", f'name = "{SECRET}"')
    append(outside / f"images/{DIGEST}.png", SECRET)
    files = [it.relative_to(outside) for it in outside.rglob("*.*")]
    links = [f"files/{it}" for it in files] + [f"folders/{it.name}" for it in outside.iterdir()] + ["whole/"]
    for name in links:
        link, target = tmp_path / "runs" / name, outside / name.partition("/")[2]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent) if is_relative else target)
    shutil.copytree(outside, tmp_path / "runs/copy")

    viewer = view(tmp_path / "runs")
    for run in ["copy", "files", "folders", "whole"]:
        for route in ["run", "log", "episodes", "group", "trace", "blob"]:
            _, text = fetch(viewer, f"/api/{route}?run={run}&from=1&to=1&split=train&group=0&sha256={DIGEST}")
            assert (SECRET in text) == (run == "copy"), (run, route)


def replies(viewer):
    found = viewer.get("episodes", run="run")
    return [it["reply"] for it in found["episodes"]], found["unreadable"]


def test_damaged_and_half_written_lines_spoil_no_other(tmp_path, view):
    run = write_step(tmp_path / "run", 1, {"reward": 1}, [trace(1, reply="first")])
    odd = trace(1, sample=1, reply="odd", task={"a": 1, "sequences": [1]})
    last = line_of(trace(1, sample=3, reply="last"))
    lines = [last[:-9] + "\n", "\0\0\n", line_of(trace(1, format=2)), line_of(odd)]
    lines.append(json.dumps(trace(1, sample=2, reply="sorted"), sort_keys=True) + "\n")
    append(traces_file(run, 1), "".join(lines) + last[:-9])
    append(run / "metrics.jsonl", '{"step": 2, "rew\n[]\n{"step": 3, "reward": 3, "text": "a"}\n{"step": 4')
    os.mkfifo(traces_file(run, 2))
    viewer = view(run)
    assert replies(viewer) == (["first", "odd", "sorted"], 3)
    assert viewer.get("curves", run="run", name="reward") == [{"steps": [1, 3], "values": [1, 3]}]
    assert viewer.get("run", run="run")["unreadable"] == 2
    append(traces_file(run, 1), last[-9:])
    assert replies(viewer) == (["first", "odd", "sorted", "last"], 3)


def test_files_that_are_cut_back_replaced_or_removed_are_read_again(tmp_path, view):
    run = write_step(tmp_path / "run", 1, {"reward": 1}, [trace(1, reply="old")])
    viewer = view(write_step(run, 2, {"reward": 2, "skipped_updates": 1}))

    def seen():
        [curve], found = viewer.get("curves", run="run", name="reward"), viewer.get("run", run="run")
        return curve["values"], len(found["warnings"]), viewer.get("episodes", run="run", text="old")["total"]

    assert seen() == ([1, 2], 1, 1)
    # As a resumed run that gets beyond the old end before the viewer looks again.
    os.truncate(run / "metrics.jsonl", len(line_of({"step": 1, "format": 1, "reward": 1})))
    for step in (2, 3, 4):
        append(run / "metrics.jsonl", line_of({"step": step, "reward": -step}))
    traces_file(run, 1).write_text(line_of(trace(1, reply="new")) * 2)
    traces_file(run, 2).unlink()
    assert seen() == ([1, -2, -3, -4], 0, 0)
    assert replies(viewer) == (["new", "new"], 0)

    shutil.rmtree(run)
    assert viewer.get("runs") == []
    with pytest.raises(HTTPError, match="404"):
        seen()
    write_step(run, 1, {"reward": 7}, [trace(1, reply="bold")])
    assert seen() == ([7], 0, 1)


def test_a_run_without_a_step_has_all_its_pages_and_is_not_written_to(tmp_path, page, view):
    append(tmp_path / "metrics.jsonl", "")
    page.goto(view(tmp_path).url)
    for tab, words in [
        ("Curves", "no metrics yet"),
        ("Steps", "no episodes yet"),
        ("Episodes", "No episode"),
        ("Warnings", "no warnings"),
        ("Settings", "no run.toml"),
    ]:
        page.get_by_role("link", name=tab).click()
        expect(page.locator(".notice")).to_contain_text(words)
    assert [it.name for it in tmp_path.iterdir()] == ["metrics.jsonl"]


def test_runs_of_one_name_are_told_apart(tmp_path, view):
    runs = [write_step(tmp_path / name, 1, {}) for name in ("a/run", "b/run", "c/own")]
    assert [it["name"] for it in view(*runs, runs[0]).get("runs")] == ["a/run", "b/run", "own"]


@pytest.mark.parametrize(
    ("name", "words"), [("none", "cannot open"), (".", "neither is a run nor holds one")]
)
def test_a_folder_without_runs_is_refused(tmp_path, name, words):
    append(tmp_path / "notes.txt", "")
    assert words in roundpen("view", tmp_path / name, status=2, timeout=60).stderr


def test_with_a_token_a_browser_needs_it_as_its_password(tmp_path, page, view):
    run = write_step(tmp_path, 1, {"reward": 0.25})
    viewer = view(run, env=os.environ | {"ROUNDPEN_TOKEN": "word"})
    assert fetch(viewer, "/api/runs")[0] == 401
    page.goto(viewer.url.replace("//", "//user:word@"))
    expect(page.locator(".legend b").first).to_have_text("0.25")
    page.get_by_role("link", name="Episodes", exact=True).click()
    expect(page.locator(".summary b")).to_have_text("1 episode")


def test_traces_of_several_steps_may_share_a_file_of_any_name(tmp_path, view):
    run = write_step(tmp_path / "run", 2, {})
    append(run / "traces/mine.jsonl", "".join(json.dumps(trace(it, reply=f"{it}")) + "\n" for it in (3, 1)))
    viewer = view(run)
    assert replies(viewer) == (["1", "a reply", "3"], 0)
    assert viewer.get("run", run="run")["traced_steps"] == [1, 2, 3]
    assert viewer.get("episodes", run="run", to=1)["total"] == 1
