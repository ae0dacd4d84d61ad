"""Keeps the tests' copies of mutable data in step with the solution's."""

import collections
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from roundpen_guest import errors, oracles, values
from roundpen_guest.peer import Peer

# How many containers that came as attributes are watched, and how large they may be.
WATCHED, WATCHED_ITEMS = 6, 1000
SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(eq=False)
class Deferred:
    frame: FrameType
    line: int
    """The changes are applied once the frame is past this line."""
    changes: Any
    sent: list[Any]
    contents: list[list[Any]]


class Changes:
    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.deferred: list[Deferred] = []
        # By call site, since a loop would repeat the work.
        self.decisions: dict[object, oracles.Decision] = {}
        self.watched: collections.deque[list[Any]] = collections.deque(maxlen=WATCHED)

    def decide(self, result: Any, sent: list[Any]) -> tuple[FrameType, int] | bool | None:
        """Whether the tests may see what a call did to `sent`. If they judge a result by that data, as in
        `f(xs) == sorted(xs)`, they see it only once a frame is past a line."""
        frames = list(frames_of_tests())
        site = result is None, *((id(frame.f_code), frame.f_lasti) for frame in frames)
        if site not in self.decisions:
            self.decisions[site] = oracles.decide(frames, sent, returned=result is not None)
        decision = self.decisions[site]
        return (frames[decision[0]], decision[1]) if isinstance(decision, tuple) else decision

    def is_pop(self, changes: Any, sent: list[Any]) -> bool:
        """Whether a call only removed the item that it returned. No cheat gains by that."""
        copies = False, [(*node[:3], None) for node in changes[1]]
        result, changed = values.decode(copies, self.peer)[0]
        if (
            values.survey((result, sent[0])) is None
            or not isinstance(sent[0], list | set)
            or result not in sent[0]
        ):
            return False
        rest = (
            [sent[0] - {result}]
            if isinstance(sent[0], set)
            else [
                sent[0][:at] + sent[0][at + 1 :]
                for at in (0, len(sent[0]) - 1, sent[0].index(result))
                if sent[0][at] == result
            ]
        )
        return len(sent) == 1 and type(changed[0]) is type(sent[0]) and changed[0] in rest

    def defer(self, frame: FrameType, line: int, changes: Any, sent: list[Any]) -> None:
        self.deferred.append(Deferred(frame, line, changes, sent, self.contents(sent)))
        frame.f_trace = self.trace
        sys.settrace(lambda *_: None)

    def trace(self, frame: FrameType, event: str, _: object) -> Any:
        has_ended = event == "return" and not frame.f_code.co_flags & SUSPENDS
        first = next((it for it in self.deferred if it.frame is frame), None)
        if first and (has_ended or frame.f_lineno > first.line):
            # The latest wins. Data that the tests have changed since stays as they made it.
            for due in reversed(self.deferred):
                if due.frame is frame and (has_ended or frame.f_lineno > due.line):
                    self.deferred.remove(due)
                    if are_same(self.contents(due.sent), due.contents):
                        self.apply(due)
            if not self.deferred:
                sys.settrace(None)
        return self.trace

    def apply(self, due: Deferred) -> None:
        try:
            self.peer.apply_changes(due.changes, due.sent)
        except Exception as problem:
            self.peer.refuse(f"it gave something that cannot be used: {errors.message(problem)}")

    def contents(self, containers: list[Any]) -> list[list[Any]]:
        return [list(values.describe(container, self.peer)[2]) for container in containers]

    def watch(self, owner: Any, name: Any, value: Any) -> None:
        """For `node.children.append(child)`, which changes only the tests' copy."""
        if isinstance(value, list | dict | set | collections.deque) and len(value) <= WATCHED_ITEMS:
            inner = (values.survey(value) or [value])[:WATCHED_ITEMS]
            self.watched.append([owner, name, value, inner, self.contents(inner)])

    def changed_attributes(self) -> list[tuple[Any, str, Any]]:
        changed = []
        for entry in list(self.watched):
            owner, name, value, inner, before = entry
            if not are_same(now := self.contents(inner), before):
                entry[-1] = now
                changed.append((owner, name, value))
        return changed


def are_same(now: list[list[Any]], before: list[list[Any]]) -> bool:
    """Never compares objects, which could be a request."""
    return all(
        len(new) == len(old)
        and (
            list(map(id, new)) == list(map(id, old))
            or all(
                a is b or (type(a) is type(b) in values.SCALARS and a == b)
                for a, b in zip(new, old, strict=True)
            )
        )
        for new, old in zip(now, before, strict=True)
    )


def frames_of_tests() -> Iterator[FrameType]:
    """From the innermost outward."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename in errors.sources:
            yield frame
        frame = frame.f_back
