"""Checks the code that CUDA runs against the CPU and against transformers, and times it beside PyTorch.

It needs no network: all models have random weights and are made on the spot. Each part reports by
itself, so one failure hides nothing. With `--device cpu` the CPU stands in, on the same portable
kernels and in bf16, and the timed models are shrunk.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from support import reference
from support.binary import Json, metrics, prompt_ids, roundpen, started, traces, write_rows
from support.memory import SHAPES, estimate
from support.models import LORA_TARGETS, TINY, make_adapter, make_model, make_tiny_model
from support.runs import LETTERS, first_moments, tiny_run_file, train_tiny
from support.vision import VISION_FAMILIES, make_vision_model

WINDOW: Json = {"plugin": "desktop", "settings": {"tasks": "window", "system": ""}}
REGULARISED = ["train.beta=0.1", "train.entropy_coef=0.1"]
# The most that a figure may be, by precision. bf16 keeps 8 bits, and these models amplify rounding.
BOUNDS = {
    "f32": {"logprob_max": 1e-3, "loss": 1e-4, "grad_norm": 1e-3, "gradient": 1e-3, "update": 1e-2},
    "bf16": {"logprob_mean": 0.05, "loss": 0.02, "grad_norm": 0.05, "gradient": 0.15},
    "f16": {"logprob_mean": 0.01, "loss": 0.005, "grad_norm": 0.01, "gradient": 0.03},
}


class Check:
    def __init__(self, device: str) -> None:
        self.device = device
        self.stand_in = device == "cpu"

    def on_device(self, dtype: str = "bf16") -> list[str]:
        return [f"model.device={self.device}", f"model.dtype={dtype}", "model.kernels=portable"]

    def against_transformers(self, family: str, dtype: str, folder: Path) -> Json:
        model = make_tiny_model(folder / "model", family)
        adapter = make_adapter(folder / "adapter", model)
        run = train_tiny(
            folder, model, f"model.adapter={adapter}", "env.settings.length=100", *self.on_device(dtype)
        )
        gaps = reference.logprob_gaps(reference.load(model, adapter), traces(run), 0.9)
        found = {"logprob_max": float(gaps.max()), "logprob_mean": float(gaps.mean())}
        found |= asdict(reference.compare_first_step(run))
        return found | {"passed": all(found[name] <= bound for name, bound in BOUNDS[dtype].items())}

    def against_cpu(self, settings: list[str], folder: Path, family: str = "qwen3") -> Json:
        sees = family in VISION_FAMILIES
        model = (make_vision_model if sees else make_tiny_model)(folder / "model", family)
        if "lora=false" not in settings:
            settings = [f"model.adapter={make_adapter(folder / 'adapter', model)}", *settings]
        runs = [
            train_tiny(folder / name, model, *settings, *device, env=WINDOW if sees else LETTERS)
            for name, device in [("cpu", []), ("device", self.on_device("f32"))]
        ]
        tokens = [[trace["sequences"][0]["tokens"] for trace in traces(run)] for run in runs]
        gap = reference.worst_gap(*map(first_moments, runs))
        return {
            "same_tokens": tokens[0] == tokens[1],
            "gradient": gap,
            "passed": tokens[0] == tokens[1] and gap <= 1e-3,
        }

    def learning(self, folder: Path) -> Json:
        """With two letters to choose from, a random model can learn to write mostly those."""
        model = make_model(folder / "model", TINY | {"model_type": "qwen2"})
        task = ['env.settings.vocabulary=["a", "b"]', "env.settings.examples=0", "train.adam_epsilon=1e-8"]
        run = train_tiny(
            folder,
            model,
            *task,
            "train.steps=40",
            "train.group_size=16",
            "train.schedule=constant",
            *self.on_device(),
        )
        rewards = [line["reward"] for line in metrics(run)]
        first, last = statistics.mean(rewards[:3]), statistics.mean(rewards[-3:])
        return {"first_reward": first, "last_reward": last, "passed": last >= first + 0.2}

    def resuming(self, folder: Path) -> Json:
        model = make_tiny_model(folder / "model", "qwen2")
        # A cache for one reply at a time, since a device's rounding may depend on the batch.
        settings = ["train.steps=4", "train.checkpoint_every=2", "model.kv_cache=1", *self.on_device()]
        run = train_tiny(folder, model, *settings)
        last = run / "checkpoints/step-4"
        whole = load_file(last.rename(folder / "whole") / "adapter_model.safetensors")
        roundpen("train", run / "run.toml", "--out", run, "--resume")
        gap = reference.worst_gap(load_file(last / "adapter_model.safetensors"), whole)
        return {
            "adapter": gap,
            "passed": gap <= 1e-3 and [line["step"] for line in metrics(run)] == [1, 2, 3, 4],
        }

    def real_size(self, size: str, folder: Path) -> Path:
        shape = dict(SHAPES[f"Qwen/{size}"])
        if self.stand_in:
            shape |= {"num_hidden_layers": 2, "vocab_size": 4096}
            shape |= {key: shape[key] // 8 for key in ("hidden_size", "intermediate_size")}
        model = make_model(folder / "model", shape, torch.bfloat16, self.device)
        torch.cuda.empty_cache()
        return model

    def long_step(self, folder: Path) -> Json:
        """A letter is a token. The entropy term trains on both episodes, whatever their rewards."""
        tokens = 2_200 if self.stand_in else 31_000
        rows = write_rows(folder / "rows.jsonl", [{"question": "a" * (tokens - 10), "answer": "a"}])
        env = {"plugin": "prompt", "data": rows, "reward": [{"plugin": "qa"}]}
        command = [
            "train",
            tiny_run_file(folder, self.real_size("Qwen2.5-7B", folder), env),
            *self.on_device(),
        ]
        command += [
            "sampling.plain=true",
            "train.prompts_per_step=1",
            "train.group_size=2",
            "train.entropy_coef=0.1",
        ]
        expected = estimate(roundpen(*command, "--dry-run").stderr, "the CPU" if self.stand_in else "a GPU")
        with started(*command, "--out", folder / "run") as process:
            free = []
            while process.poll() is None and not self.stand_in:
                free.append(torch.cuda.mem_get_info(self.device)[0])
                time.sleep(0.02)
            if (log := process.communicate()[1]) and process.returncode:
                raise RuntimeError(log)
        [line] = metrics(folder / "run")
        found = {"tokens": tokens, "seconds": line["time/step"], "estimate_gib": expected / 2**30}
        passed = line["grad_norm"] > 0 and "skipped_sequences" not in line
        if free:
            found["peak_gib"] = (max(free) - min(free)) / 2**30
            passed &= abs(found["estimate_gib"] / found["peak_gib"] - 1) <= 0.25
        return found | {"shrunk": self.stand_in, "passed": passed}

    def speed(self, size: str, folder: Path) -> Json:
        model, new_tokens = self.real_size(size, folder), 8 if self.stand_in else 128
        sizes = [
            "train.steps=3",
            "train.prompts_per_step=4",
            "train.group_size=8",
            f"sampling.max_new_tokens={new_tokens}",
        ]
        run = train_tiny(
            folder,
            model,
            *sizes,
            "train.learning_rate=1e-5",
            "train.activation_memory=24GiB",
            *self.on_device(),
        )
        lines = metrics(run)[1:]
        prompts = [prompt_ids(trace["sequences"][0]) for trace in traces(run, step=1)]
        found = {
            part: statistics.mean(line[f"time/{part}"] for line in lines)
            for part in ("step", "rollout", "update")
        }
        found["pytorch_step"] = statistics.mean(self.time_pytorch(model, prompts, new_tokens)[1:])
        return found | {"shrunk": self.stand_in, "passed": all(line["grad_norm"] > 0 for line in lines)}

    def time_pytorch(self, folder: Path, prompts: list[list[int]], new_tokens: int) -> list[float]:
        """Seconds for each of three steps of transformers with PEFT, on prompts of one length."""
        base = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(self.device)
        model = get_peft_model(base, LoraConfig(r=16, lora_alpha=32, target_modules=LORA_TARGETS))
        optimizer = torch.optim.AdamW(
            [weight for weight in model.parameters() if weight.requires_grad], lr=1e-5
        )
        ids = torch.tensor(prompts, device=self.device)
        options: dict[str, Any] = {
            "do_sample": True,
            "top_k": 0,
            "min_new_tokens": new_tokens,
            "max_new_tokens": new_tokens,
        }
        seconds = []
        for _ in range(3):
            began = time.perf_counter()
            for batch in model.generate(
                input_ids=ids, attention_mask=torch.ones_like(ids), pad_token_id=0, **options
            ).split(8):
                logits = model(input_ids=batch[:, :-1], logits_to_keep=new_tokens).logits
                torch.nn.functional.cross_entropy(
                    logits.flatten(0, 1).float(), batch[:, -new_tokens:].flatten()
                ).backward()
            optimizer.step()
            optimizer.zero_grad()
            if not self.stand_in:
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - began)
        return seconds

    def parts(self) -> dict[str, Callable[[Path], Json]]:
        return {
            **{
                f"transformers/{family}/{dtype}": partial(self.against_transformers, family, dtype)
                for family in ("llama3", "qwen2", "qwen3")
                for dtype in BOUNDS
            },
            "cpu/lora": partial(self.against_cpu, []),
            "cpu/4bit": partial(self.against_cpu, ["model.quantization=4bit"]),
            "cpu/dropout-kl-entropy": partial(self.against_cpu, ["lora.dropout=0.1", *REGULARISED]),
            "cpu/all-weights": partial(self.against_cpu, ["lora=false"]),
            **{f"cpu/{it}": partial(self.against_cpu, REGULARISED, family=it) for it in VISION_FAMILIES},
            "learning": self.learning,
            "resume": self.resuming,
            **{f"speed/{size}": partial(self.speed, size) for size in ("Qwen2.5-0.5B", "Qwen2.5-7B")},
            "long": self.long_step,
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--only", default="", help="run the parts whose names start with this")
    arguments = parser.parse_args()
    parts = {
        name: part
        for name, part in Check(arguments.device).parts().items()
        if name.startswith(arguments.only)
    }
    if not parts:
        parser.error(f"no part's name starts with {arguments.only}")
    return run_parts(parts, arguments.device)


def run_parts(parts: Mapping[str, Callable[[Path], Json]], device: str) -> int:
    failed = 0
    for name, part in parts.items():
        try:
            with tempfile.TemporaryDirectory() as folder:
                found = part(Path(folder))
        except Exception:
            found = {"passed": False, "error": traceback.format_exc(limit=-2)}
        failed += not found["passed"]
        rounded = {
            key: float(f"{value:.3g}") if isinstance(value, float) else value for key, value in found.items()
        }
        print(json.dumps({"part": name, "device": device} | rounded), flush=True)
    print(f"{len(parts) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
