"""What TensorBoard and Weights & Biases make of a run."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from support.binary import Json


def scalars(run: Path) -> dict[str, list[tuple[int, float]]]:
    events = EventAccumulator(str(run / "tensorboard"), purge_orphaned_data=False).Reload()
    return {tag: [(it.step, it.value) for it in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def log_records(log: bytes) -> Iterator[bytes]:
    """The records of a LevelDB log with W&B's header. W&B's package has their schema, but no reader."""
    block, header, whole, last = 32768, 7, 1, 4
    assert log.startswith(b":W&B")
    at, record = header, b""
    while at + header <= len(log):
        if (left := block - at % block) < header:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", log, at)
        record += log[at + header : at + header + length]
        at += header + length
        if kind in (whole, last):
            yield record
            record = b""


def offline_history(folder: Path) -> list[Json]:
    """The rows that one offline run of Weights & Biases holds."""
    from wandb.proto.wandb_internal_pb2 import Record

    rows = []
    for data in log_records(next(folder.glob("*.wandb")).read_bytes()):
        if items := Record.FromString(data).history.item:
            rows.append({it.key or ".".join(it.nested_key): json.loads(it.value_json) for it in items})
    return rows
