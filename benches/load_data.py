"""Time and memory to load a million rows in each format, beside the `datasets` library.

Ours is a whole `roundpen play` of the first row, which reads, checks and indexes all of them.
The peer converts the file to its Arrow cache, which starts empty, and reads that row.
"""

import argparse
import csv
import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from support.binary import BINARY, Json, write_rows, write_run_file

FILES = ["rows.jsonl", "rows.jsonl.gz", "rows.json", "rows.csv", "rows.parquet"]
PEER = """
import datasets, sys
rows = datasets.load_dataset(sys.argv[1], data_files=sys.argv[2], cache_dir=sys.argv[3], split="train")
print(rows[0]["target"])
"""
TO_PARQUET = """
import pyarrow.json, pyarrow.parquet, sys
pyarrow.parquet.write_table(pyarrow.json.read_json(sys.argv[1]), sys.argv[2], row_group_size=100_000)
"""


def make_rows(count: int) -> Iterator[Json]:
    """About as long as those of GSM8K."""
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghij,", k=draw.randrange(2, 9))) for _ in range(50_000)]
    for number in range(count):
        text = " ".join(draw.choices(words, k=40))
        yield {"id": f"task-{number}", "text": text, "target": text[::-1]}


def write_files(folder: Path, count: int) -> None:
    """A row at a time, since a child's peak memory starts at that of this process."""
    with (
        (folder / "rows.jsonl").open("w") as lines,
        (folder / "rows.json").open("w") as listed,
        (folder / "rows.csv").open("w", newline="") as table,
    ):
        writer = csv.DictWriter(table, ["id", "text", "target"])
        writer.writeheader()
        for number, row in enumerate(make_rows(count)):
            line = json.dumps(row)
            lines.write(line + "\n")
            listed.write(("," if number else "[") + line)
            writer.writerow(row)
        listed.write("]")
    with (folder / "rows.jsonl").open("rb") as plain, gzip.open(folder / "rows.jsonl.gz", "wb", 1) as zipped:
        shutil.copyfileobj(plain, zipped)
    subprocess.run(
        [sys.executable, "-c", TO_PARQUET, folder / "rows.jsonl", folder / "rows.parquet"], check=True
    )


def measure(*command: object) -> str:
    started, offline = time.perf_counter(), os.environ | {"HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log, env=offline)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read().decode()[-2000:]}")
    seconds = f"{time.perf_counter() - started:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s CPU)"
    return f"{seconds} | {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        write_files(folder, options.rows)
        one = write_rows(folder / "one.jsonl", list(make_rows(1)))
        run_file = write_run_file(folder / "run.toml", env=[{"plugin": "reverse-text", "data": one}])
        play = [BINARY, "play", run_file, "--replies", write_rows(folder / "replies.jsonl", ["a"])]
        measure(*play)  # Compiles the plugin.
        print("| File | Size | roundpen | Peak memory | datasets | Peak memory |\n" + "|---" * 6 + "|")
        for file in [one.name, *FILES]:
            path, kind = folder / file, file.split(".")[1].replace("jsonl", "json")
            ours = measure(*play, f"env.data={path}")
            peer = (
                "|" if options.no_peer else measure(sys.executable, "-c", PEER, kind, path, folder / "cache")
            )
            shutil.rmtree(folder / "cache", ignore_errors=True)
            print(f"| {file} | {path.stat().st_size / 2**20:.0f} MiB | {ours} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
