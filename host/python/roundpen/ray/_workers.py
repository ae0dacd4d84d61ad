"""Keeps a number of workers alive, and lends them out. All of it runs on one event loop."""

import asyncio
import hashlib
import json
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from roundpen import __version__
from roundpen._host import log
from roundpen._plugins import Plugins
from roundpen._values import Error, Json
from roundpen.ray._worker import Worker

# A worker queues only one more batch, so that work goes to the faster ones.
_BATCHES_PER_WORKER = 2
_STARTS = 3
# Each open episode may have a call under way.
_CALLS_PER_WORKER = 10_000


class WorkerLost(Exception):
    """The worker is gone, and another may do its work."""


@dataclass(frozen=True)
class PluginBundle:
    """What a worker needs to load a reward or an environment."""

    key: str
    tables: str
    components: dict[str, Any]


@dataclass(eq=False)
class WorkerHandle:
    """A worker that has answered."""

    actor: Any
    batches: int = 0
    episodes: int = 0
    is_lost: bool = False
    loads: dict[str, asyncio.Future[Any]] = field(default_factory=dict)

    async def call(self, method: str, bundle: PluginBundle, *arguments: Any) -> Any:
        await self.load(bundle)
        return await self._remote(method, bundle.key, *arguments)

    async def load(self, bundle: PluginBundle) -> None:
        key = bundle.key
        if key not in self.loads:
            self.loads[key] = asyncio.ensure_future(
                self._remote("load", key, bundle.tables, bundle.components)
            )
        try:
            await asyncio.shield(self.loads[key])
        except Error:
            # The user may fix the cause, and try again.
            self.loads.pop(key, None)
            raise

    def end(self) -> None:
        """Kills the actor, since one that is only unreachable would keep its CPU."""
        self.is_lost = True
        if ray.is_initialized():
            ray.kill(self.actor)

    async def _remote(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self.actor, method).remote(*arguments)
        except RayTaskError as error:
            raise Error(str(error.cause if isinstance(error.cause, Error) else error)) from None
        except RayError as error:
            self.end()
            raise WorkerLost(str(error).splitlines()[0]) from None


class WorkerGroup:
    def __init__(self, size: int, timeout: float, options: Json) -> None:
        self.size, self._timeout = size, timeout
        self._cores = max(1, math.ceil(options["num_cpus"]))
        self._actor_class: Any = ray.remote(Worker).options(**options, max_concurrency=_CALLS_PER_WORKER)
        self._handles: list[WorkerHandle] = []
        self._supervisors: list[asyncio.Task[None]] = []
        self._changed = asyncio.Condition()
        self._stored: dict[str, Any] = {}
        self._problem = ""
        self._given_up = 0

    def bundle(self, plugins: Plugins) -> PluginBundle:
        """Puts each component into the object store, unless one with its digest is there."""
        components = plugins.native().components()
        for digest, component in components.items():
            if digest not in self._stored:
                self._stored[digest] = ray.put(component)
        tables = json.dumps(plugins.tables)
        key = hashlib.sha256(tables.encode()).hexdigest()
        return PluginBundle(key, tables, {digest: self._stored[digest] for digest in components})

    async def start(self) -> None:
        self._supervisors = [asyncio.create_task(self._supervise()) for _ in range(self.size)]
        await self.ready()

    async def _supervise(self) -> None:
        failures = 0
        # After `ray.shutdown`, making an actor would start a new cluster.
        while failures < _STARTS and ray.is_initialized():
            worker = WorkerHandle(self._actor_class.remote(self._cores))
            try:
                failures += 1
                if (version := await worker.actor.version.remote()) != __version__:
                    self._problem = f"a node has roundpen {version}, and this one {__version__}"
                    break
                failures = 0
                self._handles.append(worker)
                await self._notify()
                await worker.actor.live.remote()
            except RayError as error:
                self._problem = str(error)
                log.warning("a worker on Ray is gone: %s", self._problem.splitlines()[0])
            finally:
                worker.end()
                self._handles = [other for other in self._handles if other is not worker]
            await self._notify()
        log.warning("a worker on Ray is not started again: %s", self._problem)
        self._given_up += 1
        await self._notify()

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    def _alive(self) -> list[WorkerHandle]:
        return [worker for worker in self._handles if not worker.is_lost]

    async def ready(self) -> list[WorkerHandle]:
        """The live workers. Waits until there is at least one."""

        async def settled() -> None:
            async with self._changed:
                await self._changed.wait_for(lambda: self._alive() or self._given_up == self.size)

        while not self._alive():
            if self._given_up == self.size:
                raise Error(f"no worker can be started; install this wheel on every node.\n{self._problem}")
            try:
                await asyncio.wait_for(settled(), self._timeout)
            except TimeoutError:
                raise Error(
                    f"Ray has started no worker in {self._timeout:g} s; free the resources that the pool "
                    "asks for, or raise `timeout`"
                ) from None
        return self._alive()

    @asynccontextmanager
    async def for_batch(self) -> AsyncIterator[WorkerHandle]:
        def has_room() -> bool:
            return min((worker.batches for worker in self._alive()), default=0) < _BATCHES_PER_WORKER

        while (worker := min(await self.ready(), key=lambda it: it.batches)).batches >= _BATCHES_PER_WORKER:
            async with self._changed:
                await self._changed.wait_for(has_room)
        worker.batches += 1
        try:
            yield worker
        finally:
            worker.batches -= 1
            await self._notify()
