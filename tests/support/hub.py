"""A stand-in for the data sets of the Hugging Face hub: the two routes that its clients use."""

import hashlib
import io
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow
import pyarrow.parquet

from support.binary import Json


@dataclass
class Revision:
    files: dict[str, bytes]
    card: Json = field(default_factory=dict)

    @property
    def commit(self) -> str:
        return hashlib.sha1(repr(self).encode()).hexdigest()


@dataclass
class Hub:
    """`sets` has the revisions of each data set, such as `main`."""

    address: str = ""
    sets: dict[str, dict[str, Revision]] = field(default_factory=dict)
    downloads: list[str] = field(default_factory=list)

    def find(self, name: str, revision: str) -> Revision | None:
        revisions = self.sets.get(name, {}).items()
        return next((found for key, found in revisions if revision in (key, found.commit)), None)

    def answer(self, method: str, path: str) -> tuple[Revision, bytes] | None:
        match [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case ["api", "datasets", owner, name, "revision", *revision]:
                if found := self.find(f"{owner}/{name}", "/".join(revision)):
                    siblings = [{"rfilename": file} for file in found.files]
                    info = {"id": f"{owner}/{name}", "sha": found.commit, "siblings": siblings}
                    return found, json.dumps(info | {"cardData": found.card}).encode()
            case ["datasets", owner, name, "resolve", commit, *parts]:
                file = "/".join(parts)
                if (found := self.find(f"{owner}/{name}", commit)) and file in found.files:
                    self.downloads += [file] if method == "GET" else []
                    return found, found.files[file]
        return None


def parquet(rows: list[Json], **options: Any) -> bytes:
    written = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), written, **options)
    return written.getvalue()


@contextmanager
def serve() -> Iterator[Hub]:
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self) -> None:
            self.reply()

        def do_GET(self) -> None:
            self.wfile.write(self.reply())

        def reply(self) -> bytes:
            revision, body = hub.answer(self.command, self.path) or (None, b"")
            self.send_response(200 if revision else 404)
            self.send_header("Content-Length", str(len(body)))
            if revision:
                self.send_header("X-Repo-Commit", revision.commit)
                self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            else:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return body

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
