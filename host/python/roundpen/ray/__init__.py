"""Scoring and episodes on the workers of a Ray cluster."""

try:
    import ray as _ray  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("roundpen.ray needs Ray; run: pip install ray", name=error.name) from error

from roundpen.ray._pool import Pool

__all__ = ["Pool"]
