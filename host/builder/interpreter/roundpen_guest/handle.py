"""An object that lives in the other instance."""

from collections.abc import Callable
from typing import Any

# Any other special name could be a way to compare or compute, and is not passed on.
SPECIAL_NAMES = {
    "__name__",
    "__qualname__",
    "__doc__",
    "__dict__",
    "__init__",
    "__len__",
    "__str__",
    "__repr__",
}
SPECIAL_NAMES |= {"__iter__", "__next__", "__getitem__", "__setitem__", "__call__", "__wrapped__"}


def forward(operation: str) -> Callable[..., Any]:
    def method(self: "Handle", *operands: object) -> Any:
        return self._roundpen_request(operation, self, *operands)

    return method


class Handle:
    """Forwards attributes, calls and iteration, but never comparison, arithmetic or `in`: a handle
    equals only itself."""

    __slots__ = ("__weakref__", "_roundpen_number", "_roundpen_request")
    _roundpen_number: int
    _roundpen_request: Callable[..., Any]

    def __init__(self, request: Callable[..., Any], number: int) -> None:
        object.__setattr__(self, "_roundpen_request", request)
        object.__setattr__(self, "_roundpen_number", number)

    def __call__(self, /, *arguments: object, **options: object) -> Any:
        if options:
            return self._roundpen_request("call_with", self, options, *arguments)
        return self._roundpen_request("call", self, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_roundpen")) and name not in SPECIAL_NAMES:
            raise AttributeError(name)
        return self._roundpen_request("getattr", self, name)

    def __next__(self) -> Any:
        items = self._roundpen_request("next", self)
        if not items:
            raise StopIteration
        return items[0]

    def __contains__(self, item: object) -> bool:
        raise TypeError("`in` is not forwarded to an object of the solution; return a list, set or dict")

    def __exit__(self, *_: object) -> None:
        # The other side neither sees an exception nor swallows it, since it may be a failed assertion.
        self._roundpen_request("exit", self)

    def __deepcopy__(self, _: object) -> Any:
        return self._roundpen_request("deepcopy", self)

    __setattr__ = forward("setattr")
    __getitem__ = forward("getitem")
    __setitem__ = forward("setitem")
    __delitem__ = forward("delitem")
    __iter__ = forward("iter")
    __len__ = forward("len")
    __bool__ = forward("bool")
    __str__ = forward("str")
    __repr__ = forward("repr")
    __enter__ = forward("enter")
    __copy__ = forward("copy")
    __instancecheck__ = forward("isinstance")
    __subclasscheck__ = forward("issubclass")
