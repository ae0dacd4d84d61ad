"""numpy's arrays and scalars as data."""

import importlib
import sys
from typing import Any

from roundpen_guest import values


def numpy() -> Any:
    """In an interpreter without it, this makes the host start again with one that has it."""
    return importlib.import_module("numpy")


def install() -> None:
    """For the snapshot. Any interpreter may receive an array, but only one with numpy can send one."""
    values.EMPTY["ndarray"] = lambda detail: numpy().empty(detail[1], dtype_from(detail[0]))
    values.BUILDERS["numpy scalar"] = lambda name, parts: numpy().frombuffer(parts[0], dtype_from(name))[0]
    values.BUILDERS["dtype"] = lambda name, _: dtype_from(name)
    if np := sys.modules.get("numpy"):
        values.FILLERS[np.ndarray] = fill
        values.DESCRIBERS.update(
            {np.ndarray: describe_array, np.generic: describe_scalar, np.dtype: describe_dtype}
        )


def dtype_name(dtype: Any) -> Any:
    return dtype.descr if dtype.names else dtype.str


def dtype_from(name: Any) -> Any:
    np = numpy()
    dtype = np.lib.format.descr_to_dtype(name) if type(name) is list else np.dtype(str(name))
    if dtype.hasobject and dtype != np.dtype(object):
        raise TypeError("a structured array with objects does not cross")
    return dtype


def describe_dtype(dtype: Any) -> values.Described:
    return "dtype", dtype_name(dtype), ()


def describe_scalar(value: Any) -> values.Described:
    return "numpy scalar", dtype_name(value.dtype), [value.tobytes()]


def describe_array(value: Any) -> values.Described:
    """A subclass, such as a masked array, crosses as its plain data."""
    array = numpy().asarray(value)
    parts = list(array.flat) if array.dtype.hasobject else [array.tobytes()]
    return "ndarray", (dtype_name(array.dtype), array.shape), parts


def fill(array: Any, parts: list[Any]) -> None:
    np = numpy()
    if array.dtype.hasobject:
        content = np.fromiter(parts, object, len(parts))
    elif array.size and array.itemsize:
        content = np.frombuffer(parts[0], array.dtype)
    else:
        return
    if array.flags.writeable:
        array[...] = content.reshape(array.shape)
