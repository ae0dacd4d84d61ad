"""What the parts of the GPU check share: the card or its stand-in, and models with random weights."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from support.binary import Json, roundpen
from support.floors import Group
from support.memory import SHAPES
from support.models import make_model

Results = Iterator[tuple[str, Json]]
"""A part's named results. Each has a `passed` field."""


@dataclass
class Machine:
    device: str
    folder: Path
    """Shared by all parts."""

    @property
    def stand_in(self) -> bool:
        """Whether the emulator runs the kernels, on smaller inputs. Timings are then meaningless."""
        return self.device == "cpu"

    def settings(self, dtype: str = "bf16", kernels: str = "own") -> list[str]:
        chosen = {"own": "emulated" if self.stand_in else "auto"}.get(kernels, kernels)
        return [f"model.device={self.device}", f"model.dtype={dtype}", f"model.kernels={chosen}"]

    def kernels(self, *arguments: object, **options: Any) -> list[Json]:
        """Runs `roundpen kernels`."""
        done = roundpen("kernels", *arguments, *["--emulated"] * self.stand_in, **options)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def step(self) -> tuple[int, Group]:
        """The number of prompts in a timed step, and each one's tokens."""
        return (2, Group(40, [12] * 4)) if self.stand_in else (16, Group(300, [1024] * 8))

    def shape(self, size: str, layers: int | None = None) -> Json:
        """The stand-in keeps the heads' width and group, for which the kernels are compiled."""
        shape = SHAPES[f"Qwen/Qwen2.5-{size}"]
        shape = shape | {"num_hidden_layers": layers or shape["num_hidden_layers"]}
        if not self.stand_in:
            return shape
        narrowed = {
            key: shape[key] // shape["num_key_value_heads"]
            for key in ("hidden_size", "num_attention_heads", "num_key_value_heads")
        }
        return shape | narrowed | {"num_hidden_layers": 2, "vocab_size": 2048, "intermediate_size": 256}

    def model(self, size: str, layers: int | None = None) -> Path:
        folder = self.folder / f"model-{size}-{layers}"
        if not (folder / "tokenizer.json").exists():
            make_model(folder, self.shape(size, layers), torch.bfloat16, self.device)
            torch.cuda.empty_cache()
        return folder

    def seconds(self, work: Callable[[], object], repeats: int = 10) -> float:
        """The mean, after one run to warm up."""
        wait: Callable[[], None] = (lambda: None) if self.stand_in else torch.cuda.synchronize
        repeats = 1 if self.stand_in else repeats
        work()
        wait()
        began = time.perf_counter()
        for _ in range(repeats):
            work()
        wait()
        return (time.perf_counter() - began) / repeats

    def cached(self, name: str, measure: Callable[[], Json]) -> Json:
        """An earlier part's measurement, or else a new one."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        return dict(json.loads(path.read_text()))

    def ceilings(self) -> Json:
        def measure() -> Json:
            side = 512 if self.stand_in else 8192
            matrix = torch.randn(side, side, dtype=torch.bfloat16, device=self.device)
            source = matrix.repeat(16, 1)
            target = torch.empty_like(source)
            return {
                "bytes_a_second": 2 * source.nbytes / self.seconds(lambda: target.copy_(source)),
                "flops_a_second": 2 * side**3 / self.seconds(lambda: matrix @ matrix.T),
            }

        found = self.cached("ceilings", measure)
        torch.cuda.empty_cache()
        return found
