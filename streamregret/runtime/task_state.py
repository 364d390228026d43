"""A task's state: the partitions that are read together, and all that comes of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamregret.runtime.adapters.registry import build_adapter, find_learner
from streamregret.runtime.batches import Batch, Events, Partition, Reject
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.ordering.join import Join
from streamregret.runtime.ordering.merge import Merge
from streamregret.runtime.ordering.watermark import Watermark
from streamregret.runtime.settings import settings
from streamregret.runtime.status import Status
from streamregret.runtime.streams import Streams
from streamregret.state import Stateful

FIRST_REJECTS = 5


class TaskState(Stateful, tag="task state"):
    """What one checkpoint holds. The streams and the join's contents have records of their own."""

    _stored = """
        settings partitions total bookmark offsets written decoder merge watermark read rejected
        first_rejects
    """
    _transient = "join streams"

    def __init__(self, job: Job, partitions: Sequence[Partition], total: int) -> None:
        self.settings = settings(job)
        self.partitions = list(partitions)
        self.total = total
        """How many partitions each topic had."""
        self.bookmark: Any = None
        """By which the source knows what was read."""
        self.offsets: dict[int, int] = {}
        """The next offset to read, by place in `partitions`."""
        self.written: dict[tuple[str, str], int] = {}
        """How far each output had got, by role and address."""
        self.decoder = Decoder(job, find_learner(job.learner).takes_text)
        self.merge, self.watermark = Merge(), Watermark()
        self.read = 0
        self.rejected: dict[str, int] = {}
        self.first_rejects: list[Reject] = []
        self._restore()
        self.configure(job)

    def _restore(self) -> None:
        self.join, self.streams = Join(None, 0.0, None, 1), Streams()

    def configure(self, job: Job) -> None:
        """Take the job's settings, which may have changed since the state was stored."""
        before, now = self.settings, settings(job)
        changed = {name for name in before.keys() | now.keys() if before.get(name) != now.get(name)}
        self.settings, streams = now, self.streams
        self.decoder.adopt(Decoder(job, find_learner(job.learner).takes_text))
        self.watermark.skew = _skew(job)
        window = None if job.join.window is None else duration(job.join.window)
        kept = self.read and "limits.pending" not in changed
        room = self.join.capacity if kept else job.limits.pending
        self.join.configure(window, duration(job.join.grace), _default_label(job), room)
        if "limits.key_idle" in changed:
            streams.period, streams.last_period = -math.inf, {}
        if changed and streams.by_name:
            fresh = build_adapter(self.decoder.settle(job))
            for adapter in streams.by_name.values():
                adapter.adopt(fresh)
            streams.changed.update(streams.by_name)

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
            events, retimed = self.watermark.check(events)
            self.join.count("retimed", retimed)
            if events:
                yield events
        if last:
            yield from self.watermark.release()

    def positions(self) -> dict[Partition, int]:
        return {self.partitions[origin]: offset for origin, offset in self.offsets.items()}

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


def summarise(states: Sequence[TaskState]) -> Status:
    return Status(
        streams={name: s for state in states for name, s in state.streams.by_name.items()},
        read=sum(state.read for state in states),
        rejected=dict(sum((Counter(state.rejected) for state in states), Counter())),
        first_rejects=tuple(r for state in states for r in state.first_rejects)[:FIRST_REJECTS],
        outcomes=dict(sum((Counter(state.join.counts) for state in states), Counter())),
        pending=sum(len(state.join) for state in states),
        roles=next((state.decoder.roles for state in states if state.read), None),
    )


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


def _skew(job: Job) -> float:
    timed = [window for window in job.windows if isinstance(window, str) and not window.isdigit()]
    spans = [duration(s) for s in (*timed, job.join.window, job.limits.key_idle) if s is not None]
    # Events that are days apart come with long spans, and their leaps are no surprise.
    return max(duration(job.limits.skew), 10 * max(spans)) if spans else math.inf
