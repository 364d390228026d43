"""Corrects a run of wrong times before it can hold back its partition in the merge."""

import numpy as np

from streamregret.regret.watermark import FEW, Watermark
from streamregret.runtime.batches import Events
from streamregret.runtime.ordering.clock import read_clock
from streamregret.state import Stateful

LOOKAHEAD = 10_000
"""Events after a leap, within which the partition may yet come back."""


class Lookahead(Stateful, tag="lookahead"):
    """For a partition with a backlog. Events that were dated ahead take the time it returns to."""

    _stored = "watermark held"

    def __init__(self, span: float) -> None:
        self.watermark = Watermark(span)
        self.held: list[Events] = []
        """The events since the last leap."""

    def add(self, events: Events) -> tuple[list[Events], int]:
        """The events that can go on, and how many were retimed."""
        if events.clock is None and not self.held:
            return [events], 0
        returns = read_clock(self.watermark, events).returns
        start, since_leap = sum(map(len, self.held)), self.watermark.since_leap
        ready = start + len(events) - (since_leap if since_leap <= LOOKAHEAD else 0)
        self.held.append(events)
        if ready <= 0 and not returns:
            return [], 0
        whole, ready = Events.concatenate(self.held), max(ready, 0)
        retimed = sum(self._retime(whole, start + row, count) for row, count in returns.items())
        self.held = [*filter(None, [whole[ready:]])]
        return [*filter(None, [whole[:ready]])], retimed

    def _retime(self, events: Events, back: int, misdated: int) -> int:
        if (clock := events.clock) is None or misdated + FEW > LOOKAHEAD:
            return 0
        run = clock[max(back - misdated - FEW, 0) : back]
        wrong = run > clock[back] + self.watermark.span
        run[wrong] = clock[back]
        return int(np.count_nonzero(wrong))

    def release(self) -> list[Events]:
        held, self.held = self.held, []
        return held
