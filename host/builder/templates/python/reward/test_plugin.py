from plugin import exact
from roundpen_sdk import Reply


def test_only_the_answer_itself_is_paid():
    assert exact(Reply(" paris\n"), answer="Paris")
    assert exact(Reply("42"), answer=42)
    assert not exact(Reply("Paris or Rome"), answer="Paris")


def test_letter_case_can_count():
    assert not exact(Reply("paris"), answer="Paris", ignore_case=False)
