"""The environments of a run file, through OpenEnv's client and on the wire."""

import asyncio
import json
import resource
from urllib.parse import quote

import pytest
import requests
from openenv.cli._validation import validate_running_environment
from openenv.core import GenericEnvClient
from websockets.asyncio.client import connect as connect_async
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support.binary import roundpen, write_rows, write_run_file
from support.service import Service

ECHO = "/envs/" + quote("é {cho}")


def client(service, path="/envs/puppet"):
    return GenericEnvClient(base_url=service.url + path).sync()


def ask(socket, kind, **data):
    socket.send(json.dumps({"type": kind, "data": data}))
    return json.loads(socket.recv(timeout=60))["data"]


def test_several_turns_give_what_play_gives(service, run_file, tmp_path):
    replies = ["a", "bb", "dd e"]
    with client(service) as env:
        first = env.reset(task_id="three", episode_id="mine")
        steps = [env.step({"reply": reply}) for reply in replies]
        state = env.state()
    assert (first.observation["messages"], first.reward) == ([{"role": "user", "content": "one"}], None)
    assert [(it.observation["text"], it.done) for it in steps] == [
        ("two", False),
        ("three", False),
        ("", True),
    ]
    assert (state["episode_id"], state["step_count"], state["done"]) == ("mine", 3, True)
    script = write_rows(tmp_path / "replies", replies)
    trace = json.loads(roundpen("play", run_file, "--env", "puppet", "--replies", script).stdout)
    assert [it.reward for it in steps] == [0, 0, trace["reward"]]
    assert steps[-1].metadata["step_rewards"] == trace["step_rewards"] == [0.25] * 3


@pytest.mark.parametrize("options", [[], ["--show-detail"]])
def test_the_answer_reaches_the_client_only_if_asked_for(tmp_path, options):
    env = {
        "plugin": "qa",
        "data": write_rows(tmp_path / "rows.jsonl", [{"question": "Where?", "answer": "Paris"}]),
    }
    with Service(write_run_file(tmp_path / "run.toml", env=[env]), *options) as service:
        result = service.post("/step", action={"reply": "Rome"}, seed=0)
    assert (result["reward"], "Paris" in json.dumps(result)) == (0, bool(options))


def test_resets_over_http_vary_and_a_step_meets_the_task_of_the_one_before(run_file):
    with Service(run_file) as service:
        shown = set()
        for _ in range(8):
            text = service.post("/reset")["observation"]["messages"][-1]["content"]
            shown.add(text)
            reply = " ".join(text.split()[::-1][:3])
            assert service.post("/step", action={"reply": reply})["reward"] == 1
        assert len(shown) > 1
        for _ in range(2):
            service.post("/reset")
        assert "send the `seed`" in service.post("/step", action={"reply": ""}, status=422)["detail"]


def test_a_seed_repeats_the_task_and_the_first_environment_is_at_the_root(service):
    with client(service, "") as root, client(service, "/envs/words") as named:
        texts = [env.reset(seed=seed).observation["text"] for env, seed in [(root, 5), (named, 5), (root, 6)]]
        assert texts[0] == texts[1] != texts[2]
        for split in ("words", "eval"):
            assert root.reset(split=split, seed=2).metadata["task_id"] == "eval/2"


@pytest.mark.parametrize(
    ("task", "reply", "outcome", "reward"),
    [
        ("plain", "step panic", "rejected", -1),
        ("plain", "score allocate-mib 100", "limit", -1),
        ("down", "a", "failed", None),
        ("bad", None, "ungradable", None),
    ],
)
def test_each_failure_has_its_owner(service, task, reply, outcome, reward):
    with client(service) as env:
        result = env.reset(task_id=task)
        result = env.step({"reply": reply}) if reply else result
    assert (result.done, result.reward, result.metadata["outcome"]) == (True, reward, outcome)


def test_a_client_may_bring_its_own_task(service):
    turn = {
        "messages": [{"role": "system", "content": "mine"}],
        "tools": [{"name": "look"}],
        "max_new_tokens": 7,
    }
    with client(service) as env:
        seen = env.reset(task={"turns": [turn]}).observation
    assert (seen["text"], seen["tools"], seen["sampling"]) == ("mine", turn["tools"], {"max_new_tokens": 7})


def test_mistakes_leave_the_socket_open(service):
    with connect(service.ws + "/envs/puppet/ws") as socket:
        socket.send("{")
        assert json.loads(socket.recv())["data"]["code"] == "INVALID_JSON"
        assert ask(socket, "dance")["code"] == "UNKNOWN_TYPE"
        assert ask(socket, "step", reply="early")["code"] == "EXECUTION_ERROR"
        assert "no task `nine`" in ask(socket, "reset", task_id="nine")["message"]
        assert ask(socket, "reset", task_id="plain")["done"] is False
        assert ask(socket, "step", words="x")["code"] == "VALIDATION_ERROR"
        assert ask(socket, "reset", split="none")["code"] == "EXECUTION_ERROR"
        assert ask(socket, "state")["task_id"] == "plain"
        assert ask(socket, "step", reply="x")["done"] is True
        assert ask(socket, "step", reply="x")["code"] == "EXECUTION_ERROR"
        socket.send('{"type": "close"}')
        with pytest.raises(ConnectionClosed):
            socket.recv(timeout=60)


def test_pings_are_answered_during_a_step_and_leaving_ends_it(service):
    with connect(service.ws + "/envs/puppet/ws") as socket:
        ask(socket, "reset", task_id="plain")
        socket.send(json.dumps({"type": "step", "data": {"reply": "step loop"}}))
        socket.send('{"type": "close"}')
        assert socket.ping().wait(30)
        assert (service.metric("episodes"), service.metric("sessions")) == (1, 1)
    service.until("episodes", 0)
    service.until("sessions", 0)


def test_a_step_over_http_answers_the_task_that_a_reset_has_shown(service):
    assert service.post("/envs/puppet/reset", seed=0)["observation"]["text"] == "one"
    assert service.post("/envs/puppet/step", action={"reply": "a"}, seed=0)["observation"]["text"] == "two"
    assert service.post("/envs/puppet/step", action={"reply": "b"}, task_id="plain")["reward"] == 1
    assert "reply" in service.post("/step", status=422, action={})["detail"]


@pytest.mark.parametrize("path", ["", "/envs/puppet", ECHO])
def test_openenvs_validator_passes(service, path):
    assert validate_running_environment(service.url + path, timeout_s=60)["passed"]


def test_the_environments_are_listed(service):
    listed = requests.get(service.url + "/envs").json()
    assert [it["path"] for it in listed] == ["/envs/words", "/envs/puppet", ECHO]
    assert listed[1]["splits"] == {"train": 4}


def test_all_sessions_are_held_and_one_more_is_refused(service):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))

    async def say(socket, kind, **data):
        await socket.send(json.dumps({"type": kind, "data": data}))
        return json.loads(await socket.recv())["data"]

    async def hold():
        url = service.ws + "/envs/puppet/ws"
        sockets = [await connect_async(url, ping_interval=None, proxy=None) for _ in range(2048)]
        await asyncio.gather(*(say(it, "reset", task_id="three") for it in sockets))
        assert service.metric("episodes") == 2048
        async with connect_async(url, proxy=None) as extra:
            refusal = await say(extra, "reset")
        assert (refusal["code"], refusal["max_sessions"]) == ("CAPACITY_REACHED", 2048)
        for _ in range(3):
            results = await asyncio.gather(*(say(it, "step", reply="b") for it in sockets))
        assert {it["reward"] for it in results} == {1.75}
        await asyncio.gather(*(it.close() for it in sockets))

    service.until("sessions", 0)
    asyncio.run(hold())
    service.until("sessions", 0)


def test_an_idle_session_is_closed(run_file):
    with Service(run_file, "--max-idle", "200ms") as service, connect(service.ws + "/ws") as socket:
        assert json.loads(socket.recv(timeout=60))["data"]["code"] == "SESSION_ERROR"
        service.until("sessions", 0)
