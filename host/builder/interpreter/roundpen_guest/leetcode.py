"""What LeetCode gives a solution: names that it need not import, and lists as linked nodes."""

import collections
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

# Later modules win, as in LiveCodeBench's imports.
MODULES = """
    string re datetime collections heapq bisect copy math random statistics itertools functools operator io
    sys json builtins typing
"""
SORTED = {"SortedDict", "SortedKeyList", "SortedList", "SortedSet"}
NAMES: dict[str, object] = {}


class ListNode:
    def __init__(self, val: Any = 0, next: Any = None) -> None:
        self.val, self.next = val, next


class TreeNode:
    def __init__(self, val: Any = 0, left: Any = None, right: Any = None) -> None:
        self.val, self.left, self.right = val, left, right


def collect_names() -> None:
    """For the snapshot, once its modules are as programs will find them."""
    for module in MODULES.split():
        exec(f"from {module} import *", NAMES)
    NAMES.update({name: sys.modules[name] for name in MODULES.split()}, ListNode=ListNode, TreeNode=TreeNode)
    # A built-in that is bound here would miss a test's patch, and so would a stream.
    for name in [*vars(sys.modules["builtins"]), "__builtins__", "stdin", "stdout", "stderr"]:
        NAMES.pop(name, None)
    # typing's are aliases of these.
    NAMES.update(Counter=collections.Counter, OrderedDict=collections.OrderedDict)


def provide(mentioned: Iterable[str], scope: dict[str, Any]) -> None:
    sys.setrecursionlimit(500_000)
    sys.set_int_max_str_digits(0)
    for name in set(mentioned) - scope.keys():
        if name in NAMES:
            scope[name] = NAMES[name]
        elif name in SORTED:
            scope[name] = getattr(importlib.import_module("sortedcontainers"), name)


def with_nodes(function: Callable[..., Any], scope: dict[str, Any]) -> Callable[..., Any]:
    """A table of calls writes linked lists and trees as lists."""
    signature = inspect.signature(function, annotation_format=sys.modules["annotationlib"].Format.STRING)  # type: ignore[call-arg]
    kinds = [str(parameter.annotation) for parameter in signature.parameters.values()]

    def build(value: Any, kind: str) -> Any:
        if type(value) is not list or not ("ListNode" in kind or "TreeNode" in kind):
            return value
        if "list[" in kind.lower():
            return [build(item, kind.partition("[")[2]) for item in value]
        return linked_list(value, scope["ListNode"]) if "ListNode" in kind else tree(value, scope["TreeNode"])

    @functools.wraps(function)
    def converting(*arguments: Any) -> Any:
        result = function(*map(build, arguments, [*kinds, *[""] * len(arguments)]))
        return [] if result is None and "Node" in str(signature.return_annotation) else flatten(result)

    return converting


def linked_list(items: list[Any], node: Any) -> Any:
    head = None
    for item in reversed(items):
        rest, head = head, node(item)
        head.next = rest
    return head


def tree(items: list[Any], node: Any) -> Any:
    """The items are in level order, with None for a missing child."""
    nodes = [None if item is None else node(item) for item in items]
    children = iter(nodes[1:])
    for parent in filter(None, nodes):
        parent.left, parent.right = next(children, None), next(children, None)
    return nodes[0] if nodes else None


def flatten(value: Any) -> Any:
    items = []
    if type(value).__name__ == "ListNode":
        while value:
            items.append(value.val)
            value = value.next
    elif type(value).__name__ == "TreeNode":
        level = [value]
        for node in level:
            items.append(node and node.val)
            level += [node.left, node.right] if node else []
        while items and items[-1] is None:
            items.pop()
    else:
        return list(map(flatten, value)) if type(value) is list else value
    return items
