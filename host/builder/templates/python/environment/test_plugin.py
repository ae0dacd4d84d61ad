from plugin import Guess
from roundpen_sdk.testing import play


def test_hints_lead_to_the_number():
    game = play(Guess, {"secret": 7}, ["5", "8", "It is 7."])
    assert [message["content"] for message in game.messages[2::2]] == ["Higher.", "Lower."]
    assert game.done
    assert game.reward == 0.8
