"""Takes a task's batches to events in order: through the opening, the decoder and the merge."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamregret.regret import times
from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.batches import DEFAULT, Batch, Column, Events, Partition, Reject
from streamregret.runtime.decode import survey
from streamregret.runtime.decode.opening import LONG_OPENING, OPENING, Opening
from streamregret.runtime.decode.times import EITHER_FIRST
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration, for_service
from streamregret.runtime.logs.service import Translated, is_service_log, translate
from streamregret.runtime.ordering.sorting import OutOfOrder, TimeOrder, in_time_order
from streamregret.runtime.protocols import Source
from streamregret.runtime.task_state import TaskState

CHUNK = 50_000
"""Sorted events are played so many at a time."""


class Intake:
    """With `sorts`, all that the files hold is read before any of it is played."""

    def __init__(self, job: Job, state: TaskState, source: Source, sorts: bool) -> None:
        self.job = for_service(job) if state.of_service else job
        self.state, self.source, self.sorts = state, source, sorts
        self.decides = not find_learner(job.learner).predicts
        self.undecoded: list[tuple[int, Translated]] = []
        self.unsorted: dict[int, list[Events]] = {}
        self.cells = 0
        self.rejects: list[tuple[int, Reject]] = []
        """Each with the number of its partition."""
        self.names: dict[Partition, Callable[..., str | None]] = {}

    def add(self, batch: Batch) -> None:
        state = self.state
        origin = state.partitions.index(batch.partition)
        found = Translated(batch := state.unread(origin, batch))
        if state.opening is not None and not state.of_service and is_service_log(batch):
            state.of_service, self.job = True, for_service(self.job)
            state.decoder.configure(self.job)
        if state.of_service and batch.columns is None:
            found = translate(batch, self.job, self.decides)
            state.read -= found.ticks
            state.opening = None if self.decides else state.opening
        self.undecoded.append((origin, found))
        if state.opening is not None and (len(found.rest.offsets) or found.rest.rejects):
            state.opening.add(origin, found.rest)

    def backlog(self, origin: int) -> int:
        undecoded = sum(len(found) for at, found in self.undecoded if at == origin)
        return undecoded + self.state.merge.backlog(origin)

    def survey(self, idle: Sequence[bool], hurry: bool, paused: bool, last: bool) -> bool:
        """Bring the schema up to date. Returns whether all is now to be played again.

        In a `hurry`, what has been read is about to be played. A survey then waits for a tenth
        more records, unless the stream has `paused`.
        """
        state = self.state
        if (opening := state.opening) is None or not (count := len(opening)):
            return False
        full, stale = opening.is_full(idle), count > opening.surveyed * (1 if paused else 1.1)
        if not (full or last or (hurry and stale)):
            return False
        schema = survey.survey(self.job, opening, complete=full or last or count >= OPENING)
        opening.length = LONG_OPENING if schema.time_format == EITHER_FIRST else OPENING
        opening.surveyed, decoder = count, state.decoder
        overran = self._has_overrun(opening)
        if opening.is_full(idle):
            state.opening = None
        misread = not schema.reads_like(decoder.schema) or decoder.features.improvised
        misread |= overran and state.opening is None
        # A policy's decisions have been acted on, so they must not be drawn again.
        if misread and decoder.events and not find_learner(self.job.learner).decides:
            state.start(self.job, schema)
            state.repeats = set(opening.written)
            self.undecoded = [
                (at, Translated(batch)) for at, kept in opening.batches.items() for batch in kept
            ]
            self.rejects, self.unsorted, self.cells = [], {}, 0
            return True
        if not overran:
            decoder.take(self.job, schema)
        return False

    def _has_overrun(self, opening: Opening) -> bool:
        """Whether records have been decoded that the survey did not see."""
        waiting = [(at, len(found.rest.offsets)) for at, found in self.undecoded]
        decoded = (
            opening.count(o) - sum(n for at, n in waiting if at == o) for o in opening.batches
        )
        return max(decoded) > OPENING

    def take(self, idle: Sequence[bool], hurry: bool, last: bool) -> Iterator[Events]:
        """The events that are ready to be played. `last` means that no more will be read."""
        state = self.state
        if state.opening is not None and not hurry:
            return
        batches, self.undecoded = self.undecoded, []
        for origin, found in batches:
            self._decode(origin, found)
        if self.sorts and not self.source.finished:
            return
        while self.unsorted:
            self._sort(*self.unsorted.popitem())
        for events in state.merge.take(idle):
            yield from state.pivot.add(events) if self.job.pivot else [events]
        if last:
            yield from state.pivot.release()

    def _decode(self, origin: int, found: Translated) -> None:
        state, batch = self.state, found.rest
        where = functools.partial(self.source.describe, state.partitions[origin])
        parts, rejects = state.decoder.decode(batch, where)
        self.rejects += [(origin, reject) for reject in (*batch.rejects, *rejects)]
        for events in found.among(parts):
            events.origins = np.full(len(events), origin)
            if self.job.group and state.total > 1:
                events.keys = self._stream_names(events, batch, state.partitions[origin])
            if self.sorts:
                self._hold(origin, events)
                continue
            self._check_order(origin, events)
            several = len(state.partitions) > 1
            looks_ahead = several and self.source.replayable and not self.source.is_file
            span = state.watermark.span if looks_ahead else None
            state.join.count("retimed", state.merge.add(origin, events, span))

    def _check_order(self, origin: int, events: Events) -> None:
        """A label may be dated like its prediction, so where there are both only those count."""
        if (clock := events.clock) is None:
            return
        job, order = self.job, self.state.orders.setdefault(origin, TimeOrder())
        of_labels = self.source.is_file and origin > 0
        if not (rows := np.flatnonzero((clock == clock) & (of_labels or events.featured()))).size:
            return
        if not self.source.is_file:
            return order.count(clock[rows])
        one_clock = job.join.window is not None or job.join.labels or job.limits.key_idle
        keys = None if events.keys is None or one_clock or job.pivot else events.keys[rows]
        if (place := order.first_behind(clock[rows], keys, duration(job.join.grace))) is not None:
            row = rows[place]
            where = self.source.describe(self.state.partitions[origin], int(events.offsets[row]))
            raise OutOfOrder(f"the time goes back to {times.describe(clock[row])} at {where}")

    def _hold(self, origin: int, events: Events) -> None:
        self.unsorted.setdefault(origin, []).append(events)
        self.cells += len(events) * (len(events.features) + 5)
        if self.cells > (limit := self.job.limits.sorted_cells):
            raise JobError(
                f"the input is out of time order, and has over {limit:,} cells to sort "
                "(limits.sorted_cells): sort it, or say with --grace how far out of order it may be"
            )

    def _sort(self, origin: int, parts: list[Events]) -> None:
        events, retimed = in_time_order(Events.concatenate(parts))
        parts.clear()
        try:
            self._check_order(origin, events)
        except OutOfOrder as error:
            raise JobError(
                f"{error}, which is before what the checkpoint has played: give a new checkpoint, "
                "or say with --grace how far out of order the input may be"
            ) from None
        survey.doubt_sorted(self.job, self.state.decoder.schema, events[:OPENING])
        self.state.join.count("retimed", retimed)
        for chunk in events.split(range(0, len(events), CHUNK)):
            self.state.merge.add(origin, chunk)

    def _stream_names(self, events: Events, batch: Batch, partition: Partition) -> Column | None:
        if not self.state.decoder.job.key:
            return np.array([f"{DEFAULT}@{partition.number}"], object).repeat(len(events))
        if events.keys is None:
            return None
        if partition not in self.names:
            name = functools.partial(_stream_name, self.source, partition)
            self.names[partition] = functools.lru_cache(self.job.limits.keys)(name)
        rows = batch.offsets.searchsorted(events.offsets).tolist()
        record_keys = map(batch.keys.__getitem__, rows) if batch.keys else [None] * len(rows)
        names = map(self.names[partition], events.keys.tolist(), record_keys)
        return np.fromiter(names, object, len(events))


def _stream_name(
    source: Source, partition: Partition, key: str | None, record_key: bytes | None
) -> str | None:
    """Give a key's plain name only to its one home partition, so that no two tasks share one.

    Anything else is a share of a stream that spans partitions, and its name says so.
    """
    whole = key and key.encode() == record_key and not re.search(r"@\d+\Z", key)
    if key is None or (whole and source.is_home(key.encode(), partition)):
        return key
    return f"{key}@{partition.number}"
