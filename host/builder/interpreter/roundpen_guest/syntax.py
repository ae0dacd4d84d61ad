"""Questions about Python source."""

import ast
import functools
from collections.abc import Iterator
from types import CodeType

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


@functools.cache
def parse(source: str) -> ast.Module:
    """Nobody may change a tree that comes from here."""
    return ast.parse(source)


def parse_or_nothing(source: str) -> list[ast.stmt]:
    try:
        return parse(source).body
    except SyntaxError:
        return []


def names_in(code: CodeType) -> Iterator[str]:
    """Of globals, attributes and imports. This is far cheaper than a walk of the tree."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, Import):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    name = node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)
    return [name] if isinstance(name, str) and not isinstance(node, ast.alias) else []


def defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [name for target in targets for part in ast.walk(target) for name in bound_by(part)]
    return bound_by(node) if isinstance(node, Function | ast.ClassDef) else []


def needed_imports(node: ast.AST) -> Iterator[Import]:
    """An import inside `try` is one that the code can do without."""
    for child in getattr(node, "body", []) + getattr(node, "orelse", []):
        if isinstance(child, Import):
            yield child
        elif not isinstance(child, ast.Try):
            yield from needed_imports(child)


def yields(node: ast.AST) -> bool:
    own = (child for child in ast.iter_child_nodes(node) if not isinstance(child, Function | ast.Lambda))
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or yields(child) for child in own)


def strings_in(texts: list[str]) -> Iterator[str]:
    for text in texts:
        for node in ast.walk(parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
