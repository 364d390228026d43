"""Takes events, in order, through the join to their streams' learners."""

import itertools
from collections.abc import Iterator

import numpy as np

from streamregret.runtime.adapters.base import Answer, LearnerAdapter
from streamregret.runtime.batches import Events, Reject, Rows, present
from streamregret.runtime.job import Job, duration
from streamregret.runtime.ordering.join import Entry, Join
from streamregret.runtime.ordering.steps import ENDS, Accepts, Steps, endings, follow
from streamregret.runtime.output.predictions import prediction_rows
from streamregret.runtime.streams import LearnerFactory, Streams

REFUSED = "refused_by_learner"


class EventProcessor:
    """The join goes through a batch first, and then each learner gets all its steps at once.

    Nothing depends on where batches are cut.
    """

    def __init__(self, job: Job, streams: Streams, join: Join) -> None:
        self.job, self.streams, self.join = job, streams, join
        self.factory = LearnerFactory(job)
        self.idle = None if job.limits.key_idle is None else duration(job.limits.key_idle)
        self.rejects: list[tuple[int, Reject]] = []
        """Each with the number of its partition."""
        if join.window is None and (ended := join.release_labelled()):
            self._play(endings(ended))

    def process(self, batch: Events) -> Iterator[Rows]:
        """Play the events, and give the output if the job has one."""
        # The columns' order depends on which record came first, and it moves a sum's last digit.
        batch.features = {name: batch.features[name] for name in sorted(batch.features)}
        for events in self._periods(batch):
            featured = events.featured()
            accepts = self._gate(events, self.factory.sample.prepare(events))
            steps = follow(self.join, events, featured, bool(self.job.id), accepts)
            if answers := self._play(steps):
                yield prediction_rows(events, answers, self.factory.sample.outputs)
        if newest := next(reversed(self.join.predictions.entries.values()), None):
            room = self.streams.by_name[newest.key].room
            self.join.capacity = int(min(self.job.limits.pending, room))

    def drain(self) -> None:
        """End the rounds that still wait."""
        self._play(endings(self.join.drain()))

    def _periods(self, events: Events) -> Iterator[Events]:
        if not self.idle or events.times is None:
            yield events
            return
        periods = np.maximum.accumulate(np.maximum(events.times // self.idle, self.streams.period))
        changes = np.flatnonzero(periods[1:] != periods[:-1]) + 1
        for start, stop in itertools.pairwise([0, *changes.tolist(), len(events)]):
            if periods[start] > self.streams.period:
                if idle := self.streams.expire(float(periods[start])):
                    self.join.abandon(idle.__contains__)
                self.join.count("expired_keys", len(idle))
            yield events[start:stop]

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
        for name, steps in every.by_stream() if len(every.events) else ():
            active = bool(self.idle and steps.serving.any())
            served, refusals = self._adapter(name, active, steps.events).play(steps)
            if self.job.output:
                answers.update(zip(steps.rows.tolist(), served, strict=False))
            for step, error in refusals.items():
                events, row = steps.events, int(steps.rows[step])
                origin = 0 if events.origins is None else int(events.origins[step])
                self.rejects.append(
                    (origin, Reject(int(events.offsets[step]), REFUSED, str(error)))
                )
                answers.pop(row, None)
                unlabelled.discard(row)
        answers.pop(ENDS, None)
        self.join.count("unlabelled", len(unlabelled))
        return answers

    def _adapter(self, name: str, active: bool, first: Events | None = None) -> LearnerAdapter:
        """A stream's learner, about to change. One that is new is sized for its `first` events."""
        streams = self.streams
        if name not in streams.by_name:
            streams.by_name[name] = self.factory.make(first)
        if self.idle and active:
            streams.last_period[name] = streams.period
        streams.changed.add(name)
        return streams.by_name[name]


def _unlabelled(steps: Steps) -> set[int]:
    """The rows of the events that have no label, and no id to wait for one under."""
    labels = steps.events.labels
    lacking = steps.serving if labels is None else steps.serving & ~present(labels)
    return {int(steps.rows[i]) for i in np.flatnonzero(lacking).tolist() if not steps.waiting[i]}
