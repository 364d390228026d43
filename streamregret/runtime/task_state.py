"""A shard: the partitions that are read together, and all the state that comes of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.batches import Batch, Events, Partition, Reject
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.ordering.join import Join
from streamregret.runtime.ordering.merge import Merge, Watermark
from streamregret.runtime.status import Status
from streamregret.runtime.streams import Streams
from streamregret.state import Stateful

FIRST_REJECTS = 5

FREE_TO_CHANGE = {
    *("source", "schema_registry", "schema_registry_login", "skip_lost_offsets", "until_end"),
    *("checkpoint", "checkpoint_every", "commit_timeout", "signing_key", "kafka"),
    *("listen", "html", "json", "join.labels", "limits.keys"),
}
OUTPUTS = ("output", "weights", "dead_letter")


class TaskState(Stateful):
    """What one checkpoint holds."""

    def __init__(self, job: Job, partitions: Sequence[Partition], total: int) -> None:
        self.settings = settings(job)
        self.partitions = list(partitions)
        self.total = total
        """How many partitions each topic had."""
        self.identity = ""
        self.offsets: dict[int, int] = {}
        """The next offset to read, by place in `partitions`."""
        self.written: dict[str, int] = {}
        """How far each output had got."""
        self.decoder = Decoder(job, find_learner(job.learner).takes_text)
        self.merge = Merge()
        self.guard = _guard(job)
        window = None if job.join.window is None else duration(job.join.window)
        self.join = Join(window, duration(job.join.grace), _default_label(job), job.limits.pending)
        self.streams = Streams()
        self.read = 0
        self.rejected: dict[str, int] = {}
        self.first_rejects: list[Reject] = []

    def decode(self, origin: int, batch: Batch) -> tuple[list[Events], list[Reject]]:
        """The events and rejects of a batch, less any offsets that were read before."""
        start = self.offsets.get(origin, 0)
        new = batch.offsets > np.maximum.accumulate(np.append(start - 1, batch.offsets))[:-1]
        if not new.all():
            batch = batch.take(np.flatnonzero(new).tolist())
        unreadable = [reject for reject in batch.rejects if reject.offset >= start]
        lasts = [*batch.offsets[-1:].tolist(), *(reject.offset for reject in unreadable)]
        self.offsets[origin] = max(start, batch.end, *(last + 1 for last in lasts))
        self.read += batch.offsets.size + len(unreadable)
        parts, rejects = self.decoder.decode(batch)
        for events in parts:
            events.origins = np.full(len(events), origin)
        return parts, unreadable + rejects

    def take(self, idle: Sequence[bool], last: bool, quiet: bool) -> Iterator[Events]:
        """The events that are ready to be played.

        `last` means that no more will be read, and `quiet` that nothing has come for a while.
        """
        decoder, parts = self.decoder, self._in_order(idle, last)
        if decoder.joins:
            parts = (decoder.asides.clear(each, bool(decoder.fields["key"])) for each in parts)
        return decoder.counters.sift(parts, wait=not (last or quiet))

    def _in_order(self, idle: Sequence[bool], last: bool) -> Iterator[Events]:
        for events in self.merge.take(idle):
            if self.guard:
                events, retimed = self.guard.check(events)
                self.join.count("retimed", retimed)
            if events:
                yield events
        if self.guard and last:
            yield from self.guard.release()

    def check_total(self, total: int) -> None:
        if total != self.total:
            raise JobError(
                f"the number of partitions went from {self.total} to {total}, which moves keys "
                "away from their state: start again with a new group and checkpoint"
            )

    def note(self, rejects: Sequence[Reject]) -> None:
        for reject in rejects:
            self.rejected[reject.reason] = self.rejected.get(reject.reason, 0) + 1
        room = FIRST_REJECTS - len(self.first_rejects)
        self.first_rejects += [reject._replace(record=None) for reject in rejects[:room]]


def summarise(shards: Sequence[TaskState]) -> Status:
    return Status(
        streams={name: s for shard in shards for name, s in shard.streams.by_name.items()},
        read=sum(shard.read for shard in shards),
        rejected=dict(sum((Counter(shard.rejected) for shard in shards), Counter())),
        first_rejects=tuple(r for shard in shards for r in shard.first_rejects)[:FIRST_REJECTS],
        outcomes=dict(sum((Counter(shard.join.counts) for shard in shards), Counter())),
        pending=sum(len(shard.join) for shard in shards),
        roles=next((shard.decoder.roles for shard in shards if shard.read), None),
    )


def settings(job: Job) -> dict[str, Any]:
    """The settings that a checkpoint depends on. Those left at their defaults are left out."""
    given, defaults = (msgspec.json.decode(msgspec.json.encode(j)) for j in (job, Job(source="")))
    for table in "join", "limits":
        for found in given, defaults:
            found |= {f"{table}.{name}": value for name, value in found.pop(table).items()}
    return {
        name: value
        for name, value in given.items()
        if name not in FREE_TO_CHANGE
        and value != defaults[name]
        # A file is cut back to the checkpoint on resuming, so it has to be the same file.
        and not (name in OUTPUTS and "://" in value)
    }


def _default_label(job: Job) -> float | str | None:
    """The default label in the form that the decoder gives labels."""
    if (given := job.join.default) is None:
        return None
    number = cells.number(given, truth=True)
    if number is not None and math.isfinite(number) and not job.classes:
        return number
    if (text := cells.text(given)) in job.classes or (job.loss == "log" and not job.classes):
        return text
    fit = "one of --classes" if job.classes else "a number"
    raise JobError(f"the default label {cells.shown(text)} is not {fit}")


def _guard(job: Job) -> Watermark | None:
    timed = [window for window in job.windows if isinstance(window, str) and not window.isdigit()]
    spans = [duration(s) for s in (*timed, job.join.window, job.limits.key_idle) if s is not None]
    # Events that are days apart come with long spans, and their leaps are no surprise.
    return Watermark(max(duration(job.limits.skew), 10 * max(spans))) if spans else None
