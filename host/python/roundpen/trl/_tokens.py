"""The token ids of an episode. Later turns append to the ids that were sampled, since tokenising the
history again could give other ids than the model sampled.
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from roundpen._values import Error, Json, Observation, Reply

# Stands in for a reply, to find what the template writes after one.
_PLACEHOLDER = "placeholder"


@dataclass
class Tokens:
    """One episode, as TRL trains on it. The lists from `completion` to `candidates` have one length."""

    prompt: list[int] = field(default_factory=list)
    completion: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    logprobs: list[float | None] = field(default_factory=list)
    candidates: list[list[int]] = field(default_factory=list)
    tools: list[Json] = field(default_factory=list)

    def add(
        self,
        shown: list[int],
        sampled: list[int],
        logprobs: Sequence[float | None] | None,
        candidates: Sequence[list[int]] | None,
    ) -> None:
        """A turn joins only with its reply, so a completion ends with what the model wrote."""
        if not self.prompt:
            self.prompt, shown = shown, []
        self.completion += shown + sampled
        self.mask += [0] * len(shown) + [1] * len(sampled)
        self.logprobs += [0.0] * len(shown)
        self.logprobs += logprobs[: len(sampled)] if logprobs else [None] * len(sampled)
        if candidates:
            self.candidates += [[token] for token in shown] + list(candidates[: len(sampled)])


class Chat:
    """The trainer's tokenizer and chat template."""

    def __init__(self, trainer: Any) -> None:
        from trl.chat_template_utils import get_chat_template_end_of_turn_token_id as end_of_turn

        self._tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        self._options = {"chat_template": trainer.chat_template, **trainer.chat_template_kwargs}
        self.ends: list[int] = list(trainer.eos_token_ids)
        # A base model does not list the end of a turn, and TRL adds it only if the prompts are chats.
        if self._tokenizer.chat_template and (end := end_of_turn(self._tokenizer)) is not None:
            self.ends.append(end)

    def turn(self, tokens: Tokens, shown: Observation, sampling: Json) -> list[int]:
        """The ids that a turn adds. Control tokens in its messages stay text."""
        is_first = not tokens.prompt
        if not is_first and (shown.restart or (shown.tools and shown.tools != tokens.tools)):
            raise Error(
                "the environment restarts the context or changes its tools, and TRL trains on one sequence "
                "for each episode; use `roundpen train`"
            )
        tokens.tools = shown.tools or tokens.tools
        if sampling["plain"]:
            text = "".join(message["content"] for message in shown.messages)
            return list(self._tokenizer.encode(text, add_special_tokens=is_first, split_special_tokens=True))
        if is_first:
            ids = self._render(shown.messages, shown.tools, sampling)
            if shown.tools and ids == self._render(shown.messages, [], sampling):
                raise Error("the environment has tools, and the chat template shows none; use one that does")
            return ids

        before = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _PLACEHOLDER}]
        ids = self._render(before + shown.messages, [], sampling)
        cut = self._length_until(ids, [_PLACEHOLDER])
        if cut is None:
            raise Error("the chat template leaves earlier replies out; give the tokenizer another")
        # The end of the turn is there already if the model has sampled it.
        last, added = tokens.completion[-1], ids[cut:]
        return added[1:] if last in self.ends and added[:1] == [last] else added

    def opens_thinking(self, prompt: str | list[int] | list[Json]) -> bool:
        """Whether a prompt, as text, ids or messages, ends in `<think>`."""
        if not isinstance(prompt, str):
            ids: Any = self._render(prompt, [], {}) if isinstance(prompt[0], dict) else prompt
            prompt = self._decode(ids[-16:])
        return prompt.rstrip().endswith("<think>")

    def reply(
        self, shown: list[int], sampled: list[int], budget: int, stops: list[str]
    ) -> tuple[list[int], Reply]:
        """Truncates the ids sampled in a batch to this episode's budget and stop strings."""
        end = next((at + 1 for at, token in enumerate(sampled) if token in self.ends), budget)
        sampled = sampled[: min(end, budget)]
        stopped = self._length_until(sampled, stops)
        sampled = sampled[:stopped]
        ended = sampled[-1] in self.ends
        text = self._decode(sampled[:-1] if ended else sampled)
        cut_off, opened = not ended and stopped is None, bool(shown) and self.opens_thinking(shown)
        return sampled, Reply(text, tokens=len(sampled), cut_off=cut_off, starts_thinking=opened)

    def _render(self, messages: list[Json], tools: list[Json], sampling: Json) -> list[int]:
        thinking = {} if sampling.get("thinking") is None else {"enable_thinking": sampling["thinking"]}
        ids = self._tokenizer.apply_chat_template(
            messages,
            tools=tools or None,
            add_generation_prompt=True,
            return_dict=False,
            sanitize_control_tokens=True,
            **self._options | thinking,
        )
        return list(ids)

    def _length_until(self, ids: list[int], texts: list[str]) -> int | None:
        """How many ids it takes for one of the texts to appear."""

        def appears(length: int) -> bool:
            written = self._decode(ids[:length])
            return any(text in written for text in texts)

        return bisect.bisect_left(range(len(ids)), True, key=appears) if texts and appears(len(ids)) else None

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))
