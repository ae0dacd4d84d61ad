"""Checks whose tests import pytest, beside a native `pytest` process for each. Both run on one core."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from comparisons.measure import CORES, cost, ratios, show
from support.binary import BINARY, Json, read_rows, write_rows

# An autouse fixture sends the same tests through pytest's own collector and fixtures.
FIXTURE = "\nimport pytest\n@pytest.fixture(autouse=True)\ndef unused(capsys, monkeypatch):\n    yield\n"


def ours(rows: list[Json], folder: Path) -> float:
    file = write_rows(folder / "rows.jsonl", rows)
    found = cost(BINARY, "score", "--reward", "code-tests", file, cores=CORES[:1])
    if [json.loads(line)["reward"] for line in found.output.splitlines()] != [1] * len(rows):
        raise SystemExit("a reference solution failed")
    return 1000 * found.seconds / len(rows)


def native(rows: list[Json], folder: Path, python: str) -> float:
    seconds = 0.0
    for row in rows:
        (folder / "solution.py").write_text(row["solution"])
        (tests := folder / "test_solution.py").write_text("from solution import *\n" + row["test_code"])
        pytest = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", python, "-B", "-m", "pytest", "-q"]
        seconds += cost(*pytest, "-p", "no:cacheprovider", tests, cores=CORES[:1]).seconds
    return 1000 * seconds / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kodcode", type=Path, help="KodCode rows with `solution` and `test_code`")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tasks = [row for row in read_rows(arguments.kodcode) if "import pytest" in row["test_code"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, suffix in [("as they are", ""), ("with fixtures", FIXTURE)]:
            rows = [
                row | {"completion": row["solution"], "test_code": row["test_code"] + suffix} for row in tasks
            ]
            ours(rows[:1], folder)
            rounds = [
                (ours(rows, folder), native(rows, folder, arguments.python)) for _ in range(arguments.rounds)
            ]
            mine, theirs = zip(*rounds, strict=True)
            print(f"{len(rows)} tasks, {label}")
            show("roundpen, ms a check, with its startup", mine)
            show("a pytest process, ms", theirs)
            show("ours over that", ratios(mine, theirs))


if __name__ == "__main__":
    main()
