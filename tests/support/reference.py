"""GRPO in plain PyTorch, one sequence at a time: what our results are checked against."""

import hashlib
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch
from gguf import GGMLQuantizationType, quants
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoProcessor

from support.binary import Json, metrics, traces
from support.models import load_base

Tensors = dict[str, Any]
Allowed = Callable[[list[int]], list[int]] | None
"""The tokens that a grammar allows after those of a reply so far."""


Loss = Callable[[Path, Any, list[Json]], Callable[[], Any]]
"""From a run, a model and episodes, what gives that model's loss."""

# The most that a step in bf16 may differ. It keeps 8 bits, and the tiny models amplify rounding.
IN_BF16 = {"logprob_mean": 0.05, "loss": 0.02, "grad_norm": 0.05, "gradient": 0.15}


def load(model: Path | str, adapter: Path | str | None = None) -> Any:
    base = load_base(model)
    return (PeftModel.from_pretrained(base, adapter, is_trainable=True) if adapter else base).eval()


def rounded_to_4_bits(model: Path, folder: Path) -> Path:
    """Saves the model as a 4-bit run has it, rounded by llama.cpp's own code."""
    rounded, kind = load(model), GGMLQuantizationType.Q4_1
    for name, weight in rounded.named_parameters():
        if name.endswith("_proj.weight"):
            padded = numpy.pad(weight.data.numpy(), [(0, 0), (0, -weight.shape[1] % 32)], "edge")
            values = quants.dequantize(quants.quantize(padded, kind), kind)
            weight.data = torch.from_numpy(values[:, : weight.shape[1]].copy())
    rounded.save_pretrained(folder)
    return folder


def ran_on_cuda_kernels(run: Path) -> bool:
    """A run whose kernels fail their check goes on with the portable ones."""
    return "CUDA kernels\n" in (run / "log.txt").read_text()


def settings_of(run: Path) -> Json:
    return tomllib.loads((run / "run.toml").read_text())


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def image_file(run: Path, image: Json) -> str:
    return str(next(run.glob(f"images/{image['sha256']}.*")))


def image_options(model: Json) -> Json:
    """A run's `[model.images]`, as a processor takes it."""
    images, options = model.get("images", {}), {}
    if "longest_edge" in images:
        options["size"] = {"longest_edge": images["longest_edge"]}
    if "max_pixels" in images:
        options["size"] = {"shortest_edge": images["min_pixels"], "longest_edge": images["max_pixels"]}
    return options | ({"do_image_splitting": images["split"]} if "split" in images else {})


def with_pixels(run: Path, episodes: list[Json]) -> list[Json]:
    """Gives each sequence that has images the `pixels` that the model's processor makes of them."""
    sequences = [it for episode in episodes for it in episode["sequences"] if "images" in it]
    if sequences:
        model = settings_of(run)["model"]
        processor = AutoProcessor.from_pretrained(model["name"]).image_processor
        for sequence in sequences:
            files = processor.fetch_images([image_file(run, image) for image in sequence["images"]])
            sequence["pixels"] = dict(processor([files], return_tensors="pt", **image_options(model)))
    return episodes


def inputs_of(model: Any, sequence: Json) -> Json:
    tokens = torch.tensor([sequence["tokens"]])
    if "images" not in sequence:
        return {"input_ids": tokens}
    # A random model also writes the placeholder, so an id that it has not written marks the images.
    mark = model.config.image_token_id = min(set(range(tokens.numel() + 1)) - set(sequence["tokens"]))
    for span in (span for image in sequence["images"] for span in image["spans"]):
        tokens[0, span["start"] : span["end"]] = mark
    kinds = {"mm_token_type_ids": (tokens == mark).int()} if "image_grid_thw" in sequence["pixels"] else {}
    return {"input_ids": tokens, **sequence["pixels"], **kinds}


def distributions(model: Any, sequence: Json, temperature: float, allowed: Allowed = None) -> Any:
    """The log-probabilities of all tokens, at each sampled position."""
    mask = torch.tensor(sequence["mask"]).bool()
    logits = model(**inputs_of(model, sequence)).logits[0, :-1][mask[1:]]
    if allowed:
        barred, start = torch.ones_like(logits, dtype=torch.bool), 0
        for row, position in enumerate(mask.nonzero()[:, 0].tolist()):
            start = start if mask[position - 1] else position
            barred[row, allowed(sequence["tokens"][start:position])] = False
        logits = logits.masked_fill(barred, -torch.inf)
    return torch.log_softmax(logits / temperature, -1)


def logprobs(model: Any, sequence: Json, temperature: float, allowed: Allowed = None) -> tuple[Any, Any]:
    """The model's log-probabilities of the sampled tokens, and the recorded ones."""
    tokens, mask = torch.tensor(sequence["tokens"]), torch.tensor(sequence["mask"]).bool()
    found = distributions(model, sequence, temperature, allowed).gather(1, tokens[mask][:, None])[:, 0]
    return found, torch.tensor(sequence["logprobs"])[mask]


def logprob_gaps(model: Any, episodes: list[Json], temperature: float = 1.0, allowed: Allowed = None) -> Any:
    with torch.no_grad():
        pairs = [
            logprobs(model, sequence, temperature, allowed)
            for episode in episodes
            for sequence in episode["sequences"]
        ]
    return torch.cat([(found - recorded).abs() for found, recorded in pairs])


def sampler_gaps(run: Path, allowed: Allowed = None, base: Path | None = None) -> dict[str, float]:
    """How far the log-probabilities that the first step has recorded are from PyTorch's."""
    settings, episodes = settings_of(run), with_pixels(run, traces(run, step=1, split="train"))
    model = load(base or settings["model"]["name"], settings["model"].get("adapter"))
    gaps = logprob_gaps(model, episodes, settings["sampling"]["temperature"], allowed)
    return {"logprob_max": float(gaps.max()), "logprob_mean": float(gaps.mean())}


def grpo_loss(
    model: Any, episodes: list[Json], temperature: float, epsilon: float, allowed: Allowed = None
) -> Any:
    """TRL's default: advantages scaled within a group, and a mean over all sampled tokens."""
    rewarded = [episode for episode in episodes if episode["reward"] is not None]
    terms = []
    for episode in rewarded:
        rewards = torch.tensor(
            [other["reward"] for other in rewarded if other["group"] == episode["group"]], dtype=torch.float64
        )
        advantage = (
            float((episode["reward"] - rewards.mean()) / (rewards.std() + 1e-4)) if len(rewards) > 1 else 0.0
        )
        for sequence in episode["sequences"]:
            found, recorded = logprobs(model, sequence, temperature, allowed)
            ratio = (found - recorded).exp()
            terms.append(-torch.min(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage))
    return torch.cat(terms).mean()


@dataclass
class Gaps:
    """How far a run's first step is from PyTorch's. The last three are relative."""

    loss: float
    grad_norm: float
    gradient: float
    """Of the worst tensor, read from the optimizer's running mean."""
    update: float


def compare_first_step(
    run: Path,
    allowed: Allowed = None,
    loss: Loss | None = None,
    base: Path | None = None,
    prepare: Callable[[Any], None] | None = None,
) -> Gaps:
    """Trains on the traces of a one-step run that started from an adapter, or had LoRA off.

    `prepare` may change the model first.
    """
    settings = settings_of(run)
    train, episodes = settings["train"], with_pixels(run, traces(run, step=1, split="train"))
    model = load(base or settings["model"]["name"], settings["model"].get("adapter"))
    if prepare:
        prepare(model)
    weights = {
        name.replace(".default", ""): weight
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }
    before = {name: weight.detach().clone() for name, weight in weights.items()}
    optimizer = torch.optim.AdamW(
        weights.values(),
        lr=train["learning_rate"],
        betas=(train["adam_beta1"], train["adam_beta2"]),
        eps=train["adam_epsilon"],
        weight_decay=train["weight_decay"],
    )
    temperature, losses, norms = settings["sampling"]["temperature"], [], []
    plain = partial(grpo_loss, model, episodes, temperature, train["epsilon"], allowed)
    compute = loss(run, model, episodes) if loss else plain
    for _ in range(train["updates_per_step"]):
        optimizer.zero_grad()
        value = compute()
        value.backward()
        losses.append(value.item())
        norms.append(torch.nn.utils.clip_grad_norm_(weights.values(), train["max_grad_norm"]).item())
        optimizer.step()

    line, checkpoint = metrics(run)[-1], run / "checkpoints/step-1"
    ours = {
        name: it for file in checkpoint.glob("*model*.safetensors") for name, it in load_file(file).items()
    }
    return Gaps(
        loss=abs(line["loss"] - sum(losses) / len(losses)),
        grad_norm=abs(line["grad_norm"] * len(norms) / sum(norms) - 1),
        gradient=worst_gap(
            load_file(checkpoint / "optimizer_exp_avg.safetensors"),
            {name: optimizer.state[weight]["exp_avg"] for name, weight in weights.items()},
        ),
        update=worst_gap(
            {name: ours[name] - before[name] for name in ours},
            {name: weight.detach() - before[name] for name, weight in weights.items()},
        ),
    )


def assert_step_matches(run: Path, *options: Any, **named: Any) -> None:
    """Takes the options of `compare_first_step`."""
    gaps = compare_first_step(run, *options, **named)
    assert gaps.loss < 1e-5, gaps
    assert gaps.grad_norm < 1e-4, gaps
    assert gaps.gradient < 2e-4, gaps
    assert gaps.update < 2e-3, gaps


def worst_gap(found: Tensors, wanted: Tensors) -> float:
    """The largest relative error of any tensor. NaN, which fails every bound, if one is all zero."""
    if found.keys() != wanted.keys():
        raise AssertionError(f"the tensors differ: {sorted(found.keys() ^ wanted.keys())[:3]}")
    return float(
        torch.stack([(found[name] - wanted[name]).norm() / wanted[name].norm() for name in wanted]).max()
    )
