"""Checks of HumanEval's reference solutions beside native Python.

Each copy of a task has other tests, so that nothing that roundpen keeps of a task helps it.
"""

import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from contests.measure import CORES, Setting, cost, over, seconds, show
from support.binary import BINARY, Json, read_rows, roundpen, write_rows

COPIES = 5
# So many copies of one task are timed together, less a run of one copy.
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


def forks(setting: Setting, rows: list[Json], cores: list[int]) -> float:
    (file := setting.folder / "programs.json").write_text(json.dumps(list(map(program, rows))))
    return cost(setting.python, "-c", FORK_SERVER, file, cores=cores).seconds


def processes(python: list[str], rows: list[Json], cores: list[int]) -> float:
    with ThreadPoolExecutor(len(cores)) as pool:
        return seconds(
            lambda: list(pool.map(lambda row: subprocess.check_call([*python, "-c", program(row)]), rows))
        )


def compare(setting: Setting) -> None:
    tasks = read_rows(setting.humaneval)
    rows = distinct_rows(tasks, COPIES)
    roundpen("exec", write_rows(setting.folder / "empty.py", []))
    contenders = {
        "roundpen": partial(ours, setting.folder),
        "a process for each": partial(processes, [setting.python]),
        "the same with -I -S": partial(processes, [setting.python, "-I", "-S"]),
        "a warm fork for each": partial(forks, setting),
    }
    rounds = [
        {name: len(rows) / work(rows, CORES) for name, work in contenders.items()}
        for _ in range(setting.rounds)
    ]
    for name in contenders:
        show(f"{name}, checks a second", (rates[name] for rates in rounds))
        if name != "roundpen":
            show("  ours over that", (rates["roundpen"] / rates[name] for rates in rounds))

    each: dict[str, list[float]] = {"roundpen": [], "a warm fork for each": []}
    for task in tasks:
        for name, found in each.items():
            few, many = (contenders[name](distinct_rows([task], it), CORES[:1]) for it in (1, COPIES_ALONE))
            found.append(1000 * (many - few) / (COPIES_ALONE - 1))
    for name, found in each.items():
        show(f"{name}, ms for the median task on one core", found)
    medians = [[statistics.median(found)] for found in each.values()]
    show("our median over a fork's", over(*medians))
