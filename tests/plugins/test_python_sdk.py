"""The Python SDK, natively."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest
import roundpen_sdk as rp
from roundpen_sdk.testing import call, play, score

if TYPE_CHECKING:
    from collections.abc import Sized


@rp.reward
def counted(state: Count, names: dict[int, str], extra: Sized = (), *, bonus: float = 0) -> float:
    return bonus + (names[state.count] == "two") / 2


@dataclass
class Count:
    count: int


class Counter(rp.Environment):
    def reset(self) -> str:
        self.count = 0
        return "Count."

    def close(self) -> Count:
        return Count(self.count)

    @rp.tool
    def add(self, amount: int) -> int:
        self.count += amount
        return self.count

    @staticmethod
    @rp.tool
    def fail() -> None:
        raise ValueError("no")


def test_hints_shape_the_state_the_columns_and_the_arguments():
    game = play(Counter, {"names": {"2": "two"}}, [call("add", amount=2.0), call("fail"), "Done."])
    assert [it["content"] for it in game.messages if it["role"] == "tool"] == ["2", "error: no"]
    assert score(counted, game, bonus=0.25).value == 0.75


def test_a_test_is_told_what_the_host_would_refuse():
    game = play(Counter, {"names": {"0": "two"}}, ["Done."])
    with pytest.raises(ValueError, match="range"):
        score(counted, game, bonus=1)
    with pytest.raises(TypeError, match="column"):
        score(counted, game, extra=[])
    with pytest.raises(rp.TaskError, match="names"):
        score(counted, "reply", {})


def test_a_turn_has_a_grammar_of_its_own_or_none():
    class Picky(rp.Environment):
        def reset(self):
            return rp.Turn(*self.context.models, grammar={"regex": "[ab]"})

        def step(self, reply):
            return rp.Turn("Why?", grammar=False)

    game = play(Picky, {}, ["a"], context=rp.Context(models=["judge"]))
    assert game.messages[0]["content"] == "judge"
    assert (game.turns[0][0].grammar, game.last.grammar) == ({"regex": "[ab]"}, False)


@pytest.mark.parametrize("grammar", ["[ab]", {"regexp": "a"}, {"regex": "a", "lark": "b"}, {}, True])
def test_a_grammar_of_another_shape_is_refused(grammar):
    with pytest.raises(TypeError, match="`json_schema`"):
        rp.Turn("Go.", grammar=grammar)
    with pytest.raises(TypeError, match="`json_schema`"):
        rp.parser(grammar=grammar)(lambda text: text)
