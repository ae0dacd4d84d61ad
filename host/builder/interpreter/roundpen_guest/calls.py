"""Tests that are a table of arguments and results."""

import copy
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from roundpen_guest import errors, values


@dataclass
class Call:
    arguments: list[Any]
    accepted: list[Any] | None
    """None if the reference solution's result is expected."""


def read(written: str, reference: str) -> list[Call]:
    sys.set_int_max_str_digits(0)
    table = json.loads(written)
    inputs, outputs = table["inputs"], table.get("outputs")
    if outputs is None:
        if not reference.strip():
            raise ValueError("calls without `outputs` need a reference solution")
        errors.compile_shown(reference, errors.REFERENCE)
        return [Call(given, None) for given in inputs]
    if all(isinstance(item, str) for item in inputs):
        inputs = [[json.loads(line) for line in item.split("\n") if line.strip()] for item in inputs]
        outputs = [json.loads(item) for item in outputs]
    # APPS wraps the results of some tasks in a list, and does not say which.
    wrapped = all(isinstance(item, list) and len(item) == 1 for item in outputs)
    return [
        Call(given, [wanted, *wanted] if wrapped else [wanted])
        for given, wanted in zip(inputs, outputs, strict=True)
    ]


def load_reference(prelude: CodeType, entry: str) -> Callable[..., Any]:
    scope: dict[str, Any] = {"__name__": "reference"}
    exec(prelude, scope)
    exec(compile(errors.sources[errors.REFERENCE], errors.REFERENCE, "exec", dont_inherit=True), scope)
    function: Callable[..., Any] = eval(entry, scope)
    return function


def run(call: Call, function: Callable[..., Any], reference: Any) -> None:
    if call.accepted is None:
        accepted, result = [reference(*copy.deepcopy(call.arguments))], function(*call.arguments)
    else:
        accepted, result = call.accepted, as_json(function(*call.arguments))
    if not any(result == wanted for wanted in accepted):
        raise AssertionError(f"expected {errors.brief.repr(accepted[-1])}")


def as_json(value: Any) -> Any:
    """The expected results have been through JSON, which has no tuples, and only strings for keys."""
    if isinstance(value, dict):
        return {
            str(key) if type(key) in values.SCALARS else key: as_json(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(value) if values.all_scalar(map(type, value)) else list(map(as_json, value))
    return as_json(value.tolist()) if type(value).__module__ == "numpy" else value
