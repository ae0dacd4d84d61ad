"""Who may call, the bounds, stopping, and the OpenAPI document."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from openenv.core import GenericEnvClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.binary import roundpen
from support.service import Service, answer, verl_scorer, wait_for

PROGRAM = {"code": "print(1)", "language": "python"}


def test_an_open_address_needs_a_token_or_a_waiver():
    log = roundpen("serve", "--listen", "0.0.0.0:0", status=2, env=os.environ | {"ROUNDPEN_TOKEN": ""}).stderr
    assert ("ROUNDPEN_TOKEN" in log, "--no-token" in log) == (True, True)
    with Service("--no-token") as service:
        assert requests.get(service.url + "/metrics", headers={"Host": "grader.example"}).ok


def test_a_taken_or_wrong_address_is_named(service):
    for address in (f"127.0.0.1:{service.port}", "8080"):
        assert address in roundpen("serve", "--listen", address, status=2).stderr


def test_the_token_is_taken_as_the_real_clients_can_give_it(run_file):
    with Service(run_file, token="s3cret") as service:
        for header, status in [("", 401), ("Bearer s3cre", 401), ("Bearer s3cret", 200)]:
            sent = requests.post(service.url + "/run_code", json=PROGRAM, headers={"Authorization": header})
            assert sent.status_code == status
        statuses = [requests.get(service.url + route).status_code for route in ("/health", "/metrics")]
        assert statuses == [200, 401]
        with pytest.raises(InvalidStatus, match="401"):
            connect(service.ws + "/ws")
        url = service.url.replace("//", "//user:s3cret@")
        cases = {"inputs": [""], "outputs": ["1"]}
        assert verl_scorer().utils.check_correctness(url + "/run_code", cases, "print(1)")[0] == [True]
        with GenericEnvClient(base_url=url).sync() as env:
            assert env.reset().observation["text"]
        assert "s3cret" not in service.log()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Host": "page.example", "Origin": "http://page.example"},
        {"Host": "localhost.page.example"},
    ],
)
def test_pages_of_other_origins_are_refused(service, headers):
    assert requests.post(service.url + "/run_code", json=PROGRAM, headers=headers).status_code == 403


def test_a_websocket_is_for_our_own_origin_alone(service):
    with pytest.raises(InvalidStatus, match="403"):
        connect(service.ws + "/ws", origin="https://page.example")
    with connect(service.ws + "/ws", origin=service.url) as socket:
        socket.send('{"type": "state"}')
        assert json.loads(socket.recv())["type"] == "state"


def test_bodies_and_the_queue_are_bounded():
    with Service("--max-body", "4KiB", "--max-queue", 2) as service:
        assert "--max-body" in service.run("#" * 5000, status=413)["detail"]
        chunks = (b" " * 1000 for _ in range(5))
        assert requests.post(service.url + "/run_code", data=chunks).status_code == 413
        loops = [service.begin("/run_code", code=f"while {at}: pass", language="python") for at in (1, 2)]
        service.until("queue", 2)
        assert "queue is full" in service.run("", status=504)["detail"]
        assert requests.get(service.url + "/v1/ping").json() == "pong"
        loops.pop().close()
        service.until("queue", 1)
        assert service.run("")["status"] == "Success"
        loops.pop().close()


def test_a_body_that_declares_too_much_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=20) as connection:
        connection.sendall(b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_clients_that_read_nothing_take_bounded_memory_and_shut_nobody_out():
    flood = "print('x' * 15_000_000, end='') # {}".format
    with Service() as service:
        assert len(service.run(flood("first"))["run_result"]["stdout"]) == 15_000_000
        before, deaf = service.mebibytes("VmRSS"), []
        for at in range(70):
            deaf.append(service.begin("/run_code", code=flood(at), language="python"))
            deaf[-1].recv(1, socket.MSG_PEEK)
        assert service.mebibytes("VmRSS") - before < 600
        wait_for(
            lambda: requests.post(service.url + "/run_code", json=PROGRAM | {"code": flood("last")}).ok,
            "room",
        )
        for connection in deaf:
            connection.close()


def test_a_body_as_editors_save_it_is_read(service):
    body = "\ufeff" + json.dumps(PROGRAM, indent=1).replace("\n", "\r\n") + "\r\n"
    assert requests.post(service.url + "/run_code", data=body.encode()).json()["status"] == "Success"
    assert requests.post(service.url + "/score", data="[" * 100_000).status_code == 422


def test_sigterm_lets_requests_and_episodes_end(run_file):
    with Service(run_file, "--max-drain", "5m") as service:
        with connect(service.ws + "/envs/puppet/ws") as playing, connect(service.ws + "/ws") as idle:
            playing.send('{"type": "reset", "data": {"task_id": "plain"}}')
            playing.recv()
            code = "print(sum(range(20_000_000)))"
            running = service.begin("/run_code", code=code, language="python", compile_timeout=200)
            service.until("programs_running", 1)
            service.process.terminate()
            wait_for(lambda: "answering the open requests" in service.log(), "the drain")
            playing.send('{"type": "step", "data": {"reply": "b"}}')
            assert json.loads(playing.recv())["data"]["reward"] == 1
            assert "stopping" in json.loads(idle.recv())["data"]["message"]
            with pytest.raises(requests.ConnectionError):
                requests.get(service.url + "/health")
        assert answer(running)[1]["status"] == "Success"
        assert service.process.wait(60) == 0


def test_schemathesis_finds_no_server_error(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", service.url + "/openapi.json"]
    options = [
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "25",
        "--exclude-path-regex",
        "^/envs/[^p]",
    ]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert service.metric('requests_total{route="/score",status="200"}') > 0


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands(shell):
    assert "max-sessions" in roundpen("completions", shell).stdout


@pytest.mark.parametrize("option", ["--packages=nope", "--max-memory=1024", "--max-time=0s"])
def test_a_wrong_option_is_refused(option):
    log = roundpen("serve", "--listen", "127.0.0.1:0", option, status=2, timeout=300).stderr
    assert option.split("=")[1] in log
