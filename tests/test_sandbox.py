"""Guests that misbehave: each gets its exact outcome, and harms nothing else."""

import os

import pytest
from wasmtime import wat2wasm

from support.binary import metrics, traces, write_rows
from support.runs import train_tiny

FLOOR = -1.0

# trick, outcome, limit, words of the error
MISDEEDS = [
    ("loop", "limit", "fuel", "limits.fuel"),
    ("call-host-forever", "limit", "fuel", "limits.fuel"),
    ("draw-forever", "limit", "fuel", "limits.fuel"),
    ("sleep-ms 3600000", "limit", "fuel", "limits.fuel"),
    ("recurse 10000000", "limit", "stack", "limits.stack"),
    ("allocate-mib 100", "limit", "memory", "limits.memory"),
    ("return-mib 3", "limit", "output", "limits.output"),
    ("print-forever", "limit", "output", "limits.output"),
    ("log-forever", "limit", "output", "limits.output"),
    ("measure-forever", "limit", "output", "limits.output"),
    ("leak-handles", "limit", "handles", "handles"),
    ("panic", "rejected", None, "panicked at puppet/src/tricks.rs"),
    ("exit", "rejected", None, "exited with status 0"),
    ("read secret.txt", "rejected", None, "no folder `notes` is granted"),
    ("nan", "rejected", None, "NaN"),
    ("too-much", "rejected", None, "outside the -1 to 2"),
    ("fault-task", "rejected", None, "as told"),
    ("fault-settings", "rejected", None, "as told"),
    ("fault-rejected", "rejected", None, "as told"),
]


def found(trace):
    assert trace["outcome"] == "scored", trace["error"]
    return trace["rewards"][0]["detail"]["found"]


def with_started_module(component, path, wat):
    """Appends a core module to a component, to be instantiated with it."""

    def leb128(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)

    binary, at, modules = component.read_bytes(), 8, 0
    while at < len(binary):
        modules += binary[at] == 1
        size = shift = 0
        while True:
            at += 1
            size, shift = size | (binary[at] & 127) << shift, shift + 7
            if binary[at] < 128:
                break
        at += 1 + size
    sections = [(1, bytes(wat2wasm(wat))), (2, b"\x01\x00" + leb128(modules) + b"\x00")]
    path.write_bytes(binary + b"".join(bytes([kind]) + leb128(len(body)) + body for kind, body in sections))
    return path


@pytest.mark.parametrize(("trick", "outcome", "limit", "words"), MISDEEDS)
def test_a_reply_that_breaks_its_grader_gets_the_floor(play, trick, outcome, limit, words):
    trace = play(f"score {trick}")
    assert (trace["outcome"], trace["limit"], trace["reward"]) == (outcome, limit, FLOOR)
    assert words in trace["error"]
    assert len(trace["log"]) < 50_000


def test_honest_episodes_succeed_between_all_misdeeds_in_one_process(tmp_path, tiny, puppet):
    returned = ("return-mib 3", "nan", "too-much")
    misdeeds = [misdeed for misdeed in MISDEEDS if misdeed[0] not in returned]
    rows = [{"id": trick, "score": trick} for trick, *_ in misdeeds] + [
        {"id": f"honest {n}"} for n in range(8)
    ]
    limits = {"fuel": 200_000_000, "memory": "64MiB", "output": "1MiB"}
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", rows), "limits": limits}
    sizes = [
        f"train.steps={len(rows)}",
        "train.prompts_per_step=2",
        "train.group_size=2",
        "train.max_failure_rate=1",
    ]
    run = train_tiny(tmp_path, tiny(), *sizes, env=env)
    expected = {trick: (outcome, limit) for trick, outcome, limit, _ in misdeeds}
    assert {trace["task_id"] for trace in traces(run)} == {row["id"] for row in rows}
    for trace in traces(run):
        assert (trace["outcome"], trace["limit"]) == expected.get(trace["task_id"], ("scored", None)), trace[
            "error"
        ]
    assert len(metrics(run)) == len(rows)


@pytest.mark.parametrize("role", ["parse", "step", "close"])
@pytest.mark.parametrize(("trick", "outcome"), [("loop", "limit"), ("panic", "rejected")])
def test_breaking_the_parser_or_the_environment_gets_the_floor_too(play, role, trick, outcome):
    trace = play(f"{role} {trick}")
    assert (trace["outcome"], trace["reward"]) == (outcome, FLOOR)


def test_a_step_reward_that_is_no_number_is_rejected(play):
    assert play("step nan")["outcome"] == "rejected"


@pytest.mark.parametrize(
    ("trick", "key", "tight", "roomy"),
    [
        ("sleep-ms 10", "fuel", 400_000_000, 600_000_000),
        ("recurse 100000", "stack", "256KiB", "32MiB"),
        ("allocate-mib 20", "memory", "16MiB", "32MiB"),
        ("return-mib 1", "output", "512KiB", "2MiB"),
    ],
)
def test_each_limit_is_set_in_the_run_file(play, trick, key, tight, roomy):
    assert play(f"score {trick}", limits={key: tight})["limit"] == key
    assert play(f"score {trick}", limits={key: roomy})["outcome"] == "scored"


def test_each_plugin_has_limits_of_its_own(play, puppet):
    rewards = [
        {"plugin": puppet, "name": "roomy"},
        {"plugin": puppet, "name": "tight", "limits": {"memory": "8MiB", "stack": "64KiB"}},
    ]
    roomy, tight = play("score allocate-mib 20", reward=rewards)["rewards"]
    assert (roomy["error"], tight["value"]) == (None, None)


def test_a_sleep_moves_a_virtual_clock(play):
    a_day = 86_400_000
    assert found(play(f"score sleep-ms {a_day}", limits={"fuel": 10**16, "time": "5s"})) == a_day


def test_the_wall_clock_is_our_failure_and_not_the_policys(play):
    trace = play("score loop", limits={"fuel": 10**15, "time": "200ms"}, retries=1, status=1)
    assert (trace["outcome"], trace["reward"], trace["retries"]) == ("failed", None, 1)
    assert "limits.time" in trace["error"]


def test_a_looping_start_function_is_refused_at_load(play, puppet, tmp_path):
    looping = with_started_module(
        puppet, tmp_path / "looping.wasm", "(module (func $f (loop br 0)) (start $f))"
    )
    log = play("hello", plugin=looping, status=2)["log"]
    assert "looping.wasm does not start" in log
    assert "fuel" in log


def test_memory_is_added_up_over_all_memories(play, puppet, tmp_path):
    # Each of the two grows by 20 MiB, so no single memory comes near the limit of 64.
    wat = """(module (memory $a 0) (memory $b 0) (start $f)
        (func $f (drop (memory.grow $a (i32.const 320))) (drop (memory.grow $b (i32.const 320)))))"""
    several = with_started_module(puppet, tmp_path / "several.wasm", wat)
    assert play("score allocate-mib 30")["outcome"] == "scored"
    assert play("score allocate-mib 10", plugin=several)["outcome"] == "scored"
    assert play("score allocate-mib 30", plugin=several)["limit"] == "memory"


def test_a_guest_has_no_files_sockets_or_variables(play):
    # The task's check has played the same trick before, in another instance.
    seen = found(play("score look-around", task={"validate": "look-around", "reset": "look-around"}))
    assert seen == {
        "folders": 0,
        "variables": 0,
        "arguments": 0,
        "tcp": False,
        "udp": False,
        "earlier_calls": 0,
    }


def test_a_granted_folder_can_be_read_and_not_left(play, tmp_path):
    notes = tmp_path / "notes"
    (notes / "inner").mkdir(parents=True)
    (notes / "a.txt").write_text("granted")
    (tmp_path / "secret.txt").write_text("secret")
    (notes / "link").symlink_to(tmp_path / "secret.txt")
    (notes / "up").symlink_to("..")
    os.mkfifo(notes / "pipe")
    grants = {"folders": {"notes": "notes"}}
    assert found(play("score read a.txt", grants=grants)) == "granted"
    assert found(play("score list", grants=grants)) == ["a.txt", "inner/", "link", "pipe", "up"]
    for path in [
        "../secret.txt",
        tmp_path / "secret.txt",
        "link",
        "up/secret.txt",
        "pipe",
        "inner",
        "x" * 9000,
        "\0",
    ]:
        assert play(f"score read {path}", grants=grants)["outcome"] == "rejected"


def test_one_seed_gives_the_same_clocks_randomness_and_fuel(play):
    first, again, other = (play("score draw", seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first["rewards"][0]["fuel"] > 0
    assert found(first)[0] != found(other)[0]


def test_what_a_plugin_prints_is_logged_under_its_name_as_text(play):
    assert "[puppet] \\u{1b}[2Jhello" in play("score print \x1b[2Jhello")["log"]


def test_compiled_plugins_are_kept_and_a_damaged_one_is_replaced(play, tmp_path, monkeypatch):
    monkeypatch.setenv("ROUNDPEN_CACHE", str(tmp_path / "cache"))
    first = play("hello")
    (kept,) = tmp_path.glob("cache/compiled/*.cwasm")
    whole, file = kept.read_bytes(), kept.stat().st_ino
    assert (play("hello"), kept.stat().st_ino) == (first, file)
    kept.write_bytes(whole[:5000] + bytes(5000) + whole[10000:])
    assert (play("hello"), kept.read_bytes()) == (first, whole)


def test_a_cache_that_others_can_write_to_is_not_used(play, tmp_path, monkeypatch):
    folder = tmp_path / "cache/compiled"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    monkeypatch.setenv("ROUNDPEN_CACHE", str(tmp_path / "cache"))
    assert "other users can write to it" in play("hello")["log"]
    assert not list(folder.iterdir())
