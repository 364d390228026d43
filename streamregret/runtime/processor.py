"""Plays events, in order, through the join and the streams."""

import functools
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from streamregret.runtime.adapters.base import Answers, LearnerAdapter
from streamregret.runtime.batches import LOOSE, Events, Reject, Rows, present
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.ordering.batcher import by_key, stretches
from streamregret.runtime.ordering.join import Entry, Join
from streamregret.runtime.ordering.steps import ENDS, Step, Steps, as_columns, entries
from streamregret.runtime.output.predictions import Outputs
from streamregret.runtime.streams import LearnerFactory, Streams, TooManyKeys

SHORTEST_RUN = 32
"""Fewer events in a row than this are not worth playing as columns."""
SHORTEST_COLUMN = 8
"""Nor are fewer than this for each stream, on average."""


class EventProcessor:
    """Long runs of events go to each learner as columns, and the rest singly.

    Both ways give the same numbers, so nothing depends on where batches are cut.
    """

    def __init__(self, job: Job, streams: Streams, join: Join) -> None:
        self.job, self.streams, self.join = job, streams, join
        self.steps = Steps(join, unique_ids=bool(job.id))
        self.maker = LearnerFactory(job)
        self.recalls = self.maker.sample.recalls
        self.idle = None if job.limits.key_idle is None else duration(job.limits.key_idle)
        self.outputs: list[Rows] = []
        self.rejects: list[tuple[int, Reject]] = []
        """Each with the number of its partition."""

    def play(self, events: Events) -> None:
        # The columns' order depends on which record came first, and it moves a sum's last digit.
        events.features = {name: events.features[name] for name in sorted(events.features)}
        for period in self._periods(events):
            for run, whole in self._runs(period):
                outputs = Outputs(run, self.maker.sample.outputs, wanted=bool(self.job.output))
                columns = self._suits_columns(run)
                if columns and whole and self.steps.are_new(run):
                    self._play_whole(run, outputs)
                elif columns and self.maker.sample.takes_steps(run):
                    self._play_steps(run, outputs)
                else:
                    self.steps.follow(run, functools.partial(self._take, [*run.rows()], outputs))
                self.outputs += outputs.rows()
        if newest := next(reversed(self.join.predictions.entries.values()), None):
            # A learner short of memory drops its oldest rounds, and under a wait that is all.
            room = self.streams.by_name[newest.key].room
            self.join.capacity = int(min(self.job.limits.pending, room))

    def drain(self) -> None:
        for entry in self.join.drain():
            self._end(entry)

    def _periods(self, events: Events) -> Iterator[Events]:
        if not self.idle or events.times is None:
            yield events
            return
        periods = np.maximum.accumulate(np.maximum(events.times // self.idle, self.streams.period))
        for start, stop in stretches(periods):
            if periods[start] > self.streams.period and (
                idle := self.streams.expire(float(periods[start]))
            ):
                self.join.abandon(idle.__contains__)
                self.join.count("expired_keys", len(idle))
            yield events[start:stop]

    def _runs(self, events: Events) -> Iterator[tuple[Events, bool]]:
        """Cut out the long runs of events that have both features and labels."""
        done = 0
        if self.join.window is None and events.labels is not None:
            whole = present(events.labels)
            if events.ids is not None:  # Then an event may be only a label.
                whole &= events.featured()
            for start, stop in stretches(whole):
                if whole[start] and stop - start >= SHORTEST_RUN:
                    if done < start:
                        yield events[done:start], False
                    yield events[start:stop], True
                    done = stop
        if done < len(events):
            yield events[done:], False

    def _suits_columns(self, events: Events) -> bool:
        if len(events) < SHORTEST_RUN or LOOSE in events.features:
            return False
        keys = {None} if events.keys is None else set(events.keys.tolist())
        new = (keys - {None}).difference(self.streams.by_name)
        has_room = len(self.streams.by_name) + len(new) <= self.job.limits.keys
        return has_room and len(events) >= SHORTEST_COLUMN * len(keys)

    def _play_whole(self, events: Events, outputs: Outputs) -> None:
        for name, rows, part in by_key(events):
            stream = self._stream(name, part, 0)
            if (answers := _unless_refused(stream.play_many, part)) is not None:
                outputs.add_many(rows, answers)
            else:
                xs = dict(zip(rows.tolist(), part.rows(), strict=True))
                for row, entry in zip(xs, entries(part), strict=True):
                    self._take(xs, outputs, (row, entry, entry.label))

    def _play_steps(self, events: Events, outputs: Outputs) -> None:
        """Let the join go through the run first, and then give each stream all its steps."""
        steps: list[Step] = []
        self.steps.follow(events, steps.append)
        if not steps:
            return
        table, sources = as_columns(steps, events)
        for name, places, part in by_key(table):
            rows = sources[places]
            serving = rows != ENDS
            if serving.any():
                stream = self._stream(name, part, int(serving.argmax()))
            else:
                stream = self.streams.by_name[name]
            if (answers := _unless_refused(stream.play_steps, part, serving)) is not None:
                outputs.add_many(rows[serving], answers)
                continue
            xs = dict(zip(rows, part.rows(), strict=True))
            for place in places:
                self._take(xs, outputs, steps[place])

    def _stream(self, name: str, events: Events, first: int) -> LearnerAdapter:
        """The stream for these events, of which `first` is the first to be served."""
        cells = () if name in self.streams.by_name else events.features.values()
        firsts = [column.item(first) for column in cells]
        return self.streams.get(name, self.maker, sum(c is not None and c == c for c in firsts))

    def _take(self, xs: Any, outputs: Outputs, step: Step) -> bool:
        """Take one step, given the features by row, and say whether it was refused."""
        row, entry, label = step
        if row == ENDS:
            self._end(entry)
            return False
        try:
            stream = self.streams.get(entry.key, self.maker, len(x := xs[row]))
            if label is not None:
                outputs.add(row, stream.play(x, label, entry.time))
                return False
            outputs.add(row, stream.serve(x, entry.id, entry.time))
        except ValueError as error:
            self._reject(entry, error)
            return True
        if not entry.id:
            stream.forget(entry.id)
        elif self.recalls:
            entry.features = msgspec.json.encode(x)
        return False

    def _end(self, entry: Entry) -> None:
        stream = self.streams.by_name[entry.key]
        if entry.label is None:
            return stream.forget(entry.id)
        try:
            x = msgspec.json.decode(entry.features) if entry.features else {}
            stream.settle(x, entry.label, entry.id, entry.time)
        except ValueError as error:
            stream.forget(entry.id)
            self._reject(entry, error)

    def _reject(self, entry: Entry, error: ValueError) -> None:
        if isinstance(error, JobError):
            raise error
        reason = "too_many_keys" if isinstance(error, TooManyKeys) else "refused_by_learner"
        self.rejects.append((entry.origin, Reject(entry.offset, reason, str(error))))


def _unless_refused(play: Any, *arguments: Any) -> Answers | None:
    """None if the columns cannot be played whole. Played singly, only the culprit is rejected."""
    try:
        answers: Answers | None = play(*arguments)
    except JobError:
        raise
    except ValueError:
        return None
    return answers
