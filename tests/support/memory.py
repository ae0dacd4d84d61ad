"""The shapes of real models, and the memory that `train --dry-run` expects."""

import re

from support.binary import Json

SIZES = [
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
]


def shape(family: str, sizes: list[int], vocabulary: int, context: int) -> Json:
    rest = {"model_type": family, "vocab_size": vocabulary, "max_position_embeddings": context}
    return dict(zip(SIZES, sizes, strict=True)) | rest


SHAPES = {
    "Qwen/Qwen2.5-0.5B": shape("qwen2", [896, 4864, 24, 14, 2], 151936, 32768)
    | {"tie_word_embeddings": True},
    "Qwen/Qwen2.5-1.5B": shape("qwen2", [1536, 8960, 28, 12, 2], 151936, 131072)
    | {"tie_word_embeddings": True},
    "Qwen/Qwen2.5-7B": shape("qwen2", [3584, 18944, 28, 28, 4], 152064, 131072),
    # Without its tower, which has 0.7 billion weights more.
    "Qwen/Qwen2.5-VL-7B-Instruct": shape("qwen2", [3584, 18944, 28, 28, 4], 152064, 128000),
    "Qwen/Qwen3-8B": shape("qwen3", [4096, 12288, 36, 32, 8], 151936, 40960),
    "NousResearch/DeepHermes-3-Llama-3-8B-Preview": shape("llama", [4096, 14336, 32, 32, 8], 128256, 131072),
}
UNITS = {"B": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40}


def estimate(log: str, place: str) -> float:
    """In bytes. `place` is `the CPU` or `a GPU`."""
    [(number, unit)] = re.findall(rf"memory on {place}: about ([\d.]+) (\w+)", log)
    return float(number) * (1 << UNITS[unit])
