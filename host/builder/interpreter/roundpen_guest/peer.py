"""One end of the conversation between the tests and the code under test.

Either end may make a request while it answers one, as when the solution calls a function that the tests
gave it. The tests' end trusts nothing that it receives; `guard.py` narrows it further.
"""

import contextlib
import io
import marshal
import operator
import sys
import types
from typing import Any, NoReturn

import wit_world as host

from roundpen_guest import errors, event_loop, values
from roundpen_guest.handle import AwaitableHandle, FunctionHandle, GeneratorHandle, Handle
from roundpen_guest.operations import OPERATIONS

# A request is (operation, target, operands, whether to capture printing). A reply is ("return" or "raise",
# value, whether the operands were changed, what was printed).
Message = tuple[str, Any, Any, Any]
HANDLES = {"mine": Handle, "generator": GeneratorHandle, "awaitable": AwaitableHandle, "coroutine": Handle}
HANDLES["function"] = FunctionHandle
NOT_DATA = {*HANDLES, "yours", "library", "exception", "error"}


class Kept:
    """Makes a value cross as a handle, whatever its type."""

    def __init__(self, value: object) -> None:
        self.value = value


def is_exception_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def library_member(module: str, name: str) -> Any:
    is_library = module in sys.modules and module not in ("__main__", "solution")
    return vars(sys.modules[module]).get(name) if is_library else None


class Peer:
    def __init__(self) -> None:
        # The classes whose instances cross as their fields, by name.
        self.records: dict[str, type] = {}
        self.lent: list[Any] = []
        self.lent_numbers: dict[int, int] = {}
        self.borrowed: dict[int, Any] = {}
        self.last_received = b""
        # The result and the operands of the last request that changed its operands.
        self.changed: tuple[Any, list[Any]] = None, []

    def request(self, operation: str, target: Handle | None, *operands: object) -> Any:
        data, sent = values.encode(operands, self)
        kind, data, changed, printed = self.ask(
            operation, target._roundpen_number if target is not None else -1, data
        )
        try:
            if printed:
                sys.stdout.write(printed)
            if kind == "return":
                result = data[1] if data[0] else values.decode(data, self, sent)[0]
                return self.take_changes(result, sent) if changed else result
            error = self.rebuild_error(*values.decode(data, self)[0])
            if changed:
                self.take_changes(None, sent)
        except Exception as problem:
            self.refuse(f"it gave something that cannot be used: {errors.message(problem)}")
        raise error

    def ask(self, operation: str, number: int, data: Any) -> Message:
        message = self.exchange((operation, number, data, sys.stdout is not sys.__stdout__))
        while message[0] not in ("return", "raise"):
            message = self.exchange(self.answer(*message))
        return message

    def take_changes(self, result: Any, sent: list[Any]) -> Any:
        """Copies changed operands back. Returns the result, which may then be one of them."""
        return self.apply_changes(self.fetch_changes(), sent)

    def fetch_changes(self) -> Any:
        return self.ask("changes", -1, None)[1]

    def apply_changes(self, changes: Any, sent: list[Any]) -> Any:
        return values.decode(changes, self, sent, refill=True)[0][0]

    def exchange(self, message: Message | None) -> Message:
        self.last_received = host.exchange(marshal.dumps(message) if message else b"")
        try:
            kind, first, second, third = marshal.loads(self.last_received)
            if type(kind) is str:
                return kind, first, second, third
        except Exception:
            pass
        self.refuse("it sent a message that cannot be read")

    def answer(self, operation: str, number: int, data: Any, capture: bool) -> Message:
        if operation == "changes":
            return "return", values.encode(self.changed, self, self.changed[1])[0], False, ""
        written, printed = self.last_received, io.StringIO() if capture else None
        result, operands = None, ()
        received: list[Any] = []
        try:
            operands, received = values.decode(data, self)
            # Each end writes a handle in its own way.
            if received and not data[0] and any(node[0] in NOT_DATA for node in data[1]):
                data = values.encode(operands, self)[0]
            target = self.lent[number] if number >= 0 else None
            if printed:
                with contextlib.redirect_stdout(printed):
                    result = self.perform(operation, target, operands)
            else:
                result = self.perform(operation, target, operands)
            changed = bool(received) and self.differ(operands, data, written)
            kind, (reply, mutable) = "return", values.encode(result, self)
            # An argument that comes back unchanged, or a part of one, is the caller's own object.
            if (
                mutable
                and received
                and not changed
                and not set(map(id, mutable)).isdisjoint(map(id, received))
            ):
                reply = values.encode(result, self, received)[0]
        except BaseException as error:
            kind, reply = "raise", self.encode_error(error)
            changed = bool(received) and self.differ(operands, data, written)
        if changed:
            self.changed = result, received
        return kind, reply, changed, printed.getvalue() if printed else ""

    def differ(self, operands: Any, data: Any, written: bytes) -> bool:
        """Whether the operands have changed. Plain data is its own encoding, so it is read anew."""
        try:
            return bool(
                marshal.loads(written)[2] != data if data[0] else values.encode(operands, self)[0] != data
            )
        except Exception:
            return True

    def perform(self, operation: str, target: Any, operands: Any) -> Any:
        return OPERATIONS[operation](target, *operands)

    def refuse(self, why: str) -> NoReturn:
        raise RuntimeError(why)

    def encode_error(self, error: BaseException) -> Any:
        return values.encode(self.error_parts(error), self)[0]

    def error_parts(self, error: BaseException) -> tuple[Any, ...]:
        message = errors.message(error)
        arguments = error.args if values.survey(error.args) is not None else (message,)
        fields = {name: value for name, value in vars(error).items() if not name.startswith("_")}
        return type(error), arguments, fields, message, self.frames(error)

    def frames(self, error: BaseException) -> str:
        return ""

    def rebuild_error(
        self, kind: type[BaseException], arguments: Any, fields: Any, message: str, frames: str
    ) -> BaseException:
        try:
            error: BaseException = kind(*arguments)
        except Exception:
            error = kind.__new__(kind)
            error.args = arguments
        own = {name: value for name, value in fields.items() if not hasattr(BaseException, name)}
        vars(error).update(own, _remote_message=str(message), _remote_frames=str(frames)[:8000])
        return error

    def lend(self, value: object) -> int:
        if id(value) not in self.lent_numbers:
            self.lent_numbers[id(value)] = len(self.lent)
            self.lent.append(value)
        return self.lent_numbers[id(value)]

    def describe(self, value: Any) -> values.Described:
        kind = type(value)
        if issubclass(kind, Handle):
            return "yours", value._roundpen_number, ()
        if kind is Kept:
            return "mine", self.lend(value.value), ()
        if self.is_shared(value):
            return "library", (value.__module__, value.__name__), ()
        if is_exception_class(value):
            if "_roundpen_number" in vars(value):
                return "yours", value._roundpen_number, ()
            detail = self.lend(value), value.__module__, value.__name__
            return "exception", detail, filter(is_exception_class, value.__bases__)
        if issubclass(kind, BaseException):
            return "error", None, self.error_parts(value)
        if kind in (types.CoroutineType, types.FunctionType, types.GeneratorType):
            return kind.__name__, self.lend(value), ()
        return "awaitable" if hasattr(kind, "__await__") else "mine", self.lend(value), ()

    def is_shared(self, value: Any) -> bool:
        """Whether it is a class that both ends are sure to have."""
        if not isinstance(value, type):
            return False
        is_common = (
            value.__module__ == "builtins" if is_exception_class(value) else values.is_data_type(value)
        )
        return is_common and library_member(value.__module__, value.__name__) is value

    def resolve(self, kind: str, detail: Any, parts: list[Any]) -> object:
        if kind == "yours":
            return self.lent[detail]
        if kind == "library":
            return self.resolve_library(*detail)
        if kind == "error":
            return self.rebuild_error(*parts)
        number = operator.index(detail[0] if kind == "exception" else detail)
        if number not in self.borrowed:
            if kind == "exception":
                self.borrowed[number] = exception_class(number, detail[1], detail[2], parts)
            else:
                handle = HANDLES[kind](self.request, number)
                # `asyncio.run` takes only a real one.
                self.borrowed[number] = event_loop.await_remote(handle) if kind == "coroutine" else handle
        return self.borrowed[number]

    def resolve_library(self, module: str, name: str) -> object:
        member = library_member(module, name)
        if not self.is_shared(member):
            raise TypeError("it names something of a library that does not cross")
        return member


def exception_class(number: int, module: str, name: str, bases: list[Any]) -> Any:
    """This end's own class if it has imported the same library, and else a likeness."""
    if is_exception_class(own := library_member(module, name)):
        return own
    members = {"_roundpen_number": number, "__module__": "solution", "__str__": remote_message}
    return type(name, tuple(filter(is_exception_class, bases)) or (Exception,), members)


def remote_message(error: BaseException) -> str:
    return str(vars(error).get("_remote_message") or BaseException.__str__(error))
