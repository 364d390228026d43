"""Events grouped by their keys, and gathered until the groups are worth having."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from streamregret.runtime.batches import LOOSE, Column, Events
from streamregret.runtime.streams import DEFAULT

ENOUGH = 64
"""Events for each stream, on average. They take less memory than its window does."""


def stretches(values: Column) -> Iterator[tuple[int, int]]:
    """The start and stop of each stretch of equal values."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return itertools.pairwise([0, *changes.tolist(), len(values)])


def by_key(events: Events) -> Iterable[tuple[str, Column, Events]]:
    """Each stream's name, rows and events, in the order that the streams first appear."""
    keys = [None] if events.keys is None else events.keys.tolist()
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    if len(numbers) == 1:
        return [(keys[0] or DEFAULT, np.arange(len(events)), events.compact())]
    codes = np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys))
    order = codes.argsort(kind="stable")
    edges = [*stretches(codes[order])]
    parts = events[order].split([start for start, _ in edges])
    rows = (order[start:stop] for start, stop in edges)
    return zip((key or DEFAULT for key in numbers), rows, parts, strict=True)


class MicroBatcher:
    """With thousands of keys a batch has only a few events for each, so a backlog is read ahead."""

    def __init__(self, most_keys: int) -> None:
        self.most_keys = most_keys
        self.parts: list[Events] = []
        self.keys: set[str | None] = set()

    def add(self, events: Events) -> None:
        self.parts.append(events)
        if events.keys is not None and LOOSE not in events.features:
            self.keys.update(events.keys.tolist())

    @property
    def enough(self) -> bool:
        return sum(map(len, self.parts)) >= ENOUGH * min(len(self.keys), self.most_keys)

    def take(self) -> Iterator[Events]:
        """All that is held, joined wherever the features are the same."""
        self.keys.clear()
        while self.parts:
            _, alike = next(itertools.groupby(self.parts, lambda events: events.features.keys()))
            count = len([*alike])
            events, self.parts = Events.concatenate(self.parts[:count]), self.parts[count:]
            yield events
