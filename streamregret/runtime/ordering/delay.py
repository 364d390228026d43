"""Holds each label of a replay back until it would have been known."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from streamregret.runtime.job import Job, duration, is_span
from streamregret.runtime.ordering.join import MARK, Entry, Join
from streamregret.state import Stateful, record

Arrival = tuple[int, Entry, bool]
"""An event's row, its entry, and whether it has features."""
NO_ROW = -1


@record("target")
@dataclass(slots=True)
class Target:
    """What some forecasts aim at."""

    label: Any = None
    forecasts: list[str] = field(default_factory=list)
    """The ids under which they wait in the join."""
    ids: list[str] = field(default_factory=list)
    """Those that they came with."""
    due: bool = False
    weight: float | None = None
    """That of its label, if the label came apart."""


@record("delayed stream")
@dataclass(slots=True)
class Schedule:
    """One stream's targets that are yet to be known."""

    queue: list[tuple[float, int, str]] = field(default_factory=list)
    """A heap of when each is due, a serial number and its name."""
    rounds: int = 0
    known: float = -math.inf
    """When the last label that was released was due."""


class Delay(Stateful, tag="delay"):
    """Splits a whole round into a prediction, and a label that reaches the join when it is due.

    Under `delay`, a label is due so long after its own row. Under `issued`, it is due at its time,
    and settles all the forecasts that aimed at that time. Each stream goes by its own rows, so it
    does not matter whether series are stacked or interleaved.
    """

    _stored = "schedules targets aims serial leaks"

    def __init__(self) -> None:
        self.schedules: dict[str, Schedule] = {}
        self.targets: dict[str, Target] = {}
        self.aims: dict[str, str] = {}
        """By the id that a forecast came with, its target's name."""
        self.serial = 0
        self.leaks = 0
        """Forecasts that came after a label that they could not have known."""

    def split(
        self, job: Job, join: Join, arrivals: Iterable[Arrival], issued: list[float | None]
    ) -> Iterator[Arrival]:
        """The arrivals as the join is to see them. It must have each before the next is drawn."""
        by_rounds = job.delay is not None and not is_span(job.delay)
        length = 0.0 if job.delay is None else duration(job.delay)
        for row, entry, featured in arrivals:
            if job.key and not join.identify(entry):
                continue
            made = issued[row]
            if not featured:
                yield from self._label(row, entry, made is not None)
                continue
            schedule = self._schedule(entry.key)
            now = schedule.rounds if by_rounds else (entry.time if made is None else made) or 0.0
            schedule.rounds += 1
            while schedule.queue and schedule.queue[0][0] <= now:
                yield from self._release(schedule)
            self.leaks += now < schedule.known
            due = now + length if made is None else entry.time or 0.0
            yield from self._forecast(job, join, row, entry, due, made)
            while len(self.targets) > job.limits.pending:
                self._drop(next(iter(self.targets)))

    def drain(self) -> Iterator[Arrival]:
        """All the labels that are held back, as when the input is over."""
        for schedule in self.schedules.values():
            while schedule.queue:
                yield from self._release(schedule)

    def _schedule(self, key: str) -> Schedule:
        return self.schedules.get(key) or self.schedules.setdefault(key, Schedule())

    def _forecast(
        self, job: Job, join: Join, row: int, entry: Entry, due: float, made: float | None
    ) -> Iterator[Arrival]:
        id, label, entry.label = entry.id, entry.label, None
        if made is None and label is None and not id:
            yield row, entry, True  # No label can ever find it.
            return
        if id and (early := join.early.entries.pop(id, None)) and label is None:
            label = early.label
            entry.weight = entry.weight if early.weight is None else early.weight
        self.serial += 1
        if made is not None and id and job.id:
            entry.id = f"{made}\1{entry.time}\1{id.partition(MARK)[0]}\1{entry.key}"
        elif made is not None or not id or (not job.id and (label is not None or id in self.aims)):
            entry.id = f"\1{self.serial}"
        yield row, entry, True
        if entry.serial:  # The join took it.
            name = entry.id if made is None else _aim(entry)
            target = self.targets.get(name) or self._open(name, entry.key, due)
            target.label = label if target.label is None else target.label
            target.forecasts.append(entry.id)
            if id and label is None:
                target.ids.append(id)
                self.aims[id] = name
            if target.due:
                yield from self._settle(name)

    def _label(self, row: int, entry: Entry, by_time: bool) -> Iterator[Arrival]:
        name = self.aims.get(entry.id) or (_aim(entry) if by_time else "")
        if name not in self.targets and (entry.id or not by_time):
            yield row, entry, False
            return
        target = self.targets.get(name) or self._open(name, entry.key, entry.time or 0.0)
        if target.label is None:
            target.label, target.weight = entry.label, entry.weight
        if target.due or (by_time and target.forecasts):  # It has come, so it is known.
            yield from self._settle(name)

    def _open(self, name: str, key: str, due: float) -> Target:
        self.serial += 1
        heapq.heappush(self._schedule(key).queue, (due, self.serial, name))
        return self.targets.setdefault(name, Target())

    def _release(self, schedule: Schedule) -> list[Arrival]:
        due, _, name = heapq.heappop(schedule.queue)
        if name not in self.targets:
            return []
        self.targets[name].due = True
        if labels := self._settle(name):
            schedule.known = due
        return labels

    def _settle(self, name: str) -> list[Arrival]:
        if self.targets[name].label is None:
            return []
        target = self._drop(name)
        labels = (Entry(id, None, target.label, weight=target.weight) for id in target.forecasts)
        return [(NO_ROW, label, False) for label in labels]

    def _drop(self, name: str) -> Target:
        for id in (target := self.targets.pop(name)).ids:
            self.aims.pop(id, None)
        return target


def _aim(entry: Entry) -> str:
    return f"{entry.key}\1{entry.time}"
