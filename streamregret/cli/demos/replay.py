"""A story's events, played as if they were arriving."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamregret.cli.commands import Flags
from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.protocols import Assignment, Source
from streamregret.runtime.status import Status

TICK = 0.05
FEWEST_TICKS = 100
"""So that a narrator sees each stage, however short the story."""


class Story(NamedTuple):
    introduction: str
    events: Sequence[Mapping[str, Any]]
    settings: Flags
    """Of the job, as flags would give them."""
    scenes: Mapping[int, float]
    """For each, how many events have been played by its end, and the seconds that it takes."""
    narrate: Callable[[Status], None] = lambda status: None
    """Called between batches."""


class Replay(Source):
    """Spreads a story over some seconds, not counting the time spent on its events."""

    def __init__(self, story: Story, seconds: float, status: Callable[[], Status]) -> None:
        self._story, self._status, self._partition = story, status, Partition("demo")
        self._ticks = max(FEWEST_TICKS, round(seconds / TICK))
        self._pause = max(seconds, 0) / self._ticks
        ends = np.cumsum([0, *story.scenes.values()])
        self._timetable = ends / ends[-1], [0, *story.scenes]
        self._polls = self._sent = 0

    def assignment(self) -> Assignment:
        return Assignment((self._partition,))

    def poll(self) -> Sequence[Batch]:
        self._story.narrate(self._status())
        time.sleep(self._pause)
        self._polls += 1
        due = np.interp(self._polls / self._ticks, *self._timetable)
        start, self._sent = self._sent, int(due)
        self.finished = self._sent == len(self._story.events)
        records = list(map(msgspec.json.encode, self._story.events[start : self._sent]))
        return [Batch(self._partition, np.arange(start, self._sent), records)] if records else []

    def progress(self) -> float:
        return self._sent / len(self._story.events)
