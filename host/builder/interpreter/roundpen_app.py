"""The interpreter's exports. This module runs once, and the state that it leaves is the snapshot."""

import marshal

from componentize_py_types import Err
from roundpen_guest import imports, judge, prepare, program, serve, snapshot


class WitWorld:
    def run(self, source: bytes, arguments: list[str], input_size: int) -> int:
        return program.run(source, arguments, input_size)

    def compile(self, source: bytes, path: str) -> bytes | None:
        try:
            return imports.compile_module(source, path)
        except (SyntaxError, ValueError):
            return None

    def prepare(self, tests: str, split: bool) -> bytes:
        try:
            return marshal.dumps(prepare.prepare(tests, split))
        except prepare.UnusableTestsError as error:
            raise Err(str(error).encode(errors="replace").decode()) from None

    def judge(self, prepared: bytes, first: int, public: int | None, keep_going: bool) -> None:
        judge.judge(marshal.loads(prepared), first, public, keep_going)

    def serve(self, source: str) -> None:
        serve.serve(source)


snapshot.settle()
