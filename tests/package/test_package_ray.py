"""A cluster of two nodes on this machine."""

import asyncio
import gc
import os
import pickle
import shutil
import signal
import tempfile
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
import ray
from ray.cluster_utils import Cluster

from roundpen import Env, Error, Reward
from roundpen.ray import Pool
from support.binary import read_rows


@pytest.fixture(scope="module")
def cluster(installed):
    # pytest's own folders are too long for the path of a socket.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(prefix="ray") as folder:
        on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        for name, value in (installed | on_loopback | {"RAY_TMPDIR": folder}).items():
            patch.setenv(name, value)
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        # Even with the dashboard and statistics off, it probes clouds' metadata addresses and reports home.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "include_dashboard": False, "no_monitor": True}
        cluster = Cluster(enable_token_auth=False)
        try:
            for _ in range(2):
                cluster.add_node(**node)
            ray.init(cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


@pytest.fixture(scope="module")
def shared_pool(cluster):
    with Pool(2) as pool:
        yield pool


@pytest.fixture
def pool(shared_pool):
    """Both of its workers are up."""
    workers = shared_pool._workers

    async def both():
        async with workers._changed:
            await workers._changed.wait_for(lambda: len(workers._alive()) == 2)

    shared_pool._submit(both()).result(timeout=300)
    return shared_pool


def ask(worker, question):
    return ray.get(worker.actor.__ray_call__.remote(lambda _: question()))


def test_humaneval_gets_the_verdicts_of_one_process_even_if_a_worker_is_killed(pool, data):
    tasks = read_rows(data / "code/humaneval.jsonl")
    rows = [task | {"completion": task["canonical_solution"]} for task in tasks]
    rows += [task | {"completion": "    return 1"} for task in tasks[::4]]
    local = Reward("code-tests")
    wanted = local.score(rows)
    assert [verdict.reward for verdict in wanted] == [1] * 164 + [0] * 41
    assert len({verdict.fuel for verdict in wanted}) > 164

    alive = pool._workers._alive()
    assert len({ask(worker, lambda: ray.get_runtime_context().get_node_id()) for worker in alive}) == 2
    spread = pool.spread(local)
    assert spread.score(rows) == wanted

    victim, process, call = alive[1], ask(alive[1], os.getpid), alive[1].call
    batches = []

    async def killed_during_the_third_batch(*arguments):
        batches.append(asyncio.ensure_future(call(*arguments)))
        if len(batches) == 3:
            os.kill(process, signal.SIGKILL)
        return await batches[-1]

    victim.call = killed_during_the_third_batch
    assert spread.score(rows) == wanted
    assert batches[2].exception() is not None
    assert batches[0].exception() is None or batches[1].exception() is None


def test_episodes_go_on_without_the_plugins_file_and_without_their_worker(pool, puppet, turns, tmp_path):
    local = Env(shutil.copy(puppet, tmp_path / "own.wasm"))
    (tmp_path / "own.wasm").unlink()
    tasks = [turns("1", "2", "3", step_reward=n / 8) for n in range(8)]
    processes = [ask(worker, os.getpid) for worker in pool._workers._alive()]

    def draws(waiting):
        return ["score draw"] * len(waiting)

    def kills(waiting):
        if waiting[0].observation.text == "2":
            assert [worker.episodes for worker in pool._workers._alive()] == [4, 4]
            os.kill(processes[0], signal.SIGKILL)
        return draws(waiting)

    wanted, found = local.play(tasks, draws, seed=3), pool.spread(local).play(tasks, kills, seed=3)
    assert {episode.verdict.outcome for episode in wanted} == {"scored"}
    assert [(it.verdict, it.messages) for it in found] == [(it.verdict, it.messages) for it in wanted]


def test_a_plugin_is_stored_once_whatever_its_settings(pool, monkeypatch):
    stored, put = [], ray.put
    monkeypatch.setattr(ray, "put", lambda value: stored.append(value) or put(value))
    rewards = [pool.spread(Reward("math", settings={"wrong_reward": it})) for it in (-1, 0)]
    rows = [{"answer": 1, "completion": "2"}]
    assert [asyncio.run(reward.score_async(rows))[0].reward for reward in rewards] == [-1, 0]
    assert [component[:4] for component in stored] == [b"\0asm"]
    assert rewards[0].score([]) == []
    assert pickle.loads(pickle.dumps(rewards[0])).score(rows)[0].reward == -1


def test_what_cannot_be_shipped_is_refused(pool, puppet, tmp_path):
    (tmp_path / "notes").mkdir()
    reading = Reward(puppet, grants={"folders": {"notes": tmp_path / "notes"}})
    (tmp_path / "notes").rmdir()
    with pytest.raises(Error, match=r"on the node .*notes.*same path on every node"):
        pool.spread(reading)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a").write_text("here")
    assert pool.spread(reading).score([{"completion": "score read a"}])[0].detail["found"] == "here"

    service = {"desk": {"url": "http://127.0.0.1:9", "lease": True}}
    with pytest.raises(Error, match="lease"):
        pool.spread(Env(puppet, grants={"services": ["desk"]}, service=service))
    with pytest.raises(Error, match="started no worker"):
        Pool(1, timeout=0.1, resources={"absent": 1})


def test_work_that_loses_every_worker_fails_and_a_pool_that_is_dropped_ends(cluster, puppet, monkeypatch):
    pool = Pool(1, num_cpus=0)
    env, workers = pool.spread(Env(puppet)), pool._workers
    episode = env.start({})

    async def killed(worker, *_):
        ray.kill(worker.actor)
        await worker._remote("live")

    with monkeypatch.context() as patch:
        patch.setattr("roundpen.ray._backend._TRIES", 2)
        patch.setattr("roundpen.ray._workers.WorkerHandle.call", killed)
        episode.step("a")
        verdicts = [episode.verdict, *env.score([{"completion": "a"}])]
    assert [(verdict.outcome, verdict.reward) for verdict in verdicts] == [("failed", None)] * 2
    assert env.score([{"completion": "a"}])[0].outcome == "scored"

    [replacement] = workers._alive()
    del pool, env, episode
    gc.collect()
    with pytest.raises(ray.exceptions.RayActorError):
        ray.get(replacement.actor.live.remote(), timeout=300)


def test_closing_a_pool_ends_its_work(cluster, puppet):
    with ThreadPoolExecutor(1) as thread:
        with Pool(1, num_cpus=0) as pool:
            reward = pool.spread(Reward(puppet, limits={"fuel": 1e15, "time": "1h"}))
            [worker] = pool._workers._alive()
            endless = thread.submit(reward._score([{"completion": "score loop"}]).result)
        with pytest.raises(CancelledError):
            endless.result(timeout=300)
    with pytest.raises(ray.exceptions.RayActorError):
        ray.get(worker.actor.live.remote(), timeout=300)
    with pytest.raises(Error, match="is closed"):
        reward.score([{"completion": "a"}])
