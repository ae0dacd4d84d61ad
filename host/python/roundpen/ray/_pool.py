"""The pool of workers, as its user sees it."""

import asyncio
import copy
import os
import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import ray

from roundpen._env import Env
from roundpen._host import wait
from roundpen._reward import Reward
from roundpen._values import Error
from roundpen.ray._backend import RayBackend
from roundpen.ray._workers import WorkerGroup

T = TypeVar("T")
S = TypeVar("S", bound=Reward | Env)


class Pool:
    """Workers on the cluster that `ray.init` has joined. One that dies is replaced, and its work done again.

    By default there are as many `workers` as the free CPUs allow. `timeout` bounds, in seconds, a
    wait with no worker at all. The other arguments are Ray's options for each actor, such as
    `num_cpus` (1) and `resources`.
    """

    def __init__(self, workers: int | None = None, *, timeout: float = 300, **options: Any) -> None:
        if not ray.is_initialized():
            raise Error("Ray is not running in this process; call ray.init() first")
        options = {"num_cpus": 1, "scheduling_strategy": "SPREAD"} | options
        if workers is None:
            workers = max(1, int(ray.available_resources().get("CPU", 0) / (options["num_cpus"] or 1)))
        if not isinstance(workers, int) or workers < 1:
            raise Error(f"`workers` is {workers!r}; give a whole number above 0")
        self._workers, self._process = WorkerGroup(workers, timeout, options), os.getpid()
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, name="roundpen-ray", daemon=True)
        thread.start()
        self._close = weakref.finalize(self, _close, self._loop, thread, self._process)
        try:
            wait(self._submit(self._workers.start()))
        except BaseException:
            self.close()
            raise

    def spread(self, scorer: S) -> S:
        """The same reward or environment, but with its scoring and its episodes on the workers.

        Its tasks are still read here, and each row travels with its work.
        """
        if not isinstance(scorer, Reward | Env):
            raise TypeError(f"give a roundpen.Reward or Env, such as roundpen.Reward('math'), not {scorer!r}")
        if scorer._plugins.leases:
            raise Error(
                f"two workers could lease one machine of `{scorer.name}`; "
                "use it without a pool, or set `lease` to false"
            )
        self._check_open()
        backend = RayBackend(self._workers, self._workers.bundle(scorer._plugins), self._submit)
        wait(self._submit(backend.check()))
        spread = copy.copy(scorer)
        spread._cluster = backend
        return spread

    def close(self) -> None:
        """Ends the workers. Work that is under way is cancelled."""
        self._close()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a Pool belongs to the process that made it; pickle the Reward or Env instead")

    def _check_open(self) -> None:
        if not (self._close.alive and self._process == os.getpid() and ray.is_initialized()):
            raise Error("the pool is closed, or is another process's; make a new one, and `spread` again")

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        try:
            self._check_open()
        except Error:
            work.close()
            raise
        return asyncio.run_coroutine_threadsafe(work, self._loop)


def _close(loop: asyncio.AbstractEventLoop, thread: threading.Thread, process: int) -> None:
    """The loop stays open, since Ray's threads still report the workers' ends to it."""
    if process == os.getpid():
        cancelled = asyncio.run_coroutine_threadsafe(_cancel_others(), loop)
        cancelled.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
        # The last reference to a pool may be dropped on its own thread.
        if thread is not threading.current_thread():
            thread.join()


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
