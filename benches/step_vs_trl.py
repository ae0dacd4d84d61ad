"""Seconds a step on the quickstart, ours beside TRL's GRPOTrainer, in one run on the same cores.

Both get the same model in f32, the same adapter shape, prompts, group size, token budget and reward.
Only the first steps are timed: there every group still has a gradient, so we skip no work.
"""

import argparse
import os
import statistics
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from support.binary import QUICKSTART, metrics, roundpen, traces


def reward(completions: list[Any], target: list[str], **_: Any) -> list[float]:
    pairs = [
        (reply[0]["content"].strip().split(" "), words.split(" "))
        for reply, words in zip(completions, target, strict=True)
    ]
    return [
        sum(a == b for a, b in zip(given, wanted, strict=False)) / max(len(given), len(wanted))
        for given, wanted in pairs
    ]


class StepTimer(TrainerCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.started = 0.0
        self.seconds: list[float] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds.append(time.perf_counter() - self.started)


def time_trl(run: Path, micro_batch: int) -> list[float]:
    """Trains on the prompts of our run, with its settings."""
    settings = tomllib.loads((run / "run.toml").read_text())
    train, lora = settings["train"], settings["lora"]
    rows = [
        {"prompt": trace["messages"][:-1], "target": trace["task"]["target"]}
        for trace in traces(run, sample=0)
    ]
    config = GRPOConfig(
        output_dir=str(run.parent / "trl"),
        model_init_kwargs={"dtype": torch.float32},
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        beta=0.0,
        max_steps=train["steps"],
        num_generations=train["group_size"],
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=train["prompts_per_step"] * train["group_size"] // micro_batch,
        max_completion_length=settings["sampling"]["max_new_tokens"],
        learning_rate=train["learning_rate"],
        lr_scheduler_type="constant",
        shuffle_dataset=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    timer = StepTimer()
    trainer = GRPOTrainer(
        model=settings["model"]["name"],
        args=config,
        reward_funcs=reward,
        train_dataset=Dataset.from_list(rows),
        peft_config=LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["targets"]),
        callbacks=[timer],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return timer.seconds


def report(name: str, seconds: list[float]) -> float:
    """The first step is dropped, since both sides warm up in it."""
    timed = seconds[1:]
    print(
        f"{name:<24}{statistics.median(timed):7.2f} s a step  ({min(timed):.2f} to {max(timed):.2f})",
        flush=True,
    )
    return statistics.median(timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5, help="including the first, which is not timed")
    parser.add_argument(
        "--micro-batches", type=int, nargs="+", default=[4, 8, 32], help="TRL's fastest counts"
    )
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)
    print(f"{cores} cores, f32, median of steps 2 to {arguments.steps}")
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        roundpen(
            "train",
            QUICKSTART,
            f"train.steps={arguments.steps}",
            "eval.every=0",
            "model.device=cpu",
            "--out",
            run,
        )
        ours = report("roundpen", [line["time/step"] for line in metrics(run)])
        theirs = min(
            report(f"TRL, micro-batch {size}", time_trl(run, size)) for size in arguments.micro_batches
        )
        trained = statistics.mean(1 - line["frac_reward_zero_std"] for line in metrics(run)[1:])
    print(f"roundpen is {theirs / ours:.1f} times as fast; {trained:.0%} of its timed groups had a gradient")


if __name__ == "__main__":
    main()
