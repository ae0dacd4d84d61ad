import json
import sys

import pytest

from support.binary import roundpen, write_rows, write_run_file
from support.machine import Machine

QUICK = {"action_delay": 0, "setup_delay": 0, "screenshot_retry_delay": 0, "evaluate_retries": 1}


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as machine:
        yield machine


@pytest.fixture
def live_run_file(tmp_path):
    """`task` is the text of a YAML file, or an object for a JSON file."""

    def live_run_file(machines, task, settings=None, env=None, **tables):
        data = tmp_path / ("task.yaml" if isinstance(task, str) else "task.json")
        data.write_text(task if isinstance(task, str) else json.dumps(task))
        desktop = {"urls": [it.url for it in machines], "lease": True, "health": "/probe", "patience": "1s"}
        services = {"desktop": desktop} | tables.pop("service", {})
        env = {
            "plugin": "desktop",
            "data": data,
            "settings": QUICK | {"python": sys.executable} | (settings or {}),
            "grants": {"services": list(services), "models": list(tables.get("llm", {}))},
            "retries": 0,
        } | (env or {})
        return write_run_file(tmp_path / "live.toml", service=services, env=[env], **tables)

    return live_run_file


@pytest.fixture
def operate(tmp_path, live_run_file):
    """Plays a task on a machine, and gives the trace with the reward's metrics and the log added."""

    def operate(machine, task, *replies, status=0, **options):
        script = write_rows(tmp_path / "replies.jsonl", replies or ["CLICK(x=0.5, y=0.5)", "DONE()"])
        machine.forget()
        done = roundpen("play", live_run_file([machine], task, **options), "--replies", script, status=status)
        trace = json.loads(done.stdout or "{}")
        return trace | {"log": done.stderr, "found": (trace.get("rewards") or [{}])[0].get("metrics")}

    return operate
