import itertools
import json

import pytest

from support.binary import roundpen, traces, write_run_file
from support.hub import serve


@pytest.fixture
def command(tmp_path, tiny, puppet):
    """Runs a command with these keys in the puppet's [[env]]. The result also has its `run` folder."""
    numbers = itertools.count()

    def command(name, *arguments, status=0, **env):
        run_file = write_run_file(
            tmp_path / "run.toml",
            model={"name": tiny(), "device": "cpu"},
            sampling={"max_new_tokens": 1},
            train={"steps": 1, "prompts_per_step": 2, "group_size": 2},
            env=[{"plugin": puppet} | env],
        )
        run = tmp_path / f"out/{next(numbers)}"
        out = [] if "--out" in arguments else ["--out", run]
        done = roundpen(name, run_file, *arguments, *out, status=status)
        done.run = run
        done.metrics = json.loads(done.stdout) if name == "eval" and status == 0 else None
        return done

    return command


@pytest.fixture
def read(command):
    """The rows that plugins get of some `data`."""
    return lambda data: [trace["task"] for trace in traces(command("eval", data=data).run)]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serve() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "token"))
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield hub
