"""Takes a CUDA build through each kind of step, with the libraries of `idle_cuda.c` in place of a card.

Nothing is computed, so this finds only calls that CUDA would refuse, and counts the transfers to the host.
"""

import json
import re
import sys
from functools import partial
from pathlib import Path

from gpu_check import REGULARISED, WINDOW, run_parts
from support.binary import Json, metrics, roundpen
from support.models import FAMILIES, make_tiny_model
from support.runs import LETTERS, tiny_run_file
from support.vision import VISION_FAMILIES, make_vision_model

# The entropy term gives a gradient, though all rewards are equal.
ON_DEVICE = ["model.device=cuda:0", "model.kv_cache=8MiB", *REGULARISED]
SMALL_BUDGETS = ["train.activation_memory=0", "train.micro_batch_tokens=64", "model.kv_cache=1"]
CASES = {
    "f32": ["model.dtype=f32"],
    "f16": ["model.dtype=f16"],
    "4bit": ["model.quantization=4bit"],
    "all-weights": ["lora=false"],
    "all-weights/f32": ["lora=false", "model.dtype=f32"],
    "dropout": ["lora.dropout=0.1", "train.updates_per_step=2"],
    "top-k-and-p": ["sampling.top_k=5", "sampling.top_p=0.9"],
    "grammar": ["env.grammar.regex=[ -~]+"],
    "small-budgets": SMALL_BUDGETS,
    "long": [
        "env.settings.length=400",
        "env.settings.test_set_size=1",
        "train.prompts_per_step=1",
        *SMALL_BUDGETS,
    ],
    "one-token": ["sampling.max_new_tokens=1", "train.prompts_per_step=1", "lora.rank=1"],
}


def counted(*command: object) -> Json:
    [found] = re.findall(r"idle CUDA: (.*)", roundpen(*command).stderr)
    return dict(json.loads(found))


def steps(family: str, settings: list[str], folder: Path) -> Json:
    """A step and an evaluation, and then another step from the checkpoint."""
    sees = family in VISION_FAMILIES
    model = (make_vision_model if sees else make_tiny_model)(folder / "model", family)
    run_file = tiny_run_file(folder, model, WINDOW if sees else LETTERS)
    command = ["train", run_file, *ON_DEVICE, *settings, "eval.every=2", "--out", folder / "run", "--resume"]
    found = [counted(*command, f"train.steps={count}") for count in (1, 2)][-1]
    trained = [line["grad_norm"] > 0 for line in metrics(folder / "run") if "grad_norm" in line]
    return found | {"passed": trained == [True, True] and found["products"] > 0}


def transfers(folder: Path) -> Json:
    run_file = tiny_run_file(folder, make_tiny_model(folder / "model", "qwen2"))
    short, long = (
        counted(
            "eval", run_file, *ON_DEVICE, f"sampling.max_new_tokens={tokens}", "--out", folder / str(tokens)
        )
        for tokens in (100, 200)
    )
    each = {name: (long[name] - short[name]) / 100 for name in long}
    # Episodes may join the batch some passes apart.
    return each | {"passed": 0.8 <= each["downloads"] <= 1.2}


if __name__ == "__main__":
    parts = {f"idle/{family}": partial(steps, family, []) for family in [*FAMILIES, *VISION_FAMILIES]}
    parts |= {f"idle/{name}": partial(steps, "qwen3", settings) for name, settings in CASES.items()}
    sys.exit(run_parts(parts | {"idle/each-decoded-batch": partial(transfers)}, "idle"))
