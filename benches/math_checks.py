"""Answers a second of `math` beside Math-Verify on one core, and the slowest input.

All times are CPU time. Ours is that of the whole `roundpen score` process, with its start.
"""

import argparse
import json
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

# A new process for each round, since it remembers the texts that it has parsed. Its start is not counted.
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


def compare(rows: list[Json], rounds: int, folder: Path) -> None:
    file = write_rows(folder / "rows.jsonl", rows)
    # Every row gets a new instance, so copies only spread the start of the process.
    copies = write_rows(folder / "copies.jsonl", rows * 10)
    results = [(ours(copies), peer(file)) for _ in range(rounds)]
    rates = [[len(verdicts) / seconds for seconds, verdicts in result] for result in results]
    for place, name in enumerate(["roundpen", "Math-Verify"]):
        agreed = sum(
            verdict == row["expected"] for verdict, row in zip(results[0][place][1], rows, strict=False)
        )
        rate = statistics.median(rate[place] for rate in rates)
        print(f"  {name:<12}{rate:7.0f} a second, agrees with {agreed} of {len(rows)} labels")
    ratios = [own / other for own, other in rates]
    print(f"  ours is {statistics.median(ratios):.1f} times that ({min(ratios):.1f} to {max(ratios):.1f})")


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
    for taken, row in sorted(times, key=lambda timed: -timed[0])[:8]:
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
    with tempfile.TemporaryDirectory() as folder:
        for file in arguments.files:
            print(file.name)
            compare(read_rows(file), arguments.rounds, Path(folder))


if __name__ == "__main__":
    main()
