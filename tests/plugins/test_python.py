"""What only Python plugins have: single files, packages, and a build that needs nothing installed."""

import json
import os
import shutil
import zipfile

import pytest

from support.binary import metrics, roundpen, traces, write_rows, write_run_file
from support.runs import tiny_run_file

WITH_A_PACKAGE = """\
# /// script
# dependencies = ["roman==5.*"]
# ///
import roman
import roundpen_sdk as rp
from helper import WORTH

PREFIX = open("prefix.txt").read()


@rp.reward(range=(0, 10))
def numeral(reply: str, number: int) -> float:
    from fractions import Fraction

    late = __import__("statistics")
    return late.mean([Fraction(WORTH)]) * (reply == PREFIX + roman.toRoman(number))
"""
WATCHER = """\
import roundpen_sdk as rp


class Watcher(rp.Observer):
    def __init__(self, fails: bool = False):
        self.fails = fails

    def model_loaded(self, event):
        print("loaded on", event["device"])

    def before_episode(self, event):
        rp.log.metric("begun", 1, "sum")
        rp.log.metric("places", 10 * (event["group"] % 3) + event["sample"], "sum")

    def after_episode(self, trace):
        while self.fails:
            pass
        rp.log.metric("reward", trace["reward"])

    def after_step(self, event):
        rp.log.metric("ahead", sum(episode["advantage"] > 0 for episode in event["episodes"]))
        print("step", event["step"], "has reward", event["metrics"]["reward"] / (not self.fails))
"""


@pytest.mark.parametrize("form", ["trap @ file://{}", "{}", "trap @ file://{}.tar.gz", "-e {}", "carrier"])
def test_no_requirement_runs_its_build_code(tmp_path, form, monkeypatch):
    trap, folder, sprung = tmp_path / "trap", tmp_path / "plugin", tmp_path / "sprung"
    for made in (trap, folder):
        made.mkdir()
    (trap / "backend.py").write_text(f"open({str(sprung)!r}, 'w')")
    (trap / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    shutil.make_archive(trap, "gztar", tmp_path, "trap")
    # A wheel that depends on the source by its URL.
    with zipfile.ZipFile(tmp_path / "carrier-1-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: carrier\nVersion: 1\nRequires-Dist: trap @ file://{trap}\n"
        wheel.writestr("carrier-1.dist-info/METADATA", metadata)
        wheel.writestr(
            "carrier-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("carrier-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (folder / "plugin.py").write_text(WATCHER)
    (folder / "requirements.txt").write_text(form.format(trap))
    log = roundpen("plugin", "build", folder, "-o", tmp_path / "out.wasm", status=None).stderr
    assert not sprung.exists()
    assert "outside the sandbox" in log


def test_a_single_file_takes_its_packages_modules_and_data_along(tmp_path):
    plugin, rows = (
        tmp_path / "my reward.py",
        write_rows(tmp_path / "rows.jsonl", [{"number": 14, "completion": "=XIV"}]),
    )
    plugin.write_bytes(b"\xef\xbb\xbf" + WITH_A_PACKAGE.replace("\n", "\r\n").encode())
    (tmp_path / "helper.py").write_text("WORTH = 7")
    (tmp_path / "prefix.txt").write_text("=")
    done = roundpen("score", "--reward", plugin, rows)
    assert (json.loads(done.stdout)["reward"], "building" in done.stderr) == (7, True)

    (tmp_path / "notes.py").write_text("no part of the plugin")
    assert "building" not in roundpen("score", "--reward", plugin, rows).stderr

    (tmp_path / "helper.py").write_text("\nWORTH = (")
    assert "helper.py:2" in roundpen("score", "--reward", plugin, rows, status=2).stderr


@pytest.fixture(scope="module")
def watcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watcher")
    (folder / "watcher.py").write_text(WATCHER)
    roundpen("plugin", "build", "watcher.py", cwd=folder, env=os.environ | {"PATH": str(folder)})
    return folder / "watcher.wasm"


def train(folder, model, *observers):
    run_file = tiny_run_file(folder, model)
    run_file.write_text(
        run_file.read_text() + write_run_file(folder / "more", observer=list(observers)).read_text()
    )
    done = roundpen("train", run_file, "train.steps=2", "--out", folder / "run")
    return done.stderr, metrics(folder / "run")[-1]


def test_an_observer_gets_every_event(watcher, tiny, tmp_path):
    log, last = train(tmp_path, tiny(), {"plugin": watcher})
    assert "loaded on cpu" in log
    assert f"step 2 has reward {last['reward']}" in log
    assert last["observer/watcher/begun"] == 18
    assert last["observer/watcher/places"] == 6 * (0 + 10 + 20) + 3 * sum(range(6))
    ahead = sum(trace["advantage"] > 0 for trace in traces(tmp_path / "run", step=2, split="train"))
    assert last["observer/watcher/ahead"] == ahead > 0
    assert last["observer/watcher/reward"] == pytest.approx(last["reward"])


def test_a_failing_observer_only_warns(watcher, tiny, tmp_path):
    failing = {"plugin": watcher, "settings": {"fails": True}, "limits": {"fuel": 1e8}}
    (log, watched), (_, alone) = train(tmp_path / "a", tiny(), failing), train(tmp_path / "b", tiny())
    assert "warning: observer `watcher` failed on `after-episode`" in log
    assert "ZeroDivisionError" in log
    assert (watched["reward"], watched["loss"]) == (alone["reward"], alone["loss"])
