"""A running `roundpen serve`, and the ways to talk to it."""

import importlib.util
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import requests

from support.binary import BINARY, Json

PATIENCE = 300


class Service:
    """Listens on a free port of loopback."""

    def __init__(self, *arguments: object, token: str = "", listen: str = "127.0.0.1:0") -> None:
        self.log_file = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(it) for it in (BINARY, "serve", *arguments, "--listen", listen)],
            stdout=subprocess.PIPE,
            stderr=self.log_file,
            text=True,
            env=os.environ | {"ROUNDPEN_TOKEN": token},
        )
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise AssertionError(f"it did not start:\n{self.log()}")
        self.port = int(line.rsplit(":", 1)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.ws = f"ws://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        self.log_file.close()

    def log(self) -> str:
        return os.pread(self.log_file.fileno(), 1 << 20, 0).decode()

    def post(self, route: str, status: int = 200, **body: Any) -> Any:
        response = requests.post(self.url + route, json=body, timeout=PATIENCE)
        if response.status_code != status:
            raise AssertionError(f"status {response.status_code}, not {status}: {response.text[:1000]}")
        return response.json()

    def run(self, code: str, **fields: Any) -> Any:
        usual: Json = {"code": code, "language": "python", "compile_timeout": 200}
        return self.post("/run_code", **usual | fields)

    def begin(self, route: str, **body: object) -> socket.socket:
        """Sends a request without waiting for its answer."""
        connection, text = socket.create_connection(("127.0.0.1", self.port)), json.dumps(body)
        head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len(text)}"
        connection.sendall(f"{head}\r\n\r\n{text}".encode())
        return connection

    def metric(self, name: str) -> float:
        text = requests.get(self.url + "/metrics", timeout=PATIENCE).text
        found = re.search(rf"^roundpen_{re.escape(name)} (\S+)$", text, re.MULTILINE)
        if not found and "{" not in name:
            raise AssertionError(f"there is no metric {name}:\n{text}")
        return float(found[1]) if found else 0

    def until(self, name: str, value: float) -> None:
        wait_for(lambda: self.metric(name) == value, f"{name} = {value}")

    def mebibytes(self, field: str) -> float:
        """`field` is VmRSS, or VmHWM for the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


def wait_for(holds: Callable[[], object], what: str, seconds: float = 60) -> None:
    end = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > end:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)


def answer(connection: socket.socket) -> tuple[int, Json]:
    """The status and the body for a request of `Service.begin`."""
    with connection, connection.makefile("rb") as stream:
        head, body = stream.read().split(b"\r\n\r\n", 1)
    return int(head.split()[1]), json.loads(body)


def verl_scorer() -> ModuleType:
    """verl's own SandboxFusion scorer, without the rest of verl, which wants Ray and PyTorch."""
    name, verl = "verl_sandbox_fusion", importlib.util.find_spec("verl")
    if name not in sys.modules:
        path = Path((verl and verl.origin) or "verl").with_name("utils") / "reward_score/sandbox_fusion"
        spec = importlib.util.spec_from_file_location(name, path / "__init__.py")
        if not (spec and spec.loader):
            raise ImportError("verl is not installed")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
