"""Where vLLM does something other than the sampler in process would."""

import json
import shutil

import pytest
import torch
from transformers import AutoTokenizer

from support import reference
from support.binary import metrics, roundpen, traces, write_rows
from support.llm_server import Status
from support.runs import tiny_run_file
from support.runs import train_on_server as train
from support.vllm_server import BASE, VllmServer, assert_replies_end_at_stops, replies


@pytest.fixture
def env(tmp_path, puppet):
    return {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{}])}


def test_a_reply_that_the_server_cuts_short_is_continued(tmp_path, tiny):
    with VllmServer(tiny(), max_new_tokens=4) as server:
        train(tmp_path, tiny(), server)
    ends = json.loads((tiny() / "generation_config.json").read_text())["eos_token_id"]
    found = replies(tmp_path / "run")
    assert max(map(len, found)) == 10
    assert all(len(reply) == 10 or reply[-1] in ends for reply in found)
    assert reference.sampler_gaps(tmp_path / "run")["logprob_max"] < 1e-3
    seeds = [body["seed"] for body in server.bodies("completions")]
    assert len(set(seeds)) == len(seeds)


def test_a_reply_with_a_grammar_that_the_server_cuts_short_is_not_scored(tmp_path, tiny, env):
    digits = AutoTokenizer.from_pretrained(tiny()).convert_tokens_to_ids(list("12345"))
    env["grammar"] = {"regex": "[1-5]+"}
    with VllmServer(tiny(), max_new_tokens=4, mask=lambda _: digits) as server:
        log = train(tmp_path, tiny(), server, "env.retries=0", env=env, status=1)
    assert "ends replies after 4 tokens" in log
    assert "--generation-config vllm" in log
    assert {trace["outcome"] for trace in traces(tmp_path / "run")} == {"failed"}


def test_any_number_of_stop_strings_holds(tmp_path, tiny):
    stops = ["QQQ", "WWW", "XXX", "ZZZ", "e", "t"]
    with VllmServer(tiny()) as server:
        train(tmp_path, tiny(), server, f"sampling.stop={json.dumps(stops)}")
    assert_replies_end_at_stops(tmp_path / "run", server.tokenizer, stops)
    assert reference.sampler_gaps(tmp_path / "run")["logprob_max"] < 1e-3


def test_another_model_samples_only_if_it_is_named_as_a_copy(tmp_path, tiny):
    namesake = shutil.copytree(tiny(), tmp_path / tiny().name)
    with VllmServer(tiny()) as server:
        for server.root in ("Qwen/Qwen2.5-7B", "/elsewhere/other", str(namesake)):
            for named in ([], [f"vllm.model={BASE}"]):
                log = train(tmp_path, tiny(), server, *named, status=2)
                assert f"serves `{server.root}`, but `model.name` is `{tiny()}`" in log
        assert not server.calls
        assert "taken for a copy" in train(tmp_path, tiny(), server, f"vllm.model={namesake}")


def test_training_does_not_start_from_an_adapter_of_the_server(tmp_path, tiny, adapter):
    with VllmServer(tiny()) as server:
        server.load_lora_adapter({"lora_name": "tuned", "lora_path": str(adapter(tiny()))})
        assert "set `model.adapter`" in train(tmp_path, tiny(), server, "vllm.model=tuned", status=2)


def test_a_schema_is_sent_with_the_trainers_white_space(tmp_path, tiny, env):
    def refuse(_, body):
        return Status(400, "Invalid grammar specification.") if "structured_outputs" in body else None

    env["grammar"] = {"json_schema": {"type": "array"}}
    with VllmServer(tiny(), meddle=refuse) as server:
        log = train(tmp_path, tiny(), server, "env.retries=0", env=env, status=1)
    assert "--structured-outputs-config.backend guidance" in log
    head, sent = server.bodies("completions")[-1]["structured_outputs"]["grammar"].split("%json")
    assert head == "%llguidance {}\nstart: "
    spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    assert json.loads(sent) == {"type": "array", "x-guidance": spacing}


def test_tied_logits_pass_for_processed_logprobs(tmp_path, tiny):
    def tie(_module, _inputs, logits):
        return logits.index_fill(-1, torch.tensor([50, 60, 70]), 99)

    with VllmServer(tiny()) as server:
        server.model.lm_head.register_forward_hook(tie)
        roundpen("train", tiny_run_file(tmp_path, tiny()), f"vllm.urls={server.url}", "--dry-run")
    assert [body["top_k"] for body in server.bodies("completions")] == [1]


def test_logits_are_not_taken_for_logprobs(tmp_path, tiny):
    choice = {"finish_reason": "stop", "token_ids": [0], "logprobs": {"token_logprobs": [12.5]}}

    def answer(route, _):
        return Status(200, {"choices": [choice]}) if route == "completions" else None

    with VllmServer(tiny(), meddle=answer) as server:
        log = train(tmp_path, tiny(), server, "sampling.temperature=1", "env.retries=0", status=1)
    assert "--logprobs-mode processed_logprobs" in log


def test_too_high_a_rank_is_told_with_its_remedy(tmp_path, tiny):
    with VllmServer(tiny()) as server:
        log = train(tmp_path, tiny(), server, "lora.rank=32", status=1)
    assert "greater than max_lora_rank 16" in log
    assert "`--max-lora-rank` of at least `lora.rank`" in log
    assert metrics(tmp_path / "run") == []
