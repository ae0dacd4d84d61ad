"""Times commands, and prints figures with their spread."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Options:
    folder: Path
    rounds: int
    precisions: list[str]
    micro_batches: list[int]
    python: str
    gsm8k: Path
    humaneval: Path


@dataclass
class Cost:
    seconds: float
    peak_mib: float
    output: str


def cost(*command: object, cores: Sequence[int] = CORES) -> Cost:
    """Output goes to files, since a reader would take time on the same cores."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        # A child's peak counts what this process held when it was started, so GNU time starts it.
        timed = ["time", "--format=%M", "taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
        began = time.perf_counter()
        status = subprocess.call(timed, stdout=output, stderr=log)
        took = time.perf_counter() - began
        output.seek(0)
        log.seek(0)
        if status:
            raise SystemExit(f"{command[0]} failed:\n{log.read()[-3000:]}")
        return Cost(took, int(log.read().split()[-1]) / 1024, output.read())


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def ratios(numerators: Iterable[float], denominators: Iterable[float]) -> list[float]:
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


def show(label: str, values: Iterable[float]) -> None:
    found = sorted(values)
    least, middle, most = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in (found[0], statistics.median(found), found[-1])
    )
    spread = f"({least} to {most})" if len(found) > 1 else ""
    print(f"  {label:<66}{middle:>8}  {spread}", flush=True)
