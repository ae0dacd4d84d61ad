"""Finds the answer between tags"""

import roundpen_sdk as rp


# The parameters after the first are settings.
@rp.parser(parse_answer=True)
def tagged(text: str, tag: str = "answer") -> dict[str, str]:
    _, opened, answer = text.rpartition(f"</{tag}>")[0].rpartition(f"<{tag}>")
    if not opened:
        raise rp.ParseError(f"Put your answer between <{tag}> and </{tag}>.")
    return {"answer": answer.strip()}
