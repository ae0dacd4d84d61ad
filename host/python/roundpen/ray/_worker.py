"""The actor that runs plugins on a node."""

import asyncio
import json
import os
import socket
import tempfile
from pathlib import Path
from typing import Any

from roundpen import __version__
from roundpen._plugins import Plugins, Session, load
from roundpen._values import Error, Json


class Worker:
    """Plugins are known by their resolved settings' digest, and episodes by a number."""

    def __init__(self, cores: int) -> None:
        os.environ["ROUNDPEN_CORES"] = str(cores)
        self._components: dict[str, bytes] = {}
        self._plugins: dict[str, Plugins] = {}
        self._sessions: dict[int, Session] = {}

    async def version(self) -> str:
        return __version__

    async def live(self) -> None:
        """Never returns, so the call fails as soon as the worker is gone."""
        await asyncio.Event().wait()

    async def load(self, key: str, tables: str, components: dict[str, Any]) -> None:
        """`components` holds references by digest, of which only the new ones are fetched."""
        for digest, reference in components.items():
            if digest not in self._components:
                self._components[digest] = await reference
        with tempfile.TemporaryDirectory() as copies:
            for digest in components:
                Path(copies, f"{digest}.wasm").write_bytes(self._components[digest])
            try:
                loaded = await asyncio.to_thread(
                    load, tables=json.loads(tables), shown="the settings", copies=copies
                )
            except Error as error:
                raise Error(
                    f"on the node {socket.gethostname()}: {error}. Only plugins are shipped: granted folders "
                    "and packages must be at the same path on every node, and a `key_env` set there"
                ) from None
        self._plugins[key] = Plugins(loaded)

    async def score(self, key: str, rows: list[str]) -> list[Json]:
        return await asyncio.wrap_future(self._plugins[key].score(rows))

    async def advance(
        self, key: str, number: int, reset_options: str | None, actions: list[Json]
    ) -> dict[int, Json]:
        """With `reset_options`, the episode starts again."""
        if reset_options is not None:
            self._sessions[number] = self._plugins[key].session(reset_options)
        return await asyncio.wrap_future(self._sessions[number].advance(actions))

    async def forget(self, number: int) -> None:
        self._sessions.pop(number, None)
