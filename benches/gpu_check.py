"""Half an hour on a card: checks and tunes the kernels, and times steps against rooflines and peers.

It needs no network: all models have random weights and are made on the spot. Each part runs in a
process of its own, under a time limit, and prints lines of JSON, so one failure hides nothing.
"""

import argparse
import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

# Each part's function in benches/gpu, its leading arguments, and its timeout in seconds on a GPU.
PARTS: dict[str, tuple[str, list[str], int]] = {
    "ceilings": ("kernels.ceilings", [], 40),
    "kernels": ("kernels.against_portable", [], 70),
    "sanitizer": ("kernels.sanitizer", [], 150),
    "training/own": ("training.own_kernels", [], 120),
    "steps/1.5B": ("steps.steps", ["1.5B"], 150),
    "peers/trl": ("peers.trl", [], 200),
    "sweep": ("kernels.sweep", [], 240),
    "steps/0.5B": ("steps.steps", ["0.5B"], 80),
    "steps/7B": ("steps.steps", ["7B"], 260),
    "long": ("steps.long_step", [], 90),
    "peers/decoding": ("peers.decoding", [], 80),
    "training/portable": ("training.portable_kernels", [], 90),
}
IDLE_PARTS: dict[str, tuple[str, list[str], int]] = {
    "nvrtc": ("idle.compiling", [], 60),
    "steps": ("idle.steps", [], 120),
    "counts": ("idle.counts", [], 60),
    "small-card": ("idle.small_card", [], 60),
}
# Without a card, the cores may be busy with other work.
TIMEOUT_FACTOR_WITHOUT_GPU = 10


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.3g}") if isinstance(value, float) else value


def report(part: str, device: str, found: dict[str, Any]) -> bool:
    line = {"part": part, "device": device} | rounded(found) | {"passed": bool(found["passed"])}
    print(json.dumps(line), file=sys.__stdout__, flush=True)
    return bool(found["passed"])


def run_in_process(name: str, function: str, first: list[str], device: str, folder: Path) -> bool:
    passed = True
    try:
        # Standard output is reserved for the JSON lines.
        with contextlib.redirect_stdout(sys.stderr):
            module, attribute = function.split(".")
            machine = importlib.import_module("gpu.machine").Machine(device, folder)
            for own, found in getattr(importlib.import_module(f"gpu.{module}"), attribute)(*first, machine):
                passed &= report(f"{name}/{own}".rstrip("/"), device, found)
    except Exception:
        return report(name, device, {"passed": False, "error": traceback.format_exc(limit=-2)})
    return passed


def run_in_child(name: str, seconds: int, device: str, folder: str) -> bool:
    command = [sys.executable, __file__, "--device", device, "--only", name, "--here", folder]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            status = process.wait(seconds)
            return status == 0 if status >= 0 else report(name, device, {"passed": False, "signal": -status})
        except subprocess.TimeoutExpired:
            return report(name, device, {"passed": False, "error": f"it took over {seconds} s"})
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="or `cpu` for the emulator, or `idle`")
    parser.add_argument("--only", nargs="+", default=[""], help="run the parts whose names start so")
    parser.add_argument("--here", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    device, all_parts = arguments.device, IDLE_PARTS if arguments.device == "idle" else PARTS
    parts = {name: part for name, part in all_parts.items() if name.startswith(tuple(arguments.only))}
    if not parts:
        parser.error(f"no part's name starts so; there are {', '.join(all_parts)}")
    if arguments.here:
        [name] = arguments.only
        return int(not run_in_process(name, *parts[name][:2], device, arguments.here))
    scale = 1 if device.startswith("cuda") else TIMEOUT_FACTOR_WITHOUT_GPU
    with tempfile.TemporaryDirectory() as folder:
        failed = [
            name for name, part in parts.items() if not run_in_child(name, scale * part[2], device, folder)
        ]
    print(
        f"{len(parts) - len(failed)} parts passed" + f"; failed: {', '.join(failed)}" * bool(failed),
        file=sys.stderr,
    )
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
