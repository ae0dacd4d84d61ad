"""Loads the program of the job on standard input. Without an `entry`, prints what `solve` returns."""

import io
import json
import linecache
import sys
import traceback
from contextlib import redirect_stdout, suppress
from types import ModuleType


def outcome(job: dict[str, str]) -> str:
    # Dataclasses look their module up by name.
    scope = vars(sys.modules.setdefault("program", ModuleType("program")))
    with suppress(Exception):
        exec(job.get("prelude", ""), scope)
    entry = job.get("entry", "solve")
    scope.pop(entry, None)
    linecache.cache["program.py"] = (0, None, job["source"].splitlines(keepends=True), "program.py")
    exec(compile(job["source"], "program.py", "exec"), scope)
    if entry and entry not in scope and "Solution" not in scope:
        raise NameError(job["not_defined"])
    if "entry" in job:
        return ""
    value = scope["solve"]()
    if value is None:
        raise ValueError(job["returned_none"])
    return str(value)


job = json.load(sys.stdin)
try:
    with redirect_stdout(io.StringIO()):
        result = outcome(job)
except BaseException as error:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "program.py"]
    sys.exit("".join(traceback.format_list(frames[-3:]) + traceback.format_exception_only(error)))
print(result[:8000])
