"""A GRPO step beside TRL's, with the same model, adapter shape, prompts, group size and token budget.

The first step is dropped, since both sides warm up in it.
"""

import json
import statistics
import sys
from pathlib import Path

from contests import matmul
from contests.measure import MODEL, Setting, cost, over, show
from support.binary import BINARY, QUICKSTART, metrics, write_run_file


def on_quickstart(setting: Setting) -> None:
    compare(setting, QUICKSTART)


def on_gsm8k(setting: Setting) -> None:
    """So small a model solves nearly nothing, so it is paid for words that it shares with the solution."""
    run_file = write_run_file(
        setting.folder / "gsm8k.toml",
        model={"name": MODEL},
        lora={"rank": 8, "alpha": 16},
        sampling={"max_new_tokens": 128},
        train={"prompts_per_step": 2, "group_size": 8, "warmup_steps": 0, "schedule": "constant"},
        env=[{"plugin": "qa", "data": setting.gsm8k.resolve(), "settings": {"instruction": ""}}],
    )
    compare(setting, run_file)


def compare(setting: Setting, run_file: Path) -> None:
    for precision in setting.precisions:
        run = setting.folder / precision
        overrides = [f"train.steps={setting.rounds + 1}", "eval.every=0", f"model.dtype={precision}"]
        ours = cost(BINARY, "train", run_file, *overrides, "model.device=cpu", "--out", run)
        lines = metrics(run)[1:]
        our_steps = [line["time/step"] for line in lines]
        show(f"{precision}: roundpen, seconds a step", our_steps)
        show("  of which the update", (line["time/update"] for line in lines))
        show("  tokens a reply", (line["completions/mean_length"] for line in lines))
        show("  groups with a gradient, %", (100 * (1 - line["frac_reward_zero_std"]) for line in lines))
        show("  peak memory, MiB", [ours.peak_mib])
        matmul.compare(run, lines, precision, setting.rounds)

        steps, peaks = [], []
        for size in setting.micro_batches:
            theirs = cost(sys.executable, Path(__file__).with_name("trl_steps.py"), run, size)
            steps.append(json.loads(theirs.output.splitlines()[-1])[1:])
            peaks.append(theirs.peak_mib)
            show(f"{precision}: TRL with micro-batches of {size}, seconds a step", steps[-1])
            show("  peak memory, MiB", peaks[-1:])
        if steps:
            show(
                f"{precision}: times as fast as TRL's fastest",
                over(min(steps, key=statistics.median), our_steps),
            )
            show(f"{precision}: our memory over TRL's least", [ours.peak_mib / min(peaks)])
