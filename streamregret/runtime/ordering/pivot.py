"""Makes one event of the rows that a long table has for each round."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamregret.runtime.batches import Events, present
from streamregret.state import Stateful

NAME, VALUE = "\0name", "\0value"
"""The two features of a long table's row."""


class Pivot(Stateful, tag="pivot"):
    """A round's rows have one key and one time. They wait until a row with another time comes.

    Examples
    --------
    >>> features = {NAME: np.array([*"abab"], object), VALUE: np.array([1.0, 2.0, 3.0, 4.0])}
    >>> pivot = Pivot()
    >>> rounds = [*pivot.add(Events(np.arange(4), features, times=np.array([7.0, 7, 8, 8])))]
    >>> [list(events.rows()) for events in [*rounds, *pivot.release()]]
    [[{'a': 1.0, 'b': 2.0}], [{'a': 3.0, 'b': 4.0}]]
    """

    _stored = "held rows repeats"

    def __init__(self) -> None:
        self.held: list[Events] = []
        self.rows = self.repeats = 0
        """All those taken, and those dropped for naming a candidate twice in a round."""

    def add(self, events: Events) -> Iterator[Events]:
        self.held.append(events)
        first, clock = self.held[0].clock, events.clock
        assert first is not None and clock is not None
        if (others := np.flatnonzero(clock != clock[-1])).size or first[0] != clock[-1]:
            start = others[-1] + 1 if others.size else 0
            self.held[-1] = events[:start]
            yield from self.release()
            self.held = [events[start:]]

    def release(self) -> Iterator[Events]:
        if self.held:
            long, self.held = Events.concatenate(self.held), []
            if wide := self._widen(long):
                yield wide

    def _widen(self, long: Events) -> Events:
        assert long.clock is not None
        stretches = np.append(0, np.cumsum(np.diff(long.clock) != 0)).tolist()
        moments = zip(stretches, long.values(long.keys), long.values(long.times), strict=True)
        rounds, _ = _numbered([*moments])
        wide = replace(long, features={})[np.unique(rounds, return_index=True)[1]]
        if long.labels is not None and wide.labels is not None:
            rows = np.flatnonzero(present(long.labels))[::-1]  # So that the first stands.
            wide.labels[rounds[rows]] = long.labels[rows]
        if VALUE in long.features:
            rows = np.flatnonzero(present(long.features[VALUE]))
            columns, names = _numbered(long.features[NAME][rows].tolist())
            cells, first = np.unique(columns * len(wide) + rounds[rows], return_index=True)
            table = np.full((len(names), len(wide)), np.nan)
            table.flat[cells] = long.features[VALUE][rows[first]]
            wide.features = dict(zip(map(str, names), table, strict=True))
            self.rows, self.repeats = self.rows + rows.size, self.repeats + rows.size - cells.size
        linked = wide.has(wide.ids) | (wide.issued is not None)
        return wide[wide.featured() | (wide.has(wide.labels) & linked)]


def _numbered(values: list[object]) -> tuple[np.ndarray, list[object]]:
    """Each value's place among the distinct ones, and those, in the order that they come."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(places.__getitem__, values), int, len(values)), [*places]
