"""Sandboxed code, rewards and environments.

`roundpen.trl`, `roundpen.verl` and `roundpen.ray` connect them to those libraries.
"""

from roundpen._env import Env
from roundpen._episode import Episode
from roundpen._native import VERSION as __version__
from roundpen._native import fetch
from roundpen._program import run, run_async
from roundpen._reward import Reward
from roundpen._values import Error, Observation, Reply, Run, Verdict

__all__ = [
    "Env",
    "Episode",
    "Error",
    "Observation",
    "Reply",
    "Reward",
    "Run",
    "Verdict",
    "__version__",
    "fetch",
    "run",
    "run_async",
]

# Tracebacks and `help` then show the names that are to be used.
for _public in (Env, Episode, Error, Observation, Reply, Reward, Run, Verdict, run, run_async):
    _public.__module__ = __name__
