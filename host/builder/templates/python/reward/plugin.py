"""Pays for a reply that is exactly the answer"""

import roundpen_sdk as rp


# `answer` is a column of the task. The parameters after `*` are settings.
@rp.reward
def exact(reply: rp.Reply, answer: str | float, *, ignore_case: bool = True) -> bool:
    given, wanted = reply.answer.strip(), str(answer).strip()
    return given.lower() == wanted.lower() if ignore_case else given == wanted
