"""What is special to plugins in C: their build, and how text, memory and failures cross."""

import json
import os
import shutil

import pytest

from support.binary import ROOT, roundpen, write_rows

PROBE = ROOT / "tests/guests/c-probe"
REWARD = """#include <roundpen.h>
%s
static rp_grade score(const rp_rollout *rollout) {
    return (rp_grade){.value = %s};
}
const rp_plugin plugin = {.score = score};
"""


@pytest.fixture(scope="module")
def probe(build):
    return build(PROBE)


@pytest.fixture
def act(episode, probe, tmp_path):
    """Plays an episode whose task names what the probe does."""

    def act(do, *replies, task=None, **options):
        data = write_rows(tmp_path / "tasks.jsonl", [{"do": do} | (task or {})])
        return episode(probe, *replies or ["reply"], data=data, **options)

    return act


@pytest.fixture
def build_files(tmp_path):
    """Builds a folder of these files into out.wasm, and returns the log."""

    def build_files(files, **options):
        for name, text in files.items():
            (tmp_path / "my plugin" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "my plugin" / name).write_text(text, newline="")
        built = tmp_path / "out.wasm"
        return roundpen("plugin", "build", tmp_path / "my plugin", "-o", built, **options).stderr

    return build_files


def line_of(code):
    lines = (PROBE / "plugin.c").read_text().splitlines()
    return f"plugin.c:{next(number for number, line in enumerate(lines, 1) if code in line)}"


def call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def test_values_cross_exactly(act):
    task = {"text": 'é\0"😀\\\n', "numbers": [2**64 - 1, -(2**63), 0.1, 5e-324, 1.0]}
    task["deep"] = json.loads("[" * 100 + "]" * 100)
    trace = act("echo", "ok\0 and more", task=task)
    assert json.dumps(trace["state"]["task"]) == json.dumps({"do": "echo"} | task)
    assert trace["state"]["text"] == trace["state"]["action"] == "ok\0 and more"
    assert trace["state"]["seed"] == int(trace["seed"])
    assert trace["state"]["settings"] == {"level": 3}
    assert trace["state"]["is_ok"] is False


def test_a_reply_of_megabytes_crosses(act):
    reply = 'é"\n\0 plain words 😀' * 200_000
    assert act("echo", reply)["state"]["action"] == reply


def test_bad_utf8_is_repaired(act):
    trace = act("garble")
    assert trace["state"] == {"�": "caf�"}
    assert "a���z" in json.dumps(trace["messages"], ensure_ascii=False)
    assert "logged �" in trace["log"]
    assert "printed �" in trace["log"]


@pytest.mark.parametrize(
    ("do", "words"),
    [
        ("assert", 'assert(!strcmp(reply, "right")) failed'),
        ("type", 'wanted an integer of 64 bits, found "type"'),
        ("trap", "unreachable"),
        ("wild", "out of bounds"),
        ("exit", "exited"),
    ],
)
def test_a_failure_shows_its_line(act, do, words):
    trace = act(do)
    assert trace["outcome"] == "rejected"
    assert words in trace["error"]
    assert line_of(f'asked("{do}")') in trace["error"]


def test_one_impossible_allocation_is_the_memory_limit(act):
    trace = act("huge")
    assert (trace["outcome"], trace["limit"]) == ("limit", "memory")


def test_a_pending_fault_outlasts_the_code_that_ignores_it(act):
    trace = act("outage", status=1)
    assert trace["outcome"] == "failed"
    assert "down for 5 minutes" in trace["error"]


def test_a_fault_can_be_recovered_from(act):
    trace = act("recover")
    assert trace["outcome"] == "scored"
    assert "absent" in trace["state"]


def test_a_part_of_a_file_is_read(act, tmp_path):
    (tmp_path / "note.txt").write_text("abcdefg")
    assert act("part", grants={"folders": {"notes": tmp_path}})["state"] == "cde"


def test_tools_have_fallbacks(act):
    trace = act("tools", call("repeat", word="a"))
    assert [it["content"] for it in trace["messages"] if it["role"] == "tool"] == ['["a","a"]']


def test_a_restart_keeps_the_tools_and_the_reward_sees_every_turn(act, probe):
    trace = act("restart", "again", "last", reward=[{"plugin": probe}])
    first, second = trace["turns"]
    assert second["restart"]
    assert second["tools"] == first["tools"]
    assert first["tools"][0]["function"]["parameters"]["required"] == ["word"]
    (grade,) = trace["rewards"]
    assert (grade["value"], grade["detail"]) == (2, {"round": 2})
    assert grade["metrics"] == {"messages": 2, "said": "last", "row": [1, None]}


def test_memory_is_freed_between_the_calls_of_a_parser(act, probe):
    trace = act("restart", *["again"] * 4, "[1]", parser={"plugin": probe, "limits": {"memory": "48MiB"}})
    assert trace["outcome"] == "scored"
    assert trace["turns"][0]["parse_error"] == "not JSON"
    assert trace["turns"][-1]["action"] == [1]


def test_all_sources_but_tests_are_built_with_the_projects_flags(build_files, episode, tmp_path):
    files = {
        "plugin.c": "\ufeff" + (REWARD % ('#include "part.h"', "part()")).replace("\n", "\r\n"),
        "include/part.h": "double part(void);",
        "vendor/plugin.c": "#include <math.h>\ndouble x = SQUARE;\ndouble part(void) { return sqrt(x); }",
        "compile_flags.txt": "\ufeff-DSQUARE=0.25\r\n\r\n-lm\r\n",
        "test.c": "#error",
        "tests/more.c": "#error",
    }
    build_files(files)
    project = tmp_path / "my plugin"
    assert {str(path.relative_to(project)) for path in project.rglob("*") if path.is_file()} == set(files)

    rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": "go"}])
    (grade,) = episode("prompt", "x", data=rows, reward=[{"plugin": tmp_path / "out.wasm"}])["rewards"]
    assert grade["value"] == 0.5


def test_a_change_to_the_flags_or_to_a_header_outside_causes_a_build(episode, tmp_path):
    project, common = tmp_path / "game", tmp_path / "common"
    project.mkdir()
    common.mkdir()
    (project / "plugin.c").write_text(REWARD % ('#include "share.h"', "SHARE * SCALE"))
    rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": "go"}])

    def reward(share, scale):
        (common / "share.h").write_text(f"#define SHARE {share}")
        (project / "compile_flags.txt").write_text(f"-I../common\n-DSCALE={scale}")
        return episode("prompt", "x", data=rows, reward=[{"plugin": project}])["reward"]

    assert [reward(1, 1), reward(0.5, 1), reward(0.5, 0.5)] == [1, 0.5, 0.25]


def test_a_build_is_the_same_in_any_folder(probe, tmp_path):
    if b"ziglang" in probe.read_bytes():
        pytest.skip("zig's C library holds paths")
    moved = shutil.copytree(PROBE, tmp_path / PROBE.name)
    roundpen("plugin", "build", moved, "-o", tmp_path / "again.wasm")
    assert (tmp_path / "again.wasm").read_bytes() == probe.read_bytes()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"plugin.c": REWARD % ("", "misspelt")}, ["plugin.c:4:", "misspelt"]),
        ({"plugin.c": REWARD % ("", "undeclared()")}, ["plugin.c:4:", "undeclared"]),
        ({"plugin.c": REWARD % ("double absent(void);", "absent()")}, ["plugin.c", "absent"]),
        ({"plugin.c": "int x;"}, ["const rp_plugin plugin"]),
        ({"test.c": "int x;"}, ["no .c file but tests"]),
    ],
)
def test_a_build_error_says_where(build_files, files, words):
    log = build_files(files, status=1)
    assert all(word in log for word in words), log


def test_a_declaration_without_a_role_is_refused(tmp_path):
    (tmp_path / "plugin.c").write_text("#include <roundpen.h>\nconst rp_plugin plugin = {0};")
    done = roundpen("plugin", "check", tmp_path, status=2)
    assert "it has no role" in done.stdout + done.stderr


def test_a_wrong_wasi_sdk_path_is_named(build_files, tmp_path):
    env = os.environ | {"WASI_SDK_PATH": str(tmp_path)}
    assert "WASI_SDK_PATH names" in build_files({"plugin.c": REWARD % ("", "1")}, status=1, env=env)


def test_without_a_compiler_it_says_what_to_install(build_files, tmp_path):
    if any(map(os.path.exists, ["/opt/wasi-sdk", "/opt/homebrew", "/usr/local/opt", "/home/linuxbrew"])):
        pytest.skip("a compiler may be found off PATH")
    env = {"PATH": str(tmp_path), "ROUNDPEN_CACHE": str(tmp_path / "cache")}
    log = build_files({"plugin.c": REWARD % ("", "1")}, status=1, env=env)
    assert "apt install clang lld wasi-libc" in log
