"""A stand-in for the Hugging Face hub and its CDN, with the headers that `huggingface_hub` reads."""

import hashlib
import io
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pyarrow
import pyarrow.parquet

from support.binary import Json

IN_LFS = (".safetensors", ".parquet")
# The real hub has 1,000 entries on a page, and may cut `siblings` short beyond that.
PAGE = 3


@dataclass
class Revision:
    files: dict[str, bytes]
    card: Json = field(default_factory=dict)

    @cached_property
    def commit(self) -> str:
        return hashlib.sha1(repr(self).encode()).hexdigest()

    def etag(self, file: str) -> str:
        content = self.files[file]
        if file.endswith(IN_LFS):
            return hashlib.sha256(content).hexdigest()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

    def tree(self, recursive: bool) -> list[Json]:
        folders = {file[:at] for file in self.files for at, it in enumerate(file) if it == "/"}
        entries: list[Json] = [{"type": "directory", "oid": "0" * 40, "path": it} for it in sorted(folders)]
        for file, content in self.files.items():
            entries.append({"type": "file", "oid": self.etag(file), "size": len(content), "path": file})
        return [it for it in entries if recursive or "/" not in it["path"]]


@dataclass
class Answer:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Break:
    """Sends so many bytes of the body. Then it hangs up or, if it `stalls`, waits for `Hub.go_on`."""

    after: int
    stalls: bool = False


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    is_to_cdn: bool


def refusal(status: int, code: str, **headers: str) -> Answer:
    return Answer(status, {"X-Error-Code": code} | headers, b"<html>Sorry</html>")


@dataclass
class Hub:
    """`sets` and `models` have the revisions of each repository, such as `main`."""

    address: str = ""
    cdn: str = ""
    sets: dict[str, dict[str, Revision]] = field(default_factory=dict)
    models: dict[str, dict[str, Revision]] = field(default_factory=dict)
    gated: dict[str, str] = field(default_factory=dict)
    """The token that may read a repository's files."""
    faults: dict[str, list[Answer | Break]] = field(default_factory=dict)
    """What the next requests get, by keys such as `HEAD config.json`. A GET's is at its last hop."""
    outage: Answer | None = None
    ignores_range: bool = False
    has_tree: bool = True
    go_on: threading.Event = field(default_factory=threading.Event)
    requests: list[Request] = field(default_factory=list)
    downloads: list[str] = field(default_factory=list)
    sent: dict[str, int] = field(default_factory=dict)
    """How many of a file's own bytes were sent."""

    def answer(self, request: Request) -> tuple[Answer, Break | None]:
        self.requests.append(request)
        if self.outage:
            return self.outage, None
        url = urlsplit(request.path)
        rest: list[str]
        match [unquote(part) for part in url.path.split("/")[1:]]:
            case ["api", "resolve-cache" | "cdn" as route, kind, owner, repo, revision, *rest]:
                pass
            case ["api", kind, owner, repo, "revision" | "tree" as route, revision]:
                rest = []
            case ["datasets" as kind, owner, repo, "resolve" as route, revision, *rest]:
                pass
            case [owner, repo, "resolve" as route, revision, *rest]:
                kind = "models"
            case _:
                return Answer(404), None
        name, file, token = f"{owner}/{repo}", "/".join(rest), request.headers.get("authorization")
        revisions = (self.models if kind == "models" else self.sets).get(name)
        if revisions is None:
            return refusal(404 if token else 401, "RepoNotFound"), None
        if route == "resolve" and name in self.gated and token != f"Bearer {self.gated[name]}":
            return refusal(403 if token else 401, "GatedRepo"), None
        found = next((it for key, it in revisions.items() if revision in (key, it.commit)), None)
        if found is None:
            return refusal(404, "RevisionNotFound"), None
        if route == "revision":
            siblings = [{"rfilename": file} for file in found.files][:PAGE]
            info = {"id": name, "sha": found.commit, "siblings": siblings, "cardData": found.card}
            return Answer(body=json.dumps(info).encode()), None
        if route == "tree" and not self.has_tree:
            return Answer(404), None
        if route == "tree":
            return self.tree_page(found, url.path, parse_qs(url.query.lower())), None
        if file not in found.files:
            return refusal(404, "EntryNotFound", **{"X-Repo-Commit": found.commit}), None

        faults = self.faults.get(f"{request.method} {file}")
        fault = faults.pop(0) if faults and (request.method == "HEAD" or route != "resolve") else None
        if isinstance(fault, Answer):
            return fault, None
        if route == "resolve":
            return self.redirect(found, file, quote(f"{kind}/{name}/{found.commit}/{file}")), fault
        return self.content(found, file, request, fault), fault

    def tree_page(self, found: Revision, path: str, query: dict[str, list[str]]) -> Answer:
        recursive, start = query.get("recursive") == ["true"], int(query.get("cursor", ["0"])[0])
        entries, end = found.tree(recursive), start + PAGE
        link = {"Link": f'<{self.address}{path}?recursive={recursive}&cursor={end}>; rel="next"'}
        return Answer(200, link if end < len(entries) else {}, json.dumps(entries[start:end]).encode())

    def redirect(self, found: Revision, file: str, place: str) -> Answer:
        headers = {"X-Repo-Commit": found.commit, "X-Linked-ETag": f'"{found.etag(file)}"'}
        if not file.endswith(IN_LFS):
            return Answer(307, headers | {"Location": f"/api/resolve-cache/{place}"}, b"Redirecting")
        headers |= {"X-Linked-Size": str(len(found.files[file])), "Location": f"{self.cdn}/api/cdn/{place}"}
        return Answer(302, headers, b"Redirecting")

    def content(self, found: Revision, file: str, request: Request, fault: Break | None) -> Answer:
        own = {"X-Repo-Commit": found.commit, "ETag": f'W/"{found.etag(file)}"'}
        answer = Answer(200, {"ETag": f'"{"c" * 64}"'} if request.is_to_cdn else own, found.files[file])
        if "range" in request.headers and not self.ignores_range:
            start, size = int(request.headers["range"].removeprefix("bytes=").rstrip("-")), len(answer.body)
            if start >= size:
                return Answer(416)
            answer.headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
            answer.status, answer.body = 206, answer.body[start:]
        if request.method == "GET":
            self.downloads.append(file)
            self.sent[file] = self.sent.get(file, 0) + len(answer.body[: fault.after if fault else None])
        return answer


def parquet(rows: list[Json], **options: Any) -> bytes:
    written = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), written, **options)
    return written.getvalue()


@contextmanager
def listen(hub: Hub, is_cdn: bool) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            answer, fault = hub.answer(Request(self.command, self.path, headers, is_cdn))
            body = answer.body if self.command == "GET" else b""
            with suppress(ConnectionError):
                if fault and self.command == "HEAD" and not (fault.stalls and hub.go_on.wait()):
                    return
                self.send_response(answer.status)
                for name, value in ({"Content-Length": str(len(answer.body))} | answer.headers).items():
                    if value:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body[: fault.after if fault else None])
                if fault and fault.stalls and hub.go_on.wait():
                    self.wfile.write(body[fault.after :])

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            hub.go_on.set()
            server.shutdown()


@contextmanager
def serve() -> Iterator[Hub]:
    hub = Hub()
    with listen(hub, is_cdn=False) as hub.address, listen(hub, is_cdn=True) as hub.cdn:
        yield hub
