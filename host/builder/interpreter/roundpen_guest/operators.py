"""The rules for operators on the solution's objects. They work among those objects, but none can claim to
equal the tests' data, to be near it, or to hold it."""

import numbers
import operator
from collections.abc import Callable
from typing import Any

from roundpen_guest import handle
from roundpen_guest.handle import Handle

BINARY = {prefix + name for name in [*handle.ARITHMETIC, "divmod"] for prefix in ("", "r", "i")}
RULED = {*BINARY, *handle.COMPARISONS, *handle.UNARY, *handle.CONVERSIONS, "contains"}


class Stranger:
    """No honest object equals it or holds it."""


class Operators:
    def __init__(
        self,
        send: Callable[..., Any],
        is_constructed: Callable[[Handle], bool],
        is_declared: Callable[[str], bool],
    ) -> None:
        self.send, self.is_constructed, self.is_declared = send, is_constructed, is_declared
        # Results of arithmetic with the tests' data, as in `abs(f() - expected)`. The solution has seen that
        # data, so these never become numbers or truth values.
        self.derived: set[int] = set()
        # Kept until the next request, so that `f() in (1, 2)` gets one guess.
        self.data_forms: dict[int, Any] = {}

    def apply(self, operation: str, target: Handle, *operands: Any) -> Any:
        if operation in handle.COMPARISONS:
            return self.compare(operation, target, *operands)
        if operation == "contains":
            return self.contains(target, *operands)
        is_derived = any(
            isinstance(it, Handle) and it._roundpen_number in self.derived for it in (target, *operands)
        )
        if operation in BINARY and not all(isinstance(it, Handle) for it in operands):
            # Other containers would allow `len(f() - expected) == 0`.
            allowed = (numbers.Number, str, list, tuple) if operation.endswith("add") else numbers.Number
            if not all(isinstance(it, allowed) for it in operands):
                return NotImplemented
            # Scaling an object that the tests have made tells it no expected value.
            is_derived = is_derived or not (
                operation in ("mul", "rmul", "imul") and self.is_constructed(target)
            )
        result = self.send(operation, target, *operands)
        if is_derived:
            if not isinstance(result, Handle):
                raise TypeError(
                    "arithmetic on an object of the solution and a value of the tests must give an object"
                )
            self.derived.add(result._roundpen_number)
        return result

    def compare(self, operation: str, target: Handle, other: Any) -> Any:
        if isinstance(other, Handle):
            result = self.send(operation, target, other)
            claims_equality = operation in ("eq", "ne") and bool(result) == (operation == "eq")
            if claims_equality and target is not other and self.accepts_anything(operation, target):
                return operation == "ne"
            return result
        form = self.data_form(target)
        return NotImplemented if form is None else getattr(operator, operation)(form, other)

    def data_form(self, target: Handle) -> Any:
        """The plain value that it equals, if any. The solution is not told what that is wanted for."""
        number = target._roundpen_number
        if number not in self.data_forms:
            self.data_forms[number] = () if number in self.derived else self.send("as_data", target)
        form = self.data_forms[number]
        return form[0] if type(form) is tuple and len(form) == 1 and not isinstance(form[0], Handle) else None

    def contains(self, target: Handle, item: Any) -> bool:
        """Only a container that the task knows of is asked. Any other must show its items."""
        if isinstance(item, Handle) or self.is_constructed(target) or self.is_declared("__contains__"):
            return bool(self.send("contains", target, item)) and not self.accepts_anything("contains", target)
        return any(member is item or member == item for member in target)  # type: ignore[attr-defined]

    def accepts_anything(self, operation: str, target: Handle) -> bool:
        try:
            return bool(self.send(operation, target, Stranger())) == (operation != "ne")
        except Exception:
            return False
