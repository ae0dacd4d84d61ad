"""GRPO in plain PyTorch, one sequence at a time: what our results are checked against."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from support.binary import Json, metrics, traces

Tensors = dict[str, Any]
Allowed = Callable[[list[int]], list[int]] | None
"""The tokens that a grammar allows after those of a reply so far."""


def load(model: Path | str, adapter: Path | str | None = None) -> Any:
    base = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    return (PeftModel.from_pretrained(base, adapter, is_trainable=True) if adapter else base).eval()


def distributions(model: Any, sequence: Json, temperature: float, allowed: Allowed = None) -> Any:
    """The log-probabilities of all tokens, at each sampled position."""
    tokens, mask = torch.tensor(sequence["tokens"]), torch.tensor(sequence["mask"]).bool()
    logits = model(input_ids=tokens[None]).logits[0, :-1][mask[1:]]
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
    """Of the worst tensor, read from the optimiser's running mean."""
    update: float


def compare_first_step(run: Path, allowed: Allowed = None) -> Gaps:
    """Trains on the traces of a one-step run that started from an adapter."""
    settings = tomllib.loads((run / "run.toml").read_text())
    train, episodes = settings["train"], traces(run, step=1, split="train")
    model = load(settings["model"]["name"], settings["model"]["adapter"])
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
    losses, norms = [], []
    for _ in range(train["updates_per_step"]):
        optimizer.zero_grad()
        loss = grpo_loss(model, episodes, settings["sampling"]["temperature"], train["epsilon"], allowed)
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(weights.values(), train["max_grad_norm"]).item())
        optimizer.step()

    line, checkpoint = metrics(run)[-1], run / "checkpoints/step-1"
    ours = load_file(checkpoint / "adapter_model.safetensors")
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


def worst_gap(found: Tensors, wanted: Tensors) -> float:
    """The largest relative error of any tensor. NaN, which fails every bound, if one is all zero."""
    if found.keys() != wanted.keys():
        raise AssertionError(f"the tensors differ: {sorted(found.keys() ^ wanted.keys())[:3]}")
    return float(
        torch.stack([(found[name] - wanted[name]).norm() / wanted[name].norm() for name in wanted]).max()
    )
