"""A reward's or an environment's plugins, which can be loaded again in any process."""

import functools
import json
import os
from concurrent.futures import Future
from typing import Protocol

from roundpen import _native
from roundpen._host import host, submit, then, wait
from roundpen._json import dumps
from roundpen._values import Json


class Session(Protocol):
    """An open episode."""

    def advance(self, actions: list[Json]) -> Future[dict[int, Json]]:
        """Plays the episode's actions that it has not played yet.

        Returns the states that it has passed through, by the number of actions before each.
        """


class Backend(Protocol):
    """Where plugins run: in this process, or on a cluster."""

    def score(self, rows: list[str]) -> Future[list[Json]]: ...

    def session(self, reset_options: str) -> Session: ...


def load(**request: object) -> _native.Plugins:
    loaded: _native.Plugins = wait(submit(host().load, dumps(request, "the settings")))
    return loaded


@functools.lru_cache(maxsize=32)
def _load_again(_process: int, tables: str, copies: str, tasks: bool) -> _native.Plugins:
    """A pool of processes unpickles its arguments for every call."""
    return load(tables=json.loads(tables), shown="the settings", copies=copies, tasks=tasks)


class Plugins:
    """Its pickle holds the resolved settings, with each plugin's digest."""

    def __init__(self, loaded: _native.Plugins, *, tasks: bool = False) -> None:
        about = json.loads(loaded.about)
        self.tables: Json = about["tables"]
        self.copies: str = about["copies"]
        self._loaded: tuple[int, bool, _native.Plugins] | None = (os.getpid(), tasks, loaded)

    def __getstate__(self) -> Json:
        return {"tables": self.tables, "copies": self.copies, "_loaded": None}

    def native(self, *, tasks: bool = False) -> _native.Plugins:
        """A copy reads no data until its `tasks` are asked for, since an episode brings its own."""
        known, process = self._loaded, os.getpid()
        if known is None or known[0] != process or (tasks and not known[1]):
            loaded = _load_again(process, json.dumps(self.tables), self.copies, tasks)
            known = self._loaded = (process, tasks, loaded)
        return known[2]

    @property
    def leases(self) -> bool:
        """Whether an episode needs a machine to itself."""
        services = self.tables.get("service", {}).values()
        return any(table["lease"] is not False and not table["with"] for table in services)

    def sampling(self, of_turn: Json) -> Json:
        """The run's `sampling` with a turn's changes."""
        of_run: Json = self.tables["sampling"]
        return of_run | of_turn | {"stop": of_run["stop"] + of_turn.get("stop", [])}

    def score(self, rows: list[str]) -> Future[list[Json]]:
        return then(submit(self.native().score, rows), json.loads)

    def session(self, reset_options: str) -> Session:
        return _LocalSession(self.native().session(reset_options))


class _LocalSession:
    def __init__(self, native: _native.Session) -> None:
        self._native, self._states = native, 0

    def advance(self, actions: list[Json]) -> Future[dict[int, Json]]:
        first, self._states = self._states, len(actions) + 1
        states = submit(self._native.advance, dumps(actions[max(first - 1, 0) :], "the reply"))
        return then(states, lambda text: dict(enumerate(json.loads(text), first)))
