"""Takes events, in order, through the join to their streams' learners."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamregret.estimators._base.regressor import Regressor
from streamregret.runtime.adapters.base import Answer, LearnerAdapter
from streamregret.runtime.batches import NOTICE, Events, Reject, present
from streamregret.runtime.job import Job, duration, is_span, spans
from streamregret.runtime.logs.records import ItemsRecord, LogRecord
from streamregret.runtime.ordering.clock import Readings, read_clock
from streamregret.runtime.ordering.join import Entry
from streamregret.runtime.ordering.levels import Levels
from streamregret.runtime.ordering.steps import (
    ENDS,
    Accepts,
    Steps,
    arrivals,
    bypasses,
    endings,
    follow,
)
from streamregret.runtime.streams import LearnerFactory, budget_share
from streamregret.runtime.task_state import TaskState

REFUSED = "refused_by_learner"


class EventProcessor:
    """The join goes through a batch first, and then each learner gets all its steps at once.

    Nothing depends on where batches are cut.
    """

    def __init__(self, job: Job, state: TaskState) -> None:
        self.job, self.streams, self.watermark = job, state.streams, state.watermark
        self.state, self.join = state, (join := state.join)
        self.delay = state.delay if job.delay is not None or job.issued else None
        self.factory = LearnerFactory(job)
        learner = getattr(self.factory.sample, "learner", None)
        self.shares_level = bool(job.key) and isinstance(learner, Regressor)
        self.idle = None if job.limits.key_idle is None else duration(job.limits.key_idle)
        self.rejects: list[tuple[int, Reject]] = []
        """Each with the number of its partition."""
        if join.window is None and (ended := join.release_labelled()):
            self._play(endings(ended))

    def process(self, batch: Events) -> Iterator[tuple[Events, dict[int, Answer]]]:
        """Play the events. If the job has an output, give their answers by row."""
        # The columns' order depends on which record came first, and it moves a sum's last digit.
        batch.features = {name: batch.features[name] for name in sorted(batch.features)}
        if not self.job.segment:  # Events that were held over from an earlier run may have them.
            batch.segments = None
        self.factory.sample.catalogue = self.state.catalogue
        periods = itertools.starmap(self._stretches, self._periods(batch))
        for events, clock in itertools.chain.from_iterable(periods):
            if answers := self._play(self._steps(events, clock)):
                yield events, answers
        if newest := next(reversed(self.join.predictions.entries.values()), None):
            room = self.streams.by_name[newest.key].room
            self.join.capacity = int(min(self.job.limits.pending, room))

    def drain(self) -> None:
        """End the rounds that still wait."""
        labels = (label for _, label, _ in self.delay.drain()) if self.delay else ()
        self._play(endings([*filter(None, map(self.join.add_label, labels)), *self.join.drain()]))

    def _steps(self, events: Events, clock: Readings) -> Steps:
        job, join, featured = self.job, self.join, events.featured()
        accepts = self._gate(events, self.factory.sample.prepare(events))
        if not (accepts or self.delay) and bypasses(join, events, featured, bool(job.id)):
            return Steps(events, np.arange(len(events)), [None] * len(events))
        arrived = arrivals(events, featured)
        if self.delay:
            arrived = self.delay.split(job, join, arrived, events.values(events.issued))
        return follow(join, events, arrived, clock, job, accepts)

    def _periods(self, events: Events) -> Iterator[tuple[Events, Readings]]:
        # With a checkpoint, a later run may go by the clock even if this one does not.
        if not (spans(self.job) or self.job.checkpoint):
            yield events, Readings(np.empty(0), np.empty(0), {})
            return
        clock = read_clock(self.watermark, events)
        if self.job.join.window is not None or any(map(is_span, self.job.windows)):
            self.join.count("retimed", sum(clock.returns.values()))
        if not self.idle or events.times is None:
            yield events, clock
            return
        periods = np.maximum.accumulate(np.fmax(clock.elapsed // self.idle, self.streams.period))
        changes = np.flatnonzero(periods[1:] != periods[:-1]) + 1
        for start, stop in itertools.pairwise([0, *changes.tolist(), len(events)]):
            if periods[start] > self.streams.period:
                self.state.expire_streams(float(periods[start]))
            yield events[start:stop], clock.between(start, stop)

    def _stretches(self, events: Events, clock: Readings) -> Iterator[tuple[Events, Readings]]:
        """The rounds between notices. A notice is heeded once those before it are played."""
        if (notices := events.features.pop(NOTICE, None)) is None:
            yield events, clock
            return
        edges = [-1, *np.flatnonzero(present(notices)).tolist(), len(events)]
        for before, row in itertools.pairwise(edges):
            if row > before + 1:
                yield events[before + 1 : row].compact(), clock.between(before + 1, row)
            if row < len(events):
                self._heed(notices[row], events[row : row + 1], clock.between(row, row + 1))

    def _heed(self, notice: LogRecord, event: Events, clock: Readings) -> None:
        if self.join.window is not None:
            if clock.returns:
                self.join.come_back(notice.time, clock.returns[0])
            if ended := self.join.advance(float(clock.firm[0])):
                self._play(endings(ended))
        if isinstance(notice, ItemsRecord):
            try:
                self.state.catalogue.register(notice.items)
            except ValueError as error:
                origin, offset = event.values(event.origins)[0], int(event.offsets[0])
                self.rejects.append((origin, Reject(offset, REFUSED, str(error))))

    def _gate(self, events: Events, refusals: dict[int, ValueError]) -> Accepts | None:
        """What keeps out of the join the events that cannot be served, if there may be any."""
        streams, limit = self.streams.by_name, self.job.limits.keys
        keys = () if events.keys is None else events.keys.tolist()
        if not refusals and len(streams) + len(set(keys).difference(streams, [None])) <= limit:
            return None

        def accepts(row: int, entry: Entry, waits: bool) -> bool:
            if entry.key not in streams and len(streams) >= limit:
                why = "too_many_keys", f"there are {len(streams)} streams already (limits.keys)"
            else:
                self._adapter(entry.key, active=True)
                if not (waits and row in refusals):
                    return True
                why = REFUSED, str(refusals[row])
            self.rejects.append((entry.origin, Reject(entry.offset, *why)))
            return False

        return accepts

    def _play(self, every: Steps) -> dict[int, Answer]:
        """Give each stream its steps. Returns the answers by row, if they are wanted."""
        answers: dict[int, Answer] = {}
        unlabelled = _unlabelled(every)
        levels = Levels(self.state.latest_labels, every) if self.shares_level else None
        for name, steps in every.by_stream() if len(every.events) else ():
            active = bool(self.idle and steps.serving.any())
            adapter: Any = self._adapter(name, active, steps.events)
            if levels and adapter.is_new:
                adapter.start_from(levels.before(name))
            served, refusals = adapter.play(steps)
            if self.job.output:
                answers.update(zip(steps.rows.tolist(), served, strict=False))
            for step, error in refusals.items():
                events, row = steps.events, int(steps.rows[step])
                origin = 0 if events.origins is None else int(events.origins[step])
                why = REFUSED, str(error), getattr(error, "record", None)
                self.rejects.append((origin, Reject(int(events.offsets[step]), *why)))
                answers.pop(row, None)
                unlabelled.discard(row)
        if levels:
            self.state.latest_labels = levels.remainder()
        answers.pop(ENDS, None)
        self.join.count("unlabelled", len(unlabelled))
        return answers

    def _adapter(self, name: str, active: bool, first: Events | None = None) -> LearnerAdapter:
        """A stream's learner, about to change. One that is new is sized for its `first` events."""
        streams = self.streams
        if name not in streams.by_name:
            made = self.factory.make(first)
            if (share := budget_share(self.job, len(streams.by_name) + 1, self.state.total)) < 1:
                made._share_budget(share)
            streams.by_name[name] = made
        if self.idle and active:
            streams.last_period[name] = streams.period
        streams.changed.add(name)
        return streams.by_name[name]


def _unlabelled(steps: Steps) -> set[int]:
    """The rows of the events that have no label, and no id to wait for one under."""
    labels = steps.events.labels
    lacking = steps.serving if labels is None else steps.serving & ~present(labels)
    return {int(steps.rows[i]) for i in np.flatnonzero(lacking).tolist() if not steps.waiting[i]}
