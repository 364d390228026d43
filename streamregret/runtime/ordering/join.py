"""Brings together a prediction and the label that shares its id."""

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from streamregret.regret.watermark import FEW
from streamregret.runtime.batches import DEFAULT
from streamregret.state import Stateful

REMEMBERED = 100_000
"""At least so many finished ids are kept, to tell a repeat or a late label from an orphan."""
MARK = "\0"
"""Between an id and a key, in the id of a round whose own id another key has too."""


class Entry(msgspec.Struct, gc=False):
    """A prediction that waits for its label, or a label for its prediction."""

    id: str
    time: float | None
    label: Any = None
    key: str = DEFAULT
    origin: int = 0
    offset: int = 0
    serial: int = 0
    ticket: Any = None
    """What the learner needs to score the prediction. None if it refused to make one."""
    weight: float | None = None
    segment: Hashable = None


def as_columns(entries: Iterable[Entry]) -> dict[str, tuple[Any, ...]]:
    """Entries in the form in which they are stored."""
    rows = map(msgspec.structs.astuple, entries)
    return dict(zip(Entry.__struct_fields__, zip(*rows, strict=True), strict=False))


def from_columns(columns: Mapping[str, Sequence[Any]]) -> Iterable[Entry]:
    absent = itertools.repeat(None) if columns else ()
    return map(Entry, *(columns.get(name, absent) for name in Entry.__struct_fields__))


class Waiting(Stateful, tag="waiting entries"):
    """Entries by id, in order of arrival, or if `by_time` of time and then arrival."""

    def __init__(self, entries: Iterable[Entry] = (), by_time: bool = False) -> None:
        in_order = sorted(entries, key=lambda entry: entry.serial)
        self.entries = OrderedDict((entry.id, entry) for entry in in_order)
        self.serial, self.by_time = in_order[-1].serial if in_order else 0, by_time
        self._index()

    def _index(self) -> None:
        timed = self.entries.values() if self.by_time else ()
        self._heap = sorted((entry.time or 0.0, entry.serial, entry.id) for entry in timed)

    def __getstate__(self) -> dict[str, Any]:
        return {"entries": as_columns(self.entries.values()), "by_time": self.by_time}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Waiting.__init__(self, from_columns(state["entries"]), state["by_time"])

    def add(self, entry: Entry) -> None:
        entry.serial = self.serial = self.serial + 1
        self.entries[entry.id] = entry
        if self.by_time:
            heapq.heappush(self._heap, (entry.time or 0.0, entry.serial, entry.id))
            if len(self._heap) > 2 * len(self.entries) + 100:  # Mostly entries that have left.
                self._index()

    def set_back(self, time: float, margin: float, newest: int) -> None:
        """Give this time to the newest entries that are later by the margin."""
        recent = itertools.islice(reversed(self.entries.values()), newest if self.by_time else 0)
        for entry in [entry for entry in recent if (entry.time or 0.0) > time + margin]:
            entry.time = time
            heapq.heappush(self._heap, (time, entry.serial, entry.id))

    def pop_before(self, time: float) -> Entry | None:
        """The first entry, unless it goes by a time that is not before this."""
        while self._heap and self._heap[0][0] < time:
            _, serial, id = heapq.heappop(self._heap)
            if id in self.entries and self.entries[id].serial == serial:
                return self.entries.pop(id)
        return self.entries.popitem(last=False)[1] if self.entries and not self.by_time else None


class Join(Stateful, tag="join"):
    """Holds every prediction that waits, and decides when its round ends and with what label.

    With a `window`, every round ends `window + grace` after its prediction, whatever its outcome:
    releasing clicks at once and non-clicks after the wait would overstate the click rate. Without
    one, a round ends when its label comes. The methods return the rounds that have ended;
    one whose label is None is to be forgotten.
    """

    _stored = """
        window wait default capacity predictions early finished unlabelled forgotten clock counts
    """
    _transient = "sharing"

    def __init__(self, window: float | None, grace: float, default: Any, capacity: int) -> None:
        self.predictions, self.early = Waiting(), Waiting()
        self.finished: dict[str, str] = {}
        """The key of each."""
        self.unlabelled: set[str] = set()
        """Those among them that had no label."""
        self.forgotten = 0
        """How many ids have left `finished`."""
        self.clock = -math.inf
        self.counts: dict[str, int] = {}
        self._restore()
        self.configure(window, grace, default, capacity)

    def _restore(self) -> None:
        self.sharing: dict[str, set[str]] = {}
        """By an id that several keys have, the marked ids under which the later ones wait."""

    def configure(self, window: float | None, grace: float, default: Any, capacity: int) -> None:
        """Take the settings. They hold for what already waits too."""
        self.window, self.default, self.capacity = window, default, capacity
        self.wait = math.inf if window is None else window + grace
        self.predictions, self.early = (
            Waiting(each.entries.values(), window is not None)
            for each in (self.predictions, self.early)
        )
        for id in (id for id in self.predictions.entries if MARK in id):
            self.sharing.setdefault(id.partition(MARK)[0], set()).add(id)

    def __len__(self) -> int:
        return len(self.predictions.entries) + len(self.early.entries)

    def advance(self, clock: float) -> Sequence[Entry]:
        """Go by the watermark's firm time."""
        forward, self.clock = clock > self.clock, clock
        return self._release(clock - self.wait) if forward else ()

    def come_back(self, time: float, misdated: int) -> None:
        """The stream has come back to `time`, so what it dated ahead waits from now."""
        self.early.set_back(time, self.wait, misdated + FEW)
        self.predictions.set_back(time, self.wait, misdated + FEW)

    def identify(self, entry: Entry) -> bool:
        """Tell an id from the same one under other keys. False for a label that could be any."""
        id, waiting = entry.id, self.predictions.entries
        if entry.key == DEFAULT:
            if id in self.sharing:
                entry.id, *others = [*self.sharing[id], *([id] * (id in waiting))]
                self.count("ambiguous", bool(others))
                return not others
            return True
        held = waiting.get(id) or self.early.entries.get(id)
        owner = held.key if held else self.finished.get(id, DEFAULT)
        if owner not in (entry.key, DEFAULT) or (
            id in self.sharing and id + MARK + entry.key in waiting
        ):
            entry.id = id + MARK + entry.key
        return True

    def drain(self) -> Sequence[Entry]:
        """End every round, as when the input is over."""
        return self._release(math.inf)

    def release_labelled(self) -> Sequence[Entry]:
        """End the rounds that have their labels, as when a job resumes without its window."""
        ended = [entry for entry in self.predictions.entries.values() if entry.label is not None]
        return [self._finish(self.predictions.entries.pop(entry.id), "joined") for entry in ended]

    def is_new(self, id: str) -> bool:
        """Whether a prediction is no repeat. If so, serve it and `add_prediction`."""
        if repeated := id in self.predictions.entries or id in self.finished:
            self.count("duplicate")
        return not repeated

    def add_prediction(self, entry: Entry) -> Entry | None:
        if self.window is not None and (entry.time or 0.0) < self.clock - self.wait:
            self.count("late")  # Its round would have ended already.
            entry.label = None
            return entry
        self.predictions.add(entry)
        if MARK in entry.id:
            self.sharing.setdefault(entry.id.partition(MARK)[0], set()).add(entry.id)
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
        elif (merged := _merged(entry.label, label.label)) is None:
            self.count("duplicate")
        elif self.window is None:
            entry.label = label.label
            entry.weight = entry.weight if label.weight is None else label.weight
            return self._finish(self.predictions.entries.pop(entry.id), "joined")
        elif (label.time or 0.0) > (entry.time or 0.0) + self.window:
            self.count("late")
        else:
            entry.label = merged
            entry.weight = entry.weight if label.weight is None else label.weight
        return None

    def abandon(self, unwanted: Callable[[str], bool]) -> None:
        """Drop the predictions whose keys are unwanted."""
        for entry in [entry for entry in self.predictions.entries.values() if unwanted(entry.key)]:
            entry.label = None
            self._finish(self.predictions.entries.pop(entry.id), "expired")

    def remember(self, id: str, key: str) -> None:
        self.finished[id] = key
        if len(self.finished) > REMEMBERED + (excess := REMEMBERED // 10):
            for id in (oldest := [*itertools.islice(self.finished, excess)]):
                del self.finished[id]
            self.unlabelled.difference_update(oldest)
            self.forgotten += excess

    def count(self, outcome: str, times: int = 1) -> None:
        if times:
            self.counts[outcome] = self.counts.get(outcome, 0) + times

    def _add_stray(self, label: Entry) -> None:
        if label.id in self.finished:
            self.count("late" if label.id in self.unlabelled else "duplicate")
        elif label.id in self.early.entries:
            self.count("duplicate")
        else:
            self.early.add(label)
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
        self.count(outcome)
        if entry.label is None:
            self.unlabelled.add(entry.id)
        self.remember(entry.id, entry.key)
        if self.sharing and MARK in entry.id:
            (marked := self.sharing[id := entry.id.partition(MARK)[0]]).discard(entry.id)
            if not marked:
                del self.sharing[id]
        return entry


def _merged(held: Any, label: Any) -> Any:
    """What a round holds once this label has come, or None if the label adds nothing.

    The clicks on a list may come in separate events. For each item the first one counts.
    """
    if held is None:
        return label
    if type(held) is type(label) is list:
        return held + label if any(item not in held for item in label) else None
    if type(held) not in (list, dict) or type(label) not in (list, dict):
        return None
    old, new = (e if type(e) is dict else dict.fromkeys(map(str, e), 1.0) for e in (held, label))
    return new | old if new.keys() - old.keys() else None
