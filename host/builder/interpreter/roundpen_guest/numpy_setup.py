"""Imports numpy for the snapshot, with integers of 64 bits as on users' machines. The builder has already
changed the default integer in its binary."""

import importlib.util
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from typing import Any

CORE = "numpy._core._multiarray_umath"
PRELOADED = "char ctypeslib fft lib.stride_tricks linalg ma polynomial random rec strings testing typing"


def adapt(core: Any) -> None:
    for signed in ["intp", "long"]:
        core.typeinfo.update({signed: core.typeinfo["int64"], f"u{signed}": core.typeinfo["uint64"]})
    importlib.import_module("roundpen_guest.numpy_indices").install()
    importlib.import_module("roundpen_guest.numpy_files").install()


class CoreAdapter:
    """Adapts the C module as soon as it is loaded, before numpy's Python code takes names from it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: None = None) -> ModuleSpec | None:
        if name != CORE:
            return None
        sys.meta_path.remove(self)  # type: ignore[arg-type]
        spec: Any = importlib.util.find_spec(name)
        real = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            real(module)
            adapt(module)

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


def load() -> Callable[[int], None]:
    """Returns what seeds `np.random`."""
    sys.meta_path.insert(0, CoreAdapter())  # type: ignore[arg-type]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "add_newdoc was used on a pure-python object")
        importlib.import_module("numpy")
    for name in PRELOADED.split():
        importlib.import_module(f"numpy.{name}")
    np = sys.modules["numpy"]
    importlib.import_module("roundpen_guest.numpy_random").install()
    # It is left out, and `from numpy import *` would import it.
    np.__all__.remove("f2py")
    # It hands `sys.maxsize` to C, and `native` is about to make that wider than a word.
    vars(np._core.arrayprint)["sys"] = SimpleNamespace(**vars(sys))
    return np.random.seed  # type: ignore[no-any-return]
