"""Tokens a second for 32 sequences that share nothing, compared with llama.cpp's own benchmark.

Ours is an evaluation minus one that stops at the first token, so it includes sampling and grading
the episodes. llama.cpp's benchmark does neither.
"""

import json
import random

from comparisons.measure import CORES, MODEL, Options, cost, ratios, show
from support import to_gguf
from support.binary import metrics, roundpen, write_rows, write_run_file

SEQUENCES, PROMPT, REPLY = 32, 128, 128


def our_rate(options: Options, precision: str, name: str) -> float:
    """Each digit is one token."""
    digits = random.Random(1)
    rows = [
        {"question": "".join(digits.choices("0123456789", k=PROMPT)), "answer": "7"} for _ in range(SEQUENCES)
    ]
    run_file = write_run_file(
        options.folder / "sampling.toml",
        model={"name": MODEL, "device": "cpu", "dtype": precision},
        sampling={"plain": True},
        eval={"temperature": 1},
        env=[
            {
                "plugin": "qa",
                "data": write_rows(options.folder / "rows.jsonl", rows),
                "settings": {"instruction": ""},
            }
        ],
    )

    def evaluate(tokens: int) -> tuple[float, float]:
        run = options.folder / f"{name}-{tokens}"
        roundpen("eval", run_file, f"sampling.max_new_tokens={tokens}", "--out", run)
        [line] = metrics(run)
        return SEQUENCES * line["eval/qa/completions/mean_length"], line["time/eval"]

    (few, short), (many, long) = evaluate(1), evaluate(1 + REPLY)
    return (many - few) / (long - short)


def their_rate(file: object, attention: str) -> float:
    sizes = ["-npp", PROMPT, "-ntg", REPLY, "-npl", SEQUENCES, "-c", 2 * SEQUENCES * (PROMPT + REPLY)]
    flags = ["-t", len(CORES), "-tb", len(CORES), "-fa", attention, "--output-format", "jsonl"]
    lines = cost("llama-batched-bench", "-m", file, *sizes, *flags).output.splitlines()
    [found] = [json.loads(line) for line in lines if line.startswith("{")]
    return float(found["speed_tg"])


def compare(options: Options) -> None:
    for precision in options.precisions:
        file = options.folder / f"{precision}.gguf"
        to_gguf.convert(MODEL, file, precision.upper())
        best = max(["on", "off"], key=lambda attention: their_rate(file, attention))
        pairs = [
            (our_rate(options, precision, f"{precision}-{repeat}"), their_rate(file, best))
            for repeat in range(options.rounds)
        ]
        ours, theirs = zip(*pairs, strict=True)
        show(f"{precision}: roundpen, tokens a second", ours)
        show(f"{precision}: llama.cpp with flash attention {best}, tokens a second", theirs)
        show(f"{precision}: ours over that", ratios(ours, theirs))
