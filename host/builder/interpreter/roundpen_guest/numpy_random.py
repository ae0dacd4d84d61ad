"""`RandomState` computes some of its distributions in C's `long`, which has 32 bits here."""

import sys
from types import SimpleNamespace
from typing import Any

from roundpen_guest.numpy_indices import INT32_MAX, Function, narrow, replace, wide

np: Any = sys.modules["numpy"]
legacy = np.random.mtrand
WITH_SHORT_LONG = SimpleNamespace(**vars(np) | {"long": np.int32})


def filling_longs(real: Function) -> Function:
    """For a method that fills an array of `np.long` from C."""

    def call(*arguments: Any, **options: Any) -> Any:
        legacy.np = WITH_SHORT_LONG
        try:
            return wide(real(*arguments, **options))
        finally:
            legacy.np = np

    return call


def checking(real: Function) -> Function:
    def call(*arguments: Any, **options: Any) -> Any:
        result = real(*arguments, **options)
        if np.any(result == INT32_MAX):
            raise OverflowError(f"{real.__name__} is limited to 32 bits here; use np.random.default_rng()")
        return result

    return call


def any_size(real: Function) -> Function:
    def binomial(state: Any, n: Any, p: Any, size: Any = None) -> Any:
        if np.any(np.greater(n, INT32_MAX)):
            return np.random.Generator(state._bit_generator).binomial(n, p, size)
        return real(state, narrow(n), p, size)

    return binomial


def poisson(state: Any, lam: Any = 1.0, size: Any = None) -> Any:
    # The same stream.
    return np.random.Generator(state._bit_generator).poisson(lam, size)


def tomaxint(state: Any, size: Any = None) -> Any:
    drawn = state.randint(0, 2**64, size, "u8") >> 1
    return int(drawn) if size is None else drawn.astype("i8")


def install() -> None:
    replace(legacy.RandomState, "binomial", filling_longs, any_size)
    replace(legacy.RandomState, "multinomial", filling_longs)
    replace(legacy.RandomState, "geometric negative_binomial", checking)
    replace(legacy.RandomState, "poisson", lambda real: poisson)
    replace(legacy.RandomState, "tomaxint", lambda real: tomaxint)
    for name in ["binomial", "multinomial", "geometric", "negative_binomial", "poisson"]:
        vars(legacy)[name] = vars(np.random)[name] = getattr(legacy._rand, name)
