"""Reads the service's own log, whose records say what they are and so need no schema."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from streamregret.runtime.batches import LOGGED, NOTICE, PARSED, Batch, Events
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.faults import reject
from streamregret.runtime.decode.roles import among, find
from streamregret.runtime.job import Job
from streamregret.runtime.logs.records import (
    MARK,
    DecisionRecord,
    ItemsRecord,
    LabelRecord,
    PredictionRecord,
    RewardRecord,
    TickRecord,
    decode_record,
)


@dataclass(frozen=True)
class Translated:
    rest: Batch
    """What is left for the decoder: predictions and labels as plain events, and others' records."""
    events: Events | None = None
    """Decisions and rewards, and as a `NOTICE` each tick and registration of items."""

    def __len__(self) -> int:
        return len(self.rest.offsets) + len(self.events or ())

    @property
    def ticks(self) -> int:
        notices = self.events.features.get(NOTICE, ()) if self.events else ()
        return sum(type(notice) is TickRecord for notice in notices)

    def among(self, decoded: list[Events]) -> list[Events]:
        """With the events that came of the `rest`, in the order of the log."""
        for events in decoded if LOGGED in self.rest.metadata else ():
            rows = self.rest.offsets.searchsorted(events.offsets)
            events.features[LOGGED] = cells.objects(self.rest.metadata[LOGGED])[rows]
        if not (self.events and decoded):
            return [self.events] if self.events else decoded
        events = Events.concatenate([self.events, *decoded])
        return [events[events.offsets.argsort()]]


def is_service_log(batch: Batch) -> bool:
    return any(record and record.startswith(MARK) for record in batch.records)


def translate(batch: Batch, job: Job, decides: bool) -> Translated:
    """A job that `decides` takes decisions and rewards, and any other predictions and labels."""
    offsets, rejects = batch.offsets.tolist(), [*batch.rejects]
    plain: dict[int, bytes | None] = {}
    rows: list[tuple[Any, ...]] = []
    served: dict[int, Any] = {}
    for row, data in enumerate(batch.records):
        if not (data and data.startswith(MARK)):
            plain[row] = data
            continue
        try:
            match record := decode_record(data):
                case DecisionRecord() if decides:
                    rows.append((offsets[row], record, *_slices(record, job)))
                case RewardRecord() if decides:
                    rows.append((offsets[row], record, None, None))
                case TickRecord() | ItemsRecord():
                    rows.append((offsets[row], record, None, None))
                case PredictionRecord() if not decides:
                    plain[row], served[row] = as_event(record, job), record.prediction
                case LabelRecord() if not decides:
                    plain[row] = as_event(record, job)
                case _:
                    kind = record.__struct_config__.tag
                    raise ValueError(f"the {job.learner} learner takes no {kind}; see --learner")
        except (ValueError, RecursionError) as error:
            rejects.append(reject(batch, row, "malformed", str(error)))
    rest = replace(batch.take([*plain]), records=[*plain.values()], rejects=sorted(rejects))
    if not decides:
        rest = replace(rest, metadata={**rest.metadata, LOGGED: [*map(served.get, plain)]})
    return Translated(rest, _events(rows) if rows else None)


def as_event(record: PredictionRecord | LabelRecord, job: Job) -> bytes:
    """The record as `run` would have been given it. The log's clock is the only one."""
    if isinstance(record, LabelRecord):
        fields = {job.target: record.y}
    else:
        fields = {n: v for n, v in record.features.items() if not among(n, [job.target])}
    roles = {job.id or "id": record.id, job.time or "time": record.time}
    return msgspec.json.encode(fields | roles)


def field(fields: dict[str, Any], name: str) -> str | None:
    """As text, the key or the segment that a request's context or features give."""
    head, _, rest = name.partition(".")
    for found in find(name, fields):
        return cells.text(fields[found])
    inner = next((fields[found] for found in find(head, fields)), None)
    return field(inner, rest) if isinstance(inner, dict) else None


def _slices(record: DecisionRecord, job: Job) -> tuple[str | None, str | None]:
    if not (job.key or job.segment):
        return None, None
    context = msgspec.json.decode(record.context, type=dict[str, Any] | None) or {}
    key, segment = (field(context, name) if name else None for name in (job.key, job.segment))
    if job.key and key is None:
        raise ValueError(f"the context has no {job.key!r}")
    return key, segment


def _events(rows: list[tuple[Any, ...]]) -> Events:
    offsets, records, keys, segments = zip(*rows, strict=True)
    events = Events(np.array(offsets), times=np.array([record.time for record in records]))
    events.ids = cells.texts([getattr(record, "id", None) for record in records])
    events.labels = cells.objects([getattr(record, "reward", None) for record in records])
    events.keys, events.segments = (cells.objects(c) if any(c) else None for c in (keys, segments))
    for name, kinds in (PARSED, DecisionRecord), (NOTICE, (TickRecord, ItemsRecord)):
        if any(column := [record if isinstance(record, kinds) else None for record in records]):
            events.features[name] = cells.objects(column)
    return events
