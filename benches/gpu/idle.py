"""Takes a CUDA build through each kind of step, with the libraries of `idle_driver.c` in place of a card.

Nothing is computed, so this finds only calls that CUDA would refuse, and counts launches and transfers.
"""

import json
import re
from pathlib import Path

from gpu.kernels import VARIANTS, tuning_env
from gpu.machine import Machine, Results
from support.binary import Json, metrics, roundpen
from support.memory import SHAPES
from support.models import REAL_HEADS, make_hollow_model, make_tiny_model
from support.runs import FEW_EPISODES, LETTERS, REGULARISED, WINDOW, tiny_run_file
from support.vision import VISION_FAMILIES, make_vision_model

ON_DEVICE = ["model.device=cuda:0", *REGULARISED]
SMALL_BUDGETS = ["train.activation_memory=0", "train.micro_batch_tokens=64", "model.kv_cache=1"]
CASES = {
    "4bit": ["model.quantization=4bit"],
    "all-weights": ["lora=false"],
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


def count_calls(machine: Machine, *command: object, mib: int = 80 << 10) -> Json:
    """The startup check is off, since nothing is computed."""
    env = tuning_env(machine.folder / "unchecked", {"check": False}) | {"IDLE_CUDA_MIB": str(mib)}
    log = roundpen(*command, env=env).stderr
    [found] = re.findall(r"idle CUDA: (.*)", log)
    return dict(json.loads(found)) | {"log": log}


def two_steps(machine: Machine, name: str, model: Path, settings: list[str], env: Json = LETTERS) -> Json:
    """A step and an evaluation, and then another step from the checkpoint."""
    folder = machine.folder / name.replace("/", "-")
    command = ["train", tiny_run_file(folder, model, env), *ON_DEVICE, *settings, "eval.every=2"]
    for count in (1, 2):
        found = count_calls(machine, *command, f"train.steps={count}", "--out", folder / "run", "--resume")
    trained = [line["grad_norm"] > 0 for line in metrics(folder / "run") if "grad_norm" in line]
    is_meant = ("portable kernels" if name.startswith("portable") else "CUDA kernels") + "\n" in found.pop(
        "log"
    )
    return found | {"passed": trained == [True, True] and found["products"] > 0 and is_meant}


def steps(machine: Machine) -> Results:
    models = {it: make_tiny_model(machine.folder / it, it) for it in ["qwen3", "llama-biased", *REAL_HEADS]}
    models |= {it: make_vision_model(machine.folder / it, it) for it in VISION_FAMILIES}
    for kernels, chosen in [("own", []), ("portable", ["model.kernels=portable"])]:
        for family, model in models.items():
            name, env = f"{kernels}/{family}", WINDOW if family in VISION_FAMILIES else LETTERS
            yield name, two_steps(machine, name, model, [*chosen, *FEW_EPISODES], env)
        for case, settings in CASES.items():
            name = f"{kernels}/{case}"
            yield name, two_steps(machine, name, models["qwen3"], [*settings, *chosen])
    for typed in (["model.dtype=f32"], ["model.dtype=f16"], ["model.dtype=f32", "lora=false"]):
        name = f"portable/{','.join(typed)}"
        yield name, two_steps(machine, name, models["qwen3"], typed)

    # With the check on, kernels that compute nothing must be noticed.
    command = ["train", tiny_run_file(machine.folder / "checked", models["qwen3"]), *ON_DEVICE]
    log = roundpen(*command, "--out", machine.folder / "checked/run").stderr
    yield "failed-check", {"passed": "in the check at the start" in log and "portable kernels\n" in log}


def compiling(machine: Machine) -> Results:
    for capability in (80, 90):
        for width, group in VARIANTS[:3]:
            options = ["--capability", capability, "--head-dim", width, "--group", group]
            found = machine.kernels("compile", *options, status=None)
            local = [it["kernel"] for it in found if it["spilled_bytes"] or it["stack_bytes"]]
            most = max((it["registers"] for it in found), default=0)
            line = {"kernels": len(found), "most_registers": most, "spilling": local}
            yield f"sm_{capability}/{width}x{group}", line | {"passed": bool(found) and not local}


def counts(machine: Machine) -> Results:
    """What a decoded token takes at the size of Qwen2.5-1.5B, as the driver sees it."""
    shape, folder = SHAPES["Qwen/Qwen2.5-1.5B"], machine.folder / "counts"
    run_file = tiny_run_file(folder, make_hollow_model(folder / "model", shape))
    command = ["train", run_file, *ON_DEVICE, "train.prompts_per_step=1", "train.beta=0"]
    short, long = (
        count_calls(machine, *command, f"sampling.max_new_tokens={tokens}", "--out", folder / str(tokens))
        for tokens in (20, 120)
    )
    each = {name: (long[name] - short[name]) / 100 for name in long if name != "log"}
    each["a_layer"] = each["replayed"] / each["replays"] / shape["num_hidden_layers"]
    # Episodes may join the batch some passes apart, and a KV cache that grows is copied.
    are_single = all(0.9 <= each[name] <= 1.1 for name in ("replays", "uploads", "downloads"))
    passed = are_single and each["launches"] + each["products"] < 5 and each["a_layer"] <= 16
    yield "each-decoded-token", each | {"passed": passed}


def small_card(machine: Machine) -> Results:
    """Qwen2.5-0.5B on 5 GiB, with a step whose activations alone would take 7."""
    folder = machine.folder / "small"
    run_file = tiny_run_file(folder, make_hollow_model(folder / "model", SHAPES["Qwen/Qwen2.5-0.5B"]))
    command = [
        "train",
        run_file,
        *ON_DEVICE,
        "env.settings.length=600",
        "train.prompts_per_step=12",
        "train.beta=0",
    ]
    too_much = ["train.micro_batch_tokens=32768", "train.activation_memory=64GiB"]
    for name, settings in [("sized-to-fit", []), ("split-after-refusal", too_much)]:
        found = count_calls(machine, *command, *settings, "--out", folder / name, mib=5 << 10)
        [line] = metrics(folder / name)
        is_whole = line["grad_norm"] > 0
        yield (
            name,
            {"refused": found["refused"], "passed": is_whole and (found["refused"] > 0) == bool(settings)},
        )
