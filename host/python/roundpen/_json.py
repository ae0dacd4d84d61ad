"""Writes what data sets, data frames and configuration libraries hold as JSON."""

import datetime
import decimal
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from roundpen._values import Error


def dumps(value: object, what: str) -> str:
    """`what` names the value in an error."""
    try:
        try:
            text = _encode(value)
        except ValueError:
            text = _encode(_finite(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise Error(f"{what} cannot be written as JSON: {error}") from None
    # Half a surrogate pair must not get a reply out of being graded.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date | datetime.time | decimal.Decimal):
        return str(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}; convert or remove that")


def _finite(value: object) -> object:
    """JSON has no NaN, which is how pandas marks an empty cell, and no infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value if isinstance(value, str | int | float | None) else _finite(_plain(value))


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode
