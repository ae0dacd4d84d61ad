"""An environment: its tasks, and episodes of them."""

import asyncio
import hashlib
import json
import os
import queue
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from roundpen._episode import STOP, Episode, action_of
from roundpen._host import submit, wait
from roundpen._json import dumps
from roundpen._plugins import Plugins, load
from roundpen._program import whole_number
from roundpen._reward import Scorer, Table, each_row
from roundpen._values import Error, Json, Reply, lower_floors

# A quarter of what a sandbox holds, so that several calls of `play` fit beside each other.
MAX_OPEN_EPISODES = 512


class Env(Scorer):
    """An environment plugin with its parser and rewards.

    The other arguments are the keys of an `[[env]]` table, such as `settings`, `data` and `reward`,
    and the run file's tables `sampling`, `llm` and `service`. Its `score` plays each row as an
    episode whose one reply is the `completion`.
    """

    def __init__(
        self,
        plugin: str | os.PathLike[str],
        *,
        sampling: Table | None = None,
        llm: Mapping[str, Table] | None = None,
        service: Mapping[str, Table] | None = None,
        **table: Any,
    ) -> None:
        tables = {"env": [{"plugin": plugin, **table}], "sampling": sampling, "llm": llm, "service": service}
        # Without data of its own it may still be given tasks, so having none is no error yet.
        tasks = any(table.get(key) for key in ("data", "source", "eval", "held_out"))
        self._plugins = Plugins(load(tables=tables, shown="Env", tasks=tasks), tasks=tasks)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *overrides: str, name: str | None = None) -> "Env":
        """The environment of a run file, with overrides such as "env.0.max_turns=4".

        A file with several needs the `name` of one.
        """
        env = cls.__new__(cls)
        loaded = load(path=os.path.expanduser(path), overrides=overrides, name=name, tasks=True)
        env._plugins = Plugins(loaded, tasks=True)
        return env

    @property
    def splits(self) -> dict[str, int | None]:
        """How many tasks `train` and each eval set have. None means without end."""
        return dict(json.loads(self._plugins.native(tasks=True).about)["splits"])

    def tasks(self, split: str = "train", count: int | None = None, *, start: int = 0) -> list[Json]:
        """The rows of a split from `start` on, or at most `count` of them. "eval" is the first eval set."""
        splits = self.splits
        names = list(splits)
        if split == "eval" and split not in splits and len(names) > 1:
            split = names[1]
        if split not in splits:
            raise Error(f"env `{self.name}` has no split `{split}`; use one of `{'`, `'.join(names)}`")
        start, total = whole_number(start, "start"), splits[split]
        wanted = None if count is None else start + whole_number(count, "count")
        end = min((it for it in (total, wanted) if it is not None), default=None)
        if end is None or (count is None and end > 10**7):
            raise Error(f"env `{self.name}` makes up too many `{split}` tasks to list; give a `count`")
        native = self._plugins.native(tasks=True)
        rows: list[Json] = json.loads(wait(submit(native.tasks, names.index(split), start, end)))
        return rows

    def start(self, task: Table, *, seed: int = 0, split: str = "train") -> Episode:
        """Begins an episode of one of `tasks`, or of a row of your own. `seed` is all its randomness."""
        return wait(self._episode(task, seed, seed, split)._started())

    async def start_async(self, task: Table, *, seed: int = 0, split: str = "train") -> Episode:
        """As `start`."""
        return await asyncio.wrap_future(self._episode(task, seed, seed, split)._started())

    def play(
        self,
        tasks: Iterable[Table],
        policy: Callable[[list[Episode]], Sequence[str | Reply | None]],
        *,
        seed: int = 0,
        split: str = "train",
    ) -> list[Episode]:
        """Plays an episode of each task, side by side, and returns them back in order, all done.

        `policy` gets the episodes that wait, and returns a reply for each, or None to stop it.
        Episodes of equal tasks are a group: they share the group's seed, and differ in their own.
        """

        def actions(waiting: list[Episode]) -> list[Json]:
            replies = policy(list(waiting))
            if isinstance(replies, str) or not hasattr(replies, "__len__") or len(replies) != len(waiting):
                raise Error(f"the policy must give a list of {len(waiting)} replies, one for each episode")
            return [STOP if reply is None else action_of(reply) for reply in replies]

        return self._play(self._episodes(each_row(tasks, "tasks"), seed, split), actions)

    def _episode(self, task: Table, seed: int, group_seed: int, split: str, step: int = 1) -> Episode:
        if not isinstance(task, Mapping):
            raise TypeError(f"a task must be a dict, such as one of `tasks()`, not a {type(task).__name__}")
        seeds = {"seed": whole_number(seed, "seed"), "group_seed": group_seed}
        return Episode(self, dumps({"task": task, **seeds, "split": str(split), "step": step}, "the task"))

    def _episodes(
        self, tasks: Sequence[Table], seed: int, split: str, step: int = 1, first: int = 0
    ) -> list[Episode]:
        """`first` counts the episodes that other processes play before these."""
        seed = whole_number(seed, "seed")
        groups = (_derive(seed, step, dumps(task, "the task")) for task in tasks)
        return [
            self._episode(task, _derive(group, index), group, split, step)
            for index, (task, group) in enumerate(zip(tasks, groups, strict=True), first)
        ]

    def _play(self, episodes: list[Episode], actions: Callable[[list[Episode]], list[Json]]) -> list[Episode]:
        finished: queue.SimpleQueue[int] = queue.SimpleQueue()
        running: dict[int, Future[Episode]] = {}

        def advance(index: int, action: Json | None) -> None:
            running[index] = episodes[index]._advance(action) if action else episodes[index]._started()
            running[index].add_done_callback(lambda _: finished.put(index))

        begun = 0
        try:
            while running or begun < len(episodes):
                while begun < len(episodes) and len(running) < MAX_OPEN_EPISODES:
                    advance(begun, None)
                    begun += 1
                waiting: list[int] = []
                # An episode that waits for a leased machine starts only when another has ended.
                while running and not (waiting and self._plugins.leases and finished.empty()):
                    index = finished.get()
                    if not running.pop(index).result().done:
                        waiting.append(index)
                waiting.sort()
                chosen = actions([episodes[index] for index in waiting]) if waiting else []
                for index, action in zip(waiting, chosen, strict=True):
                    advance(index, action)
        finally:
            for future in running.values():
                future.cancel()
            # A traceback that is kept must not keep their instances and leases.
            for episode in episodes:
                episode._session = None
        ends = [episode._states[-1] for episode in episodes]
        for end, verdict in zip(ends, lower_floors([it["verdict"] for it in ends]), strict=True):
            end["verdict"] = verdict
        return episodes


def _derive(*place: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(place).encode()).digest()[:8], "little")
