"""TRL's update and PyTorch's decoding, on the step that `steps/1.5B` takes.

vLLM and Unsloth are too large to be carried to a machine without a network, so no ratio to them is given.
"""

import gc
import random
import statistics
import time
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, PrinterCallback, StaticCache, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from gpu.machine import Machine, Results
from gpu.steps import equal_lengths
from support.binary import Json
from support.models import LORA_TARGETS

SIZE = "1.5B"


class StepTimer(TrainerCallback):  # type: ignore[misc]
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.marks: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if not self.machine.stand_in:
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())


def trl_seconds(machine: Machine, **options: Any) -> float:
    """A step whose replies are prepared, so that all its time is the update."""
    (prompts, group), draws = machine.step(), random.Random(0)
    tokens = range(300, machine.shape(SIZE)["vocab_size"])
    replies = [draws.choices(tokens, k=reply) for _ in range(prompts) for reply in group.replies]
    prompt_ids = [
        it for it in (draws.choices(tokens, k=group.prompt) for _ in range(prompts)) for _ in group.replies
    ]
    config = GRPOConfig(
        output_dir=str(machine.folder / "trl"),
        # TRL would load f32, which is slower.
        model_init_kwargs={"dtype": torch.bfloat16},
        use_cpu=machine.stand_in,
        max_steps=3,
        num_generations=len(group.replies),
        gradient_accumulation_steps=len(replies) // 8,
        max_completion_length=group.replies[0],
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    timer = StepTimer(machine)
    trainer = GRPOTrainer(
        model=str(machine.model(SIZE)),
        args=config,
        reward_funcs=lambda completions, **_: [draws.random() for _ in completions],
        train_dataset=Dataset.from_list([{"prompt": "unused"}] * 3 * prompts),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules=LORA_TARGETS),
        rollout_func=lambda *_: {"prompt_ids": prompt_ids, "completion_ids": replies, "logprobs": None},
        callbacks=[timer],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return statistics.mean(end - start for start, end in zip(timer.marks, timer.marks[1:], strict=False))


def compare_with_ours(update: float, ours: Json) -> Json:
    """No sampler can beat the floor, so TRL's step takes at least `step_at_sampling_floor`."""
    return {
        "update": update,
        "over_our_update": update / ours["update"],
        "step_at_sampling_floor": update + ours["rollout_floor"],
        "step_with_our_sampling": update + ours["rollout"],
        "our_step": ours["step"],
    }


def trl(machine: Machine) -> Results:
    ours = equal_lengths(machine, SIZE)
    found = compare_with_ours(trl_seconds(machine), ours)
    yield "defaults", found | {"passed": machine.stand_in or found["over_our_update"] >= 3}
    gc.collect()
    torch.cuda.empty_cache()
    # Liger's kernels need a card.
    tuned = trl_seconds(machine, gradient_checkpointing=False, use_liger_kernel=not machine.stand_in)
    yield "liger-no-recomputation", compare_with_ours(tuned, ours) | {"passed": True}


@torch.no_grad()  # type: ignore[untyped-decorator]
def decoding(machine: Machine) -> Results:
    """Milliseconds for one token of each reply, without an adapter."""
    (prompts, group), ours = machine.step(), equal_lengths(machine, SIZE)
    model = AutoModelForCausalLM.from_pretrained(machine.model(SIZE), dtype=torch.bfloat16).to(machine.device)
    rows, tokens = prompts * len(group.replies), group.replies[0]
    ids = torch.randint(300, model.config.vocab_size, (rows, group.prompt), device=machine.device)
    found = {"our_ms": 1e3 * ours["rollout"] / tokens, "passed": True}

    def generate(count: int) -> None:
        options = {"min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
        model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), do_sample=True, top_k=0, **options)

    more = min(64, tokens)
    short, long = (machine.seconds(lambda count=count: generate(count), 1) for count in (2, 2 + more))  # type: ignore[misc]
    yield "generate", found | {"ms": 1e3 * (long - short) / more}

    # A static cache is attended to whole, however much of it is filled.
    cache = StaticCache(config=model.config, max_cache_len=group.prompt + tokens)
    model(input_ids=ids, past_key_values=cache, logits_to_keep=1)
    last, positions = ids[:, -1:].clone(), torch.full((rows, 1), group.prompt, device=machine.device)
    mask = torch.ones(rows, 1, 1, group.prompt + tokens, dtype=torch.bool, device=machine.device)

    def decode() -> None:
        logits = model(
            input_ids=last, position_ids=positions, attention_mask=mask, past_key_values=cache
        ).logits
        probs = logits[:, -1].float().softmax(-1)
        last.copy_((probs / torch.empty_like(probs).exponential_()).argmax(-1, keepdim=True))

    step = decode
    if not machine.stand_in:
        decode()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            decode()
        step = graph.replay
    yield "static-cache-in-a-graph", found | {"ms": 1e3 * machine.seconds(step, 50)}
