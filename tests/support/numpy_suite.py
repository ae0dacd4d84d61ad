"""Runs numpy's own tests in the sandbox. They come from the pinned wheel."""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

from support.binary import Json, roundpen

FILES = [
    "_core/tests/test_indexing.py",
    "_core/tests/test_numeric.py",
    "lib/tests/test_function_base.py",
    "linalg/tests/test_linalg.py",
    "random/tests/test_randomstate.py",
]
PROGRAM = """
import collections, json, sys, numpy, pytest

class Results:
    counts, failures = collections.Counter(), []

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.counts[report.outcome] += 1
        if report.failed:
            self.failures.append(f"{report.nodeid}: {report.longreprtext.strip().splitlines()[-1][:200]}")

    def pytest_collectreport(self, report):
        if report.failed:
            self.pytest_runtest_logreport(report)

options = "-p no:faulthandler -p no:cacheprovider --capture=sys --assert=plain --tb=native --no-summary -q"
pytest.main([*options.split(), "-m", "not slow", "--basetemp=/tmp/pytest", sys.argv[1]], [Results()])
print(json.dumps({"failures": Results.failures, **Results.counts}))
"""


def run_file(name: str) -> Json:
    """The counts of `passed`, `failed` and `skipped`, the `failures`, and the `fuel`."""
    wheel = next(
        path for path in roundpen("fetch").stdout.splitlines() if Path(path).name.startswith("numpy-")
    )
    with tempfile.TemporaryDirectory() as temporary, zipfile.ZipFile(wheel) as archive:
        folder, file = Path(temporary), Path(name).name
        (folder / file).write_bytes(archive.read(f"numpy/{name}"))
        (folder / "main.py").write_text(PROGRAM)
        limits = ["--time", "10m", "--memory", "2GiB"]
        done = roundpen(
            "exec", folder / "main.py", f"/packages/{file}", "--json", "--packages", folder, *limits
        )
    result = json.loads(done.stdout)
    assert result["exit_code"] == 0, (
        f"{name}: {result['limit']} {result['stdout'][-500:]} {result['stderr'][-3000:]}"
    )
    counts: Json = json.loads(result["stdout"].splitlines()[-1])
    return {"passed": 0, "failed": 0, "skipped": 0} | counts | {"fuel": result["fuel"]}


def main() -> None:
    passed = failed = 0
    for name in sys.argv[1:] or FILES:
        result = run_file(name)
        counts = ", ".join(f"{result[key]} {key}" for key in ["passed", "failed", "skipped", "fuel"])
        print(f"{name}: {counts}", *result["failures"], sep="\n  ", flush=True)
        passed, failed = passed + result["passed"], failed + result["failed"]
    print(f"{passed} of {passed + failed} passed")
    sys.exit(not passed or failed * 100 > passed + failed)


if __name__ == "__main__":
    main()
