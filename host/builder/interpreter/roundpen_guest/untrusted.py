"""Keeps tests from running what the solution wrote, in a returned string or in a file."""

import builtins
import functools
import math
import re
import sys
from typing import Any

from roundpen_guest import syntax, values
from roundpen_guest.peer import library_member
from roundpen_guest.prepare import Prepared

PURE = """
    abs all any bin bool chr complex dict divmod float frozenset hex int len list max min oct ord pow range
    reversed round set sorted str sum tuple zip math
"""


def install(prepared: Prepared, scope: dict[str, Any]) -> None:
    # The solution can write to the working folder.
    sys.path[:] = filter(None, sys.path)
    for name in prepared.used & {"eval", "exec"}:
        scope[name] = functools.partial(evaluate, prepared, name)
    if not prepared.used.isdisjoint(["load", "loads", "shelve", "Unpickler"]):
        sys.addaudithook(check_pickle)


def evaluate(prepared: Prepared, mode: str, source: Any, *namespaces: Any) -> Any:
    """Code that is not the tests' own may use only the solution's names, pure functions, names that the
    tests hand to it, and functions that the tests' strings call."""
    frame = sys._getframe(1)
    code = source if hasattr(type(source), "co_code") else compile(source.lstrip(" \t"), "<string>", mode)
    allowed = {
        *PURE.split(),
        *vars(math),
        *prepared.names.supplied,
        *(name for given in namespaces for name in given or ()),
    }
    strings = list(syntax.strings_in(prepared.texts))
    # The fixed parts of a template such as f"candidate({arguments})".
    allowed.update(name for text in strings for name in re.findall(r"(\w+)[(.]", text))
    is_own = type(source) is str and source in strings
    for name in () if is_own else syntax.names_in(code):
        if name.startswith("_") or name not in allowed:
            raise PermissionError(f"the tests would evaluate code of the solution that uses `{name}`")
    return getattr(builtins, mode)(code, *namespaces or (frame.f_globals, frame.f_locals))


def check_pickle(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "pickle.find_class":
        found = library_member(*arguments)
        if not (isinstance(found, type) and values.is_data_type(found)):
            raise PermissionError(
                f"the tests would unpickle `{'.'.join(arguments)}`, which is not plain data"
            )
