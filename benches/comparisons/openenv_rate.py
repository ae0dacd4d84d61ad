"""Requests a second on a trivial environment, against OpenEnv's server. The client shares the cores."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from comparisons.measure import CORES, ratios, show
from support.binary import ROOT, write_run_file
from support.service import Service, wait_for

CONNECTIONS, SECONDS, TURNS = 64, 4, 10
HANDSHAKE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def frame(kind: str, **data: object) -> bytes:
    text = json.dumps({"type": kind, "data": data}).encode()
    return bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text


def post(route: str, **body: object) -> bytes:
    text = json.dumps(body)
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


# Each request, and what its answer must hold.
EPISODE = [(frame("reset"), b"Go."), *[(frame("step", reply="hello"), b"hello")] * TURNS]
OVER_HTTP = [(post("/reset"), b"Go."), (post("/step", action={"reply": "hello"}), b"hello")]


def rate(port: int, script: list[tuple[bytes, bytes]]) -> float:
    """On bare sockets, since a client library would take more time than either server."""
    sockets, places, held, poller = {}, {}, {}, select.epoll()
    for _ in range(CONNECTIONS):
        connection = socket.create_connection(("127.0.0.1", port))
        if script is EPISODE:
            connection.sendall(HANDSHAKE)
            connection.recv(4096)
        number = connection.fileno()
        sockets[number], places[number], held[number] = connection, 0, b""
        poller.register(number, select.EPOLLIN)
    for connection in sockets.values():
        connection.sendall(script[0][0])
    count, began = 0, time.perf_counter()
    while (took := time.perf_counter() - began) < SECONDS:
        for number, _ in poller.poll(1):
            answer = held[number] + sockets[number].recv(4096)
            held[number] = b"" if answer.endswith(b"}") else answer
            if held[number]:
                continue
            if script[places[number]][1] not in answer:
                raise SystemExit(f"a wrong answer: {answer!r}")
            count, places[number] = count + 1, (places[number] + 1) % len(script)
            sockets[number].send(script[places[number]][0])
    for connection in sockets.values():
        connection.close()
    return count / took


@contextmanager
def peer(app: str, workers: int) -> Iterator[int]:
    """OpenEnv's server, on uvloop and httptools. Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        f"comparisons.openenv_echo:{app}",
        "--app-dir",
        str(ROOT / "benches"),
    ]
    options = ["--port", str(port), "--workers", str(workers), "--no-access-log"]
    with tempfile.TemporaryFile() as log, subprocess.Popen([*command, *options], stderr=log) as server:
        try:
            wait_for(lambda: os.pread(log.fileno(), 1 << 16, 0).count(b"startup complete") == workers, app)
            time.sleep(1)
            yield port
        finally:
            server.terminate()


def compare(folder: Path, rounds: int) -> None:
    run_file = write_run_file(folder / "echo.toml", env=[{"plugin": ROOT / "tests/guests/echo"}])
    peers = {
        "OpenEnv as its template runs it": ("plain", 1),
        "with a worker for each core": ("plain", len(CORES)),
        "and with async methods": ("asynchronous", len(CORES)),
    }
    with ExitStack() as servers:
        ports = [servers.enter_context(Service(run_file)).port]
        ports += [servers.enter_context(peer(*how)) for how in peers.values()]
        for name, script in [("WebSocket, episodes of ten steps", EPISODE), ("HTTP", OVER_HTTP)]:
            own, *others = zip(*([rate(port, script) for port in ports] for _ in range(rounds)), strict=True)
            print(f"{name}, {CONNECTIONS} connections, requests a second")
            show("roundpen", own)
            for label, rates in zip(peers, others, strict=True):
                show(label, rates)
                show("  roundpen over that", ratios(own, rates))
