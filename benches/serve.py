"""`roundpen serve` under verl's client with bad programs among the good, and beside OpenEnv's own server."""

import argparse
import tempfile
from pathlib import Path

from comparisons import openenv_rate, verl_load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["verl", "openenv"])
    parser.add_argument("--connections", type=int, nargs="+", default=[64, 256], help="of verl's client")
    parser.add_argument("--requests", type=int, default=5000, help="of verl's client")
    parser.add_argument("--rounds", type=int, default=3, help="beside OpenEnv")
    options = parser.parse_args()
    if options.only != "verl":
        with tempfile.TemporaryDirectory() as folder:
            openenv_rate.compare(Path(folder), options.rounds)
    if options.only != "openenv":
        for connections in options.connections:
            verl_load.measure(connections, options.requests)


if __name__ == "__main__":
    main()
