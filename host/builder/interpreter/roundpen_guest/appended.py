"""Finds the tests that a harness has appended to a program."""

import ast
from collections.abc import Iterable, Iterator


def last_test_line(source: bytes) -> int | None:
    """The line that a program must get beyond, if it ends in tests."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):
        return None
    # No harness has appended to this, and the line of such an exit is not known.
    if body and ast.unparse(body[-1]).startswith("os._exit("):
        return None
    checkers = {
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef)
        and any(word in node.name.lower() for word in ("test", "assert", "check"))
        and any(isinstance(inner, ast.Assert) for inner in ast.walk(node))
    }
    return max(_test_lines(body, checkers), default=None)


def _test_lines(nodes: Iterable[ast.AST], checkers: set[str]) -> Iterator[int]:
    for node in nodes:
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        # `assert False` after a loop that exits is the program's own.
        is_assert = isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant)
        if isinstance(node, ast.Assert | ast.Call) and (is_assert or called in checkers):
            yield node.end_lineno or 0
        elif isinstance(node, ast.Call) and called == "unittest.main":
            # It ends the program itself, so it need only be reached.
            yield node.lineno - 1
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _test_lines(ast.iter_child_nodes(node), checkers)
