"""What events ask of their learners, once the join has had its say."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from streamregret.runtime.batches import Column, Events, present
from streamregret.runtime.ordering.join import Entry, Join
from streamregret.runtime.streams import DEFAULT

ENDS = -1
"""In place of an event's row, for the end of a round that was served earlier."""

Step = tuple[int, Entry, Any]
"""An event's row, its round, and the label to learn or None.

An event is served, and with a label is learnt at once. A round that ends with none is forgotten.
"""
Take = Callable[[Step], bool | None]
"""Takes a step, or keeps it for later. True means that the learner refused it."""


class Steps:
    def __init__(self, join: Join, unique_ids: bool) -> None:
        self.join = join
        self.unique_ids = unique_ids
        """Whether a whole round is dropped when its id comes again."""

    def follow(self, events: Events, take: Take) -> None:
        join, waits, held = self.join, self.join.window is not None, self.join.predictions.entries
        for row, entry, featured in zip(
            itertools.count(), entries(events), events.featured().tolist()
        ):
            if waits and entry.time is not None:
                for ended in join.advance(entry.time):
                    take((ENDS, ended, ended.label))
            if featured and not self.unique_ids and entry.id in held:
                entry.id = ""  # A column that is merely called "id" may name a shop, not a round.

            if not entry.id:
                if not take((row, entry, entry.label)) and entry.label is None:
                    join.count("unlabelled")
            elif entry.label is not None and (not featured or entry.id in held):
                if done := join.add_label(entry):
                    take((ENDS, done, done.label))
            elif entry.label is None or waits:
                served = join.admits(entry.id, entry.time) and not take((row, entry, None))
                if served and (done := join.add_prediction(entry)):
                    take((ENDS, done, done.label))
            elif self._claim([_mark(entry.id, entry.key)]):
                take((row, entry, entry.label))
            else:
                join.count("duplicate")

    def are_new(self, events: Events) -> bool:
        """Whether the join has nothing to say about these whole rounds. If so, it notes them."""
        if events.ids is None:
            return True
        if not self.join.predictions.entries.keys().isdisjoint(events.ids):
            return False
        pairs = zip(events.ids, events.values(events.keys), strict=True)
        return self._claim(_mark(id, key) for id, key in pairs if id is not None)

    def _claim(self, given: Iterable[str]) -> bool:
        """Note whole rounds' marks, unless one is a repeat."""
        if self.unique_ids:
            marks = list(given)
            if len(set(marks)) < len(marks) or not self.join.finished.keys().isdisjoint(marks):
                return False
            self.join.remember(marks)
        return True


def _mark(id: str, key: str | None) -> str:
    return id if key in (None, DEFAULT) else f"{id}\0{key}"


def entries(events: Events) -> Iterable[Entry]:
    return map(
        Entry,
        [id or "" for id in events.values(events.ids)],
        events.values(events.times),
        events.values(events.labels),
        [key or DEFAULT for key in events.values(events.keys)],
        itertools.repeat(b""),
        [origin or 0 for origin in events.values(events.origins)],
        events.offsets.tolist(),
    )


def as_columns(steps: list[Step], events: Events) -> tuple[Events, Column]:
    """A row for each step, and the row of `events` that it came from.

    The end of a round has no features, and a round that is learnt at once no id.
    """
    sources, rounds, labels = zip(*steps, strict=True)
    rows = np.array(sources)
    ends, table = rows == ENDS, events[rows]
    for column in table.features.values():
        column[ends] = None
    table.labels = np.fromiter(labels, object)
    table.ids = np.array([entry.id or None for entry in rounds], object)
    table.ids[~ends & present(table.labels)] = None
    table.times = np.array([entry.time for entry in rounds], float)
    table.keys = np.array([entry.key for entry in rounds], object)
    return table, rows
