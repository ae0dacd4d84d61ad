"""`fromfile` and `tofile`, and so `load` and `save`. In C they need `dup`, which WASI lacks."""

import contextlib
import os
from typing import Any

from roundpen_guest.numpy_indices import core, replace


def opened(file: Any, mode: str) -> contextlib.AbstractContextManager[Any]:
    if isinstance(file, str | bytes | os.PathLike):
        return open(file, mode)
    if "w" in mode:
        file.flush()
    return contextlib.nullcontext(getattr(file, "buffer", file))


def fromfile(file: Any, dtype: Any = float, count: int = -1, sep: str = "", offset: int = 0) -> Any:
    with opened(file, "rb") as stream:
        if sep:
            return core.fromstring(stream.read(), dtype, sep=sep)[: count if count >= 0 else None]
        if offset:
            stream.seek(offset, os.SEEK_CUR)
        size = core.dtype(dtype).itemsize
        data = bytearray(stream.read(count * size if count >= 0 else -1))
        return core.frombuffer(data, dtype, len(data) // size)


def tofile(array: Any, file: Any, sep: str = "", format: str = "%s") -> None:
    if array.dtype.hasobject and not sep:
        raise OSError("cannot write object arrays to a file in binary mode")
    with opened(file, "wb") as stream:
        stream.write(sep.join(format % (item,) for item in array.flat).encode() if sep else array.tobytes())


def install() -> None:
    replace(core, "fromfile", lambda real: fromfile)
    replace(core.ndarray, "tofile", lambda real: tofile)
