"""Checks of HumanEval's reference solutions compared with native Python.

Each copy of a task has different tests, so that roundpen's per-task caches cannot help.
"""

import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from comparisons.measure import CORES, Options, cost, ratios, seconds, show
from support.binary import BINARY, Json, read_rows, roundpen, write_rows

COPIES = 5
# Per-task time: a run of this many copies of the task, minus a run of one.
COPIES_ALONE = 21
# Forks one child for each check, with as many running as there are cores.
FORK_SERVER = """
import collections, hashlib, json, math, os, random, re, string, sys, typing
programs, cores = json.load(open(sys.argv[1])), len(os.sched_getaffinity(0))
running = 0
for program in programs:
    if running == cores:
        assert os.wait()[1] == 0
        running -= 1
    if os.fork() == 0:
        exec(program, {})
        os._exit(0)
    running += 1
assert all(os.wait()[1] == 0 for _ in range(running))
"""


def distinct_rows(tasks: list[Json], copies: int) -> list[Json]:
    return [
        task | {"completion": task["canonical_solution"], "test": f"{task['test']}\n# {copy}\n"}
        for copy in range(copies)
        for task in tasks
    ]


def program(row: Json) -> str:
    return f"{row['prompt']}{row['completion']}\n{row['test']}\ncheck({row['entry_point']})"


def ours(folder: Path, rows: list[Json], cores: list[int]) -> float:
    found = cost(
        BINARY, "score", "--reward", "code-tests", write_rows(folder / "rows.jsonl", rows), cores=cores
    )
    if [json.loads(line)["reward"] for line in found.output.splitlines()] != [1] * len(rows):
        raise SystemExit("a reference solution failed")
    return found.seconds


def forks(options: Options, rows: list[Json], cores: list[int]) -> float:
    (file := options.folder / "programs.json").write_text(json.dumps(list(map(program, rows))))
    return cost(options.python, "-c", FORK_SERVER, file, cores=cores).seconds


def processes(python: list[str], rows: list[Json], cores: list[int]) -> float:
    with ThreadPoolExecutor(len(cores)) as pool:
        return seconds(
            lambda: list(pool.map(lambda row: subprocess.check_call([*python, "-c", program(row)]), rows))
        )


def compare(options: Options) -> None:
    tasks = read_rows(options.humaneval)
    rows = distinct_rows(tasks, COPIES)
    roundpen("exec", write_rows(options.folder / "empty.py", []))
    runners = {
        "roundpen": partial(ours, options.folder),
        "a process for each": partial(processes, [options.python]),
        "the same with -I -S": partial(processes, [options.python, "-I", "-S"]),
        "a warm fork for each": partial(forks, options),
    }
    rounds = [
        {name: len(rows) / work(rows, CORES) for name, work in runners.items()} for _ in range(options.rounds)
    ]
    for name in runners:
        show(f"{name}, checks a second", (rates[name] for rates in rounds))
        if name != "roundpen":
            show("  ours over that", (rates["roundpen"] / rates[name] for rates in rounds))

    each: dict[str, list[float]] = {"roundpen": [], "a warm fork for each": []}
    for task in tasks:
        for name, found in each.items():
            few, many = (runners[name](distinct_rows([task], it), CORES[:1]) for it in (1, COPIES_ALONE))
            found.append(1000 * (many - few) / (COPIES_ALONE - 1))
    for name, found in each.items():
        show(f"{name}, ms for the median task on one core", found)
    medians = [[statistics.median(found)] for found in each.values()]
    show("our median over a fork's", ratios(*medians))
