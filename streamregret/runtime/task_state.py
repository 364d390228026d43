"""A task's state: the partitions that are read together, and all that comes of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamregret.bandit.catalogue import Catalogue
from streamregret.regret.totals.summary import RegretSummary
from streamregret.regret.watermark import DAY, Watermark
from streamregret.runtime.adapters.registry import build_adapter
from streamregret.runtime.batches import Batch, Partition, Reject
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.decode.opening import Opening
from streamregret.runtime.decode.schema import Schema
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, classifies, duration, for_service, most_segments, spans
from streamregret.runtime.ordering.delay import Delay
from streamregret.runtime.ordering.join import Join
from streamregret.runtime.ordering.merge import Merge
from streamregret.runtime.ordering.pivot import Pivot
from streamregret.runtime.ordering.sorting import TimeOrder
from streamregret.runtime.settings import settings
from streamregret.runtime.streams import Streams, budget_share
from streamregret.state import Stateful

FIRST_REJECTS = 5


class TaskState(Stateful, tag="task state"):
    """What one checkpoint holds. The streams, the join and the items have records of their own."""

    _stored = """
        settings partitions total bookmark offsets written read opening repeats decoder orders merge
        pivot watermark delay rejected first_rejects code departed latest_labels of_service
    """
    _transient = "join streams catalogue"

    def __init__(self, job: Job, partitions: Sequence[Partition], total: int) -> None:
        self.settings = settings(job)
        self.code = list(job.code)
        """The files that hold the code of users' models, which loading them may need."""
        self.partitions = list(partitions)
        self.total = total
        """How many partitions each topic had."""
        self.bookmark: Any = None
        """By which the source knows what was read."""
        self.offsets: dict[int, int] = {}
        """The next offset to read, by place in `partitions`."""
        self.written: dict[tuple[str, str], int] = {}
        """How far each output had got, by role and address."""
        self.read = 0
        self.opening: Opening | None = Opening()
        """None once the schema is settled."""
        self.repeats: set[tuple[str, int, int]] = set()
        """Rows of the opening that were written before it was played again."""
        self.of_service = False
        """Whether what is read is the service's own log."""
        self.start(job, Schema(classes=job.classes))

    def start(self, job: Job, schema: Schema) -> None:
        """Make all that comes of the records, as if none had been played."""
        self.decoder = Decoder(job, schema)
        self.orders: dict[int, TimeOrder] = {}
        self.merge, self.pivot, self.delay = Merge(), Pivot(), Delay()
        self.watermark = Watermark(DAY)
        self.rejected: dict[str, int] = {}
        self.first_rejects: list[Reject] = []
        self.departed: RegretSummary | None = None
        """The sums of the streams that were dropped for being idle."""
        self.latest_labels: list[Any] = []
        """Of any key, for a new one to start from."""
        self._restore()
        self.join.capacity = job.limits.pending
        self.configure(job)

    def _restore(self) -> None:
        self.join, self.streams = Join(None, 0.0, None, 1), Streams()
        self.catalogue = Catalogue()

    def configure(self, job: Job) -> None:
        """Take the job's settings, which may have changed since the state was stored."""
        before, now = self.settings, settings(job)
        changed = {name for name in before.keys() | now.keys() if before.get(name) != now.get(name)}
        self.settings, streams = now, self.streams
        self.code = [*dict.fromkeys([*job.code, *self.code])]
        if self.decoder.configure(for_service(job) if self.of_service else job) and self.read:
            self.opening = None  # A column is in or out from now on, and not from the start.
        skew = None if job.limits.skew is None else duration(job.limits.skew)
        self.watermark.configure(min(spans(job), default=DAY), skew)
        for order in self.orders.values() if self.watermark.on_trial else ():
            order.limit(self.watermark.before)
        window = None if job.join.window is None else duration(job.join.window)
        room = job.limits.pending if "limits.pending" in changed else self.join.capacity
        self.join.configure(window, duration(job.join.grace), _default_label(job), room)
        if "limits.key_idle" in changed:
            streams.period, streams.last_period = -math.inf, {}
        if changed and streams.by_name:
            fresh = build_adapter(self.decoder.job)
            for place, adapter in enumerate(streams.by_name.values(), 1):
                adapter.adopt(fresh)
                adapter._share_budget(budget_share(job, place, self.total))
                adapter._limit_segments(most_segments(job))
            streams.changed.update(streams.by_name)

    def expire_streams(self, period: float) -> None:
        """Enter a period of event time, and drop the streams that sat out the last."""
        if idle := self.streams.expire(period):
            self.join.abandon(idle.__contains__)
            self.departed = RegretSummary([*filter(None, [self.departed]), *idle.values()])
        self.join.count("expired_keys", len(idle))

    def unread(self, origin: int, batch: Batch) -> Batch:
        """The batch less any offsets that were read before. It now counts as read."""
        start = self.offsets.get(origin, 0)
        new = batch.offsets > np.maximum.accumulate(np.append(start - 1, batch.offsets))[:-1]
        if not new.all():
            batch = batch.take(np.flatnonzero(new).tolist())
        unreadable = [reject for reject in batch.rejects if reject.offset >= start]
        lasts = [*batch.offsets[-1:].tolist(), *(reject.offset for reject in unreadable)]
        self.offsets[origin] = max(start, batch.end, *(last + 1 for last in lasts))
        self.read += batch.offsets.size + len(unreadable)
        return replace(batch, rejects=unreadable)

    def restart_offsets(self) -> None:
        """For a source that numbers its records anew in each run."""
        self.offsets.clear()
        self.repeats.clear()
        if self.opening is not None:
            self.opening.renumber()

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


def _default_label(job: Job) -> float | str | None:
    """The default label in the form that the decoder gives labels."""
    if (given := job.join.default) is None:
        return None
    number = cells.number(given, truth=True)
    if number is not None and math.isfinite(number) and not job.classes:
        return number
    if (text := cells.text(given)) in job.classes or (classifies(job) and not job.classes):
        return text
    fit = "one of --classes" if job.classes else "a number"
    raise JobError(f"the default label {cells.shown(text)} is not {fit}")
