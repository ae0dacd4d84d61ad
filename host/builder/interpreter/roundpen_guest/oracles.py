"""Finds the statements in which tests judge a result by an argument that the solution has changed.

Those must see the argument as it was, or emptying a list would pass `f(xs) == sorted(xs)`. Which variables
hold the argument is found from their values, and where it flows from there is found in the source.
"""

import ast
import gc
import itertools
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

from roundpen_guest import errors, syntax
from roundpen_guest.handle import Handle

# What a value may depend on, as bits. `SOLUTION` marks the solution's own functions and objects.
ARGUMENT, RESULT, SOLUTION = 1, 2, 4
BOTH = ARGUMENT | RESULT
TOOLS = ("_pytest", "pluggy", "unittest", "roundpen_guest", "asyncio", "logging")
# Calls that read what the solution has printed, saved or passed to a mock.
OUTPUTS = ("read", "getvalue", "open", "load", "assert_called", "assert_any_call", "assert_has_calls")
Decision = tuple[int, int] | bool | None
Loop = ast.For | ast.AsyncFor | ast.While


def decide(frames: list[FrameType], sent: list[Any], returned: bool) -> Decision:
    """Whether to apply the changes now or never, or else which frame must first be past which line. None if
    the tests have not kept the argument."""
    changed = set(map(id, sent))
    flows = [Flow(frame, changed) for frame in frames]
    if not any(flow.holds_argument() for flow in flows):
        return None if returned else True
    decision: Decision = True
    for index, flow in enumerate(flows):
        scope, statement = flow.locate()
        flow.has_no_result = isinstance(statement, ast.Expr) and statement.value is flow.call
        last = max(flow.oracles(scope, statement), default=0)
        if flow.is_judged_elsewhere(scope) or (flow.returns_result and flow is flows[-1]):
            return False
        decision = (index, last) if last else decision
    return decision


class Flow:
    def __init__(self, frame: FrameType, changed: set[int]) -> None:
        self.frame, self.changed = frame, changed
        self.locals = {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
        self.now: dict[str, int] = {}
        self.assigned: dict[str, int] = {}
        self.call: ast.AST | None = None
        self.is_before_call = self.returns_result = self.has_no_result = False

    def holds_argument(self) -> bool:
        return any(self.current(name) & ARGUMENT for name in (*self.locals, *self.frame.f_code.co_names))

    def current(self, variable: str) -> int:
        if variable not in self.now:
            name, _, attribute = variable.partition(".")
            value = self.locals.get(name, self.frame.f_globals.get(name))
            if attribute:
                value = None if attribute.startswith("assert") else getattr(value, attribute, None)
            bits = RESULT | SOLUTION if isinstance(value, Handle) else self.reach(value)
            # An argument may itself hold objects of the solution.
            self.now[variable] = ARGUMENT if bits & ARGUMENT and not callable(value) else bits
        return self.now[variable]

    def reach(self, value: object) -> int:
        found, queue, seen = 0, [value], set()
        for item in queue:
            kind = type(item)
            if id(item) in seen or issubclass(kind, ModuleType):
                continue
            seen.add(id(item))
            found |= ARGUMENT if id(item) in self.changed else 0
            if issubclass(kind, Handle):
                found |= RESULT
            elif isinstance(item, FunctionType):
                if item.__code__.co_filename in errors.sources:
                    queue += map(item.__globals__.get, syntax.names_in(item.__code__))
                    queue += [item.__closure__, item.__defaults__]
            elif not kind.__module__.startswith(TOOLS) and (
                not isinstance(item, type) or item.__module__ == "__main__"
            ):
                queue += filter(may_hold, gc.get_referents(item))
        return found

    def locate(self) -> tuple[Any, ast.stmt | None]:
        """The function or module that is running, and its statement. Notes the call."""
        code = self.frame.f_code
        line, end, column, end_column = next(
            itertools.islice(code.co_positions(), self.frame.f_lasti // 2, None)
        )
        scope: Any = syntax.parse(errors.sources[code.co_filename])
        statement, candidates = None, scope.body
        while inside := [it for it in candidates if it.lineno <= (line or 0) <= (it.end_lineno or 0)]:
            # Of several on one line, the last that has begun.
            statement = [
                inside[0],
                *(it for it in inside if (it.lineno, it.col_offset) <= (line, column or 0)),
            ][-1]
            scope = statement if isinstance(statement, syntax.Function) else scope
            candidates = list(children(statement))
        for node in ast.walk(statement) if statement else ():
            if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (end, end_column):
                self.call = node
        return scope, statement

    def oracles(self, scope: Any, running: ast.stmt | None) -> Iterator[int]:
        """The last line of each statement that uses both, or of the loop that it is in."""
        self.is_before_call = running is not None
        for statement, loop in in_order(scope.body):
            # In a loop, the statements before the call also come after it.
            if statement is running or (
                loop and running and loop.lineno <= running.lineno <= (loop.end_lineno or 0)
            ):
                self.is_before_call = False
            if statement is running:
                for name in self.assigned:
                    bits = self.current(name)
                    self.assigned[name] = (
                        bits
                        if bits == ARGUMENT or self.has_no_result
                        else self.assigned[name] | bits & ~RESULT
                    )
            if any([self.uses(part) & BOTH == BOTH for part in conditions(statement)]):
                yield (loop or statement).end_lineno or 0
            self.assign(statement)

    def is_judged_elsewhere(self, scope: Any) -> bool:
        """Globals outlive the frame, and so does what a method such as `setUp` leaves in `self`."""
        is_test = getattr(scope, "name", "").startswith("test")
        is_module = isinstance(scope, ast.Module)

        def lasts(name: str) -> bool:
            return not is_test if name.startswith("self.") else is_module or name not in self.locals

        left = {
            name: bits for name, bits in (self.now | self.assigned).items() if lasts(name) and name != "self"
        }
        if not any(bits & ARGUMENT for bits in left.values()):
            return False
        for file, source in errors.sources.items():
            tree = syntax.parse(source)
            for other in [tree, *(node for node in ast.walk(tree) if isinstance(node, syntax.Function))]:
                if other is not scope and file != errors.REFERENCE:
                    flow = Flow(self.frame, self.changed)
                    flow.locals, flow.assigned = {}, dict(left)
                    flow.call, flow.has_no_result = self.call, self.has_no_result
                    parameters = ast.walk(other.args) if isinstance(other, syntax.Function) else ()
                    flow.assigned.update((node.arg, 0) for node in parameters if isinstance(node, ast.arg))
                    # The script has run before any test is called.
                    if not (other is tree and file == self.frame.f_code.co_filename) and any(
                        flow.oracles(other, None)
                    ):
                        return True
        return False

    def uses(self, node: ast.AST) -> int:
        if name := variable(node):
            bits = self.assigned[name] if name in self.assigned else self.current(name)
            if self.has_no_result and bits == self.current(name):
                bits &= ~RESULT
            return bits & ~ARGUMENT if self.is_before_call else bits
        if isinstance(node, ast.Call) and (node is self.call or self.uses(node.func) & SOLUTION):
            return RESULT * self.may_show_effect(node) | SOLUTION * (node is not self.call)
        if isinstance(node, ast.Attribute):
            return self.uses(node.value)
        # `nums[:count]` is the answer of a task that works in place.
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice) and not node.slice.lower:
            return self.uses(node.value) & BOTH
        if self.is_harmless(node):
            return 0
        called = vars(vars(node).get("func", node))
        is_output = isinstance(node, ast.Call) and called.get("attr", called.get("id", "")).startswith(
            OUTPUTS
        )
        bits = RESULT * is_output
        for child in ast.iter_child_nodes(node):
            bits |= self.uses(child)
        return bits & BOTH

    def may_show_effect(self, other: ast.Call) -> bool:
        """A call whose result is dropped can only have left something in its own object or module."""
        mine, theirs = (getattr(vars(it).get("func"), "value", None) for it in (self.call or other, other))
        is_same_object = bool(mine and theirs and variable(mine) == variable(theirs))
        return not self.has_no_result or (other is not self.call and (is_same_object or not other.args))

    def is_harmless(self, node: ast.AST) -> bool:
        """Printing, or asking whether the result is the argument itself."""
        called = variable(node.func) if isinstance(node, ast.Call) else None
        if called == "print":
            return True
        if isinstance(node, ast.Call) and called in ("self.assertIs", "self.assertIsNot"):
            sides = node.args
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            sides = [node.left, *node.comparators]
        else:
            return False
        return any(self.current(name) & ARGUMENT for name in map(variable, sides) if name)

    def assign(self, statement: ast.stmt) -> None:
        fields = vars(statement)
        value = fields.get("value") or fields.get("iter")
        if value is None:
            return
        bits = self.uses(value)
        if isinstance(statement, ast.Return) or isinstance(value, ast.Yield):
            self.returns_result |= bool(bits & RESULT)
        # As in `results.append(f(xs))`.
        is_method = isinstance(statement, ast.Expr) and isinstance(
            getattr(value, "func", None), ast.Attribute
        )
        for target in [value.func.value] if is_method else fields.get("targets") or [fields.get("target")]:
            for node in ast.walk(target) if target else ():
                if (name := variable(node)) and name != "self":
                    is_replaced = isinstance(vars(node)["ctx"], ast.Store) and not isinstance(
                        statement, ast.AugAssign
                    )
                    self.assigned[name] = bits if is_replaced else bits & BOTH | self.uses(node)


def may_hold(value: object) -> bool:
    return type(value) not in (int, float, str, bool, bytes)


def variable(node: ast.AST) -> str | None:
    """An attribute of `self` counts as one, or every `self.assertEqual` would use all of them."""
    if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self":
        return f"self.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def children(statement: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def in_order(body: Any, loop: ast.stmt | None = None) -> Iterator[tuple[ast.stmt, ast.stmt | None]]:
    """The statements of one scope, each with the outermost loop that it is in."""
    for statement in body:
        if not isinstance(statement, syntax.Function | ast.ClassDef):
            outermost = loop or (statement if isinstance(statement, Loop) else None)
            yield statement, outermost
            yield from in_order(children(statement), outermost)


def conditions(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement that are judged apart from each other."""
    if isinstance(node, ast.stmt):
        for part in filter(None, map(vars(node).get, ("test", "value", "iter"))):
            yield from conditions(part)
    elif isinstance(node, ast.Call) and variable(node.func) in ("self.assertEqual", "self.assertListEqual"):
        # Without the message.
        yield ast.Tuple(node.args[:2])
    elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            yield from conditions(part)
    elif isinstance(node, ast.Compare) and all(
        isinstance(it, ast.Tuple) for it in (node.left, *node.comparators)
    ):
        for parts in zip(*(vars(it)["elts"] for it in (node.left, *node.comparators)), strict=False):
            yield ast.Tuple(list(parts))
    else:
        yield node
