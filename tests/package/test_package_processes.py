"""Pickles, child processes and signals. A mistake here hangs or ends a process, so most have their own."""

import pickle
import shutil

import pytest

from roundpen import Env, Error, Reward
from support.binary import write_rows


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_work_after_the_parent_has(python, puppet, turns, method, tmp_path):
    script = f"""
import multiprocessing, os, roundpen

def work(reward, episode, code):
    episode.step("b")
    row = {{"test_list": ["assert f() == 1"], "completion": code}}
    return roundpen.run(code + "\\nprint(f())"), reward.score([row]), episode.stop()

def in_child(results, *arguments):
    # A plugin that the parent has not compiled.
    assert roundpen.Reward("qa").score([{{"question": "?", "answer": "a", "completion": "a"}}])[0].reward == 1
    results.put(work(*arguments))

if __name__ == "__main__":
    reward, env = roundpen.Reward("code-tests"), roundpen.Env({str(puppet)!r})
    episodes = [env.start({turns("1", "2", "3")!r}) for _ in range(2)]
    for episode in episodes:
        episode.step("a")
    wanted = work(reward, episodes[0], "def f(): return 1")
    context = multiprocessing.get_context({method!r})
    results = context.Queue()
    arguments = (reward, episodes[1], "def f(): return 1")
    context.Process(target=in_child, args=(results, *arguments), daemon=True).start()
    assert results.get(timeout=200) == wanted
    with context.Pool(1) as pool:
        assert pool.apply(work, arguments) == wanted
    assert work(*arguments) == wanted
    print(wanted[1][0].reward)
"""
    # Only after a fork is compiling at risk.
    cache = {"ROUNDPEN_CACHE": str(tmp_path / "cache")} if method == "fork" else {}
    assert python(script, **cache) == "1.0\n"


def test_a_pickle_holds_the_digest_and_not_the_plugin(tmp_path, puppet):
    path = shutil.copy(puppet, tmp_path / "own.wasm")
    pickled = pickle.dumps(Reward(path, settings={"always": "panic"}))
    assert len(pickled) < 2000
    path.write_bytes(puppet.read_bytes() + b"changed")
    with pytest.raises(Error, match="has the digest"):
        pickle.loads(pickled).score([{"completion": "a"}])
    shutil.copy(puppet, path)
    assert pickle.loads(pickled).score([{"completion": "a"}])[0].outcome == "rejected"


def test_a_copy_needs_the_data_only_for_its_tasks(tmp_path):
    row = {"question": "1 + 1?", "answer": 2}
    pickled = pickle.dumps(Env("math", data=write_rows(tmp_path / "tasks.jsonl", [row])))
    (tmp_path / "tasks.jsonl").rename(tmp_path / "away")
    copy = pickle.loads(pickled)
    assert copy.score([row | {"completion": "2"}])[0].reward == 1
    with pytest.raises(Error, match=r"tasks\.jsonl"):
        copy.tasks()
    (tmp_path / "away").rename(tmp_path / "tasks.jsonl")
    assert copy.tasks() == [row]


def test_an_episode_that_cannot_be_played_again_fails(tmp_path, puppet, turns):
    (tmp_path / "note").write_text("there")
    episode = Env(puppet, grants={"folders": {"notes": tmp_path}}).start(turns("1", "2", "3"))
    episode.step("step read note")
    copy = pickle.loads(pickle.dumps(episode))
    (tmp_path / "note").unlink()
    copy.step("a")
    assert (copy.verdict.outcome, copy.verdict.reward) == ("failed", None)


def test_ctrl_c_ends_the_wait_and_frees_the_core(python):
    script = """
import os, signal, threading, roundpen

# A shell's background job inherits that the signal is ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
reward = roundpen.Reward("code-tests", settings={"time": "5m"})
endless = {"test_list": ["assert f()"], "completion": "def f():\\n while True: pass"}
for work in (lambda: roundpen.run("while True: pass", time="1h"), lambda: reward.score([endless] * 9)):
    # The timer fires only if the GIL is free.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        work()
    except KeyboardInterrupt:
        [verdict] = reward.score([endless | {"completion": "f = int"}])
        print(roundpen.run("print(1)").stdout.strip(), verdict.reward)
"""
    assert python(script, ROUNDPEN_CORES="1") == "1 0.0\n" * 2


def test_a_trap_does_not_reach_a_handler_that_was_installed_later(python, puppet):
    script = f"""
import faulthandler, roundpen

reward = roundpen.Reward({str(puppet)!r})
faulthandler.enable()
rows = [{{"completion": "score panic"}}, {{"completion": "score recurse 99999999"}}]
print([verdict.outcome for verdict in reward.score(rows)])
"""
    assert python(script) == "['rejected', 'limit']\n"


def test_a_process_may_exit_while_work_is_under_way(python):
    script = """
import threading, roundpen

def work():
    while True:
        roundpen.run("print(1)")

for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
print(roundpen.run("print(2)").stdout, end="")
"""
    assert python(script) == "2\n"
