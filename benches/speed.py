"""Runs roundpen and its peers in turn, on the same cores and the same work, and prints ratios.

Each figure is a median, with its minimum and maximum. Keep the machine free of other work.
"""

import argparse
import tempfile
from pathlib import Path

from comparisons import code, episodes, quickstart, rewards, sampling, steps
from comparisons.measure import CORES, Options

PARTS = {
    "quickstart-step": steps.on_quickstart,
    "gsm8k-step": steps.on_gsm8k,
    "sampling": sampling.compare,
    "quickstart": quickstart.time_end_to_end,
    "rewards": rewards.compare,
    "episodes": episodes.measure_memory,
    "humaneval": code.compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--gsm8k", type=Path, help="JSON Lines with `question` and `answer`")
    parser.add_argument("--humaneval", type=Path, help="HumanEval, as JSON Lines")
    parser.add_argument("--rounds", type=int, default=3, help="also the number of timed steps")
    parser.add_argument("--precisions", nargs="+", choices=["f32", "bf16"], default=["f32"])
    parser.add_argument(
        "--micro-batches", type=int, nargs="*", default=[2, 8], help="TRL's best counts; none leaves it out"
    )
    parser.add_argument("--python", default="/usr/bin/python3", help="the peer of the code checks")
    options = vars(parser.parse_args())
    parts = options.pop("only")
    for part, file in [("gsm8k-step", "gsm8k"), ("humaneval", "humaneval")]:
        if part in parts and not (options[file] and options[file].is_file()):
            parser.error(f"the part {part} needs --{file} FILE; give it, or choose others with --only")
    print(f"{len(CORES)} cores, {options['rounds']} rounds")
    for part in parts:
        print(f"\n{part}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Options(folder=Path(folder), **options))


if __name__ == "__main__":
    main()
