"""Each kernel alone: against its portable reference, under compute-sanitizer, and with other tile sizes."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import torch

from gpu.machine import Machine, Results
from support.binary import BINARY, Json, write_run_file

# Head dimension and query heads per KV head: Qwen2.5 0.5B, 1.5B and 7B, and Llama 3.
VARIANTS = [(64, 7), (128, 6), (128, 7), (128, 4)]
SWEEPS: dict[str, list[Json]] = {
    "decode": [
        {"key_tile": 32},
        {"attention_warps": 2},
        {"decode_blocks": 2},
        {"decode_blocks": 8},
        {"decode_split": 128},
        {"decode_split": 1024},
        {"row_threads": 128},
        {"softmax_threads": 512},
    ],
    "update": [
        {"key_tile": 32},
        {"key_tile": 128},
        {"attention_warps": 8},
        {"query_tile": 16},
        {"query_tile": 64},
        {"backward_blocks": 4},
        {"backward_blocks": 32},
        {"row_threads": 512},
        {"softmax_threads": 512},
    ],
}


def ceilings(machine: Machine) -> Results:
    card = "the CPU" if machine.stand_in else torch.cuda.get_device_name(machine.device)
    yield "", machine.ceilings() | {"card": card, "passed": True}


def against_portable(machine: Machine) -> Results:
    for width, group in VARIANTS[: 1 if machine.stand_in else None]:
        found = machine.kernels("check", "--head-dim", width, "--group", group, "--seeds", 3, status=None)
        failed = [it for it in found if not it["passed"]]
        worst = max((it["error"] / it["bound"] for it in found if it["passed"]), default=0)
        yield (
            f"{width}x{group}",
            {"worst_share_of_bound": worst, "failed": failed, "passed": found and not failed},
        )


def sanitizer(machine: Machine) -> Results:
    """It checks what the emulator cannot: the card's own view of memory and barriers."""
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    for tool in ("memcheck", "racecheck", "synccheck"):
        if machine.stand_in:
            yield tool, {"skipped": "it needs a card", "passed": True}
            continue
        command = [program, "--tool", tool, "--error-exitcode", "9", "--target-processes", "all"]
        done = subprocess.run([*command, BINARY, "kernels", "check"], capture_output=True, text=True)
        said = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("{")]
        yield tool, {"said": said[:12] + said[12:][-3:], "passed": done.returncode == 0}


def tuning_env(folder: Path, changes: Json) -> dict[str, str]:
    """The environment for the kernels of ROUNDPEN_KERNELS, or else the binary's, with some changes."""
    folder.mkdir(exist_ok=True)
    tuning = folder / "tuning.toml"
    tuning.write_text("")
    if own := os.environ.get("ROUNDPEN_KERNELS"):
        shutil.copytree(own, folder, dirs_exist_ok=True)
    write_run_file(tuning, **tomllib.loads(tuning.read_text()) | changes)
    return os.environ | {"ROUNDPEN_KERNELS": str(folder)}


def sweep(machine: Machine) -> Results:
    """Two layers of Qwen2.5-1.5B. The startup check verifies each variant."""
    model, (prompts, group) = machine.model("1.5B", layers=2), machine.step()
    for phase, variants in SWEEPS.items():
        reply = group.replies[0] // 2 if phase == "decode" else group.replies[0]
        sizes = ["--prompts", prompts if phase == "decode" else 2, "--group-size", len(group.replies)]
        sizes += ["--prompt-tokens", group.prompt, "--reply-tokens", reply]
        repeats = 1 if machine.stand_in else 50 if phase == "decode" else 5
        for changes in [{}, *variants[: 1 if machine.stand_in else None]]:
            env = tuning_env(machine.folder / "sweep", changes)
            found = machine.kernels("bench", phase, model, *sizes, "--repeats", repeats, env=env, status=None)
            name = f"{phase}/" + (",".join(f"{key}={it}" for key, it in changes.items()) or "as-is")
            if not found:
                # A card may lack the shared memory for a variant.
                yield name, {"runs": False, "passed": bool(changes)}
                continue
            times = {key: 1e3 * it["seconds"] for key, it in found[0]["kernels"].items() if it["seconds"]}
            yield name, {"ms": 1e3 * found[0]["seconds"], "ms_by_kernel": times, "passed": True}
    yield "pytorch-attention", pytorch_attention(machine)


def pytorch_attention(machine: Machine) -> Json:
    """The attention of the sweep's update in PyTorch, which computes a prompt once for each reply."""
    shape, (_, group) = machine.shape("1.5B", layers=2), machine.step()
    rows, length = 2 * len(group.replies), group.prompt + group.replies[0]
    width = shape["hidden_size"] // shape["num_attention_heads"]
    q, k, v = (
        torch.randn(rows, shape[heads], length, width, dtype=torch.bfloat16, device=machine.device)
        for heads in ("num_attention_heads", "num_key_value_heads", "num_key_value_heads")
    )
    inputs = [it.requires_grad_() for it in (q, k, v)]

    def forward() -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True, enable_gqa=True)

    both = machine.seconds(lambda: torch.autograd.grad(forward(), inputs, q))
    layers = shape["num_hidden_layers"]
    return {
        "forward_ms": 1e3 * layers * machine.seconds(forward),
        "both_ms": 1e3 * layers * both,
        "passed": True,
    }
