"""Imports the plugin once, at its build. Every instance starts from the state that this leaves."""

import gc
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from .. import _host
from .._plugin import Plugin
from . import errors, exports, modules
from .imports import Host

# The builder shows this file to the author.
ERROR = "/0/error"
# The standard library imports these only when they are needed.
LAZY = ["encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig", "unicodedata"]
LAZY_WITH = {"datetime": "_strptime"}


def load(entry: str, name: str) -> dict[str, type]:
    """Returns the classes that serve the exports."""
    # Appended last, so that a plugin file such as `random.py` cannot shadow the standard library.
    sys.path += [modules.PROJECT.rstrip("/"), modules.PACKAGES.rstrip("/")]
    sys.dont_write_bytecode = True
    os.chdir(modules.PROJECT)
    try:
        plugin = Plugin(_import(entry))
        served = exports.serve(plugin, plugin.manifest(name))
    except BaseException as error:
        Path(ERROR).write_text(errors.explain(error), errors="replace")
        raise
    modules.preload_imports()
    for module in LAZY + [lazy for user, lazy in LAZY_WITH.items() if user in sys.modules]:
        importlib.import_module(module)
    sys.meta_path.insert(2, modules.Importer())
    sys.path.clear()
    sys.path_importer_cache.clear()
    os.environ.clear()
    _host.host = Host()
    # Otherwise a garbage collection would dirty every page of the snapshot.
    gc.collect()
    gc.freeze()
    return served


def _import(entry: str) -> ModuleType:
    stem = entry.rpartition(".")[0]
    is_taken = stem in sys.stdlib_module_names or stem in sys.modules or not stem.isidentifier()
    name = "roundpen_plugin" if is_taken else stem
    loader = importlib.machinery.SourceFileLoader(name, modules.PROJECT + entry)
    spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
