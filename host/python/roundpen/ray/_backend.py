"""Dispatches rows and episodes to workers, and retries on another when one is lost."""

import asyncio
import itertools
import math
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from roundpen._episode import failed_state
from roundpen._values import Json, failed
from roundpen.ray._workers import PluginBundle, WorkerGroup, WorkerHandle, WorkerLost

_TRIES = 4
_MAX_BATCH = 64
_numbers = itertools.count()


class RayBackend:
    """One reward or environment on a worker group. `submit` runs a coroutine on the group's loop."""

    def __init__(
        self,
        workers: WorkerGroup,
        bundle: PluginBundle,
        submit: Callable[[Coroutine[Any, Any, Any]], Future[Any]],
    ) -> None:
        self.workers, self.bundle, self.submit = workers, bundle, submit

    async def check(self) -> None:
        """Loads it on the workers that are there, so that a mistake shows at once."""
        loads = [worker.load(self.bundle) for worker in await self.workers.ready()]
        # All are waited for, so that none fails after the user has fixed the cause.
        for error in await asyncio.gather(*loads, return_exceptions=True):
            if error is not None and not isinstance(error, WorkerLost):
                raise error

    def score(self, rows: list[str]) -> Future[list[Json]]:
        return self.submit(self._score(rows))

    def session(self, reset_options: str) -> "_Session":
        return _Session(self, reset_options)

    async def _score(self, rows: list[str]) -> list[Json]:
        size = max(1, min(_MAX_BATCH, math.ceil(len(rows) / (8 * self.workers.size))))
        batches = deque((range(len(rows))[at : at + size], 1) for at in range(0, len(rows), size))
        verdicts: dict[int, Json] = {}

        async def work() -> None:
            while batches:
                batch, tries = batches.popleft()
                try:
                    async with self.workers.for_batch() as worker:
                        graded = await worker.call("score", self.bundle, [rows[at] for at in batch])
                    verdicts.update(zip(batch, graded, strict=True))
                except WorkerLost as lost:
                    if tries == _TRIES:
                        verdicts.update((at, failed(_gave_up(lost))) for at in batch)
                    else:
                        # One by one, so that a row which ends its worker takes few others with it.
                        batches.extend((range(at, at + 1), tries + 1) for at in batch)

        tasks = [asyncio.create_task(work()) for _ in range(min(len(batches), 2 * self.workers.size))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return [verdicts[at] for at in range(len(rows))]


class _Session:
    """It stays with one worker. If that is lost, another replays its actions."""

    def __init__(self, spread: RayBackend, reset_options: str) -> None:
        self._backend, self._reset_options, self._number = spread, reset_options, next(_numbers)
        self._worker: WorkerHandle | None = None

    def advance(self, actions: list[Json]) -> Future[dict[int, Json]]:
        return self._backend.submit(self._advance(actions))

    async def _advance(self, actions: list[Json]) -> dict[int, Json]:
        bundle = self._backend.bundle
        for tries in itertools.count(1):
            reset_options = None
            if self._worker is None or self._worker.is_lost:
                self._worker = min(await self._backend.workers.ready(), key=lambda worker: worker.episodes)
                self._worker.episodes += 1
                reset_options = self._reset_options
            try:
                states: dict[int, Json] = await self._worker.call(
                    "advance", bundle, self._number, reset_options, actions
                )
                return states
            except WorkerLost as lost:
                why = _gave_up(lost)
            if tries == _TRIES:
                break
        return {len(actions): failed_state(why)}

    def __del__(self) -> None:
        if self._worker is not None:
            # The pool may be closed.
            with suppress(Exception):
                self._backend.submit(_forget(self._worker, self._number))


async def _forget(worker: WorkerHandle, number: int) -> None:
    worker.episodes -= 1
    if not worker.is_lost:
        worker.actor.forget.remote(number)


def _gave_up(lost: WorkerLost) -> str:
    return f"{_TRIES} workers were lost while they had it; the last: {lost}"
