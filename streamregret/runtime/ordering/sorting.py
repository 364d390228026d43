"""Notices rows that are out of time order, and sorts those of files."""

import math

import numpy as np

from streamregret.runtime.batches import Column, Events
from streamregret.state import Stateful

STRAY = 10
"""Times are wrong that lie beyond all others, across a gap so many times the longest."""


class OutOfOrder(Exception):
    """The files have to be read again, and sorted."""


class TimeOrder(Stateful, tag="time order"):
    """The latest time of each series in a partition. Its events may lag that by a grace period."""

    _stored = "latest rises falls"

    def __init__(self) -> None:
        self.latest: dict[str | None, float] = {}
        self.rises = self.falls = 0
        """How often the time has gone forwards and backwards from one event to the next."""

    def count(self, times: Column) -> None:
        """For a live stream, which is played as it comes."""
        steps = np.diff(times, prepend=self.latest.get(None, math.nan))
        self.latest[None] = float(times[-1])
        self.rises += int(np.count_nonzero(steps > 0))
        self.falls += int(np.count_nonzero(steps < 0))

    @property
    def runs_backwards(self) -> bool:
        return self.falls > 10 * (self.rises + 1)

    def first_behind(self, times: Column, keys: Column | None, grace: float) -> int | None:
        """Hear of events, up to the first that is out of order. Returns its place."""
        latest = self.latest
        clock = np.maximum.accumulate(np.append(max(latest.values(), default=-math.inf), times))
        if keys is None:
            latest[None], behind = float(clock[-1]), np.flatnonzero(times < clock[:-1] - grace)
            return int(behind[0]) if behind.size else None
        pairs = zip(keys.tolist(), times.tolist(), strict=True)
        if (times == clock[1:]).all():
            latest.update(pairs)
            return None
        for place, (key, time) in enumerate(pairs):
            if time >= (last := latest.get(key, time)):
                latest[key] = time
            elif time < last - grace:
                return place
        return None

    def limit(self, time: float) -> None:
        """Forget times past this one, which may prove wrong."""
        self.latest = {key: min(last, time) for key, last in self.latest.items()}


def in_time_order(events: Events) -> tuple[Events, int]:
    """The events by time, and how many kept their place and took their neighbour's time.

    Examples
    --------
    >>> times = np.array([2.0, 1.0, 9e9, 4.0, 3.0])
    >>> events, retimed = in_time_order(Events(np.arange(5), times=times))
    >>> events.offsets, retimed
    (array([1, 2, 0, 4, 3]), 1)
    """
    if (clock := events.clock) is None or not (rows := np.flatnonzero(clock == clock)).size:
        return events, 0
    times = clock[rows]
    if (np.diff(times) <= 0).all() and times[0] > times[-1]:
        return events[::-1], 0  # Rows of one time are then newest first as well.
    wrong = _strays(times) | _strays(-times[::-1])[::-1]
    right = rows[~wrong]
    ranks = clock[right[np.maximum(right.searchsorted(np.arange(len(events)), "right") - 1, 0)]]
    clock[rows[wrong]] = ranks[rows[wrong]]
    aims = ranks if events.issued is None or events.times is None else events.times
    return events[np.lexsort((aims, ranks))], int(wrong.sum())


def _strays(times: Column) -> Column:
    """A minority that is far later than the rest, though the file does not end with it."""
    ordered = np.sort(times)
    gaps, half = np.diff(ordered), len(times) // 2
    longest = np.maximum.accumulate(np.append(0.0, gaps))[:-1]
    cuts = (ordered[:-1] >= times[-1]) & (gaps > STRAY * longest) & (longest > 0)
    return np.asarray(times > next(iter(ordered[half:-1][cuts[half:]]), math.inf))
