"""What events ask of their learners, once the join has had its say."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamregret.runtime.batches import DEFAULT, Column, Events, present
from streamregret.runtime.ordering.join import Entry, Join

ENDS = -1
"""In place of an event's row, for the end of a round that was served earlier."""


class Steps(NamedTuple):
    """In order, each of three kinds.

    An event that does not wait is served, and learnt from if it has a label. One that waits is
    only served. The end of its round has no features, and has the label, if one came.
    """

    events: Events
    rows: Column
    """The row of the event that each step serves, or `ENDS`."""
    waiting: Sequence[Entry | None]
    """The join's entry, for a step that starts or ends a wait."""

    @property
    def serving(self) -> Column:
        return np.asarray(self.rows != ENDS)

    def by_stream(self) -> Iterator[tuple[str, "Steps"]]:
        """Each stream's steps, in the order that the streams first appear."""
        keys = [None] if self.events.keys is None else self.events.keys.tolist()
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        if len(numbers) == 1:
            yield keys[0] or DEFAULT, self._replace(events=self.events.compact())
            return
        codes = np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys))
        order, edges = codes.argsort(kind="stable"), [0, *np.bincount(codes).cumsum().tolist()]
        rows, waiting = self.rows[order], [*map(self.waiting.__getitem__, order.tolist())]
        parts = zip(numbers, self.events[order].split(edges[:-1]), edges, edges[1:], strict=False)
        for key, events, start, stop in parts:
            yield key or DEFAULT, Steps(events, rows[start:stop], waiting[start:stop])


Accepts = Callable[[int, Entry, bool], bool]
"""Whether an event is to be served, given its row, its entry, and whether it would wait."""


def follow(
    join: Join, events: Events, featured: Column, unique_ids: bool, accepts: Accepts | None
) -> Steps:
    """Pass events through the join. With `unique_ids`, a repeated whole round is dropped."""
    if accepts is None and _bypass(join, events, featured, unique_ids):
        return Steps(events, np.arange(len(events)), [None] * len(events))
    waits, held = join.window is not None, join.predictions.entries
    steps: list[tuple[int, Entry]] = []
    for row, entry, has_features in zip(itertools.count(), _entries(events), featured.tolist()):
        if waits and entry.time is not None:
            steps += [(ENDS, ended) for ended in join.advance(entry.time)]
        if has_features and not unique_ids and entry.id in held:
            entry.id = ""  # A column that is merely called "id" may name a shop, not a round.

        if entry.id and entry.label is not None and (not has_features or entry.id in held):
            if ended := join.add_label(entry):
                steps.append((ENDS, ended))
        elif entry.id and (entry.label is None or waits):
            if join.admits(entry.id, entry.time) and (not accepts or accepts(row, entry, True)):
                steps.append((row, entry))
                if ended := join.add_prediction(entry):
                    steps.append((ENDS, ended))
        elif entry.id and unique_ids and not _claim(join, [_mark(entry.id, entry.key)]):
            join.count("duplicate")
        elif not accepts or accepts(row, entry, False):
            entry.id = ""
            steps.append((row, entry))
    return as_steps(steps, events)


def _bypass(join: Join, events: Events, featured: Column, unique_ids: bool) -> bool:
    """Whether no event waits or ends a wait. If so, the join has noted their ids."""
    if join.window is not None or events.ids is None:
        return join.window is None
    if events.labels is None or not (present(events.labels) & featured).all():
        return False
    if not join.predictions.entries.keys().isdisjoint(events.ids):
        return False
    pairs = zip(events.ids, events.values(events.keys), strict=True)
    return not unique_ids or _claim(join, [_mark(id, key) for id, key in pairs if id is not None])


def _claim(join: Join, marks: list[str]) -> bool:
    """Note whole rounds, unless one is a repeat."""
    if len(set(marks)) < len(marks) or not join.finished.keys().isdisjoint(marks):
        return False
    for mark in marks:
        join.remember(mark)
    return True


def _mark(id: str, key: str | None) -> str:
    return id if key in (None, DEFAULT) else f"{id}\0{key}"


def _entries(events: Events) -> Iterable[Entry]:
    return map(
        Entry,
        [id or "" for id in events.values(events.ids)],
        events.values(events.times),
        events.values(events.labels),
        [key or DEFAULT for key in events.values(events.keys)],
        events.values(events.origins),
        events.offsets.tolist(),
    )


def as_steps(steps: Sequence[tuple[int, Entry]], events: Events) -> Steps:
    """The table for some rows of `events` and some ends, each with its entry."""
    rows = np.array([row for row, _ in steps], int)
    entries = [entry for _, entry in steps]
    labels = [None if entry.id and row != ENDS else entry.label for row, entry in steps]
    numeric = set(map(type, labels)) <= {float, type(None)}
    table = Events(
        np.array([entry.offset for entry in entries], int),
        {name: column[rows] for name, column in events.features.items()},
        np.array(labels, float) if numeric else np.fromiter(labels, object),
        np.array([entry.time for entry in entries], float),
        keys=np.array([entry.key for entry in entries], object),
        origins=np.array([entry.origin for entry in entries], int),
    )
    for column in table.features.values():
        column[rows == ENDS] = None
    return Steps(table, rows, [entry if entry.id else None for entry in entries])
