"""`/evaluate` as OpenAdapt's two servers answer it, with a few getters and metrics of Windows Agent Arena."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from support.binary import Json
from support.machine import Answer, Machine, failure

METRICS: dict[str, Callable[[Any, Any], bool]] = {
    "exact_match": lambda result, rules: bool(result == rules["expected"]),
    "compare_text_file": lambda result, expected: result is not None and result == expected,
}


class Evaluator:
    """Neither server runs a command of `postconfig`, or reports a getter or metric that raises."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.cloud: dict[str, str] = {}

    def get(self, spec: Json) -> Any:
        with suppress(KeyError, OSError):
            if spec["type"] == "vm_file":
                return (self.machine.folder / spec["path"]).read_text()
            if spec["type"] == "vm_command_line":
                return self.machine.run(spec["command"], shell=True).stdout
            if spec["type"] == "cloud_file":
                return self.cloud[spec["path"]]
            return spec["rules" if spec["type"] == "rule" else "value"]
        return None

    def score(self, func: str, result: Json, expected: Json) -> float:
        with suppress(KeyError, TypeError):
            return float(METRICS[func](self.get(result), self.get(expected)))
        return 0.0

    def server(self, task: Json) -> Answer:
        """evaluate_server.py, which takes lists, and gives nothing but the score."""
        parts = [task["evaluator"][name] for name in ("func", "result", "expected")]
        metrics = zip(*parts, strict=True) if isinstance(parts[0], list) else [parts]
        score = (max if task["evaluator"].get("conj") == "or" else min)(self.score(*it) for it in metrics)
        return 200, {"success": score >= 1, "score": score, "reason": f"Score: {score:.2f}"}

    def endpoint(self, task: Json) -> Answer:
        """evaluate_endpoint.py, which fails on lists, and shows what its getters gave."""
        func, result, expected = (task["evaluator"][name] for name in ("func", "result", "expected"))
        if isinstance(result, list):
            return failure("'list' object has no attribute 'get'")
        score, values = self.score(func, result, expected), [self.get(result), self.get(expected)]
        shown = [None if value is None else str(value) for value in values]
        return 200, {"success": score >= 1, "score": score, "actual": shown[0], "expected": shown[1]}
