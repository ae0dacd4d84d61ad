"""verl's own client, with one request in fifty an endless loop or a memory flood."""

import logging
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.service import Service, verl_scorer

# Each has the request's number in it, since equal requests would share a run.
PROGRAMS = {
    "short": "n = int(input())\nprint(n + sum(range(1000)) * 0)",
    "slow": "n = int(input())\nprint(n + sum(i * i for i in range(1_000_000)) * 0)",
    "loop": "n = input()\nwhile True: pass",
    "flood": "kept = [input()]\nwhile True: kept.append(b'x' * (1 << 24))",
}
# In a process of its own, so that the client's threads do not slow it.
PROBE = """
import select, sys, time, urllib.request
while not select.select([sys.stdin], [], [], 0.05)[0]:
    began = time.perf_counter()
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
    print(time.perf_counter() - began)
"""


def kind_of(number: int) -> str:
    if number % 50 == 25:
        return "loop" if number % 100 == 25 else "flood"
    return "slow" if number % 100 == 0 else "short"


def send(url: str, number: int) -> tuple[str, str, float]:
    """The program's kind, what became of it, and how long that took."""
    kind, began = kind_of(number), time.perf_counter()
    response, error = verl_scorer().utils.call_sandbox_api(url, PROGRAMS[kind], str(number), 10, 10, 1024)
    if error:
        became = "504 three times" if "(504)" in error else f"WRONG: {error}"
    else:
        result = response["run_result"] or {}
        wanted = {"loop": ("limit", "fuel"), "flood": ("limit", "memory")}.get(
            kind, ("stdout", f"{number}\n")
        )
        became = "right" if result.get(wanted[0]) == wanted[1] else f"WRONG: {response}"
    return kind, became, time.perf_counter() - began


def measure(connections: int, requests: int) -> None:
    logging.getLogger(verl_scorer().__name__).setLevel(logging.CRITICAL)
    with Service() as service, ThreadPoolExecutor(connections) as pool:
        command = [sys.executable, "-c", PROBE, service.url + "/health"]
        probe = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        results = list(pool.map(lambda number: send(service.url + "/run_code", number), range(requests)))
        health = sorted(map(float, probe.communicate("")[0].split()[1:]))
        peak = service.mebibytes("VmHWM")
    print(f"verl, {connections} connections, {requests} requests")
    for kind in PROGRAMS:
        times = [took for of, _, took in results if of == kind]
        counts = dict(Counter(became for of, became, _ in results if of == kind))
        print(f"  {kind:<6} median {statistics.median(times):6.2f} s, slowest {max(times):6.2f} s  {counts}")
    middle, slowest = 1e3 * statistics.median(health), 1e3 * health[-1]
    print(
        f"  health: median {middle:.1f} ms, slowest {slowest:.1f} ms of {len(health)}; peak {peak:,.0f} MiB"
    )
