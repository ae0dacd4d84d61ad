"""Prints the licences of the crates in a package's build, which those who pass it on must pass on too."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NAMES = ("licen", "copying", "notice", "copyright")


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main(package: str) -> None:
    tree = cargo("tree", "--package", package, "--edges", "normal,no-proc-macro", "--prefix", "none")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates_by_text = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", "host-tuple"))[
        "packages"
    ]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [
                it.read_text(errors="replace")
                for it in files
                if it.is_file() and it.name.lower().startswith(NAMES)
            ]
            for text in texts or [
                f"{crate['license']}. The crate holds no text of it; see {crate['repository']}"
            ]:
                crates_by_text[text.strip()].append(f"{crate['name']} {crate['version']}")
    print("componentize-py brings CPython, under the Python Software Foundation's licence:")
    print("https://docs.python.org/3.14/license.html")
    if any(name == "roundpen-view" for name, _ in used):
        crates_by_text[Path("host/view/web/vendor/uplot-LICENSE").read_text().strip()].append("uPlot")
    for text, crates in crates_by_text.items():
        print(f"\n{'=' * 80}\n{', '.join(crates)}\n\n{text}")


if __name__ == "__main__":
    main(sys.argv[1])
