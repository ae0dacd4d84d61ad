"""The sandbox of this process, and its work as futures."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from roundpen import _native
from roundpen._values import Error

T = TypeVar("T")
U = TypeVar("U")

INTERPRETER = Path(__file__).with_name("interpreter.cwasm")

log = logging.getLogger("roundpen")
_host: _native.Host | None = None
_starting = threading.Lock()


def _forget_parent() -> None:
    """The parent's threads are gone in a child, so it needs a sandbox of its own."""
    global _host, _starting
    _host, _starting = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_parent)


def host() -> _native.Host:
    global _host
    with _starting:
        if _host is None:
            made = _native.Host(INTERPRETER, _cores())
            threading.Thread(target=_deliver, args=[made], name="roundpen", daemon=True).start()
            _host = made
        return _host


def _cores() -> int | None:
    written = os.environ.get("ROUNDPEN_CORES", "").strip()
    if written and not (written.isdecimal() and 0 < int(written) <= 1024):
        raise Error(f"ROUNDPEN_CORES is `{written}`; set it to a whole number from 1 to 1024, or unset it")
    return int(written) if written else None


def _deliver(source: _native.Host) -> None:
    while True:
        # In a function of its own, so that no result is kept alive during the wait.
        _handle(*source.next_event())


def _handle(kind: str, subject: Any, value: Any) -> None:
    with suppress(InvalidStateError):
        if kind == "log":
            log.log(subject, "%s", value)
        elif kind == "done":
            subject.set_result(value)
        else:
            subject.set_exception(Error(value))


def submit(start: Callable[..., _native.TaskHandle], *arguments: object) -> Future[Any]:
    """Starts native work. Cancelling the future stops it."""
    future: Future[Any] = Future()
    job = start(future, *arguments)
    future.add_done_callback(lambda done: job.cancel() if done.cancelled() else None)
    return future


def then(first: Future[T], convert: Callable[[T], U]) -> Future[U]:
    """A future for the converted result. Cancelling either cancels the other."""
    second: Future[U] = Future()
    # Emptied afterwards, since a cycle would keep an episode's instances until the collector runs.
    unfinished = [first]

    def pass_on(done: Future[T]) -> None:
        unfinished.clear()
        with suppress(InvalidStateError):
            if done.cancelled():
                second.cancel()
                return
            try:
                result = convert(done.result())
            except Exception as error:
                second.set_exception(error)
            else:
                second.set_result(result)

    second.add_done_callback(lambda _: [future.cancel() for future in unfinished[:]])
    first.add_done_callback(pass_on)
    return second


def wait(future: Future[T]) -> T:
    """Ctrl-C ends the wait, and the work with it."""
    try:
        return future.result()
    finally:
        future.cancel()
