"""asyncio without sockets, and `await` across the two instances of a check."""

import functools
import importlib
from collections.abc import Awaitable
from time import sleep
from typing import Any

# How soon a task that waits for the other instance looks again, in seconds.
POLL_INTERVAL = 0.005


class Selector:
    def select(self, timeout: float | None) -> list[Any]:
        if timeout is None:
            raise RuntimeError("every task is waiting, and nothing can wake one")
        if timeout:
            sleep(timeout)
        return []


def install(asyncio: Any) -> None:
    """Runs when asyncio is imported, which is too slow to do for every program."""

    class EventLoop(asyncio.BaseEventLoop):  # type: ignore[misc]
        _selector = Selector()

        def _process_events(self, events: list[Any]) -> None:
            pass

        def _write_to_self(self) -> None:
            pass

    asyncio.EventLoop = asyncio.SelectorEventLoop = EventLoop
    asyncio.unix_events._UnixDefaultEventLoopPolicy._loop_factory = EventLoop


def load() -> Any:
    return importlib.import_module("asyncio")


@functools.cache
def own_loop() -> Any:
    loop = load().new_event_loop()
    load().set_event_loop(loop)
    return loop


class Running:
    """A task that the other instance may only poll or cancel."""

    def __init__(self, task: Any) -> None:
        self._task = task


def spawn(awaitable: Awaitable[Any]) -> Running:
    async def run() -> Any:
        return await awaitable

    return Running((load()._get_running_loop() or own_loop()).create_task(run()))


def poll(running: Running) -> tuple[bool, Any]:
    """Whether it is done, and its result or else how long to wait."""
    task = running._task
    loop = task.get_loop()
    if not loop.is_running():
        loop.stop()
        loop.run_forever()
    if task.done():
        return True, task.result()
    timers = [timer.when() - loop.time() for timer in loop._scheduled[:1]]
    return False, 0 if loop._ready else min([POLL_INTERVAL, *timers])


def cancel(running: Running) -> None:
    running._task.cancel()


async def await_remote(handle: Any) -> Any:
    """Polls, so that tasks of both instances interleave as they would in one loop."""
    request = handle._roundpen_request
    running = request("spawn", handle)
    while True:
        done, value = request("poll", running)
        if done:
            return value
        try:
            await load().sleep(min(value, POLL_INTERVAL))
        except load().CancelledError:
            request("cancel", running)
            raise
