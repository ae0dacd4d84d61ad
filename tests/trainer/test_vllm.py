"""Training with the replies of servers that keep vLLM's contract."""

import threading

import pytest
from transformers import AutoTokenizer

from support import reference
from support.binary import QUICKSTART, metrics, roundpen, started, traces, until_line, write_rows
from support.llm_server import Status
from support.runs import tiny_run_file, train_tiny
from support.runs import train_on_server as train
from support.trl_loss import trl_loss
from support.vllm_server import BASE, VllmServer

GAP = "sampling/sampling_logp_difference/max"


def test_the_quickstart_learns_through_a_server(tmp_path):
    with VllmServer("HuggingFaceTB/SmolLM2-135M-Instruct", processed=False) as server:
        settings = [f"vllm.urls={server.url}", "train.steps=10", "eval.tasks=50"]
        roundpen("train", QUICKSTART, *settings, "--out", tmp_path / "run")
    lines = metrics(tmp_path / "run")
    assert lines[10]["eval/correct"] >= lines[0]["eval/correct"] + 0.3
    assert len(server.bodies("completions")) == 10 * 32 + 2 * 50


@pytest.mark.parametrize("overlap", [True, False])
def test_each_reply_is_from_the_adapter_that_its_trace_names(tmp_path, tiny, overlap):
    with VllmServer(tiny()) as first, VllmServer(tiny()) as second:
        settings = [f'vllm.urls=["{first.url}", "{second.url}"]', f"vllm.overlap={str(overlap).lower()}"]
        run = train_tiny(tmp_path, tiny(), *settings, "train.steps=4", "train.checkpoint_every=1")
    versions = [0, 0, 1, 2] if overlap else [0, 1, 2, 3]
    for line, version in zip(metrics(run), versions, strict=True):
        episodes, staleness = traces(run, step=line["step"]), line["step"] - 1 - version
        assert {trace["adapter_version"] for trace in episodes} == {version}
        assert (line["sampling/staleness"], line[GAP] > 0.01) == (staleness, staleness > 0)
        sampler = reference.load(tiny(), run / f"checkpoints/step-{version}" if version else None)
        assert reference.logprob_gaps(sampler, episodes, 0.9).max() < 1e-3
    for server in (first, second):
        sent = server.bodies("load_lora_adapter")
        assert len({it["lora_name"] for it in sent}) == len({it["lora_path"] for it in sent}) == len(sent)
        assert (len(server.bodies("completions")) > 20, server.adapters) == (True, {})
    assert not (run / "serving").exists()


def test_the_next_step_is_sampled_while_this_one_trains(tmp_path, tiny):
    seen = []

    def meddle(route, _):
        seen.extend([len(metrics(tmp_path / "run"))] * (route == "completions"))

    with VllmServer(tiny(), meddle=meddle) as server:
        train(tmp_path, tiny(), server, "train.steps=3", "sampling.temperature=1")
    assert seen == [0] * 36 + [1] * 18


@pytest.mark.parametrize(
    ("correction", "level"),
    [(f"{unit}_{way}", "token") for unit in ("token", "sequence") for way in ("truncate", "mask")]
    + [("token_truncate", "sequence"), ("none", "token")],
)
def test_the_importance_correction_is_trls(tmp_path, tiny, adapter, correction, level):
    settings = [f"vllm.correction={correction}", "vllm.correction_limit=1.5", "train.updates_per_step=2"]
    settings += [f"model.adapter={adapter(tiny())}", f"train.importance_sampling_level={level}"]
    with VllmServer(tiny()) as server:
        # Its base is a little off, as a server's kernels are.
        server.model.model.norm.weight.data *= 1.15
        train(tmp_path, tiny(), server, *settings)
    if correction.endswith("truncate"):
        assert metrics(tmp_path / "run")[0]["sampling/importance_sampling_ratio/max"] == 1.5
    reference.assert_step_matches(tmp_path / "run", loss=trl_loss)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Status(500), "answers 500"),
        (Status(404), "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1"),
        (Status(200, b"Success"), "does not list the adapter"),
    ],
)
def test_a_failed_sync_saves_and_stops_the_run(tmp_path, tiny, answer, words):
    def meddle(route, body):
        return answer if route == "load_lora_adapter" and body["lora_name"].endswith("step-2") else None

    with VllmServer(tiny(), meddle=meddle) as server:
        log = train(tmp_path, tiny(), server, "train.steps=5", "sampling.temperature=1", status=1)
        assert words in log.split("saved and stopped at step 2: the adapter did not reach every server")[1]
        assert BASE not in {body["model"] for body in server.bodies("completions")}
        server.meddle = lambda *_: None
        train(tmp_path, tiny(), server, "train.steps=5", "sampling.temperature=1", "--resume")
    assert [line["step"] for line in metrics(tmp_path / "run")] == [1, 2, 3, 4, 5]


def test_a_restarted_server_gets_its_adapter_again_and_a_sick_one_is_passed_over(tmp_path, tiny):
    def forget(route, _):
        if route == "completions" and len(first.bodies(route)) == 20:
            first.adapters.clear()

    def refuse(route, _):
        return Status(503) if route == "completions" else None

    with VllmServer(tiny(), meddle=forget) as first, VllmServer(tiny(), meddle=refuse) as second:
        urls = f'vllm.urls=["{first.url}", "{second.url}"]'
        train(tmp_path, tiny(), first, urls, "train.steps=2", "sampling.temperature=1", "vllm.overlap=false")
    assert [trace["outcome"] for trace in traces(tmp_path / "run")] == ["scored"] * 36
    assert len(first.bodies("load_lora_adapter")) > 2


def test_raw_logprobs_are_refused_where_they_would_mislead(tmp_path, tiny):
    with VllmServer(tiny(), processed=False) as server:
        assert "--logprobs-mode processed_logprobs" in train(tmp_path, tiny(), server, status=2)
        assert "did you mean `base-model`" in train(tmp_path, tiny(), server, "vllm.model=base", status=2)
    assert "start it, or check `urls`" in train(tmp_path, tiny(), server, status=1)
    assert not (tmp_path / "run").exists()


def test_a_grammar_holds_on_the_server_or_nothing_is_trained(tmp_path, tiny, adapter, puppet):
    env = {
        "plugin": puppet,
        "data": write_rows(tmp_path / "rows.jsonl", [{}]),
        "grammar": {"regex": "[1-5]+"},
    }
    digits = AutoTokenizer.from_pretrained(tiny()).convert_tokens_to_ids(list("12345"))
    settings = [f"model.adapter={adapter(tiny())}", "sampling.max_new_tokens=1", "env.retries=0"]
    with VllmServer(tiny(), mask=lambda _: digits) as server:
        train(tmp_path, tiny(), server, *settings, env=env)
        server.mask = None
        log = train(tmp_path / "ignored", tiny(), server, *settings, env=env, status=1)
    assert "does not hold replies to the grammar" in log
    reference.assert_step_matches(tmp_path / "run", lambda _: digits)


def test_the_servers_context_bounds_a_reply(tmp_path, tiny, puppet):
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{}])}
    with VllmServer(tiny(), context=40) as server:
        train(tmp_path, tiny(), server, "sampling.max_new_tokens=500", env=env)
    assert max(len(trace["sequences"][0]["tokens"]) for trace in traces(tmp_path / "run")) == 40


def test_training_can_go_on_during_an_evaluation_and_one_that_is_due_meanwhile_is_skipped(tmp_path, tiny):
    trained_on = threading.Event()

    def meddle(route, body):
        if route == "load_lora_adapter" and body["lora_name"].endswith("step-4"):
            trained_on.set()
        elif route == "completions" and body["temperature"] == 0 and body["model"].endswith("step-2"):
            trained_on.wait(60)

    with VllmServer(tiny(), meddle=meddle) as server:
        train(tmp_path, tiny(), server, "train.steps=6", "eval.every=2", "vllm.share_during_eval=0.1")
    lines = metrics(tmp_path / "run")
    assert [line.get("eval/step", line["step"]) for line in lines if "eval/reward" in line] == [0, 2, 6]
    assert [line["step"] for line in lines if "eval/skipped" in line] == [4]
    assert {trace["step"] for trace in traces(tmp_path / "run", split="reverse-text")} == {0, 2, 6}


def test_what_a_killed_run_left_on_a_server_is_unloaded(tmp_path, tiny):
    with VllmServer(tiny()) as server:
        command = [
            "train",
            tiny_run_file(tmp_path, tiny()),
            f"vllm.urls={server.url}",
            "--out",
            tmp_path / "run",
        ]
        with started(*command, "train.steps=999") as process:
            until_line(process, "step 1/")
            while not server.adapters:
                pass
            process.kill()
        roundpen(*command, "train.steps=2", "--resume")
        assert server.adapters == {}
