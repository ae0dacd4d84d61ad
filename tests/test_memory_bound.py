"""`sandbox.memory`: all plugins together, with verdicts that do not depend on it."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

from support.binary import BINARY, roundpen, traces, write_rows, write_run_file
from support.llm_server import LlmServer
from support.runs import tiny_run_file
from support.service import Service

HOARDER = """\
import roundpen_sdk as rp


class Hoarder(rp.Environment):
    def reset(self, mib: int):
        self.kept, self.said = b"x" * (mib << 20), ""
        return "Go."

    def step(self, reply):
        self.said += reply
        return rp.done(reward=len(self.said)) if reply.endswith(".") else "More."
"""


@pytest.fixture(scope="module")
def hoarder(tmp_path_factory, build):
    source = tmp_path_factory.mktemp("hoarder") / "hoarder.py"
    source.write_text(HOARDER)
    return build(source)


def with_peak(*arguments):
    """In MiB. A child's peak memory starts at its parent's, so a small one forks it."""
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=2)"
    measure += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", measure, BINARY, *arguments])) >> 10


@pytest.mark.parametrize(("bound", "most"), [("768MiB", 1100), ("1MiB", 600)])
def test_episodes_wait_for_room_and_get_the_same_verdicts(tmp_path, hoarder, bound, most):
    rows = write_rows(tmp_path / "rows.jsonl", [{"mib": 200, "id": at} for at in range(16)])
    env = {"plugin": hoarder, "data": rows, "retries": 0, "limits": {"time": "2s"}}
    with LlmServer(lambda request: "ab" if len(request["messages"]) == 1 else "c.") as server:
        run_file = write_run_file(tmp_path / "run.toml", model={"url": server.url}, env=[env])
        roundpen("plugin", "check", hoarder, status=None)
        peak = with_peak("eval", run_file, f"sandbox.memory={bound}", "--out", tmp_path / "run")
    assert [it["reward"] for it in traces(tmp_path / "run")] == [4] * 16
    assert peak < most


def test_idle_sessions_give_way_and_go_on_where_they_were(tmp_path, hoarder):
    env = {"plugin": hoarder, "data": write_rows(tmp_path / "rows.jsonl", [{"mib": 100}])}
    run_file = write_run_file(tmp_path / "run.toml", sandbox={"memory": "512MiB"}, env=[env])

    def ask(socket, kind, **data):
        socket.send(json.dumps({"type": kind, "data": data}))
        return json.loads(socket.recv(timeout=120))["data"]

    with Service(run_file) as service, ExitStack() as stack:
        sockets = [stack.enter_context(connect(service.ws + "/ws")) for _ in range(12)]
        for at, socket in enumerate(sockets):
            ask(socket, "reset")
            ask(socket, "step", reply="a" * at)
        assert [ask(socket, "step", reply=".")["reward"] for socket in sockets] == list(range(1, 13))
        assert service.mebibytes("VmHWM") < 900


def test_a_dry_run_counts_the_plugins(tmp_path, tiny, hoarder):
    env = {"plugin": hoarder, "data": write_rows(tmp_path / "rows.jsonl", [{"mib": 200}])}
    settings = ["train.prompts_per_step=2", "train.group_size=8", "sandbox.memory=64GiB"]
    log = roundpen("train", tiny_run_file(tmp_path, tiny(), env), *settings, "--dry-run").stderr
    assert 3 < float(re.search(r"memory of plugins: about (\S+) GiB for 16 episodes", log)[1]) < 3.5
