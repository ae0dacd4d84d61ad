"""Completions a second of a Rust reward through `roundpen score`, which gives each a fresh instance."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

from comparisons.measure import CORES, Options, cost, ratios, seconds, show
from support.binary import BINARY, write_rows

ROWS = 100_000


def compare(options: Options) -> None:
    letters = random.Random(1)
    texts = ["".join(letters.choices("abcdefgh ", k=30)).strip() for _ in range(ROWS)]
    rows = [
        {"text": text, "target": text[::-1], "completion": text[:: (-1, 1)[at % 2]]}
        for at, text in enumerate(texts)
    ]
    command = [BINARY, "score", "--reward", "reverse-text", write_rows(options.folder / "rows.jsonl", rows)]
    rewards = [json.loads(line)["reward"] for line in cost(*command).output.splitlines()]
    if len(rewards) != ROWS or set(rewards[::2]) != {1} or 1 in rewards[1::2]:
        raise SystemExit("the reward gave wrong verdicts")

    def two_processes() -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda core: cost(*command, cores=[core]), CORES[:2]))

    found = [
        (
            ROWS / cost(*command, cores=CORES[:1]).seconds,
            ROWS / cost(*command, cores=CORES[:2]).seconds,
            len(CORES[:2]) * ROWS / seconds(two_processes),
        )
        for _ in range(options.rounds)
    ]
    one, two, limit = zip(*found, strict=True)
    show("completions a second on one core", one)
    show("completions a second on two cores", two)
    show("two cores over one", ratios(two, one))
    show("two processes that share nothing, over one", ratios(limit, one))
