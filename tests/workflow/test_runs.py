"""Training with `workflow`, its replay, and its examples."""

import json
import socket
import subprocess
import time
import urllib.request

import pytest
from transformers import AutoTokenizer

from support.binary import ROOT, metrics, roundpen, traces
from support.llm_server import LlmServer
from support.runs import train_tiny
from support.workflows import DSL, executor

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, tiny):
    """A step of a random model under the turns' own grammars. Its executor is gone."""
    settings = {"compact": True, "constrain": True, "max_rounds": 6, "prompt_tokens": 12, "threshold": 0}
    env = {
        "plugin": "workflow",
        "source": [{"name": name, "data": EXAMPLES / f"workflow/{name}.jsonl"} for name in ("math", "qa")],
        "settings": settings,
        "grants": {"models": ["executor"]},
    }
    with LlmServer(executor()) as server:
        overrides = [f"llm.executor.url={server.url}", "sampling.max_new_tokens=256", "train.group_size=4"]
        return train_tiny(tmp_path_factory.mktemp("recorded"), tiny(), *overrides, env=env)


def test_each_turn_is_trained_on_as_it_was_sampled(recorded, tiny):
    tokenizer, [line] = AutoTokenizer.from_pretrained(tiny()), metrics(recorded)
    for trace in traces(recorded):
        assert len(trace["turns"]) == len(trace["sequences"]) == 6
        for turn, sequence in zip(trace["turns"], trace["sequences"], strict=True):
            own = [
                token for token, is_own in zip(sequence["tokens"], sequence["mask"], strict=True) if is_own
            ]
            assert len(own) == turn["tokens"]
            written = own[:-1] if turn["finish"] == "stop" else own
            assert tokenizer.decode(written) == trace["messages"][turn["reply"]]["content"]
    assert line["grad_norm"] > 0
    assert line["sampling/sampling_logp_difference/max"] < 1e-3


def test_the_metrics_describe_the_steps_workflows(recorded):
    [line], dsls = metrics(recorded), [it["rewards"][0]["detail"]["dsl"] for it in traces(recorded)]
    assert line["rewards/workflow/unique_workflows_ratio"] == len(set(dsls)) / len(dsls)
    assert line["rewards/workflow/operator/Verify/count"] == "".join(dsls).count("Verify")
    assert line["rewards/workflow/has_loop"] == pytest.approx(sum("*" in it for it in dsls) / len(dsls))
    assert {"rewards/workflow/source/qa/f1", "rewards/workflow/source/math/accuracy"} < set(line)
    turns = [
        (trace["messages"][turn["reply"]]["content"], turn)
        for trace in traces(recorded)
        for turn in trace["turns"]
    ]
    actions = [turn for reply, turn in turns if reply.startswith("<action>")]
    assert actions
    assert not any(turn["parse_error"] for turn in actions)
    assert line["env/workflow/parse_error_ratio"] == pytest.approx(1 - len(actions) / len(turns))
    assert line["llm/executor/calls"] > 0


def test_replay_needs_no_executor_and_sees_a_changed_rule(recorded):
    assert any(trace["model_calls"] for trace in traces(recorded))
    report = json.loads(roundpen("replay", recorded).stdout)
    assert (report["same"], report["different"], report["skipped"]) == (12, 0, 0)
    changed = roundpen("replay", recorded, "env.settings.base_reward=0", status=1)
    assert "`workflow` of the rewards was" in changed.stderr


def test_the_cpu_example_trains_and_reports_its_structure_score(tmp_path):
    small = ["train.steps=1", "train.group_size=2", "eval.tasks=3"]
    roundpen("train", EXAMPLES / "workflow.toml", *small, "--out", tmp_path / "run")
    line = metrics(tmp_path / "run")[1]
    assert {it["rewards"][0]["detail"]["type"] for it in traces(tmp_path / "run")} == {"math", "code", "qa"}
    assert (line["outcomes/scored"], line["env/workflow/parse_error_ratio"]) == (6, 0)
    assert "eval/workflow/rewards/workflow/structure" in line


@pytest.fixture
def llama_server(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    log, address = tmp_path / "llama.log", f"http://127.0.0.1:{port}"
    command = [ROOT / "scripts/llama-server", str(port), "--threads", "1"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not is_up(address):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"{address}/v1"
        finally:
            server.terminate()


def is_up(address):
    try:
        urllib.request.urlopen(f"{address}/health", timeout=5).close()
    except OSError:
        return False
    return True


def test_the_example_episode_runs_to_its_end_on_llama_server(llama_server):
    llm = [f"llm.executor.url={llama_server}", "llm.executor.max_new_tokens=12"]
    folder = EXAMPLES / "workflow"
    done = roundpen("play", folder / "play.toml", *llm, "--replies", folder / "replies.jsonl")
    trace = json.loads(done.stdout)
    [reward] = trace["rewards"]
    assert (trace["outcome"], trace["end"], reward["detail"]["dsl"]) == ("scored", "done", DSL)
    assert reward["metrics"]["structure"] == 1
    assert len([call for call in trace["model_calls"] if call["reply"]["text"]]) >= 6
