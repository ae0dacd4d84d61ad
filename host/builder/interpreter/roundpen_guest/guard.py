"""The tests' end of the conversation: what the code under test may ask for, and may give."""

import builtins
import types
import unittest
from typing import Any, NoReturn

import wit_world as host

from roundpen_guest import errors
from roundpen_guest.handle import Handle
from roundpen_guest.peer import Peer, is_exception_class, library_member

# The attributes of these lead to the tests' frames, globals and constants.
OPAQUE = (
    *(
        type,
        types.ModuleType,
        types.FunctionType,
        types.MethodType,
        types.BuiltinFunctionType,
        types.CodeType,
    ),
    *(
        types.FrameType,
        types.TracebackType,
        types.GeneratorType,
        types.CoroutineType,
        types.AsyncGeneratorType,
    ),
    *(BaseException, unittest.TestCase),
)
# Raised into a test, these would end it or a loop of it without failing.
ENDING = (StopIteration, StopAsyncIteration, BaseExceptionGroup)


class Close(float):
    """A result that equals whatever is within the task's tolerance of it."""

    tolerance = 0.0
    __hash__ = float.__hash__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | float) or float.__eq__(self, other):
            return float.__eq__(self, other)
        return abs(self - other) <= self.tolerance * max(1, abs(other)) < float("inf")

    def __ne__(self, other: object) -> bool:
        return not self == other


def loosen(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: loosen(item) for key, item in value.items()}
    return Close(value) if kind is float else kind(map(loosen, value)) if kind in (list, tuple) else value


class Guard(Peer):
    def __init__(self) -> None:
        super().__init__()
        self.requests = 0
        self.last_call: tuple[Any, Any] | None = None

    def request(self, operation: str, target: Handle | None, *operands: object) -> Any:
        self.requests += 1
        self.last_call = None
        result = super().request(operation, target, *operands)
        if operation == "call":
            self.last_call = operands, result
        return loosen(result) if Close.tolerance else result

    def perform(self, operation: str, target: Any, operands: Any) -> Any:
        if operation in ("getattr", "setattr"):
            name = operands[0]
            allowed = name == "__name__" or not (name.startswith("_") or isinstance(target, OPAQUE))
            # Only what the tests made for the solution may be changed, and no method of it.
            own = type(target).__module__ == "__main__" and not callable(getattr(type(target), name, None))
            if not allowed or (operation == "setattr" and (not own or name == "__name__")):
                raise AttributeError(f"`{name}` of this object of the tests is not open to the solution")
        elif operation in ("copy", "deepcopy") and isinstance(target, OPAQUE):
            return target
        return super().perform(operation, target, operands)

    def describe(self, value: Any) -> Any:
        # Such as `len` for a key. The solution gets its own, which cannot reach into this instance.
        if isinstance(value, type | types.BuiltinFunctionType) and not is_exception_class(value):
            module = value.__module__ or builtins.__name__
            if library_member(module, value.__name__) is value:
                return "library", (module, value.__name__), ()
        return super().describe(value)

    def encode_error(self, error: BaseException) -> Any:
        if not isinstance(error, Exception):
            self.refuse(f"{type(error).__name__} was raised in a function of the tests")
        return super().encode_error(error)

    def rebuild_error(
        self, kind: Any, arguments: Any, fields: Any, message: str, frames: str
    ) -> BaseException:
        if not is_exception_class(kind):
            raise TypeError("what it raised is no exception")
        error = super().rebuild_error(kind, arguments, fields, message, frames)
        skips = any(base.__module__.startswith(("unittest", "_pytest")) for base in kind.__mro__)
        if not isinstance(error, Exception) or isinstance(error, ENDING) or skips:
            self.refuse(f"it raised an exception that would end or skip the tests\n{errors.describe(error)}")
        return error

    def refuse(self, why: str) -> NoReturn:
        """Ends the instance, since a test could catch any exception."""
        host.end_case(errors.printable(f"the solution was stopped: {why}"))
        host.exit(1)
        raise AssertionError("the host ends the instance")
