"""Imports without a file system, which a plugin only has while it is built."""

import contextlib
import dis
import importlib
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

LIBRARY, PROJECT, PACKAGES = "/python/", "/0/project/", "/0/packages/"
EXCLUDED = {"ctypes", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "venv"}

# Compressed, by path. A module that is first imported during a call is compiled from here.
SOURCES: dict[str, bytes] = {}


def source(path: str) -> bytes:
    if path in SOURCES:
        return zlib.decompress(SOURCES[path])
    with open(path, "rb") as file:
        return file.read()


def source_line(path: str, line: int) -> str:
    try:
        return source(path).splitlines()[line - 1].decode("utf-8-sig", errors="replace").strip()
    except (OSError, IndexError):
        return ""


class Importer:
    def __init__(self) -> None:
        self.paths: dict[str, str] = {}
        self.folders: set[str] = set()
        for root in (PACKAGES, PROJECT, LIBRARY):
            for path in _files(root):
                name = path.removeprefix(root).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
                self.paths[name], SOURCES[path] = path, zlib.compress(source(path), 1)
                self.folders.add(name.rpartition(".")[0])

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.paths:
            return ModuleSpec(name, None, is_package=True) if name in self.folders else None
        file = self.paths[name]
        spec = ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = self.paths[module.__name__]
        exec(compile(source(path), path, "exec", dont_inherit=True), vars(module))


def _files(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [
            name for name in folders if name.isidentifier() and (root != LIBRARY or name not in EXCLUDED)
        ]
        yield from (os.path.join(folder, name) for name in files if name.endswith(".py"))


def preload_imports() -> None:
    """Imports what the plugin's functions would, since each episode would otherwise compile it again."""
    paths = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    for path in (path for path in paths if path.startswith(PROJECT)):
        for name in _imports(compile(source(path), path, "exec", dont_inherit=True)):
            # One that fails will say so if the function is ever called.
            with contextlib.suppress(Exception):
                importlib.import_module(name)


def _imports(code: CodeType) -> Iterator[str]:
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield from (it.argval for it in dis.get_instructions(inner) if it.opname == "IMPORT_NAME")
        yield from _imports(inner)
