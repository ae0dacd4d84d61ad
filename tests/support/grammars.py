"""A grammar whose masks can be worked out without a parser."""

import re
from collections.abc import Callable
from pathlib import Path

from transformers import AutoTokenizer

from support.models import CONTROL_TOKENS

END_TOKENS = [0, *range(380, 420)]
# Forced text, few tokens, many tokens, and the choice of ending.
MASKED = r"A:[0-2]=[a-z]+;[\x00-\x7f]*"


def masks(model: Path) -> Callable[[list[int]], list[int]]:
    """The tokens that `MASKED` allows after each text."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    texts = {token: tokenizer.decode([token]) for token in range(len(CONTROL_TOKENS), END_TOKENS[1])}
    start = re.compile(r"A(:([0-2](=([a-z]+(;[\x00-\x7f]*)?)?)?)?)?")

    def allowed(written: list[int]) -> list[int]:
        text = "".join(texts[token] for token in written)
        going_on = [token for token, more in texts.items() if start.fullmatch(text + more)]
        return going_on + (END_TOKENS if re.fullmatch(MASKED, text) else [])

    return allowed
