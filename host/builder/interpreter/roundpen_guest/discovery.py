"""Finds and runs unittest's tests, and those of pytest that need nothing of pytest."""

import inspect
import unittest
from collections.abc import Callable, Iterator
from functools import partial
from types import CoroutineType, FunctionType
from typing import Any

from roundpen_guest import errors, event_loop

Case = tuple[str, Callable[[], object]]


class SkippedError(Exception):
    """A test has skipped itself."""


def unittest_cases(scope: dict[str, Any]) -> Iterator[Case]:
    for name, item in list(scope.items()):
        if isinstance(item, type) and issubclass(item, unittest.TestCase) and item.__module__ == "__main__":
            for method in unittest.defaultTestLoader.getTestCaseNames(item):
                skipped = any(
                    getattr(part, "__unittest_skip__", False) for part in (item, getattr(item, method))
                )
                if not skipped:
                    yield f"{name}.{method}", partial(run_unittest, item(method))


def function_cases(scope: dict[str, Any]) -> Iterator[Case]:
    for name, item in list(scope.items()):
        if name.startswith("Test") and type(item) is type and item.__module__ == "__main__":
            for method in () if issubclass(item, unittest.TestCase) else dir(item):
                if method.startswith("test") and callable(getattr(item, method)):
                    yield f"{name}.{method}", partial(run_method, item, method)
        elif name.startswith("test") and is_test(item):
            yield name, partial(run_between_hooks, scope.get, "function", item, item)


def is_test(item: Any) -> bool:
    """One that takes arguments is a helper, unless `patch` supplies them."""
    if type(item) is not FunctionType:
        return False
    code = inspect.unwrap(item).__code__
    is_own = code.co_filename in errors.sources and code.co_filename != errors.PRELUDE
    return is_own and (code is not item.__code__ or code.co_argcount == len(item.__defaults__ or ()))


def run_method(kind: type, name: str) -> None:
    instance = kind()
    test = getattr(instance, name)
    inner = partial(run_between_hooks, lambda hook: getattr(instance, hook, None), "method", test, test)
    run_between_hooks(lambda hook: getattr(kind, hook, None), "class", kind, inner)


def run_between_hooks(find: Callable[[str], Any], level: str, argument: object, test: Any) -> None:
    def run_hook(name: str) -> None:
        hook = find(f"{name}_{level}")
        if inspect.isfunction(hook) or inspect.ismethod(hook):
            hook(argument) if inspect.signature(hook).parameters else hook()

    run_hook("setup")
    try:
        if type(result := test()) is CoroutineType:
            event_loop.load().run(result)
    finally:
        run_hook("teardown")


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
    method = getattr(test, test._testMethodName)
    if inspect.iscoroutinefunction(method) and not hasattr(test, "asyncSetUp"):
        # A plain `TestCase` would pass it without running it.
        setattr(test, test._testMethodName, lambda: event_loop.load().run(method()))
    unittest.TestSuite([test]).run(result)
    if result.error:
        raise result.error
    if result.skipped:
        raise SkippedError(result.skipped[0][1])
    if not result.wasSuccessful():
        raise AssertionError("a test that is expected to fail passed")
