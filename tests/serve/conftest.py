import pytest

from support.binary import write_rows, write_run_file
from support.service import Service


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


@pytest.fixture(scope="session")
def run_file(tmp_path_factory, puppet, build):
    folder = tmp_path_factory.mktemp("served")
    tasks = [
        {"id": "three", "turns": [say("one"), say("two"), say("three")], "step_reward": 0.25},
        {"id": "bad", "validate": "fault-task"},
        {"id": "down", "score": "fault-unavailable"},
        {"id": "plain"},
    ]
    limits = {"fuel": 10**14, "time": "1h", "memory": "64MiB"}
    env = [
        {"name": "words", "plugin": "reverse-text", "settings": {"unit": "word", "length": 3}},
        {"plugin": puppet, "data": write_rows(folder / "tasks.jsonl", tasks), "limits": limits, "retries": 0},
        {"name": "é {cho}", "plugin": build("tests/guests/echo")},
    ]
    return write_run_file(folder / "run.toml", env=env)


@pytest.fixture(scope="session")
def service(run_file):
    with Service(run_file) as started:
        yield started
