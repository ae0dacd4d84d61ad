"""Compiles a task's tests, and decides from the task alone which names the solution supplies."""

import ast
import builtins
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from roundpen_guest import errors

PRELUDE, TESTS = "prompt.py", "tests.py"
# The name under which split tests find the judge.
CASES = "__cases__"
DEFINES_CHECK, CALLS_CHECK = re.compile(r"^def check\(", re.M), re.compile(r"^[ \t]*check\(", re.M)
FIRST_NAME, CAN_FAIL = re.compile(r"^\w+"), re.compile(r"assert|\braise\b|\.fail\(")
MAY_HIDE_TESTS = re.compile(r"def test")
# Tests use these without importing them. Were they left to the solution, it could supply its own checker.
USUAL_NAMES = {
    **dict.fromkeys(["Counter", "OrderedDict", "defaultdict", "deque", "namedtuple"], "collections"),
    **dict.fromkeys(["isclose", "isinf", "isnan", "fabs", "inf", "nan", "pi"], "math"),
    **dict.fromkeys(["date", "timedelta"], "datetime"),
    **{"Decimal": "decimal", "Fraction": "fractions", "deepcopy": "copy"},
}
USUAL_MODULES = {
    "np": "numpy",
    "pd": "pandas",
    **{name: name for name in ("numpy", "pandas", "pytest", "sympy")},
}


class UnusableTestsError(Exception):
    """No solution could pass these tests here."""


@dataclass
class Prepared:
    prelude: CodeType
    borrowed: list[ast.stmt]
    """Imports of the reference solution that the tests rely on."""
    script: CodeType
    inline: int
    """How many cases stand within the script."""
    cases: list[CodeType]
    calls: list[tuple[list[Any], list[Any]]]
    names: list[str]
    """What the solution supplies."""
    modules: list[str]
    """Of the standard library, which the tests may use without importing them."""
    tolerance: float
    copy_back: bool


def prepare(written: str, split: bool) -> Prepared:
    try:
        return compile_tests(json.loads(written), split)
    except UnusableTestsError:
        raise
    except ModuleNotFoundError as error:
        raise UnusableTestsError(
            f"the tests need the module `{error.name}`, which the sandbox lacks; "
            "a pure-Python package can be granted with `packages`"
        ) from None
    except BaseException as error:
        raise UnusableTestsError(f"the tests cannot be loaded:\n{errors.describe(error)}") from None


def compile_tests(tests: dict[str, Any], split: bool) -> Prepared:
    script, entry = tests.get("script") or "", tests.get("entry_point")
    prelude = compile_prelude(tests.get("prelude") or "")
    scope: dict[str, Any] = {"__name__": "__main__"}
    exec(prelude, scope)

    snippets = list(map(as_assertion, tests.get("cases") or []))
    if entry and DEFINES_CHECK.search(script) and not CALLS_CHECK.search(script):
        script += f"\n\ncheck({entry})\n"
    code = errors.compile_shown(script, TESTS)
    cases = [errors.compile_shown(snippet, f"test {index + 1}") for index, snippet in enumerate(snippets)]
    used = {name for part in (code, *cases) for name in names_in(part)}
    texts = [script, *snippets]
    for text in filter(MAY_HIDE_TESTS.search, texts):
        check_runnable(ast.parse(text))
    calls = read_calls(tests["calls"]) if tests.get("calls") else []

    borrowed: list[ast.stmt] = []
    if entry:
        names = FIRST_NAME.findall(entry)
    else:
        reference = parse_or_nothing(tests.get("reference") or "")
        borrowed = [node for node in reference if isinstance(node, ast.Import | ast.ImportFrom)]
        borrowed = [node for node in borrowed if used & set(bound_by(node))]
        names = sorted(used & {name for node in reference for name in defined_by(node)}) or unresolved(
            texts, scope
        )
        for name in sorted(set(names) & (USUAL_NAMES.keys() | USUAL_MODULES.keys())):
            if len(names) > 1 and not reference:
                names.remove(name)
                source = (
                    f"from {USUAL_NAMES[name]} import {name}"
                    if name in USUAL_NAMES
                    else f"import {USUAL_MODULES[name]} as {name}"
                )
                borrowed += ast.parse(source).body
    imports = [node for text in texts if "import" in text for node in needed_imports(ast.parse(text))]
    for node in [*borrowed, *imports]:
        if imports_solution(node):
            names += [
                part.name for part in ast.walk(node) if isinstance(part, ast.alias) and part.name != "*"
            ]
        else:
            execute(node, {})
    if not names:
        raise UnusableTestsError(
            "the tests use no name that a solution would define; give the task an `entry_point`"
        )
    if not (cases or calls or CAN_FAIL.search(script)):
        raise UnusableTestsError("the tests assert nothing")

    inline = 0
    if split:
        tree = ast.parse(script)
        inline = split_asserts(tree, script)
        code = compile(tree, TESTS, "exec", dont_inherit=True)
    modules = sorted(name for name in used & sys.stdlib_module_names if name in sys.modules)
    options = float(tests.get("tolerance") or 0), bool(tests.get("copy_back"))
    return Prepared(prelude, borrowed, code, inline, cases, calls, names, modules, *options)


def execute(statement: ast.stmt, scope: dict[str, Any]) -> None:
    exec(compile(ast.Module([statement], []), TESTS, "exec"), scope)


def as_assertion(snippet: str) -> str:
    """A bare comparison would pass whatever it came to."""
    if "assert" not in snippet and [
        type(getattr(node, "value", None)) for node in parse_or_nothing(snippet)
    ] == [ast.Compare]:
        return f"assert ({snippet.strip()}\n)" if "#" in snippet else f"assert {snippet.strip()}"
    return snippet


def check_runnable(tree: ast.Module) -> None:
    """The body of such a test would never run, and so would pass anything."""
    helpers = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    for body, is_method in [(tree.body, False), *((node.body, True) for node in classes)]:
        for test in body:
            if not isinstance(test, ast.FunctionDef | ast.AsyncFunctionDef) or test.name[:4] != "test":
                continue
            if isinstance(test, ast.AsyncFunctionDef) or yields(test):
                raise UnusableTestsError(f"`{test.name}` is a coroutine or a generator, and cannot be run")
            # A decorator such as `patch` may supply a method's arguments.
            supplied = test.name in helpers or (is_method and test.decorator_list)
            if len(test.args.args) - len(test.args.defaults) > is_method and not supplied:
                raise UnusableTestsError(f"`{test.name}` takes arguments, and pytest's fixtures are lacking")


def yields(node: ast.AST) -> bool:
    own = (
        child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.FunctionDef | ast.Lambda)
    )
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or yields(child) for child in own)


def compile_prelude(prompt: str) -> CodeType:
    """A prompt may end with a bare signature, or be no Python at all."""
    for ending in ["", "\n    pass", "\n        pass"]:
        try:
            return errors.compile_shown(prompt + ending, PRELUDE)
        except SyntaxError:
            pass
    return errors.compile_shown("", PRELUDE)


def read_calls(written: str) -> list[tuple[list[Any], list[Any]]]:
    """For each call, its arguments and the results that are accepted."""
    table = json.loads(written)
    inputs, outputs = table["inputs"], table["outputs"]
    if all(isinstance(item, str) for item in inputs):
        inputs = [[json.loads(line) for line in item.splitlines() if line.strip()] for item in inputs]
        outputs = [json.loads(item) for item in outputs]
    # APPS wraps the results of some tasks in a list, and does not say which.
    wrapped = all(isinstance(item, list) and len(item) == 1 for item in outputs)
    return [
        (given, [wanted, *wanted] if wrapped else [wanted])
        for given, wanted in zip(inputs, outputs, strict=True)
    ]


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def parse_or_nothing(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except SyntaxError:
        return []


def bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    name = node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)
    return [name] if isinstance(name, str) and not isinstance(node, ast.alias) else []


def defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [name for target in targets for part in ast.walk(target) for name in bound_by(part)]
    return bound_by(node) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else []


def unresolved(texts: list[str], prelude: dict[str, Any]) -> list[str]:
    """A name counts as a module only if it is never called, since a task may call its function `select`."""
    nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
    known = {name for node in nodes for name in bound_by(node)} | set(vars(builtins)) | {"__file__"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*" and not imports_solution(node):
            execute(node, prelude)
    called = {
        node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    loaded = (
        {node.id for node in nodes if isinstance(node, ast.Name)} - known - (sys.stdlib_module_names - called)
    )
    # With nothing else left, the prompt's last definition is the one to be completed.
    return sorted(loaded - set(prelude)) or [name for name in prelude if name in loaded][-1:]


def needed_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """An import inside `try` is one that the tests can do without."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif isinstance(child, ast.stmt) and not isinstance(child, ast.Try):
            yield from needed_imports(child)


def imports_solution(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "solution"


def split_asserts(tree: ast.Module, script: str) -> int:
    """Makes a case of each statement that asserts, at the top of the script or of its `check`."""
    lines, count = script.split("\n"), 0
    checks = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "check"]
    for body in [tree.body, *(check.body for check in checks)]:
        for at, statement in enumerate(body):
            # An `assert True` would be a share of the reward for nothing.
            asserts = (node for node in ast.walk(statement) if isinstance(node, ast.Assert))
            if bound_by(statement) or all(
                isinstance(node.test, ast.Constant) and node.test.value for node in asserts
            ):
                continue
            label = lines[statement.lineno - 1].strip()
            wrapper: Any = ast.parse(f"if {CASES}.begin({label!r}):\n with {CASES}: pass").body[0]
            for node in ast.walk(wrapper):
                ast.copy_location(node, statement)
            wrapper.body[0].body = [statement]
            body[at] = wrapper
            count += 1
    return count
