"""Brings the interpreter into the state that every program starts from."""

import array
import gc
import importlib
import io
import os
import random
import site
import sys
import warnings
from collections.abc import Callable
from types import CodeType

from roundpen_guest import arrays, imports, leetcode, native, pytest_runner, warm_up

# Loaded in the snapshot, so that importing them costs a program nothing.
PRELOADED = """
    _strptime array ast atexit base64 bisect calendar cmath collections contextlib copy csv dataclasses
    datetime decimal difflib encodings.ascii encodings.latin_1 encodings.utf_8_sig enum fractions functools
    graphlib hashlib heapq inspect itertools json linecache math numbers operator pathlib pprint queue random
    re statistics string struct tempfile textwrap threading time traceback typing unicodedata unittest
"""
HEAP_ROOM = 4 << 20
# The builder reads this file, in the folder of these sources.
OBJECTS = "/0/objects"
# What must stay where it is until the snapshot is taken.
KEPT: list[object] = []


def settle() -> None:
    library = imports.install()
    for name in PRELOADED.split():
        importlib.import_module(name)
    # Before pytest is loaded, whose `main` a check replaces.
    warm_up.run()
    seeders = []
    if "numpy" in library.modules:
        # Before `native`, whose stand-ins it would take for the real thing.
        seeders.append(importlib.import_module("roundpen_guest.numpy_setup").load())
    native.install()
    arrays.install()
    leetcode.collect_names()
    if "pytest" in library.modules:
        import_pure_packages()
    site.setquit()
    warnings.simplefilter("ignore", SyntaxWarning)
    os.environ.clear()
    sys.dont_write_bytecode = True
    sys.path[:] = ["", imports.PACKAGES]
    sys.path_importer_cache.clear()
    sys.stdin = sys.__stdin__ = open_stream(0, "r", "<stdin>")  # type: ignore[misc]
    sys.stdout = sys.__stdout__ = open_stream(1, "w", "<stdout>")  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = open_stream(2, "w", "<stderr>")  # type: ignore[misc]
    seed_cheaply(seeders)
    # A collection would otherwise write to every page of the snapshot.
    gc.collect()
    list_objects()
    library.move_into_memory()
    pack_heap()
    gc.freeze()


def import_pure_packages() -> None:
    for name in ("asyncio", "sortedcontainers", "unittest.mock"):
        importlib.import_module(name)
    pytest_runner.warm_up()


def seed_cheaply(others: list[Callable[[int], None]]) -> None:
    """componentize-py starts each instance by calling what it finds as `random.seed`, which would ask
    the host for 2,496 bytes. `others` seed further generators."""
    real = random.seed

    def first_seed() -> None:
        random.seed = real
        real(int.from_bytes(os.urandom(8)))
        for seed in others:
            seed(int.from_bytes(os.urandom(4)))

    random.seed = first_seed  # type: ignore[assignment]


def list_objects() -> None:
    """Writes down the address of every object that can be found, for the builder to make it immortal."""
    found = gc.get_objects()
    seen = set(map(id, found))
    for item in found:
        parts = gc.get_referents(item)
        # The collector does not follow these.
        if type(item) is CodeType:
            parts += [item.co_consts, item.co_names, item.co_name, item.co_qualname, item.co_filename]
        elif type(item) is dict:
            parts += item
        for part in parts:
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    with open(OBJECTS, "wb") as file:
        array.array("I", map(id, found)).tofile(file)
    KEPT.append(found)


def pack_heap() -> None:
    """Fills the holes in the heap, and leaves room at its top. A short program then dirties few pages, all of
    which must be reset after it, and need not grow the memory."""
    filling: list[object] = [None] * 200_000
    # No hole is this large, so it lands at the top, and freeing it leaves the room.
    top = id(bytes(HEAP_ROOM))
    count = 0
    for size in [*(1 << shift for shift in range(16, 6, -1)), *range(112, 0, -16), 0]:
        while id(piece := bytes(size) if size else float(count)) < top and count < len(filling):
            filling[count] = piece
            count += 1
    KEPT.append(filling)


def open_stream(descriptor: int, mode: str, name: str) -> io.TextIOWrapper:
    """Buffered as `python` buffers a pipe. The build's own streams are unbuffered."""
    raw = io.FileIO(descriptor, mode, closefd=False)
    raw.name = name
    buffer = io.BufferedReader(raw, 1 << 15) if mode == "r" else io.BufferedWriter(raw, 1 << 15)
    errors = "backslashreplace" if descriptor == 2 else "surrogateescape"
    stream = io.TextIOWrapper(buffer, "utf-8", errors, line_buffering=descriptor == 2)
    stream.mode = mode  # type: ignore[misc]
    return stream
