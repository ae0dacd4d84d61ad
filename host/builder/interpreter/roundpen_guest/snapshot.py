"""Brings the interpreter into the state that every program starts from."""

import gc
import importlib
import io
import os
import site
import sys
import warnings

from roundpen_guest import imports, native

# Loaded in the snapshot, so that importing them costs a program nothing.
PRELOADED = """
    _strptime array ast atexit base64 bisect calendar cmath collections contextlib copy csv dataclasses
    datetime decimal difflib encodings.ascii encodings.latin_1 encodings.utf_8_sig enum fractions functools
    graphlib hashlib heapq inspect itertools json linecache math numbers operator pathlib pprint queue random
    re statistics string struct tempfile textwrap threading time traceback typing unicodedata unittest
"""


def settle() -> None:
    imports.install()
    for name in PRELOADED.split():
        importlib.import_module(name)
    native.install()
    site.setquit()
    warnings.simplefilter("ignore", SyntaxWarning)
    os.environ.clear()
    sys.dont_write_bytecode = True
    sys.path[:] = ["", imports.PACKAGES]
    sys.path_importer_cache.clear()
    sys.stdin = sys.__stdin__ = open_stream(0, "r", "<stdin>")  # type: ignore[misc]
    sys.stdout = sys.__stdout__ = open_stream(1, "w", "<stdout>")  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = open_stream(2, "w", "<stderr>")  # type: ignore[misc]
    # A collection would otherwise write to every page of the snapshot.
    gc.collect()
    gc.freeze()


def open_stream(descriptor: int, mode: str, name: str) -> io.TextIOWrapper:
    """Buffered as `python` buffers a pipe. The build's own streams are unbuffered."""
    raw = io.FileIO(descriptor, mode, closefd=False)
    raw.name = name
    buffer = io.BufferedReader(raw, 1 << 15) if mode == "r" else io.BufferedWriter(raw, 1 << 15)
    errors = "backslashreplace" if descriptor == 2 else "surrogateescape"
    stream = io.TextIOWrapper(buffer, "utf-8", errors, line_buffering=descriptor == 2)
    stream.mode = mode  # type: ignore[misc]
    return stream
