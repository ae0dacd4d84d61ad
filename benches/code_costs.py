"""What the sandbox costs a busy program beside native Python, and its memory over many checks."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from comparisons.code import distinct_rows
from comparisons.measure import seconds
from support.binary import BINARY, Json, read_rows, roundpen, write_rows

FUEL_PER_SECOND = 5e10
BUSY = {
    "recursion": "def f(n):\n    return n if n < 2 else f(n - 1) + f(n - 2)\nf(33)",
    "table": """
def lcs(a, b):
    row = [0] * (len(b) + 1)
    for x in a:
        last, row = row, [0]
        for j, y in enumerate(b):
            row.append(last[j] + 1 if x == y else max(last[j + 1], row[-1]))
lcs("abcde" * 400, "badce" * 400)
""",
    "heap": """
import heapq
heap, seen = [(0, 0)], set()
while heap:
    distance, node = heapq.heappop(heap)
    if node not in seen:
        seen.add(node)
        for step in (1, 7, 31):
            heapq.heappush(heap, (distance + node * step % 97, (node * step + 1) % 100003))
""",
    "modular": """
def f():
    x = 1
    for i in range(1, 5_000_000):
        x = x * i % 1_000_000_007
f()
""",
    "sorting": "import random\nsorted([random.random() for _ in range(10**6)])",
    "big integers": "import math\nfor _ in range(3):\n    math.factorial(60000) // math.factorial(30000)",
    "strings": """
text = "ab cd " * 10**5
for _ in range(30):
    " ".join(text.upper().replace("B", "x").split()).count("x")
""",
}


def compare_programs(python: str, folder: Path) -> None:
    file = folder / "program.py"

    def both(source: str, repeats: int) -> tuple[float, float]:
        file.write_text(source)
        native = [seconds(lambda: subprocess.run([python, file], check=True)) for _ in range(repeats)]
        return statistics.median(
            seconds(lambda: roundpen("exec", file)) for _ in range(repeats)
        ), statistics.median(native)

    our_start, native_start = both("", 15)
    print(f"\nan empty program: exec {1000 * our_start:.0f} ms, native {1000 * native_start:.0f} ms")
    for name, source in BUSY.items():
        ours, native = both(source, 3)
        ours, native = ours - our_start, native - native_start
        charged = json.loads(roundpen("exec", file, "--json").stdout)["fuel"] / FUEL_PER_SECOND
        slowdown = f"native {native:.2f} s, {ours / native:4.1f} times slower"
        print(f"{name:<14}{slowdown}, charged {charged / native:.2f} times its native time")


def watch_memory(tasks: list[Json], checks: int, folder: Path) -> None:
    file = write_rows(folder / "many.jsonl", distinct_rows(tasks, -(-checks // len(tasks)))[:checks])
    print(f"\nresident memory over {checks} checks in one process")
    with subprocess.Popen(
        [BINARY, "score", "-q", "--reward", "code-tests", file], stdout=subprocess.PIPE
    ) as process:
        for done, _ in enumerate(process.stdout or [], 1):
            # The last reading is taken a little early, while the process still runs.
            if (done + checks // 100) % (checks // 5) == 0:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                print(f"{done:>8} checks {pages * os.sysconf('SC_PAGE_SIZE') >> 20:5} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("humaneval", type=Path, help="HumanEval, as JSON Lines")
    parser.add_argument("--python", default="/usr/bin/python3")
    parser.add_argument(
        "--memory", type=int, metavar="CHECKS", help="only watch the memory over so many checks"
    )
    arguments = parser.parse_args()
    tasks = read_rows(arguments.humaneval)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        roundpen("exec", write_rows(folder / "first.py", []))
        if arguments.memory:
            watch_memory(tasks, arguments.memory, folder)
        else:
            compare_programs(arguments.python, folder)


if __name__ == "__main__":
    main()
