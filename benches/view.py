"""How long each page of the viewer takes to open on a large run, and the server's peak memory.

Each time runs from starting the server until Chromium has drawn the page, so nothing has been read before.
"""

import argparse
import json
import os
import random
import re
import string
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

from comparisons.measure import show
from support.binary import Json
from support.viewer import Viewer, append, chromium, line_of, trace, traces_file, viewing

GROUPS, GROUP_SIZE, TASKS = 4, 8, 1000
VOCABULARY = 151_936
NAMES = ["reward", "correct", "entropy", "loss", "grad_norm", "time/step", "completions/mean_length"]
NAMES += [f"rewards/main/metric-{number}" for number in range(70)]

# What to open, and what shows that it is there.
PAGES: dict[str, tuple[str, Json, str]] = {
    "the curves": ("curves", {}, ".legend b:not(:empty)"),
    "a step's groups": ("step", {}, ".chip"),
    "a group, as tokens": ("group", {"step": 1, "split": "train", "group": 0, "show": "tokens"}, ".trained"),
    "all episodes, by reward": ("episodes", {"sort": "worst"}, ".excerpt"),
    "one task across all steps": ("task", {"task_id": "task-7"}, ".chip"),
    "a search of all text": ("episodes", {"text": "needle"}, ".excerpt"),
}


def write_run(run: Path, episodes: int, tokens: int) -> None:
    """Half of an episode's tokens are its prompt, and a token is four characters."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_letters, k=rng.randint(3, 11))) for _ in range(VOCABULARY)]
    append(run / "tokenizer.json", json.dumps({"model": {"vocab": {it: at for at, it in enumerate(words)}}}))
    half, cut = tokens // 2, ',"sequences":'
    texts = [" ".join(rng.choices(words, k=half // 2)) for _ in range(TASKS)]
    texts[1] += " needle"
    sequence = {
        "tokens": rng.choices(range(VOCABULARY), k=tokens),
        "mask": [0] * half + [1] * half,
        "logprobs": [0.0] * half + [round(-rng.random(), 8) for _ in range(half)],
    }
    ending = cut + line_of({"sequences": [sequence]}).removeprefix('{"sequences":')
    for step in range(1, episodes // (GROUPS * GROUP_SIZE) + 1):
        lines = []
        for group in range(GROUPS):
            task = (step * GROUPS + group) % TASKS
            for sample in range(GROUP_SIZE):
                said = [("user", texts[task]), ("assistant", rng.choice(texts))]
                fields: Json = {
                    "task_id": f"task-{task}",
                    "reward": rng.random(),
                    "task": {"question": texts[task]},
                    "messages": [{"role": role, "content": text} for role, text in said],
                }
                lines.append(line_of(trace(step, group, sample, **fields)).partition(cut)[0] + ending)
        append(traces_file(run, step), "".join(lines))
        append(run / "metrics.jsonl", line_of({"step": step} | {name: rng.random() for name in NAMES}))


def drop_page_cache(run: Path) -> None:
    """Evicts the run's files from the page cache."""
    os.sync()
    for path in run.rglob("*.json*"):
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def open_page(tab: Page, viewer: Viewer, label: str) -> None:
    page, fields, sign = PAGES[label]
    tab.goto(viewer.link(page, **fields))
    tab.wait_for_selector(f"main[aria-busy=false] {sign}", timeout=300_000)


def seconds_to_open(browser: Browser, run: Path, label: str) -> float:
    with browser.new_page() as tab:
        began = time.perf_counter()
        with viewing(run) as viewer:
            open_page(tab, viewer, label)
            return time.perf_counter() - began


def peak_mb(browser: Browser, run: Path) -> float:
    """Of one server that has shown every page three times."""
    with browser.new_page() as tab, viewing(run) as viewer:
        for label in [*PAGES] * 3:
            open_page(tab, viewer, label)
        [peak] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{viewer.pid}/status").read_text())
        return int(peak) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000)
    parser.add_argument("--tokens", type=int, default=600, help="in each episode")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--from-disk", action="store_true", help="empty the cache of files before each page")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        write_run(run := Path(folder), arguments.episodes, arguments.tokens)
        os.sync()
        size = sum(path.stat().st_size for path in run.glob("traces/*"))
        print(f"{arguments.episodes:,} episodes in {size / 1e9:.2f} GB. Seconds to open:")
        for label in PAGES:
            times = []
            for _ in range(arguments.rounds):
                if arguments.from_disk:
                    drop_page_cache(run)
                times.append(seconds_to_open(browser, run, label))
            show(label, times)
        show("the server's peak memory after all of them, in MB", [peak_mb(browser, run)])
        print(f"The load of the last minute was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
