"""Runs prepared tests against a solution in another instance, and reports each case to the host."""

import inspect
import marshal
import sys
import unittest
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import wit_world as host

from roundpen_guest import errors, values
from roundpen_guest.guard import Close, Guard
from roundpen_guest.handle import Handle
from roundpen_guest.peer import is_exception_class
from roundpen_guest.prepare import CASES, PRELUDE, TESTS, Prepared, execute

Case = tuple[str, Callable[[], object]]


class Cases:
    """Counts the cases off. As a context manager, it reports how the one that has begun ends."""

    def __init__(self, guard: Guard, first: int, public: int | None, keep_going: bool) -> None:
        self.guard, self.first, self.public, self.keep_going = guard, first, public, keep_going
        self.next = self.total = 0

    def plan(self, total: int) -> None:
        # One case always stays hidden.
        self.total = total if self.public is None else min(self.public, total - 1)
        host.plan(self.total)

    def begin(self, label: str) -> bool:
        if self.public is not None and self.next >= self.total:
            host.exit(0)
        self.next += 1
        if self.next > self.first:
            host.begin_case(errors.printable(label[: errors.MAX_LINE]))
        return self.next > self.first

    def __enter__(self) -> None:
        self.guard.last_call = None

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        host.end_case(None if error is None else self.explain(error))
        if error is not None and not self.keep_going:
            host.exit(0)
        return True

    def explain(self, error: BaseException) -> str:
        if isinstance(error, MemoryError):
            host.out_of_memory()
        text, call = errors.describe(error), self.guard.last_call
        if call and isinstance(error, AssertionError):
            arguments = ", ".join(map(errors.brief.repr, call[0]))
            text += errors.printable(
                f"\nThe last call, with ({arguments}), returned {errors.brief.repr(call[1])}"
            )
        return text


def judge(prepared: Prepared, first: int, public: int | None, keep_going: bool) -> None:
    guard = Guard()
    cases = Cases(guard, first, public, keep_going)
    main = sys.modules["__main__"] = ModuleType("__main__")
    scope = vars(main)
    known = prepared.inline + len(prepared.cases) + len(prepared.calls)
    cases.plan(max(known, 1))
    try:
        supplied = connect(prepared, guard, scope)
        before = guard.requests
        scope[CASES] = cases
        # Its cases are found below; this would run them and exit.
        unittest.main = lambda *_, **__: None  # type: ignore[assignment]
        exec(prepared.script, scope)
        # A `check` that returned early has passed the cases that it left out. One that never ran has not.
        left_out = prepared.inline - cases.next if cases.next else 0
        rest: list[Case] = [("left out by the tests", lambda: None)] * left_out
        rest += [
            (errors.sources[code.co_filename], partial(run_snippet, code, scope)) for code in prepared.cases
        ]
        rest += [call_case(scope[prepared.names[0]], *call) for call in prepared.calls]
        rest += discover(scope)
    except BaseException as error:
        # The host counts every case that has not ended as failed.
        host.end_case(cases.explain(error))
        host.exit(0)
    if not rest and not cases.next:
        unused = guard.requests == before and any(type(value) is Handle for value in supplied.values())
        rest = [("the tests", partial(require, not unused, "the tests ran without using the solution"))]
    cases.plan(cases.next + len(rest))
    for label, run in rest:
        if cases.begin(label):
            with cases:
                run()


def connect(prepared: Prepared, guard: Guard, scope: dict[str, Any]) -> dict[str, Any]:
    """Fills the tests' scope: modules and the prompt's helpers from this side, and `names` from the other."""
    names = prepared.names
    scope.update({name: sys.modules[name] for name in prepared.modules}, __file__=TESTS)
    for statement in prepared.borrowed:
        execute(statement, scope)
    exec(prepared.prelude, scope)
    plain_classes = (item for item in scope.values() if type(item) is type and item.__bases__ == (object,))
    guard.records = {
        kind.__name__: kind
        for kind in plain_classes
        if kind.__module__ == "__main__" and kind.__name__ not in names
    }
    guard.always_copy_back = prepared.copy_back
    found = guard.request(
        "load", None, marshal.dumps(prepared.prelude), names, list(guard.records), guard.always_copy_back
    )
    Close.tolerance = prepared.tolerance
    if type(found) is not dict or not any(name in found for name in names):
        raise NameError(f"the solution does not define `{'`, `'.join(names)}`")
    supplied = {name: found.get(name, partial(undefined, name)) for name in names}
    for name, value in supplied.items():
        # Otherwise `MyError = Exception` would let `except MyError` catch a failed assertion.
        if is_exception_class(value) and "_roundpen_number" not in vars(value):
            supplied[name] = type(name, (value,), {})
    scope.update(supplied)
    sys.modules["solution"] = ModuleType("solution")
    vars(sys.modules["solution"]).update(supplied)
    return supplied


def undefined(name: str, *_: object, **__: object) -> None:
    raise NameError(f"the solution does not define `{name}`")


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def run_snippet(code: CodeType, scope: dict[str, Any]) -> None:
    """With any tests that it only defines."""
    before = dict(scope)
    exec(code, scope)
    for _, run in discover({name: item for name, item in scope.items() if before.get(name) is not item}):
        run()


def call_case(function: Any, arguments: list[Any], accepted: list[Any]) -> Case:
    def run() -> None:
        result = as_json(function(*arguments))
        require(any(result == wanted for wanted in accepted), f"expected {errors.brief.repr(accepted[-1])}")

    return f"a call with {errors.brief.repr(arguments)}", run


def as_json(value: Any) -> Any:
    """The expected results have been through JSON, which has no tuples, and only strings for keys."""
    if isinstance(value, dict):
        return {
            str(key) if type(key) in values.SCALARS else key: as_json(item) for key, item in value.items()
        }
    return list(map(as_json, value)) if isinstance(value, list | tuple) else value


def discover(scope: dict[str, Any]) -> Iterator[Case]:
    """The methods of unittest classes, and the functions and methods that pytest would collect."""
    for name, item in list(scope.items()):
        if isinstance(item, type) and issubclass(item, unittest.TestCase) and item.__module__ == "__main__":
            for method in unittest.defaultTestLoader.getTestCaseNames(item):
                skipped = any(
                    getattr(part, "__unittest_skip__", False) for part in (item, getattr(item, method))
                )
                if not skipped:
                    yield f"{name}.{method}", partial(run_unittest, item(method))
        elif name.startswith("Test") and type(item) is type and item.__module__ == "__main__":
            for method in dir(item):
                if method.startswith("test") and callable(getattr(item, method)):
                    yield f"{name}.{method}", partial(run_method, item, method)
        elif name.startswith("test") and type(item) is FunctionType:
            code = item.__code__
            if code.co_filename in errors.sources.keys() - {PRELUDE} and code.co_argcount == len(
                item.__defaults__ or ()
            ):
                yield name, item


def run_method(kind: type, name: str) -> None:
    instance = kind()
    test = getattr(instance, name)
    for owner, hook_name, argument in [(kind, "setup_class", kind), (instance, "setup_method", test)]:
        if hook := getattr(owner, hook_name, None):
            hook(argument) if inspect.signature(hook).parameters else hook()
    test()


class FirstError(unittest.TestResult):
    """Keeps the exception itself, where the standard result would format it."""

    error: BaseException | None = None

    def addError(self, test: Any, err: Any) -> None:
        self.error = self.error or (err and err[1])

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        self.addError(test, err)


def run_unittest(test: unittest.TestCase) -> None:
    result = FirstError()
    unittest.TestSuite([test]).run(result)
    if result.error:
        raise result.error
    require(result.wasSuccessful(), "a test that is expected to fail passed")
