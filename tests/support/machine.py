"""A server on loopback with the routes of Windows Agent Arena. Its commands really run, in its folder."""

import io
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from PIL import Image, ImageGrab

from support.binary import Json

Answer = tuple[int, bytes | Json] | None
"""A status and a body, or None to close without a word."""

ACTED = "acted"
"""A file that the first action makes."""

SUCCESS: Answer = 200, {"status": "success"}


def failure(message: str) -> Answer:
    return 500, {"status": "error", "message": message}


def png(image: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    server: "Machine"

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        machine = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        machine.requests.append((self.path, body))
        route = machine.routes.get(self.path, lambda _: failure("404 Not Found"))
        if answer := route(body):
            status, content = answer
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

    do_POST = do_GET


class Machine(ThreadingHTTPServer):
    """Without a `display`, actions are only noted, and each changes the colour of the screen."""

    def __init__(self, folder: Path, display: str | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        folder.mkdir(exist_ok=True)
        self.folder, self.display, self.url = folder, display, f"http://127.0.0.1:{self.server_port}"
        self.requests: list[tuple[str, Json]] = []
        self.actions: list[str] = []
        self.windows: list[str] = []
        self.path = os.get_exec_path()
        self.routes: dict[str, Callable[[Json], Answer]] = {
            "/probe": lambda _: SUCCESS,
            "/screenshot": self.screenshot,
            "/execute": self.execute,
            "/execute_windows": self.execute_windows,
            "/setup/activate_window": self.activate_window,
            "/setup/close_all": self.close_all,
            "/setup/clear_task_files": lambda _: (200, b"Cleared."),
        }
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def forget(self) -> None:
        (self.folder / ACTED).unlink(missing_ok=True)

    def sent(self, path: str) -> list[Json]:
        return [body for asked, body in self.requests if asked == path]

    def install(self, name: str, script: str) -> None:
        """Makes this the only program that commands can find."""
        program = self.folder / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        self.path = [str(self.folder)]

    def activate_window(self, body: Json) -> Answer:
        is_open = any(body["window_name"] in title for title in self.windows)
        return (200, b"Activated.") if is_open else (404, b"No such window.")

    def close_all(self, _: Json) -> Answer:
        self.windows.clear()
        return 200, b"Closed."

    def screenshot(self, _: Json) -> Answer:
        if self.display:
            return 200, png(ImageGrab.grab(xdisplay=self.display))
        return 200, png(Image.new("RGB", (320, 200), (len(self.actions) % 256, 90, 90)))

    def run(self, command: str | list[str], shell: bool = False) -> subprocess.CompletedProcess[str]:
        variables = os.environ | {"DISPLAY": self.display or "", "XAUTHORITY": os.devnull}
        variables["PATH"] = os.pathsep.join(self.path)
        return subprocess.run(
            command, shell=shell, cwd=self.folder, env=variables, capture_output=True, text=True
        )

    def execute(self, body: Json) -> Answer:
        try:
            done = self.run(body["command"], body["shell"])
        except OSError as error:
            return failure(str(error))
        fields = {"output": done.stdout, "error": done.stderr, "returncode": done.returncode}
        return 200, {"status": "success"} | fields

    def execute_windows(self, body: Json) -> Answer:
        source = body["command"]
        if source.startswith("import pyautogui"):
            self.actions.append(source)
            (self.folder / ACTED).touch()
            if not self.display:
                return SUCCESS
        done = self.run([sys.executable, "-c", source])
        return failure(done.stderr) if done.returncode or "error" in done.stdout.lower() else SUCCESS


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[str]:
    """Gives the first line that a program prints, and ends the program afterwards."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            line = process.stdout.readline().strip() if process.stdout else ""
            if not line:
                raise RuntimeError(f"{command} did not start")
            yield line
        finally:
            process.terminate()


@contextmanager
def with_editor(folder: Path) -> Iterator[Machine]:
    """A machine whose screen is a new Xvfb, with the editor of notes.py on it."""
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    editor = [sys.executable, str(Path(__file__).with_name("notes.py"))]
    with (
        running(screen) as number,
        Machine(folder, f":{number}") as machine,
        running(editor, cwd=folder, env=os.environ | {"DISPLAY": f":{number}"}),
    ):
        yield machine
