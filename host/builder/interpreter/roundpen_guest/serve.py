"""The instance of the code under test. It holds nothing of the tests, so nothing here needs guarding."""

import collections
import marshal
import sys
from types import ModuleType
from typing import Any

import wit_world as host

from roundpen_guest import errors
from roundpen_guest.peer import Kept, Peer

FILE = "solution.py"


class Solution(Peer):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source

    def perform(self, operation: str, target: Any, operands: Any) -> Any:
        if operation == "load":
            return self.load(*operands)
        result = super().perform(operation, target, operands)
        # The tests make a `class Stack(list)` for its methods, which a plain list would lack.
        if type(result) is target and isinstance(result, list | dict | set | collections.deque):
            return Kept(result)
        return result

    def load(
        self, prelude: bytes, names: list[str], records: list[str], always_copy_back: bool
    ) -> dict[str, Any]:
        # Not `__main__`, so that a demonstration at the end of the file stays out of the way.
        module = sys.modules["solution"] = ModuleType("solution")
        scope = vars(module)
        sys.argv = [FILE]
        exec(marshal.loads(prelude), scope)
        exec(errors.compile_shown(self.source, FILE), scope)
        self.always_copy_back = always_copy_back
        self.records = {name: scope[name] for name in records if isinstance(scope.get(name), type)}
        found = {name: scope[name] for name in names if name in scope}
        if not found and len(names) == 1 and hasattr(scope.get("Solution"), names[0]):
            found[names[0]] = getattr(scope["Solution"](), names[0])
        return found

    def resolve_library(self, member: Any) -> object:
        return member

    def frames(self, error: BaseException) -> str:
        errors.tell_host(error)
        return errors.frames(error)


def serve(source: str) -> None:
    solution = Solution(source)
    request = marshal.loads(host.exchange(b""))
    while True:
        request = solution.exchange(solution.answer(*request))
