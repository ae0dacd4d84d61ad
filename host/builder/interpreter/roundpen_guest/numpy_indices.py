"""Indices stay 32 bits wide in numpy's binary. So the functions that return them are wrapped to widen them,
and those that take them so that no high bits are lost."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any

INT32_MAX = 2**31 - 1

Function = Callable[..., Any]
# This module is imported as soon as that one is loaded.
core: Any = sys.modules["numpy._core._multiarray_umath"]


def wide(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(wide, result))
    return result.astype("i8") if getattr(getattr(result, "dtype", None), "char", None) == "i" else result


def narrow(indices: Any) -> Any:
    """An index that does not fit stays out of bounds."""
    if indices is None or (type(indices) is int and abs(indices) <= INT32_MAX):
        return indices
    array = core.asanyarray(indices)
    if array.dtype.kind not in "iu" or array.dtype.itemsize < 4:
        return indices
    try:
        return array.astype("i4", casting="same_value")
    except ValueError:
        return array.clip(-INT32_MAX, INT32_MAX).astype("i4")


def widening(real: Function) -> Function:
    return lambda *arguments, **options: wide(real(*arguments, **options))


def widening_ufunc(real: Function) -> Function:
    def call(*arguments: Any, **options: Any) -> Any:
        result = real(*arguments, **options)
        return result if "out" in options else wide(result)

    return call


def widening_argmax(real: Function) -> Function:
    def call(array: Any, axis: Any = None, out: Any = None, **options: Any) -> Any:
        if not isinstance(out, core.ndarray) or out.dtype != "i8":
            result = real(array, axis, out, **options)
            return wide(result) if out is None else result
        out[...] = real(array, axis, core.empty(out.shape, "i4"), **options)
        return out

    return call


def widening_where(real: Function) -> Function:
    return lambda condition, /, *choices: real(condition, *choices) if choices else wide(real(condition))


def narrowing(position: int, name: str, modulus: Function | None = None) -> Callable[[Function], Function]:
    """For an argument of indices. `modulus` gives the length by which they wrap round, if they do."""

    def wrap(real: Function) -> Function:
        def call(*given: Any, **options: Any) -> Any:
            arguments = list(given)
            place: Any = arguments if position < len(arguments) else options
            key = position if place is arguments else name
            if place is arguments or name in options:
                indices = place[key]
                if modulus and (length := modulus(*arguments, **options)):
                    array = core.asanyarray(indices)
                    indices = array % length if array.dtype.char in "lL" else indices
                place[key] = narrow(indices)
            return real(*arguments, **options)

        return call

    return wrap


def narrowing_each(real: Function) -> Function:
    def call(multi_index: Any, *arguments: Any, **options: Any) -> Any:
        is_sequence = isinstance(multi_index, tuple | list)
        return real(
            tuple(map(narrow, multi_index)) if is_sequence else narrow(multi_index), *arguments, **options
        )

    return call


def take_modulus(array: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = None) -> int:
    if mode != "wrap" or not array.ndim:
        return 0
    return int(array.size if axis is None else array.shape[axis] if -array.ndim <= axis < array.ndim else 0)


def put_modulus(array: Any, indices: Any, values: Any, mode: Any = None) -> int:
    return int(array.size) if mode == "wrap" else 0


def replace(owner: Any, names: str, *wrappers: Callable[[Function], Function]) -> None:
    # A type that is written in C refuses `setattr`.
    members = gc.get_referents(vars(owner))[0] if isinstance(owner, type) else vars(owner)
    for name in names.split():
        function = real = members[name]
        for wrap in wrappers:
            function = wrap(function)
        members[name] = functools.update_wrapper(function, real, ["__name__", "__qualname__"], [])
    sys._clear_internal_caches()  # type: ignore[attr-defined]


def install() -> None:
    replace(core, "count_nonzero lexsort", widening)
    replace(core, "where", widening_where)
    replace(core, "bincount", narrowing(0, "x"), widening)
    replace(core, "ravel_multi_index", narrowing_each, widening)
    replace(core, "unravel_index", narrowing(0, "indices"), widening)
    replace(core, "count find index rfind rindex str_len", widening_ufunc)
    replace(core, "_slice", narrowing(1, "start"), narrowing(2, "stop"), narrowing(3, "step"))
    replace(core.ndarray, "argmax argmin", widening_argmax)
    replace(core.ndarray, "argpartition argsort nonzero searchsorted", widening)
    replace(core.ndarray, "argpartition partition", narrowing(1, "kth"))
    replace(core.ndarray, "searchsorted", narrowing(3, "sorter"))
    replace(core.ndarray, "choose", narrowing(0, "self"))
    replace(core.ndarray, "take", narrowing(1, "indices", take_modulus))
    replace(core.ndarray, "put", narrowing(1, "indices", put_modulus))
    replace(core.ndarray, "repeat", narrowing(1, "repeats"))
    replace(type(core.add), "reduceat", narrowing(2, "indices"))
