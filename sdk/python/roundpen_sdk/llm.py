"""Models that the run file grants, by name. A native test has none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict, Unpack

from . import _host
from ._episode import Message, as_turn

Prompt = str | Sequence[str | Message]


class Sampling(TypedDict, total=False):
    max_new_tokens: int
    temperature: float
    thinking: bool
    stop: list[str]


@dataclass(frozen=True)
class Call:
    """A call that is under way."""

    _number: int

    def wait(self) -> Message:
        """The model's reply. Beside its `content` it has `finish`, which is `stop` or `length`, `tokens`, and
        `reply_parts` with the `thinking` and the `answer` if it has thought."""
        return _host.require("a model").wait(self._number)


def start(model: str, prompt: Prompt, **sampling: Unpack[Sampling]) -> Call:
    """Starts a call. Several run concurrently until they are waited for."""
    return Call(_host.require("a model").start(model, as_turn(prompt, "prompt").messages, dict(sampling)))


def ask(model: str, prompt: Prompt, **sampling: Unpack[Sampling]) -> str:
    """A model's answer, without its thinking."""
    reply = start(model, prompt, **sampling).wait()
    return str(reply.get("reply_parts", {}).get("answer", reply["content"]))
