"""Steps of tiny models on the card, against transformers and against the CPU's kernels."""

import statistics
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from gpu.machine import Machine, Results
from support import reference
from support.binary import Json, metrics, roundpen, traces
from support.models import TINY, make_adapter, make_model, make_tiny_model
from support.runs import FEW_EPISODES, LETTERS, REGULARISED, WINDOW, first_moments, train_tiny
from support.trl_loss import trl_loss
from support.vision import VISION_FAMILIES, make_vision_model

# Error tolerances, by precision.
BOUNDS = {
    "f32": {"logprob_max": 1e-3, "loss": 1e-4, "grad_norm": 1e-3, "gradient": 1e-3, "update": 1e-2},
    "bf16": reference.IN_BF16,
    "f16": {"logprob_mean": 0.01, "loss": 0.005, "grad_norm": 0.01, "gradient": 0.03},
}
LONG = "env.settings.length=100"


def train(folder: Path, family: str, settings: list[str], name: str = "run") -> Path:
    sees, model, adapter = family in VISION_FAMILIES, folder / "model", folder / "adapter"
    if not model.exists():
        make_adapter(adapter, (make_vision_model if sees else make_tiny_model)(model, family))
    start = [f"model.adapter={adapter}"] * ("lora=false" not in settings)
    return train_tiny(folder / name, model, *start, *settings, env=WINDOW if sees else LETTERS)


def against_pytorch(
    run: Path, dtype: str, base: Path | None = None, loss: reference.Loss | None = None
) -> Json:
    found = asdict(reference.compare_first_step(run, loss=loss, base=base)) | reference.sampler_gaps(
        run, base=base
    )
    return found | {"passed": all(found[name] <= bound for name, bound in BOUNDS[dtype].items())}


def entropy_loss(run: Path, model: Any, episodes: list[Json]) -> Callable[[], Any]:
    """All of the loss where the rewards are equal, as those of a random model on a desktop are."""
    temperature = reference.settings_of(run)["sampling"]["temperature"]
    sequences = [sequence for episode in episodes for sequence in episode["sequences"]]

    def loss() -> Any:
        logprobs = torch.cat([reference.distributions(model, it, temperature) for it in sequences])
        return (logprobs.exp() * logprobs).sum(1).mean()

    return loss


def own_kernels(machine: Machine) -> Results:
    cases = {
        "qwen2-64x7": ("qwen2-64x7", [LONG]),
        "qwen3-128x7": ("qwen3-128x7", [LONG]),
        "all-weights": ("qwen3-128x7", ["lora=false"]),
        "kl-entropy": ("qwen2-64x7", REGULARISED),
        "4bit": ("qwen2-64x7", ["model.quantization=4bit"]),
        **{family: (family, ["train.entropy_coef=1", *FEW_EPISODES]) for family in VISION_FAMILIES},
    }
    losses = {"kl-entropy": trl_loss} | dict.fromkeys(VISION_FAMILIES, entropy_loss)
    for name, (family, settings) in cases.items():
        folder = machine.folder / f"own-{name}"
        run = train(folder, family, [*settings, *machine.settings()])
        base = reference.rounded_to_4_bits(folder / "model", folder / "rounded") if name == "4bit" else None
        found = against_pytorch(run, "bf16", base=base, loss=losses.get(name))
        yield name, found | {"passed": found["passed"] and reference.ran_on_cuda_kernels(run)}
    yield "learning", learning(machine, machine.folder / "learning")
    yield "resume", resuming(machine, machine.folder / "resume")


def portable_kernels(machine: Machine) -> Results:
    """What runs in other types, on older cards, and after a failed check."""
    for dtype, family in [("f32", "llama3"), ("bf16", "qwen2"), ("f16", "qwen3")]:
        run = train(
            machine.folder / f"portable-{dtype}", family, [LONG, *machine.settings(dtype, "portable")]
        )
        yield f"transformers/{dtype}", against_pytorch(run, dtype)
    cases = {
        "4bit-dropout-kl-entropy": ("qwen3", ["model.quantization=4bit", "lora.dropout=0.1", *REGULARISED]),
        "all-weights": ("qwen3", ["lora=false"]),
        **{family: (family, [*REGULARISED, *FEW_EPISODES]) for family in VISION_FAMILIES},
    }
    for name, (family, settings) in cases.items():
        runs = [
            train(machine.folder / f"portable-{name}", family, [*settings, *device], where)
            for where, device in [("cpu", []), ("device", machine.settings("f32", "portable"))]
        ]
        tokens = [[trace["sequences"][0]["tokens"] for trace in traces(run)] for run in runs]
        gap, is_same = reference.worst_gap(*map(first_moments, runs)), tokens[0] == tokens[1]
        yield f"cpu/{name}", {"same_tokens": is_same, "gradient": gap, "passed": is_same and gap <= 1e-3}


def learning(machine: Machine, folder: Path) -> Json:
    """With two letters to choose from, a random model can learn to write mostly those."""
    model = make_model(folder / "model", TINY | {"model_type": "qwen2"})
    task = ['env.settings.vocabulary=["a", "b"]', "env.settings.examples=0", "train.adam_epsilon=1e-8"]
    sizes = ["train.steps=40", "train.group_size=16", "train.schedule=constant"]
    rewards = [
        line["reward"] for line in metrics(train_tiny(folder, model, *task, *sizes, *machine.settings()))
    ]
    first, last = statistics.mean(rewards[:3]), statistics.mean(rewards[-3:])
    return {"first_reward": first, "last_reward": last, "passed": last >= first + 0.2}


def resuming(machine: Machine, folder: Path) -> Json:
    model = make_tiny_model(folder / "model", "qwen2")
    # A cache for one reply at a time, since a device's rounding may depend on the batch.
    settings = ["train.steps=4", "train.checkpoint_every=2", "model.kv_cache=1", *machine.settings()]
    run = train_tiny(folder, model, *settings)
    last = run / "checkpoints/step-4"
    whole = load_file(last.rename(folder / "whole") / "adapter_model.safetensors")
    roundpen("train", run / "run.toml", "--out", run, "--resume")
    gap = reference.worst_gap(load_file(last / "adapter_model.safetensors"), whole)
    return {"adapter": gap, "passed": gap <= 1e-3 and [line["step"] for line in metrics(run)] == [1, 2, 3, 4]}
