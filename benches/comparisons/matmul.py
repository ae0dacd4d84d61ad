"""The training pass, compared with the best large-matmul rate of NumPy or PyTorch on this machine."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from comparisons.measure import CORES, MODEL, ratios, seconds, show
from support.binary import Json, traces

SIDE = 3072


def best_rate(precision: str) -> float:
    """In GFLOP a second."""
    torch.set_num_threads(len(CORES))
    square = torch.randn(SIDE, SIDE, dtype={"f32": torch.float32, "bf16": torch.bfloat16}[precision])
    blocked = square.to_mkldnn()
    products: list[Callable[[], object]] = [
        lambda: square @ square,
        lambda: torch.nn.functional.linear(blocked, blocked),
    ]
    if precision == "f32":
        left, right = square.numpy(), square.numpy().copy()
        products.append(lambda: np.matmul(left, right))
    return 2e-9 * SIDE**3 / min(seconds(product) for product in products for _ in range(3))


def needed_gflop(episodes: list[Json]) -> float:
    """The matmuls with frozen weights, forward and backward, with each prefix counted once.

    Attention, the adapter and recomputation are not counted.
    """
    shape = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    hidden = shape["hidden_size"]
    keys = hidden * shape["num_key_value_heads"] // shape["num_attention_heads"]
    weights = shape["num_hidden_layers"] * hidden * (2 * hidden + 2 * keys + 3 * shape["intermediate_size"])
    read, scored = set(), set()
    for sequence in (it for episode in episodes if episode["advantage"] for it in episode["sequences"]):
        for end, mask in enumerate(sequence["mask"][1:], 1):
            read.add(prefix := tuple(sequence["tokens"][:end]))
            if mask:
                scored.add(prefix)
    return float(4e-9 * (len(read) * weights + len(scored) * hidden * shape["vocab_size"]))


def compare(run: Path, lines: list[Json], precision: str, rounds: int) -> None:
    ours = [needed_gflop(traces(run, step=line["step"])) / line["time/update"] for line in lines]
    limits = [best_rate(precision) for _ in range(rounds)]
    show("  the update, GFLOP a second", ours)
    show("  a large product in NumPy or PyTorch, GFLOP a second", limits)
    show("  the update's share of that, %", (100 * share for share in ratios(ours, limits)))
