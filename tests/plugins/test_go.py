"""A language without an SDK: the Go example, and the making of components from core modules."""

import os
import shutil
import subprocess

import pytest
import wasmtime

from support.binary import BINARY, ROOT, roundpen, write_rows


@pytest.fixture(scope="module")
def overlap(tmp_path_factory):
    missing = [tool for tool in ("go", "wit-bindgen") if not shutil.which(tool)]
    if missing:
        pytest.fail(f"{' and '.join(missing)} not on PATH; run this through scripts/test")
    folder = shutil.copytree(ROOT / "examples/plugins/go", tmp_path_factory.mktemp("go") / "overlap")
    env = os.environ | {"PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([folder / "build.sh"], check=True, env=env)
    return folder / "overlap.wasm"


@pytest.fixture
def grade(episode, overlap, tmp_path):
    def grade(task, reply, status=0, **settings):
        rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": "Where?"} | task])
        reward = [{"plugin": overlap, "settings": settings}]
        return episode("prompt", reply, data=rows, reward=reward, status=status)

    return grade


@pytest.mark.parametrize(
    ("reply", "settings", "reward"),
    [
        ("são paulo.", {}, 1),
        ("são Paulo", {"ignore_case": False}, 0.5),
        ("Paulo Paulo Paulo", {}, 0.4),
        ("", {}, 0),
        pytest.param("São Paulo " * 200_000, {}, 4 / 400_002, id="megabytes"),
    ],
)
def test_the_go_reward_pays_for_shared_words(grade, reply, settings, reward):
    trace = grade({"answer": "São Paulo"}, reply, **settings)
    assert (trace["outcome"], trace["reward"]) == ("scored", pytest.approx(reward))


def test_a_task_without_an_answer_is_ungradable(grade):
    assert grade({}, "Rome", status=1)["outcome"] == "ungradable"


def test_the_go_reward_passes_the_check(overlap):
    assert "overlap" in roundpen("plugin", "check", overlap).stdout


@pytest.mark.parametrize(
    ("text", "world", "words"),
    [
        ("(module)", "reward-plugin", "does not fit the world `reward-plugin`"),
        ("(module)", "reward", "choose one of environment-plugin, "),
        ('(module (func (export "_start")))', "reward-plugin", "-buildmode=c-shared"),
        ("(component)", "reward-plugin", "a component already"),
    ],
)
def test_a_module_that_is_no_plugin_is_refused(tmp_path, text, world, words):
    core = tmp_path / "core.wasm"
    core.write_bytes(wasmtime.wat2wasm(text))
    done = roundpen("plugin", "build", core, "--world", world, "-o", tmp_path / "out.wasm", status=2)
    assert words in done.stderr
