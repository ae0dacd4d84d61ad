"""A GRPO step compared with TRL's, with the same model, adapter shape, prompts, group size and token budget.

The first step is dropped, since both sides warm up in it.
"""

import json
import statistics
import sys
from pathlib import Path

from comparisons import matmul
from comparisons.measure import MODEL, Options, cost, ratios, show
from support.binary import BINARY, QUICKSTART, metrics, write_run_file


def on_quickstart(options: Options) -> None:
    compare(options, QUICKSTART)


def on_gsm8k(options: Options) -> None:
    """This small model solves almost nothing, so the reward is word overlap with the solution."""
    run_file = write_run_file(
        options.folder / "gsm8k.toml",
        model={"name": MODEL},
        lora={"rank": 8, "alpha": 16},
        sampling={"max_new_tokens": 128},
        train={"prompts_per_step": 2, "group_size": 8, "warmup_steps": 0, "schedule": "constant"},
        env=[{"plugin": "qa", "data": options.gsm8k.resolve(), "settings": {"instruction": ""}}],
    )
    compare(options, run_file)


def compare(options: Options, run_file: Path) -> None:
    for precision in options.precisions:
        run = options.folder / precision
        overrides = [f"train.steps={options.rounds + 1}", "eval.every=0", f"model.dtype={precision}"]
        ours = cost(BINARY, "train", run_file, *overrides, "model.device=cpu", "--out", run)
        lines = metrics(run)[1:]
        our_steps = [line["time/step"] for line in lines]
        show(f"{precision}: roundpen, seconds a step", our_steps)
        show("  of which the update", (line["time/update"] for line in lines))
        show("  tokens a reply", (line["completions/mean_length"] for line in lines))
        show("  groups with a gradient, %", (100 * (1 - line["frac_reward_zero_std"]) for line in lines))
        show("  peak memory, MiB", [ours.peak_mib])
        matmul.compare(run, lines, precision, options.rounds)

        steps, peaks = [], []
        for size in options.micro_batches:
            theirs = cost(sys.executable, Path(__file__).with_name("trl_steps.py"), run, size)
            steps.append(json.loads(theirs.output.splitlines()[-1])[1:])
            peaks.append(theirs.peak_mib)
            show(f"{precision}: TRL with micro-batches of {size}, seconds a step", steps[-1])
            show("  peak memory, MiB", peaks[-1:])
        if steps:
            show(
                f"{precision}: times as fast as TRL's fastest",
                ratios(min(steps, key=statistics.median), our_steps),
            )
            show(f"{precision}: our memory over TRL's least", [ours.peak_mib / min(peaks)])
