"""A story's events, played as if they were arriving."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamregret.cli.commands import Flags
from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.protocols import Assignment, Source

TICK = 0.05


class Story(NamedTuple):
    introduction: str
    events: Sequence[Mapping[str, Any]]
    settings: Flags
    """Of the job, as flags would give them."""


class Replay(Source):
    """Spreads the events evenly over some seconds, not counting the time spent on them."""

    def __init__(self, events: Sequence[Mapping[str, Any]], seconds: float) -> None:
        self._events = events
        self._partition = Partition("demo")
        self._tick = TICK if seconds > 0 else 0.0
        self._per_tick = len(events) / max(1, seconds / TICK)
        self._ticks = self._sent = 0

    def assignment(self) -> Assignment:
        return Assignment((self._partition,))

    def poll(self) -> Sequence[Batch]:
        time.sleep(self._tick)
        self._ticks += 1
        start, self._sent = self._sent, min(round(self._ticks * self._per_tick), len(self._events))
        self.finished = self._sent == len(self._events)
        records = list(map(msgspec.json.encode, self._events[start : self._sent]))
        return [Batch(self._partition, np.arange(start, self._sent), records)] if records else []

    def progress(self) -> float:
        return self._sent / len(self._events)
