"""One end of the conversation between the tests and the code under test.

Either end may make a request while it answers one, as when the solution calls a function that the tests
gave it. The tests' end trusts nothing that it receives; `judge.py` narrows it further.
"""

import contextlib
import copy
import io
import itertools
import marshal
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import wit_world as host

from roundpen_guest import errors, values
from roundpen_guest.handle import Handle

OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": operator.call,
    "call_with": lambda target, options, *arguments: target(*arguments, **options),
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "delitem": operator.delitem,
    "iter": iter,
    "next": lambda target: tuple(itertools.islice(target, 1)),
    "len": len,
    "bool": bool,
    "str": str,
    "repr": repr,
    "enter": lambda target: target.__enter__(),
    "exit": lambda target: target.__exit__(None, None, None),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "isinstance": lambda kind, value: isinstance(value, kind),
    "issubclass": lambda kind, other: issubclass(other, kind),
}
DATA_TYPES = {*values.SCALARS, *values.DESCRIBERS} - {type(None), values.KEYS, values.VALUES, values.ITEMS}


class Kept:
    """Makes a value cross as a handle, whatever its type."""

    def __init__(self, value: object) -> None:
        self.value = value


def is_exception_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def library_member(module: str, name: str) -> Any:
    in_library = module.partition(".")[0] in sys.stdlib_module_names
    return vars(sys.modules[module]).get(name) if in_library and module in sys.modules else None


class Peer:
    def __init__(self) -> None:
        # The classes whose instances cross as their fields, by name.
        self.records: dict[str, type] = {}
        # Changed arguments are copied back after any call, and not only one that returns None.
        self.always_copy_back = False
        self.lent: list[Any] = []
        self.lent_numbers: dict[int, int] = {}
        self.borrowed: dict[int, Any] = {}

    def request(self, operation: str, target: Handle | None, *operands: object) -> Any:
        data, sent = values.encode(operands, self)
        number = -1 if target is None else target._roundpen_number
        message = self.exchange((operation, number, data, sys.stdout is not sys.__stdout__))
        while message[0] not in ("return", "raise"):
            message = self.exchange(self.answer(*message))
        try:
            kind, data, changes, printed = message
            if printed:
                sys.stdout.write(printed)
            if kind == "raise":
                error = self.rebuild_error(*values.decode(data, self)[0])
            elif changes:
                return self.take_changes(data, sent)
            else:
                return data[1] if data[0] else values.decode(data, self, sent)[0]
        except Exception as problem:
            self.refuse(f"it gave something that cannot be used: {errors.message(problem)}")
        raise error

    def take_changes(self, data: Any, sent: list[Any]) -> Any:
        """Without this rule, emptying its argument would make any function pass `f(xs) == sorted(xs)`."""
        result = values.decode(data, self, sent, refill=True)[0][0]
        if result is not None and not self.always_copy_back:
            self.refuse("it changed its arguments and returned a value")
        return result

    def exchange(self, message: Any) -> Any:
        received = host.exchange(marshal.dumps(message))
        try:
            kind, _, _, _ = parsed = marshal.loads(received)
            if kind in OPERATIONS or kind in ("return", "raise", "load"):
                return parsed
        except Exception:
            pass
        self.refuse("it sent a message that cannot be read")

    def answer(self, operation: str, number: int, data: Any, capture: bool) -> tuple[str, Any, bool, str]:
        printed = io.StringIO() if capture else None
        try:
            operands, received = values.decode(data, self)
            target = self.lent[number] if number >= 0 else None
            if printed:
                with contextlib.redirect_stdout(printed):
                    result = self.perform(operation, target, operands)
            else:
                result = self.perform(operation, target, operands)
            changes = bool(received) and (result is None or self.always_copy_back)
            if changes:
                reply = values.encode((result, received), self, received)[0]
            else:
                # An argument that comes back unchanged is the caller's own object.
                same = received and not data[0] and values.encode(operands, self)[0] == data
                reply = values.encode(result, self, received if same else ())[0]
            kind = "return"
        except BaseException as error:
            kind, reply, changes = "raise", self.encode_error(error), False
        return kind, reply, changes, printed.getvalue() if printed else ""

    def perform(self, operation: str, target: Any, operands: Any) -> Any:
        return OPERATIONS[operation](target, *operands)

    def refuse(self, why: str) -> NoReturn:
        raise RuntimeError(why)

    def encode_error(self, error: BaseException) -> Any:
        message = errors.message(error)
        arguments = error.args if values.survey(error.args) is not None else (message,)
        fields = {name: value for name, value in vars(error).items() if not name.startswith("_")}
        return values.encode((type(error), arguments, fields, message, self.frames(error)), self)[0]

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
        if type(value) is Handle:
            return "yours", value._roundpen_number, ()
        if type(value) is Kept:
            return "mine", self.lend(value.value), ()
        if self.is_shared(value):
            return "library", (value.__module__, value.__name__), ()
        if is_exception_class(value):
            if "_roundpen_number" in vars(value):
                return "yours", value._roundpen_number, ()
            return (
                "exception",
                (self.lend(value), value.__name__),
                filter(is_exception_class, value.__bases__),
            )
        return "mine", self.lend(value), ()

    def is_shared(self, value: Any) -> bool:
        """Whether both ends have it in their own standard library."""
        is_class = is_exception_class(value) or (isinstance(value, type) and value in DATA_TYPES)
        return is_class and library_member(value.__module__, value.__name__) is value

    def resolve(self, kind: str, detail: Any, parts: list[Any]) -> object:
        if kind == "yours":
            return self.lent[detail]
        if kind == "library":
            return self.resolve_library(library_member(*detail))
        number = operator.index(detail[0] if kind == "exception" else detail)
        if number not in self.borrowed:
            if kind == "exception":
                members = {"_roundpen_number": number, "__str__": remote_message}
                self.borrowed[number] = type(
                    detail[1], tuple(filter(is_exception_class, parts)) or (Exception,), members
                )
            else:
                self.borrowed[number] = Handle(self.request, number)
        return self.borrowed[number]

    def resolve_library(self, member: Any) -> object:
        if not self.is_shared(member):
            raise TypeError("it names something of the standard library that does not cross")
        return member


def remote_message(error: BaseException) -> str:
    return str(vars(error).get("_remote_message") or BaseException.__str__(error))
