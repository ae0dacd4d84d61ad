"""Each CUDA kernel against its portable twin, under the emulator, and faults that this must catch."""

import json
import os

import pytest

from support import reference
from support.binary import metrics, roundpen
from support.floors import Model
from support.memory import SHAPES
from support.models import make_hollow_model
from support.runs import first_moments, tiny_run_file, train_tiny

# Each with its file, the text that is replaced, and the case that must fail.
FAULTS = {
    "a missing barrier": (
        "attention.cu",
        "__syncthreads(); // after which no warp reads the other",
        "",
        "tree_attention",
    ),
    "a missing barrier in a reduction": (
        "matrix.cuh",
        "        __syncthreads();\n        return value;",
        "return value;",
        "logprobs",
    ),
    "a softmax that skips pieces": ("softmax.cuh", "column += 8 * 32)", "column += 8 * 64)", "logprobs"),
    "a softmax that keeps its old scale": ("softmax.cuh", "raise_top(higher);", "top = higher;", "logprobs"),
    "a sum that keeps its last term": ("adamw.cu", "sum += dot8", "sum = dot8", "adamw"),
    "a stride that skips tiles": (
        "attention.cu",
        "index += gridDim.x",
        "index += 2 * gridDim.x",
        "decode_graph",
    ),
    "a stride that skips spans": (
        "attention.cu",
        "ROW_THREADS / 32) {",
        "ROW_THREADS) {",
        "prefill_attention",
    ),
    "a missing wait": ("attention.cu", "cp_async_wait(); // for this stage", "", "tree_attention"),
    "a late wait": (
        "attention_backward.cu",
        "cp_async_wait();\n        __syncthreads();",
        "__syncthreads();\n        cp_async_wait();",
        "tree_attention",
    ),
    "a mask off by one": (
        "attention.cu",
        "min(tile.visible + row",
        "min(tile.visible + 1 + row",
        "prefill_attention",
    ),
    "a mask off by one, backward": (
        "attention_backward.cu",
        "query < seen_to[half]",
        "query <= seen_to[half]",
        "tree_attention",
    ),
    "a read out of bounds": (
        "rows.cu",
        "if (row >= args.grad.rows) return;",
        "if (row > args.grad.rows) return;",
        "swiglu",
    ),
    "a misaligned load": ("matrix.cuh", "% 16 == 0", "% 4 == 0", "swiglu"),
    "lanes that part ways": (
        "attention.cu",
        "const float sum = warp_reduce<4>(total[half], Sum());",
        "const float sum = query.is_real ? warp_reduce<4>(total[half], Sum()) : 0;",
        "tree_attention",
    ),
}


def check(*options, **named):
    done = roundpen("kernels", "check", "--emulated", *options, **named)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def edited(tmp_path):
    """Gives the environment in which one text of the kernels' files is replaced."""

    def edited(name, old, new):
        roundpen("kernels", "export", tmp_path / "kernels")
        file = tmp_path / "kernels" / name
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))
        return os.environ | {"ROUNDPEN_KERNELS": str(file.parent)}

    return edited


@pytest.mark.parametrize(("width", "group", "rank"), [(64, 7, 16), (128, 7, 40), (128, 6, 4), (12, 3, 1)])
def test_each_kernel_matches_its_twin_on_ragged_shapes(width, group, rank):
    found = check("--head-dim", width, "--group", group, "--rank", rank, "--seeds", 6)
    assert len(found) == 6 * 16
    assert [it for it in found if not it["error"] <= it["bound"] <= 0.04] == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(edited, fault):
    *edit, case = FAULTS[fault]
    found = check("--head-dim", 64, "--group", 7, status=1, env=edited(*edit))
    passed = {it["case"]: it["passed"] for it in found}
    assert (passed[case], passed["rotation"]) == (False, True)


def test_a_run_whose_kernels_fail_their_check_says_so_and_takes_the_portable_ones(tmp_path, tiny, edited):
    run_file, env = tiny_run_file(tmp_path, tiny("qwen2-64x7")), edited(*FAULTS["a mask off by one"][:3])
    settings = ["model.dtype=bf16", "model.kv_cache=1"]
    log = roundpen(
        "train", run_file, *settings, "model.kernels=emulated", "--out", tmp_path / "run", env=env
    ).stderr
    assert "warning: the portable kernels are used" in log
    assert "`tree_attention` differs from its portable twin" in log
    assert not reference.ran_on_cuda_kernels(tmp_path / "run")
    portable = train_tiny(tmp_path / "portable", tiny("qwen2-64x7"), *settings, "model.kernels=portable")
    moments = [first_moments(run) for run in (tmp_path / "run", portable)]
    assert all((moments[0][name] == values).all() for name, values in moments[1].items())


@pytest.mark.parametrize(
    "tuning",
    [
        "attention_warps = 8\nkey_tile = 128\nquery_tile = 64\nrow_threads = 1024\nshared_keys = 1",
        "attention_warps = 1\nkey_tile = 32\nquery_tile = 16\nsoftmax_threads = 128\ndecode_split = 32",
    ],
)
def test_other_tile_sizes_need_no_build(tmp_path, tuning):
    (tmp_path / "tuning.toml").write_text(tuning)
    found = check(
        "--head-dim", 64, "--group", 7, "--seeds", 2, env=os.environ | {"ROUNDPEN_KERNELS": str(tmp_path)}
    )
    assert {it["passed"] for it in found} == {True}


def test_the_kernels_and_the_emulator_compile_without_a_warning(tmp_path):
    strict = tmp_path / "strict"
    strict.write_text(
        f'#!/bin/sh\necho "{strict}"\nexec c++ -Wall -Wextra -Werror -Wno-unknown-pragmas "$@"\n'
    )
    strict.chmod(0o755)
    assert {it["passed"] for it in check("--head-dim", 32, env=os.environ | {"CXX": str(strict)})} == {True}


def test_a_profile_adds_each_kernels_time_to_the_metrics(tmp_path, tiny, edited, monkeypatch):
    monkeypatch.setenv(
        "ROUNDPEN_KERNELS", edited("tuning.toml", "profile = false", "profile = true")["ROUNDPEN_KERNELS"]
    )
    [line] = metrics(train_tiny(tmp_path, tiny("qwen2-64x7"), "model.kernels=emulated"))
    assert {"time/rollout/attention_merge", "time/update/adamw"} <= set(line)
    assert 0 < sum(it for name, it in line.items() if name.startswith("time/update/")) < line["time/update"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (
            ("tuning.toml", "key_tile = 64", "key_tile = 48"),
            "tuning.toml: `key_tile` is 48; set it to a power of two",
        ),
        (("tuning.toml", "key_tile", "key_tiles"), "did you mean `key_tile`?"),
        (("tuning.toml", "attention_warps = 4", "attention_warps = 1"), "`key_tile` is 64; lower it"),
        (("rope.cu", "struct RopeArgs {", "struct RopeArgs { oops"), "rope.cu:"),
    ],
)
def test_a_mistake_in_the_kernels_folder_is_named(edited, edit, words):
    assert words in roundpen("kernels", "check", "--emulated", status=2, env=edited(*edit)).stderr


def test_the_log_names_edited_files_and_a_misnamed_one_is_refused(tmp_path, edited):
    env = edited("rope.cu", "struct RopeArgs {", "struct RopeArgs  {")
    assert "edited files: rope.cu" in roundpen("kernels", "export", tmp_path / "copy", env=env).stderr
    (tmp_path / "kernels/rows.cu").rename(tmp_path / "kernels/row.cu")
    assert "did you mean `rows.cu`?" in roundpen("kernels", "check", "--emulated", status=2, env=env).stderr


def test_a_struct_that_differs_between_the_sides_is_refused(edited):
    found = check(
        status=1, env=edited("rows.cu", "Matrix<bf16> gate, up, out;", "Matrix<bf16> gate, up, out, more;")
    )
    assert "`swiglu` takes 96 bytes of arguments, and got 72" in next(
        it["fault"] for it in found if not it["passed"]
    )


@pytest.mark.parametrize(
    ("setting", "env", "words"),
    [
        ("model.dtype=f32", {}, "compute in bf16"),
        ("model.device=cuda:0", {}, "runs on the CPU"),
        ("seed=1", {"CXX": "absent"}, "needs a C++ compiler"),
        ("seed=1", {"ROUNDPEN_KERNELS": "absent"}, "which is no folder"),
    ],
)
def test_what_the_emulator_cannot_do_is_refused(tmp_path, tiny, setting, env, words):
    command = [
        "train",
        tiny_run_file(tmp_path, tiny()),
        "model.kernels=emulated",
        setting,
        "--out",
        tmp_path / "run",
    ]
    assert words in roundpen(*command, status=2, env=os.environ | env).stderr


@pytest.mark.parametrize("decoded", [1, 512])
def test_what_a_decoded_token_takes_at_the_size_of_qwen_1_5b(tmp_path, decoded):
    """16 groups of 8, after 300 tokens of prompt: at the start of 1,024 new ones, and at their mean."""
    shape = SHAPES["Qwen/Qwen2.5-1.5B"]
    options = ["--emulated", "--reply-tokens", decoded, "--repeats", 0]
    found = json.loads(
        roundpen("kernels", "bench", "decode", make_hollow_model(tmp_path, shape), *options).stdout
    )
    costs = found["kernels"]
    assert [costs.pop(name)["calls"] for name in ("upload", "replay", "download")] == [1, 1, 1]
    assert sum(it["calls"] for it in costs.values()) <= 16 * shape["num_hidden_layers"]
    floor = sum(it.bytes for it in Model(shape).decoding_pass(128, 16 * 300 + 128 * decoded).values())
    assert floor < sum(it["bytes"] for it in costs.values()) <= 1.3 * floor
