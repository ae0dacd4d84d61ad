"""Task files, and the simulated desktop through the binary."""

import json
import re
import shutil

import pytest
from PIL import Image

from support.binary import ROOT, metrics, roundpen, traces, write_rows, write_run_file
from support.llm_server import LlmServer
from support.runs import tiny_run_file, train_tiny

# What a native task may need that the live adapter lacks.
FEATURE = (
    r"needs the set-up step `\w+`|`infeasible` needs a FAIL action|OpenAdapt's evaluator (ignores|fails)"
)


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(env, reply="DONE()", status=0):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        with LlmServer(lambda _: reply) as policy:
            env = [{"plugin": "desktop"} | env]
            run_file = write_run_file(tmp_path / "run.toml", model={"url": policy.url}, env=env)
            log = roundpen("eval", run_file, "--out", tmp_path / "run", status=status).stderr
        return log if status else traces(tmp_path / "run")

    return evaluate


def test_every_published_task_loads_or_names_what_it_needs(data, tmp_path):
    files = [path for path in (data / "desktop").rglob("*") if path.is_file()]
    run_file = write_run_file(tmp_path / "run.toml", env=[{"plugin": "desktop"}])
    script, loaded = write_rows(tmp_path / "replies.jsonl", ["DONE()"]), []
    for path in files:
        trace = json.loads(
            roundpen("play", run_file, f"env.data={path}", "--replies", script, status=1).stdout
        )
        if "it needs a live machine" in trace["error"]:
            loaded.append(path.suffix)
        else:
            assert re.search(FEATURE, trace["error"]), trace["error"]
    assert (len(files), loaded.count(".yaml")) == (19, 7)
    assert loaded.count(".json") >= 6


def test_a_folder_is_read_in_name_order_with_stable_ids(tmp_path, evaluate):
    folder = tmp_path / "tasks"
    folder.mkdir()
    (folder / "b-train-tickets.YML").write_bytes(b"\xef\xbb\xbfName: Book\r\n\r\nsimulated: mock\r\n")
    (folder / "a-test-printer.yaml").write_text("simulated: mock\n")
    (folder / "c.json").write_text('{"id": "own", "name": "Go", "simulated": "mock", "notes": [{"a": 1}]}')
    assert [it["task_id"] for it in evaluate({"data": folder})] == [
        "a-test-printer",
        "b-train-tickets",
        "own",
    ]

    def selecting(*names):
        return {"data": {"path": folder, "task_ids": list(names)}}

    assert [it["task_id"] for it in evaluate(selecting("own", "book"))] == ["b-train-tickets", "own"]
    assert "did you mean `a-test-printer`?" in evaluate(selecting("own", "a-test-print"), status=2)
    assert "selects no task" in evaluate(selecting(), status=2)


def test_the_mock_tasks_are_there_without_data(evaluate):
    played = evaluate({"settings": {"max_steps": 1}}, reply="CLICK(x=0.21, y=0.10)")
    assert [it["reward"] for it in played] == [1] * 20
    assert len(evaluate({"settings": {"task_ids": ["mock_clock_007"]}})) == 1
    assert "no mock task" in evaluate({"settings": {"task_ids": ["mock_clock_008"]}}, status=2)


def test_the_window_is_where_the_reward_says(tmp_path, evaluate):
    played = evaluate({"settings": {"tasks": "window", "test_set_size": 8}}, reply="CLICK(x=0.80, y=0.45)")
    for trace in played:
        digest = trace["messages"][1]["content"][0]["sha256"]
        [path] = (tmp_path / "run/images").glob(f"{digest}*")
        red, green, _ = Image.open(path).convert("RGB").getpixel((409, 230))
        assert trace["reward"] == (red > 2 * green)
    assert sum(it["reward"] for it in played) == 2


def test_a_thousand_constrained_samples_parse_or_are_cut_off(tmp_path, seeing):
    settings = {"tasks": "window", "constrained_decoding": True, "system": "", "test_set_size": 10}
    turns = []
    for thought in (False, True):
        env = {"plugin": "desktop", "settings": settings | {"thought": thought}}
        run_file, out = tiny_run_file(tmp_path, seeing("smolvlm"), env), tmp_path / f"{thought}"
        sampling = "eval.samples=50", "eval.temperature=1", "sampling.max_new_tokens=128"
        roundpen("eval", run_file, *sampling, "--out", out)
        turns += [turn for trace in traces(out) for turn in trace["turns"]]
    whole = [turn for turn in turns if turn["finish"] != "length"]
    assert len(turns) == 1000
    assert [turn["parse_error"] for turn in whole] == [None] * len(whole)
    assert len({turn["action"]["type"] for turn in whole}) == 8


def test_each_step_is_trained_on_with_its_own_screenshot(tmp_path, seeing, puppet):
    settings = {"constrained_decoding": True, "thought": False, "actions": ["click", "type"], "max_steps": 2}
    # Random clicks hit nothing, so the puppet's reward gives the gradient.
    env = {"plugin": "desktop", "settings": settings | {"system": ""}, "reward": [{"plugin": puppet}]}
    run = train_tiny(tmp_path, seeing("smolvlm"), "sampling.max_new_tokens=200", env=env)
    longest = max(traces(run), key=lambda trace: len(trace["turns"]))
    shown = [it["content"][0]["sha256"] for it in longest["messages"] if it["role"] == "user"]
    assert [[image["sha256"] for image in it["images"]] for it in longest["sequences"]] == [
        [it] for it in shown
    ]
    assert len(set(shown)) == 2
    assert metrics(run)[0]["grad_norm"] > 0
    assert metrics(run)[0]["sampling/sampling_logp_difference/max"] < 1e-3


def test_the_cpu_example_trains(tmp_path):
    small = "train.steps=1", "train.prompts_per_step=1", "eval.every=0"
    roundpen("train", ROOT / "examples/desktop.toml", *small, "--out", tmp_path / "run")
    assert [turn["action"]["type"] for it in traces(tmp_path / "run") for turn in it["turns"]] == [
        "click"
    ] * 8
    assert metrics(tmp_path / "run")[0]["sampling/sampling_logp_difference/max"] < 1e-3


def test_the_published_settings_run(tmp_path, seeing, machine, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    machine.routes["/execute_windows"] = machine.routes["/probe"]
    small = [f"model.name={seeing('qwen2.5-vl')}", "train.steps=1", "sampling.max_new_tokens=4"]
    with LlmServer(lambda _: "NO", models=["gpt-4.1-mini"]) as judge:
        small += [f"service.desktop.urls={machine.url}", f"llm.judge.url={judge.url}", "train.group_size=2"]
        log = roundpen("train", ROOT / "examples/desktop-gpu.toml", *small, "--out", tmp_path / "run").stderr
    assert [trace["reward"] for trace in traces(tmp_path / "run")] == [0] * 2
    assert judge.requests
    assert "may be truncated" in log
    assert "ends its episode unparsed" in log
