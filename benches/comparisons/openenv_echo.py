"""The environment of tests/guests/echo, on OpenEnv's own server."""

from typing import Any

from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

TURNS = 10


class Reply(Action):  # type: ignore[misc]
    reply: str


class Echoed(Observation):  # type: ignore[misc]
    text: str


class Echo(Environment):  # type: ignore[misc]
    """As OpenEnv's template has it."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    replies = 0

    def reset(self, seed: int | None = None, episode_id: str | None = None, **_: Any) -> Echoed:
        self.replies = 0
        return Echoed(text="Go.")

    def step(self, action: Reply, timeout_s: float | None = None, **_: Any) -> Echoed:
        self.replies += 1
        return Echoed(text=action.reply, reward=len(action.reply), done=self.replies == TURNS)

    @property
    def state(self) -> State:
        return State(step_count=self.replies)


class AsyncEcho(Echo):
    """Saves the server a thread per call. Only suits an environment that never computes for long."""

    async def reset_async(self, seed: int | None = None, episode_id: str | None = None, **_: Any) -> Echoed:
        return self.reset()

    async def step_async(self, action: Reply, timeout_s: float | None = None, **_: Any) -> Echoed:
        return self.step(action)


plain = create_fastapi_app(Echo, Reply, Echoed, max_concurrent_envs=2048)
asynchronous = create_fastapi_app(AsyncEcho, Reply, Echoed, max_concurrent_envs=2048)
