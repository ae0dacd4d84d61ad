"""The memory of many open episodes of `workflow`, with a scripted server as the policy."""

import re
from itertools import accumulate

from comparisons.measure import Options, cost, show
from support.binary import BINARY, metrics, write_rows, write_run_file
from support.llm_server import LlmServer, prompt_of
from support.workflows import add

EPISODES, TURNS = 2048, 4


def most_open(order: list[str]) -> int:
    """An episode is open at least from its first request to its last."""
    last = {task: at for at, task in enumerate(order)}
    first = {task: at for at, task in reversed(list(enumerate(order)))}
    return max(accumulate((first[task] == at) - (last[task] == at) for at, task in enumerate(order)))


def measure_memory(options: Options) -> None:
    rows = [
        {"source": "gsm8k", "problem": f"What is {at} doubled?", "answer": 2 * at} for at in range(EPISODES)
    ]
    peaks, counts = [], []
    for repeat in range(options.rounds):
        with LlmServer(lambda _: add("Custom")[0]) as policy, LlmServer(lambda _: "42") as executor:
            env = {"plugin": "workflow", "data": write_rows(options.folder / "rows.jsonl", rows)}
            run_file = write_run_file(
                options.folder / "run.toml",
                model={"name": "scripted", "url": policy.url},
                llm={"executor": {"url": executor.url}},
                env=[env | {"grants": {"models": ["executor"]}, "settings": {"max_rounds": TURNS}}],
            )
            peaks.append(cost(BINARY, "eval", run_file, "--out", options.folder / str(repeat)).peak_mib)
        [line] = metrics(options.folder / str(repeat))
        if (line["eval/workflow/outcomes/scored"], line["eval/workflow/turns/min"]) != (EPISODES, TURNS):
            raise SystemExit("not every episode was played to its end")
        counts.append(most_open([re.findall(r"\d+ doubled", prompt_of(it))[0] for it in policy.requests]))
    show(f"episodes of {TURNS} turns that were open at once", counts)
    show("peak memory, MiB", peaks)
