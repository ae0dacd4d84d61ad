"""The loss of TRL's own `GRPOTrainer`, on the episodes of one of our steps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.trainer.utils import add_fused_lm_head, nanstd, pad

from support import reference
from support.binary import Json


def advantages(episodes: list[Json], train: Json) -> Any:
    """TRL computes these in the midst of sampling, so its formula is repeated, as is FlowSteer's."""
    rewards = torch.tensor([episode["reward"] for episode in episodes]).view(-1, train["group_size"])
    centred, scaling = rewards - rewards.mean(1, keepdim=True), train["scale_rewards"]
    if scaling == "none":
        return centred.flatten()
    compared = rewards if scaling == "group" else rewards.view(1, -1)
    if "std_floor" in train:
        return (centred / compared.std(1, correction=0, keepdim=True).clamp(min=train["std_floor"])).flatten()
    return (centred / (nanstd(compared, dim=1, keepdim=True) + 1e-4)).flatten()


def batch(episodes: list[Json], train: Json) -> Json:
    sequences = [episode["sequences"][0] for episode in episodes]
    starts = [sequence["mask"].index(1) for sequence in sequences]

    def prompts(of: Callable[[Json], list[Any]]) -> Any:
        rows = [torch.tensor(of(it)[:start]) for it, start in zip(sequences, starts, strict=True)]
        return pad(rows, padding_side="left")

    def completions(of: Callable[[Json], list[Any]]) -> Any:
        return pad([torch.tensor(of(it)[start:]) for it, start in zip(sequences, starts, strict=True)])

    return {
        "prompt_ids": prompts(lambda it: it["tokens"]),
        "prompt_mask": prompts(lambda it: [1] * len(it["tokens"])),
        "completion_ids": completions(lambda it: it["tokens"]),
        "completion_mask": completions(lambda it: [1] * len(it["tokens"])),
        "tool_mask": completions(lambda it: it["mask"]),
        "sampling_per_token_logps": completions(lambda it: it["logprobs"]),
        "num_items_in_batch": torch.tensor(sum(sum(it["mask"]) for it in sequences)),
        "advantages": advantages(episodes, train),
    }


def make_trainer(run: Path, settings: Json) -> Any:
    train, servers = settings["train"], settings.get("vllm", {"correction": "none"})
    same = ["loss_type", "importance_sampling_level", "epsilon", "epsilon_high", "beta", "entropy_coef"]
    config = GRPOConfig(
        output_dir=str(run.parent / "trl"),
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        report_to="none",
        temperature=settings["sampling"]["temperature"],
        max_completion_length=settings["sampling"]["max_new_tokens"],
        **{key: train[key] for key in same if key in train},
    )
    trainer = GRPOTrainer(
        model=settings["model"]["name"],
        args=config,
        processing_class=AutoTokenizer.from_pretrained(settings["model"]["name"]),
        reward_funcs=lambda completions, **_: [0.0] * len(completions),
        train_dataset=Dataset.from_list([{"prompt": "unused"}]),
    )
    trainer.current_gradient_accumulation_steps = 1
    trainer.use_vllm = servers["correction"] != "none"
    trainer.vllm_importance_sampling_mode = servers["correction"]
    trainer.vllm_importance_sampling_clip_max = servers.get("correction_limit")
    return trainer


def trl_loss(run: Path, model: Any, episodes: list[Json]) -> Callable[[], Any]:
    """Gives the loss of `model` as it is at each call. The policy before the step is `model` as it is now."""
    settings = reference.settings_of(run)
    trainer, inputs = make_trainer(run, settings), batch(episodes, settings["train"])
    ids, mask = (torch.cat([inputs[f"prompt_{it}"], inputs[f"completion_{it}"]], 1) for it in ("ids", "mask"))
    start = reference.load(settings["model"]["name"], settings["model"].get("adapter"))
    for key, reader in [("old", model), ("ref", start)]:
        inner = reader.get_base_model() if hasattr(reader, "peft_config") else reader
        add_fused_lm_head(inner, trainer.temperature, outputs=("log_probs", "entropy"))
        with torch.no_grad():
            found = trainer._get_per_token_logps_and_entropies(
                reader, ids, mask, inputs["completion_ids"].size(1)
            )
        inputs[f"{key}_per_token_logps"] = found[0]
    return lambda: trainer._compute_loss(model, inputs)
