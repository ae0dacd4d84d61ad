"""`trl_steps.py RUN MICRO_BATCH`: trains TRL's GRPOTrainer on the prompts of our run, with its settings.

Prints the seconds of each step as JSON. It is a process of its own, so that its memory can be measured.
"""

import json
import os
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from support.binary import traces


def words_in_place(reply: str, target: str) -> float:
    given, wanted = reply.strip().split(" "), target.split(" ")
    return sum(a == b for a, b in zip(given, wanted, strict=False)) / max(len(given), len(wanted))


def f1(reply: str, answer: str) -> float:
    given, wanted = Counter(reply.lower().split()), Counter(answer.lower().split())
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def reward(completions: list[Any], task: list[Any], **_: Any) -> list[float]:
    return [
        words_in_place(reply["content"], row["target"])
        if "target" in row
        else f1(reply["content"], row["answer"])
        for [reply], row in zip(completions, task, strict=True)
    ]


class StepTimer(TrainerCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.started = 0.0
        self.seconds: list[float] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds.append(time.perf_counter() - self.started)


def time_steps(run: Path, micro_batch: int) -> list[float]:
    settings = tomllib.loads((run / "run.toml").read_text())
    train, lora = settings["train"], settings["lora"]
    rows = [{"prompt": trace["messages"][:-1], "task": trace["task"]} for trace in traces(run, sample=0)]
    config = GRPOConfig(
        output_dir=str(run.parent / "trl"),
        model_init_kwargs={
            "dtype": {"f32": torch.float32, "bf16": torch.bfloat16}[settings["model"]["dtype"]]
        },
        use_cpu=True,
        bf16=settings["model"]["dtype"] == "bf16",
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


if __name__ == "__main__":
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print(json.dumps(time_steps(Path(sys.argv[1]), int(sys.argv[2]))))
