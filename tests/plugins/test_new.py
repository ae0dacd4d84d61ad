"""A new plugin of each language and kind, in a folder outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.binary import metrics, roundpen, write_rows

LANGUAGES = ["rust", "python", "js", "c"]
KINDS = ["environment", "parser", "reward", "observer"]
OWN_TESTS = {
    "rust": ["cargo", "test"],
    "python": [sys.executable, "-m", "pytest"],
    "js": ["npm", "test"],
    "c": ["make", "test"],
}


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return tmp_path_factory.mktemp("new plugins")


@pytest.fixture(scope="module")
def new(projects):
    def new(language, kind):
        folder = projects / f"{language}-{kind}"
        if not folder.exists():
            roundpen("plugin", "new", folder, "--lang", language, "--kind", kind)
        return folder

    return new


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_it_passes_its_test_builds_and_does_its_job(new, language, kind, tmp_path):
    folder = new(language, kind)
    target = Path(os.environ["ROUNDPEN_CACHE"], "native-tests")
    subprocess.run(OWN_TESTS[language], cwd=folder, check=True, env=os.environ | {"CARGO_TARGET_DIR": target})
    built = tmp_path / "built.wasm"
    digest = roundpen("plugin", "build", folder, "-o", built).stdout.split()[0]
    checked = json.loads(roundpen("plugin", "check", built, "--json").stdout)
    assert kind in checked["roles"]
    assert checked["sha256"] == digest
    assert {it["verdict"] for it in checked["trial"]["tries"]} == {"ok"}

    replies = write_rows(tmp_path / "replies", ["5", "8", "7"] if kind == "environment" else ["paris"])
    task = 6 if kind == "environment" else 0
    played = roundpen("play", "run.toml", "--task", task, "--replies", replies, cwd=folder)
    assert "building" not in played.stderr
    trace = json.loads(played.stdout)
    if kind == "environment":
        assert [message["content"] for message in trace["messages"][2::2]] == ["Higher.", "Lower."]
        assert trace["reward"] == pytest.approx(0.8)
    elif kind == "reward":
        assert trace["reward"] == 1
        roundpen("audit", "--reward", ".", "tasks.jsonl", cwd=folder)
    elif kind == "parser":
        parsed = roundpen("parse", "--parser", ".", "replies.jsonl", cwd=folder).stdout.splitlines()
        assert [list(json.loads(line)) for line in parsed] == [["action"], ["error"]]


def test_one_run_mixes_four_languages(new, tiny, tmp_path):
    run_file = tmp_path / "mixed.toml"
    run_file.write_text(f"""
        model = {{ name = "{tiny()}" }}
        sampling = {{ max_new_tokens = 4 }}
        train = {{ steps = 2, prompts_per_step = 2, group_size = 3 }}
        eval = {{ every = 0 }}
        observer = [{{ plugin = "{new("js", "observer")}", name = "counter" }}]

        [[env]]
        plugin = "{new("python", "environment")}"
        data = "{write_rows(tmp_path / "tasks.jsonl", [{"secret": 3, "answer": "3"}])}"
        max_turns = 2
        parser = "{new("rust", "parser")}"
        reward = [{{ plugin = "{new("c", "reward")}" }}]
    """)
    replies = write_rows(tmp_path / "replies", ["<answer>1</answer>", "3"])
    trace = json.loads(roundpen("play", run_file, "--replies", replies).stdout)
    assert trace["turns"][0]["action"] == {"answer": "1"}
    assert (trace["step_rewards"], trace["rewards"][0]["value"]) == ([-0.1, 1], 1)

    log = roundpen("train", run_file, "--out", tmp_path / "run").stderr
    assert [line["observer/counter/episodes"] for line in metrics(tmp_path / "run")[-2:]] == [6, 12]
    assert "counter" in next(line for line in log.splitlines() if "12 episodes so far" in line)
    assert len(list(tmp_path.glob("run/plugins/*.wasm"))) == 4


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "plugin.py").write_text("mine")
    assert "not empty" in roundpen("plugin", "new", tmp_path, status=2).stderr
    assert ".wasm" in roundpen("plugin", "build", tmp_path, "-o", tmp_path / "plugin.py", status=2).stderr
    assert (tmp_path / "plugin.py").read_text() == "mine"


def test_a_missing_compiler_is_named(new, tmp_path):
    environment = os.environ | {"PATH": str(tmp_path)}
    done = roundpen("plugin", "build", new("rust", "reward"), status=1, env=environment, cwd=tmp_path)
    assert "https://rustup.rs" in done.stderr
