"""Brings together a prediction and the label that shares its id."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from streamregret.state import Stateful

REMEMBERED = 100_000
"""How many finished ids are kept, to tell a repeat or a late label from an orphan."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A prediction that waits for its label, or a label for its prediction."""

    id: str
    time: float | None
    label: Any = None
    key: str = ""
    features: bytes = b""
    """As JSON, which takes a third of a dictionary's memory."""
    origin: int = 0
    offset: int = 0
    rank: float = 0.0
    serial: int = 0


class Waiting(Stateful):
    """Entries by id, in order of rank and then of arrival."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.serial = 0
        self._restore()

    def _restore(self) -> None:
        self._heap = [(entry.rank, entry.serial, id) for id, entry in self.entries.items()]
        heapq.heapify(self._heap)

    def __getstate__(self) -> dict[str, Any]:
        return {"serial": self.serial, "entries": msgspec.msgpack.encode([*self.entries.values()])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        entries = msgspec.msgpack.decode(state["entries"], type=list[Entry])
        super().__setstate__(state | {"entries": {entry.id: entry for entry in entries}})

    def add(self, entry: Entry, by_time: bool) -> None:
        entry.serial = self.serial = self.serial + 1
        entry.rank = (entry.time or 0.0) if by_time else 0.0
        self.entries[entry.id] = entry
        heapq.heappush(self._heap, (entry.rank, entry.serial, entry.id))
        if len(self._heap) > 2 * len(self.entries) + 100:  # Mostly entries that have left.
            self._restore()

    def pop_before(self, rank: float) -> Entry | None:
        while self._heap and self._heap[0][0] < rank:
            _, serial, id = heapq.heappop(self._heap)
            if id in self.entries and self.entries[id].serial == serial:
                return self.entries.pop(id)
        return None


class Join(Stateful):
    """Decides when each round ends, and with what label.

    With a `window`, every round ends `window + grace` after its prediction, whatever its outcome:
    releasing clicks at once and non-clicks after the wait would overstate the click rate. Without
    one, a round ends when its label comes. The methods return the rounds that have ended;
    one whose label is None is to be forgotten.
    """

    def __init__(self, window: float | None, grace: float, default: Any, capacity: int) -> None:
        self.window = window
        self.wait = math.inf if window is None else window + grace
        self.default = default
        self.capacity = capacity
        self.predictions = Waiting()
        self.early = Waiting()
        self.finished: OrderedDict[str, bool] = OrderedDict()
        """Whether each had a label."""
        self.clock = self.previous = -math.inf
        self.counts: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.predictions.entries) + len(self.early.entries)

    def advance(self, time: float) -> Sequence[Entry]:
        """Hear of an event's time. The clock goes only as far as two events in a row agree."""
        agreed = time if time < self.previous else self.previous
        self.previous = time
        if agreed <= self.clock:
            return ()
        self.clock = agreed
        return self._release(agreed - self.wait)

    def drain(self) -> Sequence[Entry]:
        """End every round, as when the input is over."""
        return self._release(math.inf)

    def admits(self, id: str, time: float | None) -> bool:
        """Whether a prediction is new and in time. If so, serve it and `add_prediction`."""
        if id in self.predictions.entries or id in self.finished:
            self.count("duplicate")
        elif time is not None and time < self.clock - self.wait:
            self.count("late")
        else:
            return True
        return False

    def add_prediction(self, entry: Entry) -> Entry | None:
        self.predictions.add(entry, self.window is not None)
        if (early := self.early.entries.pop(entry.id, None)) and (ended := self.add_label(early)):
            return ended
        if len(self.predictions.entries) > self.capacity:
            # Under a window the oldest is the nearest to its end, and so none would get there.
            unlucky = self.predictions.pop_before(math.inf) if self.window is None else None
            unlucky = unlucky or self.predictions.entries.pop(entry.id)
            unlucky.label = None  # Scoring only those that have a label would bias the rest.
            return self._finish(unlucky, "evicted")
        return None

    def add_label(self, label: Entry) -> Entry | None:
        entry = self.predictions.entries.get(label.id)
        if entry is None:
            self._add_stray(label)
        elif entry.label is not None and not _adds_clicks(label.label, entry.label):
            self.count("duplicate")
        elif self.window is None:
            entry.label = label.label
            return self._finish(self.predictions.entries.pop(entry.id), "joined")
        elif (label.time or 0.0) > entry.rank + self.window:
            self.count("late")
        else:
            entry.label = label.label if entry.label is None else entry.label + label.label
        return None

    def abandon(self, unwanted: Callable[[str], bool]) -> None:
        """Drop the predictions whose keys are unwanted."""
        for entry in [entry for entry in self.predictions.entries.values() if unwanted(entry.key)]:
            entry.label = None
            self._finish(self.predictions.entries.pop(entry.id), "expired")

    def remember(self, ids: Sequence[str]) -> None:
        """Note rounds that came with their labels."""
        self.finished.update(dict.fromkeys(ids, True))
        for _ in range(len(self.finished) - REMEMBERED):
            self.finished.popitem(last=False)

    def count(self, outcome: str, times: int = 1) -> None:
        if times:
            self.counts[outcome] = self.counts.get(outcome, 0) + times

    def _add_stray(self, label: Entry) -> None:
        if label.id in self.finished:
            self.count("duplicate" if self.finished[label.id] else "late")
        elif label.id in self.early.entries:
            self.count("duplicate")
        else:
            self.early.add(label, self.window is not None)
            if len(self.early.entries) > self.capacity:
                self.early.pop_before(math.inf)
                self.count("orphaned")

    def _release(self, before: float) -> list[Entry]:
        while self.early.entries and self.early.pop_before(before):
            self.count("orphaned")
        ended = []
        while entry := self.predictions.pop_before(before):
            if entry.label is not None:
                self._finish(entry, "joined")
            else:
                self._finish(entry, "expired" if self.default is None else "defaulted")
                entry.label = self.default
            ended.append(entry)
        return ended

    def _finish(self, entry: Entry, outcome: str) -> Entry:
        counts, finished = self.counts, self.finished
        counts[outcome] = counts.get(outcome, 0) + 1
        finished[entry.id] = entry.label is not None
        if len(finished) > REMEMBERED:
            finished.popitem(last=False)
        return entry


def _adds_clicks(label: Any, held: Any) -> bool:
    """Whether a label names items of a shown list that the one held does not."""
    return type(label) is type(held) is list and any(item not in held for item in label)
