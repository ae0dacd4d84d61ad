"""Answers a second of `math` beside Math-Verify on one core, and the slowest input.

All times are CPU time. Ours is that of the whole `roundpen score` process, with its start.
"""

import argparse
import json
import operator
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import costly_math
from support.binary import BINARY, Json, read_rows, roundpen, write_rows

COPIES = 10
# A new process for each round, since it caches the texts that it has parsed. Its start is not counted.
PEER = r"""
import json, sys, time
from math_verify import parse, verify
rows = [json.loads(line) for line in open(sys.argv[1])]
verify(parse("$x^2$"), parse(r"\boxed{\frac{1}{2}}"))
started = time.process_time()
as_latex = lambda gold: gold if "$" in gold.replace(r"\$", "") or r"\boxed" in gold else rf"\boxed{{{gold}}}"
verdicts = [verify(parse(as_latex(row["gold"])), parse(row["completion"])) for row in rows]
print(json.dumps([time.process_time() - started, verdicts]))
"""


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ours(file: Path) -> tuple[float, list[bool]]:
    started = children_seconds()
    output = roundpen("score", "--reward", "math", "--jobs", 1, file).stdout
    return children_seconds() - started, [json.loads(line)["reward"] == 1 for line in output.splitlines()]


def peer(file: Path) -> tuple[float, list[bool]]:
    done = subprocess.run([sys.executable, "-c", PEER, file], capture_output=True, check=True)
    seconds, verdicts = json.loads(done.stdout)
    return seconds, verdicts


def compare(rows: list[Json], rounds: int, folder: Path) -> list[tuple[float, float]]:
    """Returns our seconds and the peer's for each round."""
    file = write_rows(folder / "rows.jsonl", rows)
    # Every row gets a new instance, so copies only spread the start of the process.
    copies = write_rows(folder / "copies.jsonl", rows * COPIES)
    results = [(ours(copies), peer(file)) for _ in range(rounds)]
    labels = [row["expected"] for row in rows]
    own, other = (sum(map(operator.eq, verdicts, labels)) for _, verdicts in results[0])
    print(f"  of {len(rows)} labels, we agree with {own} and Math-Verify with {other}")
    return [(own[0] / COPIES, other[0]) for own, other in results]


def show_rates(count: int, times: list[tuple[float, float]]) -> None:
    own, other = (count / statistics.median(seconds) for seconds in zip(*times, strict=True))
    ratios = [other / own for own, other in times]
    spread = f"{statistics.median(ratios):.1f} times ({min(ratios):.1f} to {max(ratios):.1f})"
    print(f"  {own:.0f} a second against {other:.0f}, which is {spread}")


def slowest(rows: list[Json], rounds: int) -> None:
    command = [str(BINARY), "score", "-q", "--reward", "math", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        # How Linux names the CPU clock of another process.
        clock = ~process.pid << 3 | 2

        def seconds(row: Json) -> float:
            started = time.clock_gettime(clock)
            print(json.dumps(row, ensure_ascii=False), file=process.stdin, flush=True)
            next(iter(process.stdout or []))
            return time.clock_gettime(clock) - started

        seconds(rows[0])
        times = [(statistics.median(seconds(row) for _ in range(rounds)), row) for row in rows]
    print(f"the slowest of {len(rows)} inputs")
    times.sort(key=lambda timed: -timed[0])
    short = [timed for timed in times if len(timed[1]["completion"]) < costly_math.MEGABYTE // 4]
    for taken, row in times[:8] + short[:3]:
        name = row.get("name", row["completion"][-40:])
        print(f"  {1000 * taken:5.1f} ms  {name}, against {row['gold'][:30]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="JSON Lines with gold, completion and expected")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows = [row for file in arguments.files for row in read_rows(file)]
    slowest(costly_math.rows() + rows, arguments.rounds)
    totals = [(0.0, 0.0)] * arguments.rounds
    with tempfile.TemporaryDirectory() as folder:
        for file in arguments.files:
            print(file.name)
            own = read_rows(file)
            times = compare(own, arguments.rounds, Path(folder))
            show_rates(len(own), times)
            totals = [(a + c, b + d) for (a, b), (c, d) in zip(totals, times, strict=True)]
    if rows:
        print("all files")
        show_rates(len(rows), totals)


if __name__ == "__main__":
    main()
