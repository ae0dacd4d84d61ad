"""A run's dropout masks, made again from its seed, so that PEFT can train with the same ones."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch

from support.models import LORA_TARGETS
from support.reference import settings_of

POOL = 509
U64 = (1 << 64) - 1


def chacha8(seed: int, count: int) -> Any:
    """So many u64 of Rust's `ChaCha8Rng::seed_from_u64`, whose key comes from PCG32."""
    key = []
    for _ in range(8):
        seed = (seed * 6364136223846793005 + 11634580027462260723) & U64
        word, turn = ((seed >> 18 ^ seed) >> 27) & 0xFFFFFFFF, seed >> 59
        key.append((word >> turn | word << (32 - turn)) & 0xFFFFFFFF)
    words = [*numpy.frombuffer(b"expand 32-byte k", "<u4"), *key, 0, 0, 0, 0]
    start = numpy.tile(numpy.array(words, "<u4")[:, None], -(-count // 8))
    start[12] = numpy.arange(start.shape[1])
    state = start.copy()
    columns = [(at, at + 4, at + 8, at + 12) for at in range(4)]
    diagonals = [(at, (at + 1) % 4 + 4, (at + 2) % 4 + 8, (at + 3) % 4 + 12) for at in range(4)]
    for a, b, c, d in (columns + diagonals) * 4:
        for sum_, term, mixed, turn in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)]:
            state[sum_] += state[term]
            state[mixed] ^= state[sum_]
            state[mixed] = state[mixed] << turn | state[mixed] >> (32 - turn)
    return (state + start).T.copy().view("<u8").flatten()[:count]


def pick(*parts: int) -> int:
    mixed = 1
    for part in parts:
        mixed = (mixed ^ part) * 0x9E3779B97F4A7C15 & U64
        mixed = (mixed << 29 | mixed >> 35) & U64
    return mixed % POOL


def with_dropout_of(run: Path) -> Callable[[Any], None]:
    """What gives a PEFT model the masks of the run's first update. No padding may precede its inputs."""
    settings = settings_of(run)
    numbers = b"".join(it.to_bytes(8, "little") for it in (settings["seed"], len("dropout"), 1, 0))
    seed, share = (
        int.from_bytes(hashlib.sha256(numbers + b"dropout").digest()[:8], "little"),
        settings["lora"]["dropout"],
    )

    def prepare(model: Any) -> None:
        factors = {name: it for name, it in model.named_modules() if name.endswith("lora_A.default")}
        widths = sorted({it.in_features for it in factors.values()})
        kept = torch.from_numpy(chacha8(seed, POOL * sum(widths)) >= numpy.uint64(share * 2**64)) / (
            1 - share
        )
        pools = dict(zip(widths, kept.split([POOL * width for width in widths]), strict=True))
        tokens: list[list[int]] = []

        def note_tokens(_: Any, inputs: tuple[Any]) -> None:
            tokens[:] = inputs[0].tolist()

        def mask(name: str, _: Any, inputs: tuple[Any]) -> Any:
            [(layer, target)] = re.findall(r"layers\.(\d+)\.\w+\.(\w+)", name)
            linear = int(layer), LORA_TARGETS.index(target)
            picks = [[pick(token, *linear, at, at, at) for at, token in enumerate(row)] for row in tokens]
            return inputs[0] * pools[inputs[0].shape[-1]].view(POOL, -1)[torch.tensor(picks)]

        model.get_input_embeddings().register_forward_pre_hook(note_tokens)
        for name, factor in factors.items():
            factor.register_forward_pre_hook(partial(mask, name))

    return prepare
