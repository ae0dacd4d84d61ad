"""A scripted OpenAI-compatible server on loopback.

    with LlmServer(lambda request: "4" if "2 + 2" in prompt_of(request) else Status(500)) as server:
        ...  # server.url, server.requests

`answer` is called on the thread of each request, so it may block. It returns the text of the reply, or one of
`Reply`, `Status`, `HANG`, `HALF` and `DROP`.
"""

import json
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.binary import Json

Answer = Callable[[Json], object]

HANG = object()  # says nothing until the client gives up
HALF = object()  # sends the headers and half of the body, then closes
DROP = object()  # closes without a word


@dataclass
class Reply:
    """A reply with more than text. `fields` are further fields of its message, such as `tool_calls`."""

    text: str | None
    finish: str | None = "stop"
    fields: Json = field(default_factory=dict)


@dataclass
class Status:
    """Any answer. A `body` of text is an error's message. Bytes go as they are, and the rest as JSON."""

    code: int
    body: object = "scripted failure"
    headers: Json = field(default_factory=dict)


def prompt_of(request: Json) -> str:
    """All the text of a request's messages."""
    if "prompt" in request:
        return str(request["prompt"])
    texts: list[str] = []
    for message in request["messages"]:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    return "\n".join(texts)


def in_order(*answers: object) -> Answer:
    """An `answer` that gives these one after the other, and the last from then on."""
    left, lock = list(answers), threading.Lock()

    def answer(_request: Json) -> object:
        with lock:
            return left.pop(0) if len(left) > 1 else left[0]

    return answer


def completion(request: Json, reply: Reply) -> Json:
    """The body that carries a reply. A word counts as a token."""
    choice: Json = {"index": 0, "finish_reason": reply.finish}
    if "prompt" in request:
        choice["text"] = reply.text
    else:
        choice["message"] = {"role": "assistant", "content": reply.text} | reply.fields
    usage = {
        "prompt_tokens": len(prompt_of(request).split()),
        "completion_tokens": len((reply.text or "").split()),
    }
    return {"model": request.get("model"), "choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    server: "LlmServer"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        models = self.server.models
        if self.admitted():
            if self.path.partition("?")[0] != "/v1/models" or models is None:
                return self.send(Status(404, "no such route"))
            self.send(Status(200, {"data": [{"id": name, "owned_by": self.server.owner} for name in models]}))

    def do_POST(self) -> None:
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.admitted():
            return
        route = "/v1/completions" if "prompt" in request else "/v1/chat/completions"
        if self.path.partition("?")[0] != route:
            return self.send(Status(404, "no such route"))
        with server.lock:
            server.requests.append(request)
            server.running += 1
            server.most_at_once = max(server.most_at_once, server.running)
        try:
            answer = server.answer(request)
        finally:
            with server.lock:
                server.running -= 1
        self.close_connection = answer in (HANG, HALF, DROP)
        if answer is HANG:
            self.rfile.read(1)
        elif answer is HALF:
            self.send(Status(200, completion(request, Reply("The answer is"))), half=True)
        elif isinstance(answer, Status):
            self.send(answer)
        elif answer is not DROP:
            assert isinstance(answer, str | Reply), answer
            self.send(Status(200, completion(request, Reply(answer) if isinstance(answer, str) else answer)))

    def admitted(self) -> bool:
        sent = self.headers["Authorization"]
        self.server.authorizations.append(sent)
        if self.server.key is None or sent == f"Bearer {self.server.key}":
            return True
        self.send(Status(401, f"Incorrect API key provided: {sent}"))
        return False

    def send(self, status: Status, half: bool = False) -> None:
        body = {"error": {"message": status.body}} if isinstance(status.body, str) else status.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status.code)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)} | status.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if half else body)


class LlmServer(ThreadingHTTPServer):
    """Serves `models` (None: it has no list) as `owner`, and demands `key` if there is one.

    `requests` holds the body of each call for a reply, `authorizations` that header of every request, and
    `most_at_once` how many calls of `answer` have overlapped. `port` brings a stopped server back.
    """

    request_queue_size = 256

    def __init__(
        self,
        answer: Answer,
        models: Sequence[str] | None = ("scripted",),
        key: str | None = None,
        port: int = 0,
        owner: str = "system",
    ) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.answer, self.models, self.key, self.owner = answer, models, key, owner
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.requests: list[Json] = []
        self.authorizations: list[str | None] = []
        self.connections: set[socket.socket] = set()
        self.lock, self.running, self.most_at_once = threading.Lock(), 0, 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().shutdown_request(request)

    def stop(self) -> None:
        """Dies: open connections break, and new ones are refused. `answer` may call it."""
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_: object) -> None:
        self.stop()
