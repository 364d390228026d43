"""How far event time has come."""

import math

import numpy as np

from streamregret.runtime.batches import Events
from streamregret.state import Stateful


class Watermark(Stateful, tag="watermark"):
    """Keeps one far-future time from carrying the clock away.

    A leap of more than `skew` seconds is believed if the next event agrees. Otherwise the event
    keeps its place and takes the time of those around it.
    """

    _stored = "skew clock held"

    def __init__(self, skew: float = math.inf) -> None:
        self.skew = skew
        self.clock = -math.inf
        self.held: list[Events] = []
        """The last event, if it leapt and the next is yet to come."""

    def check(self, events: Events) -> tuple[Events, int]:
        """The events that can go on, and how many of them were retimed."""
        events, self.held = Events.concatenate([*self.held, events]), []
        retimed = 0
        if self.skew == math.inf or events.times is None:
            return events, 0
        clocks = np.maximum.accumulate(np.append(self.clock, events.times))
        if np.diff(clocks).max() <= self.skew:
            self.clock = float(clocks[-1])
            return events, 0
        times = events.times.tolist()
        for i, following in enumerate(times[1:]):
            if times[i] - (around := max(self.clock, following)) > self.skew:
                times[i], retimed = around, retimed + 1
            self.clock = max(self.clock, times[i])
        events.times = np.array(times)
        if self.skew < times[-1] - self.clock < math.inf:
            self.held, events = [events[-1:].compact()], events[:-1]
        else:
            self.clock = max(self.clock, times[-1])
        return events, retimed

    def release(self) -> list[Events]:
        """What is held, when no event follows it."""
        held, self.held = self.held, []
        return held
