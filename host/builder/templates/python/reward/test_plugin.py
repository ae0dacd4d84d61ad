from plugin import exact


def test_only_the_answer_itself_is_paid():
    assert exact(" paris\n", answer="Paris")
    assert exact("42", answer=42)
    assert not exact("Paris or Rome", answer="Paris")


def test_letter_case_can_count():
    assert not exact("paris", answer="Paris", ignore_case=False)
