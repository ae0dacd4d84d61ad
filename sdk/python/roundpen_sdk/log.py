"""Text and numbers for the user. `print` reaches the log too. In a native test they go to standard error."""

import sys
from typing import Any, Literal

from . import _host

Combine = Literal["mean", "sum", "max", "distinct", "row"]


def error(text: object) -> None:
    _write("error", text)


def warn(text: object) -> None:
    _write("warn", text)


def info(text: object) -> None:
    _write("info", text)


def debug(text: object) -> None:
    """Only shown with `--verbose`."""
    _write("debug", text)


def metric(name: str, value: Any, combine: Combine | None = None) -> None:
    """Reports a metric. Unless `combine` says otherwise, numbers and booleans are averaged over the step,
    different strings are counted, and anything else is only kept in the trace."""
    if _host.host:
        _host.host.metric(name, value, combine)
    else:
        print(f"metric {name}: {value}", file=sys.stderr)


def _write(level: str, text: object) -> None:
    if _host.host:
        _host.host.log(level, str(text))
    else:
        print(f"{level}: {text}", file=sys.stderr)
