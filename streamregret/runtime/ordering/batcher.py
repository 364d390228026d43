"""Events gathered until each key has enough of them to be played as columns."""

import itertools
from collections.abc import Iterator

import numpy as np

from streamregret.runtime.batches import LOOSE, PARSED, Events

ENOUGH = 512
"""Events for each stream, on average."""
MOST_CELLS = 8_000_000
"""Of all the events held, counting ten for the roles of each, and 30 for a whole record."""


class MicroBatcher:
    """With thousands of keys a batch has only a few events for each, so a backlog is read ahead."""

    def __init__(self) -> None:
        self.parts: list[Events] = []
        self.events = self.cells = 0
        self.keys: dict[str | None, str | None] = {}

    def add(self, events: Events) -> None:
        self.parts.append(events)
        self.events += len(events)
        self.cells += len(events) * (40 if PARSED in events.features else 10 + len(events.features))
        if events.keys is not None and LOOSE not in events.features:
            keys = events.keys.tolist()  # With one string for each key, they stay in the cache.
            events.keys = np.fromiter(map(self.keys.setdefault, keys, keys), object, len(keys))

    @property
    def enough(self) -> bool:
        return self.events >= ENOUGH * len(self.keys) or self.cells >= MOST_CELLS

    def take(self) -> Iterator[Events]:
        """All that is held, joined wherever the features are the same."""
        self.keys.clear()
        self.events = self.cells = 0
        while self.parts:
            _, alike = next(itertools.groupby(self.parts, lambda events: events.features.keys()))
            count = len([*alike])
            events, self.parts = Events.concatenate(self.parts[:count]), self.parts[count:]
            yield events
