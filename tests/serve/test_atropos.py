"""`roundpen atropos`, against atroposlib's own API server."""

import json
import socket
import subprocess
import sys

import pytest
import requests

from support import reference
from support.binary import roundpen, started, until_line, write_rows
from support.runs import tiny_run_file
from support.scoring import rewards
from support.service import wait_for
from support.vllm_server import VllmServer


@pytest.fixture
def api():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        command = [sys.executable, "-m", "uvicorn", "atroposlib.api:app", "--log-level", "warning"]
        server = subprocess.Popen([*command, "--fd", str(listening.fileno())], pass_fds=[listening.fileno()])
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    assert requests.get(url + "/info", timeout=120).json()["batch_size"] == -1
    yield url
    server.kill()
    server.wait()


def begin_training(api, **changes):
    trainer = {"wandb_group": "", "wandb_project": "", "checkpoint_dir": "", "save_checkpoint_interval": 1}
    trainer |= {"batch_size": 12, "max_token_len": 500, "starting_step": 0, "num_steps": 100}
    requests.post(api + "/register", json=trainer | changes).raise_for_status()
    assert batch(api) is None


def batch(api):
    return requests.get(api + "/batch").json()["batch"]


def test_groups_hold_the_sampled_tokens_and_their_rewards(api, tiny, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": "Say a.", "answer": "a"}])
    env = {"plugin": "prompt", "data": rows, "reward": [{"plugin": "qa"}]}
    begin_training(api)
    with VllmServer(tiny()) as server:
        arguments = [tiny_run_file(tmp_path, tiny(), env), f"vllm.urls={server.url}", "--url", api]
        assert json.loads(roundpen("atropos", *arguments, "--groups", 2).stdout) == {
            "groups": 2,
            "skipped": 0,
        }
    groups, episodes = batch(api), []
    assert [len(group["tokens"]) for group in groups] == [6, 6]
    assert [group["generation_params"] for group in groups] == [{"temperature": 0.9}] * 2
    for group in groups:
        replies = [messages[-1]["content"] for messages in group["messages"]]
        assert group["scores"] == rewards("qa", {"prompt": "Say a.", "answer": "a"}, replies)
        for tokens, masks, logprobs in zip(
            group["tokens"], group["masks"], group["inference_logprobs"], strict=True
        ):
            mask = [int(it != -100) for it in masks]
            assert masks == [token if on else -100 for token, on in zip(tokens, mask, strict=True)]
            assert (mask[0], mask[-1], logprobs[0]) == (0, 1, 1.0)
            episodes.append({"sequences": [{"tokens": tokens, "mask": mask, "logprobs": logprobs}]})
    assert reference.logprob_gaps(reference.load(tiny(), None), episodes, 0.9).max() < 1e-3


def test_it_samples_with_the_last_adapter_that_the_trainer_has_loaded(api, tiny, adapter, tmp_path):
    begin_training(api, starting_step=10)
    with VllmServer(tiny()) as server:
        for name in ("step_9", "step_10", "step_11", "other"):
            loaded = {"lora_name": name, "lora_path": str(adapter(tiny()))}
            requests.post(server.url + "/load_lora_adapter", json=loaded).raise_for_status()
        arguments = [tiny_run_file(tmp_path, tiny()), "train.prompts_per_step=2", f"vllm.urls={server.url}"]
        feeder = started("atropos", *arguments, "--url", api, "--max-batches", 1, "--groups", 4)
        until_line(feeder, "2 groups sent")
        assert len(batch(api)) == 2
        assert feeder.wait(60) == 0
    asked = [body["model"] for body in server.bodies("completions")]
    assert asked[-24:] == ["step_10"] * 12 + ["step_11"] * 12


def test_an_adapter_of_the_server_can_be_sampled(api, tiny, adapter, tmp_path):
    begin_training(api)
    with VllmServer(tiny()) as server:
        server.load_lora_adapter({"lora_name": "policy", "lora_path": str(adapter(tiny()))})
        arguments = [tiny_run_file(tmp_path, tiny()), f"vllm.urls={server.url}", "vllm.model=policy"]
        roundpen("atropos", *arguments, "--url", api, "--groups", 1)
    assert {body["model"] for body in server.bodies("completions")} == {"policy"}


def test_it_waits_for_the_trainer_keeps_the_queue_short_and_ends_with_it(api, tiny, tmp_path):
    run_file = tiny_run_file(tmp_path, tiny())
    feeder = started("atropos", run_file, "train.prompts_per_step=2", "--url", api, "--max-batches", 1)
    until_line(feeder, "waiting for the trainer")
    begin_training(api, num_steps=3)
    scores = set()
    for _ in range(3):
        wait_for(lambda: requests.get(api + "/status").json()["queue_size"] == 2, "a batch")
        scores |= {score for group in batch(api) for score in group["scores"]}
    assert feeder.wait(60) == 0
    assert len(scores) > 1
    assert requests.get(api + "/status").json()["queue_size"] <= 2


def test_after_a_reset_of_the_server_the_next_trainer_is_fed(api, tiny, tmp_path):
    begin_training(api)
    arguments = [tiny_run_file(tmp_path, tiny()), "train.prompts_per_step=2", "--url", api]
    feeder = started("atropos", *arguments, "--max-batches", 1)
    until_line(feeder, "2 groups sent")
    requests.get(api + "/reset_data").raise_for_status()
    until_line(feeder, "waiting for the trainer")
    begin_training(api, batch_size=6, num_steps=1)
    wait_for(lambda: requests.get(api + "/status").json()["queue_size"] == 2, "a round")
    assert len(batch(api)) == 1
    assert feeder.wait(60) == 0


def test_our_failures_are_never_sent(api, tiny, tmp_path, puppet):
    env = {
        "plugin": puppet,
        "data": write_rows(tmp_path / "rows.jsonl", [{"score": "fault-unavailable"}]),
        "retries": 0,
    }
    begin_training(api)
    log = roundpen("atropos", tiny_run_file(tmp_path, tiny(), env), "--url", api, status=1).stderr
    assert "skipped: failed" in log
    assert requests.get(api + "/latest_example").json()["tokens"] == []


def test_a_batch_that_groups_cannot_fill_is_an_error(api, tiny, tmp_path):
    begin_training(api, batch_size=10)
    assert "group_size" in roundpen("atropos", tiny_run_file(tmp_path, tiny()), "--url", api, status=1).stderr
