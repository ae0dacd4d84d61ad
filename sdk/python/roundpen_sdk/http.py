"""HTTP services that the run file grants, by name. A native test has none."""

from collections.abc import Mapping
from dataclasses import dataclass
from json import dumps, loads
from typing import Any

from . import _host


@dataclass
class Response:
    """A service's answer, with any status."""

    status: int
    headers: dict[str, str]
    """By their names in lower case."""
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return loads(self.body)


def request(
    service: str,
    method: str,
    path: str,
    *,
    json: Any = None,
    body: str | bytes = b"",
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Response:
    """Sends a request. It names a path, never a host. `timeout` is in seconds."""
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body, sent = dumps(json), {"content-type": "application/json"} | sent
    status, received, answer = _host.require("a service").send(
        service,
        method,
        path,
        list(sent.items()),
        body.encode() if isinstance(body, str) else body,
        None if timeout is None else round(timeout * 1000),
    )
    return Response(status, {name.lower(): value for name, value in received}, answer)


def get(service: str, path: str, **options: Any) -> Response:
    return request(service, "GET", path, **options)


def post(service: str, path: str, **options: Any) -> Response:
    return request(service, "POST", path, **options)


def pause(seconds: float) -> None:
    """Waits for a service that needs a moment."""
    if _host.host:
        _host.host.pause(round(seconds * 1000))
