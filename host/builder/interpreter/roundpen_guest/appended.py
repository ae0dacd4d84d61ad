"""Finds the tests that a harness has appended to a program."""

import ast


def last_test_line(source: bytes) -> int | None:
    """The line that a program must get beyond, if it ends in tests."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):
        return None
    checkers = {
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef)
        and ("test" in node.name.lower() or node.name == "check")
        and any(isinstance(inner, ast.Assert) for inner in ast.walk(node))
    }
    return _in_block(body, checkers)


def _in_block(block: list[ast.stmt], checkers: set[str]) -> int | None:
    last = next((it for it in reversed(block) if not _is_epilogue(it)), None)
    if isinstance(last, ast.If | ast.For | ast.With | ast.Try):
        return _in_block(last.body, checkers)
    # `assert False` or `assert found` after a loop that exits is the program's own.
    if isinstance(last, ast.Assert) and any(isinstance(it, ast.Call) for it in ast.walk(last.test)):
        return last.end_lineno
    if last and _called(last) in checkers:
        return last.end_lineno
    # It ends the program itself, so it need only be reached.
    return last.lineno - 1 if last and _called(last) == "unittest.main" else None


def _is_epilogue(statement: ast.stmt) -> bool:
    return _called(statement) in ("print", "exit", "quit", "sys.exit")


def _called(statement: ast.stmt) -> str:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return ast.unparse(statement.value.func) if is_call else ""  # type: ignore[attr-defined]
