"""Folders that the run file grants, by name and read-only. In a native test `folder` is a path."""

import sys
from pathlib import Path

from . import _host
from ._faults import TaskError


def read(folder: str, path: str, offset: int = 0, length: int | None = None) -> bytes:
    """Up to `length` bytes from `offset`, or the rest of the file."""
    if sys.platform == "wasi":
        return _host.require("a granted folder").read(folder, path, offset, length)
    try:
        return Path(folder, path).read_bytes()[offset:][:length]
    except OSError as error:
        raise TaskError(str(error)) from None


def read_text(folder: str, path: str) -> str:
    """A whole file of UTF-8 text, with its lines ending in a line feed."""
    return read(folder, path).decode("utf-8-sig").replace("\r\n", "\n")


def entries(folder: str, path: str = "") -> list[str]:
    """The sorted names in a folder. Those of folders end in `/`."""
    if sys.platform == "wasi":
        return _host.require("a granted folder").entries(folder, path)
    try:
        return sorted(entry.name + "/" * entry.is_dir() for entry in Path(folder, path).iterdir())
    except OSError as error:
        raise TaskError(str(error)) from None
