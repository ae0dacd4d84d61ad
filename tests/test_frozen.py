"""What earlier releases have built and stored."""

import json
import shutil
import subprocess

import pytest
import requests

from support.binary import BINARY, ROOT, metrics, roundpen, timeless_metrics, traces

RELEASES = sorted(path.parent for path in ROOT.glob("tests/frozen/*/run.toml"))


@pytest.fixture(params=RELEASES, ids=lambda it: it.name)
def frozen(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "frozen", symlinks=True)


def moved(frozen):
    return [
        f"model.name={frozen}/model",
        f"env.ask.data={frozen}/tasks.jsonl",
        f"env.ask.eval.data={frozen}/held.jsonl",
    ]


@pytest.mark.parametrize("role", ["environment", "parser", "reward", "observer"])
def test_each_plugin_works(frozen, role):
    checked = json.loads(roundpen("plugin", "check", frozen / f"plugins/{role}.wasm", "--json").stdout)
    assert role in checked["roles"]
    assert {it["verdict"] for it in checked["trial"]["tries"]} == {"ok"}


def test_the_run_file_trains_and_no_metric_is_gone(frozen):
    roundpen("train", frozen / "run.toml", "--out", frozen / "again")
    for then, now in zip(timeless_metrics(frozen / "run"), timeless_metrics(frozen / "again"), strict=True):
        assert {"format", "step"} < set(then) <= set(now)


def test_the_traces_replay(frozen):
    assert str(len(traces(frozen / "run"))) in roundpen("replay", frozen / "run").stderr


@pytest.mark.slow
def test_the_checkpoint_resumes_from_its_own_weights(frozen):
    from support import reference

    run = frozen / "run"
    roundpen("train", run / "run.toml", *moved(frozen), "train.steps=3", "--out", run, "--resume")
    assert [line["step"] for line in metrics(run)] == [0, 1, 2, 3]
    played = traces(run, step=3, split="train")
    models = [reference.load(frozen / "model", adapter) for adapter in (run / "checkpoints/step-2", None)]
    trained, untrained = (reference.logprob_gaps(model, played, 1.0).max() for model in models)
    assert trained < 1e-3 < untrained


def test_the_viewer_opens_the_run(frozen):
    command = [BINARY, "view", frozen / "run", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = requests.get(server.stdout.readline().strip() + "/api/episodes?run=run").json()
        finally:
            server.kill()
    assert found["total"] == len(traces(frozen / "run"))
