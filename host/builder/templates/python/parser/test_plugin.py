import pytest
from plugin import tagged
from roundpen_sdk import ParseError


def test_the_last_answer_counts():
    assert tagged("<answer>1</answer> or <answer>2</answer>") == {"answer": "2"}


def test_a_reply_without_the_tag_gets_feedback():
    with pytest.raises(ParseError, match="<final>"):
        tagged("<answer>2</answer>", tag="final")
