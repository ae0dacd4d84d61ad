"""Imports numpy for the snapshot, with integers of 64 bits as on users' machines.

The builder has changed the default integer in numpy's binary. Indices stay 32 bits wide there, so the
functions that return them are wrapped to widen them, and those that take them to lose no high bits.
"""

import functools
import gc
import importlib.util
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

CORE = "numpy._core._multiarray_umath"
PRELOADED = "char fft lib.stride_tricks linalg ma polynomial random rec strings testing typing"
INT32_MAX = 2**31 - 1

Function = Callable[..., Any]
# numpy's C module, once it is loaded.
core: Any = None


def wide(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(wide, result))
    return result.astype("i8") if getattr(getattr(result, "dtype", None), "char", None) == "i" else result


def narrow(indices: Any) -> Any:
    """An index that does not fit stays out of bounds."""
    if type(indices) is int and abs(indices) <= INT32_MAX:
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
    sys._clear_internal_caches()


def adapt_core() -> None:
    for signed in ["intp", "long"]:
        core.typeinfo.update({signed: core.typeinfo["int64"], f"u{signed}": core.typeinfo["uint64"]})
    replace(core, "count_nonzero lexsort", widening)
    replace(core, "where", widening_where)
    replace(core, "bincount", narrowing(0, "x"), widening)
    replace(core, "ravel_multi_index", widening)
    replace(core, "unravel_index", narrowing(0, "indices"), widening)
    replace(core, "count find index rfind rindex str_len", widening_ufunc)
    replace(core, "_slice", narrowing(1, "start"), narrowing(2, "stop"), narrowing(3, "step"))
    replace(core.ndarray, "argmax argmin", widening_argmax)
    replace(core.ndarray, "argpartition argsort nonzero searchsorted", widening)
    replace(core.ndarray, "take", narrowing(1, "indices", take_modulus))
    replace(core.ndarray, "put", narrowing(1, "indices", put_modulus))
    replace(core.ndarray, "repeat", narrowing(1, "repeats"))
    replace(type(core.add), "reduceat", narrowing(2, "indices"))


class CoreAdapter:
    """Adapts the C module as soon as it is loaded, before numpy's Python code takes names from it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: None = None) -> ModuleSpec | None:
        if name != CORE:
            return None
        sys.meta_path.remove(self)  # type: ignore[arg-type]
        spec: Any = importlib.util.find_spec(name)
        real = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            global core
            real(module)
            core = module
            adapt_core()

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


def adapt_random(np: Any) -> None:
    """`RandomState` computes some of its distributions in C's `long`."""
    legacy = np.random.mtrand
    with_short_long = SimpleNamespace(**vars(np) | {"long": np.int32})

    def filling_longs(real: Function) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            legacy.np = with_short_long
            try:
                return wide(real(*arguments, **options))
            finally:
                legacy.np = np

        return call

    def checking(real: Function) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            result = real(*arguments, **options)
            if np.any(result == INT32_MAX):
                raise OverflowError(
                    f"{real.__name__} is limited to 32 bits here; use np.random.default_rng()"
                )
            return result

        return call

    def poisson(state: Any, lam: Any = 1.0, size: Any = None) -> Any:
        # The same stream.
        return np.random.Generator(state._bit_generator).poisson(lam, size)

    def tomaxint(state: Any, size: Any = None) -> Any:
        drawn = state.randint(0, 2**64, size, "u8") >> 1
        return int(drawn) if size is None else drawn.astype("i8")

    replace(legacy.RandomState, "tomaxint", lambda real: tomaxint)
    replace(legacy.RandomState, "binomial", narrowing(1, "n"), filling_longs)
    replace(legacy.RandomState, "multinomial", filling_longs)
    replace(legacy.RandomState, "geometric negative_binomial", checking)
    replace(legacy.RandomState, "poisson", lambda real: poisson)
    for name in ["binomial", "multinomial", "geometric", "negative_binomial", "poisson"]:
        vars(legacy)[name] = vars(np.random)[name] = getattr(legacy._rand, name)


def load() -> Callable[[int], None]:
    """Returns what seeds `np.random`."""
    sys.meta_path.insert(0, CoreAdapter())  # type: ignore[arg-type]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "add_newdoc was used on a pure-python object")
        importlib.import_module("numpy")
    for name in PRELOADED.split():
        importlib.import_module(f"numpy.{name}")
    np = sys.modules["numpy"]
    adapt_random(np)
    # It hands `sys.maxsize` to C, and `native` is about to make that wider than a word.
    vars(np._core.arrayprint)["sys"] = SimpleNamespace(**vars(sys))
    # C would write to a file's descriptor after `os.dup`, which WASI lacks.
    vars(np.lib._format_impl)["isfileobj"] = lambda file: False
    return np.random.seed  # type: ignore[no-any-return]
