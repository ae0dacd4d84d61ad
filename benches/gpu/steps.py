"""Whole steps at the sizes of Qwen2.5, with the time of each kernel beside its floor."""

import json
import random
import statistics
import string
import time
from collections import defaultdict
from pathlib import Path

import torch

from gpu.kernels import tuning_env
from gpu.machine import Machine, Results
from support.binary import Json, metrics, roundpen, started, traces, write_rows
from support.floors import Group, Model
from support.memory import estimate
from support.runs import tiny_run_file

PHASES = ("rollout", "update")


def run_file(machine: Machine, folder: Path, model: Path, prompt: int) -> list[object]:
    """A letter is a token. The entropy term trains on every episode, whatever its reward."""
    letters = random.Random(0)
    rows = [
        {"question": "".join(letters.choices(string.ascii_lowercase, k=prompt)), "answer": "a"}
        for _ in range(64)
    ]
    folder.mkdir()
    env = {"plugin": "prompt", "data": write_rows(folder / "rows.jsonl", rows), "reward": [{"plugin": "qa"}]}
    settings = [
        "sampling.plain=true",
        "sampling.temperature=1",
        "train.entropy_coef=0.01",
        "train.learning_rate=1e-6",
    ]
    return ["train", tiny_run_file(folder, model, env), *machine.settings(), *settings]


def train(
    machine: Machine, size: str, name: str, steps: int, *, ragged: bool = False, profile: bool = False
) -> Path:
    model, (prompts, group) = machine.model(size), machine.step()
    vocabulary, folder = machine.shape(size)["vocab_size"], machine.folder / f"{name}-{size}"
    # A random model samples tokens uniformly, so this many end tokens halve the mean length.
    ends = range(vocabulary - ragged * int(1.6 * vocabulary / group.replies[0]), vocabulary)
    (model / "generation_config.json").write_text(json.dumps({"eos_token_id": [0, *ends]}))
    sizes = [
        f"train.steps={steps}",
        f"train.prompts_per_step={prompts}",
        f"train.group_size={len(group.replies)}",
    ]
    command = [
        *run_file(machine, folder, model, group.prompt),
        *sizes,
        f"sampling.max_new_tokens={group.replies[0]}",
    ]
    log = roundpen(
        *command, "--out", folder / "run", env=tuning_env(folder / "kernels", {"profile": profile})
    ).stderr
    if "CUDA kernels\n" not in log:
        raise AssertionError(log)
    return folder / "run"


def groups_of(run: Path, step: int) -> list[Group]:
    groups: dict[int, Group] = {}
    for trace in traces(run, step=step):
        mask = trace["sequences"][0]["mask"]
        groups.setdefault(trace["group"], Group(mask.index(1), [])).replies.append(sum(mask))
    return list(groups.values())


def floors(machine: Machine, size: str, groups: list[Group]) -> dict[str, dict[str, float]]:
    """Seconds by phase and kernel."""
    model, ceilings = Model(machine.shape(size)), machine.ceilings()
    found: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    work = {
        "rollout": model.rollout(groups),
        "update": [model.update(groups)],
        "beside": [model.beside_update(groups)],
    }
    for phase, passes in work.items():
        for name, own in (item for it in passes for item in it.items()):
            found[phase][name] += own.seconds(**ceilings)
    return found


def summary(machine: Machine, size: str, run: Path) -> Json:
    """Means over the steps after the first."""
    lines = metrics(run)[1:]
    least = [floors(machine, size, groups_of(run, line["step"])) for line in lines]
    found: Json = {it: statistics.mean(line[f"time/{it}"] for line in lines) for it in ("step", *PHASES)}
    found |= {f"{it}_floor": statistics.mean(sum(own[it].values()) for own in least) for it in PHASES}
    return found | {
        "over_floor": found["step"] / (found["rollout_floor"] + found["update_floor"]),
        "logprob_gap": max(line["sampling/sampling_logp_difference/mean"] for line in lines),
        "passed": all(line["grad_norm"] > 0 and line["clip_ratio/region_mean"] == 0 for line in lines),
    }


def equal_lengths(machine: Machine, size: str) -> Json:
    steps = 2 if machine.stand_in else 3
    return machine.cached(
        f"equal-{size}", lambda: summary(machine, size, train(machine, size, "equal", steps))
    )


def steps(size: str, machine: Machine) -> Results:
    found = equal_lengths(machine, size)
    is_quick = machine.stand_in or size != "1.5B" or found["over_floor"] <= 2
    yield "equal", found | {"passed": found["passed"] and is_quick}

    run = train(machine, size, "profile", 1, profile=True)
    [line], least = metrics(run), floors(machine, size, groups_of(run, 1))
    least["update"] |= least["beside"]
    for phase in PHASES:
        times = {key.split("/")[2]: it for key, it in line.items() if key.startswith(f"time/{phase}/")}
        table = {
            name: [times[name], least[phase].get(name)] for name in sorted(times, key=lambda it: -times[it])
        }
        yield f"{phase}-by-kernel", {"seconds_and_floor": table, "passed": "attention" in times}
    if size == "1.5B":
        yield "ragged", summary(machine, size, train(machine, size, "ragged", 2, ragged=True))


def long_step(machine: Machine) -> Results:
    tokens, folder = 1_100 if machine.stand_in else 31_000, machine.folder / "long"
    command = run_file(machine, folder, machine.model("7B"), tokens)
    command += ["train.prompts_per_step=1", "train.group_size=2"]
    expected = estimate(roundpen(*command, "--dry-run").stderr, "the CPU" if machine.stand_in else "a GPU")
    with started(*command, "--out", folder / "run") as process:
        free = []
        while process.poll() is None and not machine.stand_in:
            free.append(torch.cuda.mem_get_info(machine.device)[0])
            time.sleep(0.02)
        if (log := process.communicate()[1]) and process.returncode:
            raise RuntimeError(log)
    [line] = metrics(folder / "run")
    found = {"tokens": tokens, "seconds": line["time/step"], "estimate_gib": expected / 2**30}
    passed = line["grad_norm"] > 0
    if free:
        found["peak_gib"] = (max(free) - min(free)) / 2**30
        passed &= abs(found["estimate_gib"] / found["peak_gib"] - 1) <= 0.25
    yield "", found | {"passed": passed}
