"""Gives rows and episodes to workers, and to others when those are lost."""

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
from roundpen.ray._crew import Crew, Lost, Member, Shipment

_TRIES = 4
_MAX_BATCH = 64
_numbers = itertools.count()


class Spread:
    """One reward or environment on a crew. `submit` runs a coroutine on the crew's loop."""

    def __init__(
        self, crew: Crew, shipment: Shipment, submit: Callable[[Coroutine[Any, Any, Any]], Future[Any]]
    ) -> None:
        self.crew, self.shipment, self.submit = crew, shipment, submit

    async def check(self) -> None:
        """Loads it on the workers that are there, so that a mistake shows at once."""
        loads = [member.load(self.shipment) for member in await self.crew.members()]
        # All are waited for, so that none fails after the user has put it right.
        for error in await asyncio.gather(*loads, return_exceptions=True):
            if error is not None and not isinstance(error, Lost):
                raise error

    def score(self, rows: list[str]) -> Future[list[Json]]:
        return self.submit(self._score(rows))

    def session(self, opening: str) -> "_Session":
        return _Session(self, opening)

    async def _score(self, rows: list[str]) -> list[Json]:
        size = max(1, min(_MAX_BATCH, math.ceil(len(rows) / (8 * self.crew.size))))
        batches = deque((range(len(rows))[at : at + size], 1) for at in range(0, len(rows), size))
        verdicts: dict[int, Json] = {}

        async def work() -> None:
            while batches:
                batch, tries = batches.popleft()
                try:
                    async with self.crew.for_batch() as member:
                        graded = await member.call("score", self.shipment, [rows[at] for at in batch])
                    verdicts.update(zip(batch, graded, strict=True))
                except Lost as lost:
                    if tries == _TRIES:
                        verdicts.update((at, failed(_gave_up(lost))) for at in batch)
                    else:
                        # One by one, so that a row which ends its worker takes few others with it.
                        batches.extend((range(at, at + 1), tries + 1) for at in batch)

        tasks = [asyncio.create_task(work()) for _ in range(min(len(batches), 2 * self.crew.size))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return [verdicts[at] for at in range(len(rows))]


class _Session:
    """It stays with one worker. If that is lost, another plays its moves again."""

    def __init__(self, spread: Spread, opening: str) -> None:
        self._spread, self._opening, self._number = spread, opening, next(_numbers)
        self._member: Member | None = None

    def advance(self, moves: list[Json]) -> Future[dict[int, Json]]:
        return self._spread.submit(self._advance(moves))

    async def _advance(self, moves: list[Json]) -> dict[int, Json]:
        shipment = self._spread.shipment
        for tries in itertools.count(1):
            opening = None
            if self._member is None or self._member.is_lost:
                self._member = min(await self._spread.crew.members(), key=lambda member: member.episodes)
                self._member.episodes += 1
                opening = self._opening
            try:
                states: dict[int, Json] = await self._member.call(
                    "advance", shipment, self._number, opening, moves
                )
                return states
            except Lost as lost:
                why = _gave_up(lost)
            if tries == _TRIES:
                break
        return {len(moves): failed_state(why)}

    def __del__(self) -> None:
        if self._member is not None:
            # The pool may be closed.
            with suppress(Exception):
                self._spread.submit(_forget(self._member, self._number))


async def _forget(member: Member, number: int) -> None:
    member.episodes -= 1
    if not member.is_lost:
        member.actor.forget.remote(number)


def _gave_up(lost: Lost) -> str:
    return f"{_TRIES} workers were lost while they had it; the last: {lost}"
