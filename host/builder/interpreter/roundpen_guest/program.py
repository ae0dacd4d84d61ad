"""Runs a program from start to exit, as `python` does."""

import atexit
import contextlib
import io
import linecache
import sys
import traceback
from importlib.util import decode_source
from types import ModuleType

import wit_world as host

from roundpen_guest import errors, native

END = 2**32 - 1


def run(source: bytes, arguments: list[str], input_size: int) -> int:
    native.input_size = input_size
    sys.argv = arguments
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = name = arguments[0]
    status = 0
    try:
        exec(compile(source, name, "exec", dont_inherit=True), vars(main))
        host.exited_at(END)
    except SystemExit as leaving:
        status = exit_status(leaving.code)
        if top := leaving.__traceback__ and leaving.__traceback__.tb_next:
            host.exited_at(max(top.tb_lineno or 0, 0))
    except BaseException as error:
        status = 1
        errors.tell_host(error)
        with contextlib.suppress(Exception):
            linecache.cache[name] = (len(source), None, decode_source(source).splitlines(keepends=True), name)
        with contextlib.suppress(Exception):
            own = error.__traceback__ and error.__traceback__.tb_next
            if sys.excepthook is sys.__excepthook__:
                traceback.print_exception(type(error), error, own)
            else:
                sys.excepthook(type(error), error, own)
    atexit._run_exitfuncs()
    # A real exit would flush these as it frees them.
    left_open = [value for value in vars(main).values() if issubclass(type(value), io.IOBase)]
    for stream in [sys.stdout, sys.stderr, *left_open, sys.__stdout__, sys.__stderr__]:
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    return status


def exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    with contextlib.suppress(Exception):
        print(code, file=sys.stderr)
    return 1
