"""The host, where there is one."""

from typing import TYPE_CHECKING

from ._faults import UnavailableError

if TYPE_CHECKING:
    from ._guest.imports import Host

host: "Host | None" = None
"""Absent in a native test, and while a build imports the plugin."""


def require(what: str) -> "Host":
    if host is None:
        raise UnavailableError(
            f"{what} can only be used under roundpen, and not while the plugin is imported; "
            "in a test, replace this function"
        )
    return host
