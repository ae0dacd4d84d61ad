"""The interpreter's exports. This module runs once, and the state that it leaves is the snapshot."""

from componentize_py_types import Err

from roundpen_guest import appended, errors, imports, judge, prepare, program, serve, snapshot


def prepared(tests: str, split: bool) -> prepare.Prepared:
    try:
        return prepare.prepare(tests, split)
    except prepare.UnusableTestsError as error:
        raise Err(errors.printable(str(error))) from None


class WitWorld:
    def run(self, source: bytes, arguments: list[str], input_size: int) -> int:
        return program.run(source, arguments, input_size)

    def last_test_line(self, source: bytes) -> int | None:
        return appended.last_test_line(source)

    def compile(self, source: bytes, path: str) -> bytes | None:
        try:
            return imports.compile_module(source, path)
        except (SyntaxError, ValueError):
            return None

    def prepare(self, tests: str) -> None:
        prepared(tests, split=True)

    def judge(self, tests: str, first: int, public: int | None, keep_going: bool) -> None:
        judge.judge(prepared(tests, split=keep_going or public is not None), first, public, keep_going)

    def serve(self, source: str) -> None:
        serve.serve(source)


snapshot.settle()
