"""The whole quickstart with warm caches: its start, its length, and the share of its plugins."""

import time

from comparisons.measure import Options, cost, show
from support.binary import BINARY, QUICKSTART, metrics, roundpen, started, until_line


def time_end_to_end(options: Options) -> None:
    command = ["train", QUICKSTART, "model.device=cpu"]
    steps_alone = options.folder / "steps"
    roundpen(*command, "eval.every=0", "--out", steps_alone)
    starts, wholes, scores = [], [], []
    for repeat in range(options.rounds):
        run, began = options.folder / str(repeat), time.perf_counter()
        with started(*command, f"seed={repeat + 1}", "--out", run) as process:
            until_line(process, "eval at step 0")
            starts.append(time.perf_counter() - began)
            log = process.communicate()[1]
        if process.returncode:
            raise SystemExit(log)
        wholes.append(time.perf_counter() - began)
        scores.append(metrics(run))
    show("seconds until the first step starts", starts)
    show("  of which the evaluation before it", (lines[0]["time/eval"] for lines in scores))
    show("seconds in all", wholes)
    for line in (0, 10, 20):
        show(f"held-out exact match at step {line}", (lines[line]["eval/correct"] for lines in scores))

    lines = metrics(steps_alone)
    show(
        "a step's time in which only plugins run, %",
        (100 * it["time/environment"] / it["time/step"] for it in lines),
    )
    # This counts what overlaps sampling too, and also the command's start and its reading of the traces.
    replays = [cost(BINARY, "replay", steps_alone).seconds for _ in range(options.rounds)]
    total = sum(line["time/step"] for line in lines)
    show("a replay of all plugin calls over the time of all steps, %", (100 * it / total for it in replays))
