"""Where every round's losses go."""

import math
import numbers
from typing import ClassVar

import numpy as np

from streamregret.compiled import Compiled, IntVector, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours, where
from streamregret.regret.comparators.noise import Parts
from streamregret.regret.comparators.optional import Comparisons, OptionalComparators
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.detector import Detector
from streamregret.regret.verdict.loss_detector import LossDetector
from streamregret.regret.windows import rolling
from streamregret.regret.windows.history import History
from streamregret.regret.windows.rolling import Buckets, Ring

MAX_SWITCHES = 1000
LEAP = 366 * 86_400.0
"""A round further ahead than this moves the clock for good only if the next round follows it."""


class RegretAccumulator(Compiled):
    """The lifetime comparators and the windows' memory. It knows slots, and no names."""

    lifetime: Comparators
    ring: Ring
    buckets: tuple[Buckets, ...]
    parts: Parts
    history: History
    detector: Detector
    extras: OptionalComparators
    time: float
    time_before: float
    last_seen: PerSlot[IntVector]
    switches: int
    timed: bool
    window_names: list[str]
    exact_lengths: dict[str, int]

    DETECTOR: ClassVar[type[Detector]] = LossDetector

    def __init__(
        self,
        windows: rolling.Lengths,
        switches: int,
        alert: Alert | None = None,
        comparisons: Comparisons | None = None,
    ) -> None:
        if not isinstance(alert := alert or Alert(), Alert):
            raise TypeError(f"alert must be a streamregret.Alert or None, not {alert!r}")
        if not isinstance(switches, numbers.Integral) or not 0 <= switches <= MAX_SWITCHES:
            raise ValueError(f"switches must be from 0 to {MAX_SWITCHES}, not {switches!r}")
        parsed = rolling.parse(windows)
        self.switches = int(switches)
        self.window_names = [window.name for window in parsed]
        self.exact_lengths = {window.name: int(window.length) for window in parsed if window.exact}
        self.timed = alert.timed or any(window.timed for window in parsed)
        self.lifetime = Comparators(switches)
        self.ring = Ring(max(self.exact_lengths.values(), default=1))
        self.buckets = tuple(Buckets(window) for window in parsed if not window.exact)
        self.parts, self.detector = Parts(), self.DETECTOR(alert)
        self.extras = OptionalComparators(comparisons)
        self.history = History(parsed, self.switches)
        self.time = self.time_before = math.nan
        self.last_seen = np.zeros(1, np.int64)

    @property
    def rounds(self) -> int:
        return self.ring.rounds

    def make_room(self) -> None:
        self.lifetime.make_room()
        self.ring.make_room()
        self.history.make_room()
        for window in self.buckets:
            window.make_room()

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> bool:
        """Record a round. If this returns True, call `make_room` before the next.

        A loss that is not finite marks an absent slot, and a time of NaN a round without one.
        """
        if not math.isnan(time):
            time = self._tick(time)
        full = self.lifetime.add_round(served, losses, time)
        full |= self.ring.add(served, losses, time)
        full |= self.history.add(self.lifetime)
        round = self.lifetime.round
        self.parts.add(round.regrets)
        self.extras.add(round.regrets)
        self.detector.push(served, losses, time)
        for window in self.buckets:
            full |= window.add(round)
        number, last_seen = round.number, self.last_seen
        for i in fours(losses.size):
            last_seen[i] = where(round.present[i] > 0, number, last_seen[i])
        return full

    @kernel
    def _tick(self, time: float) -> float:
        """The clock never goes back, except from one far-future time, which would stop it."""
        if time < self.time - LEAP and not self.time - self.time_before <= LEAP:
            self.time = self.time_before
        self.time_before, self.time = self.time, self.time if time < self.time else time
        return self.time


class Core(Compiled):
    """The root of a tracker's or a learner's compiled state.

    Python writes one round's numbers to `staged`, by slot, and then calls a kernel.
    """

    accumulator: RegretAccumulator
    staged: PerSlot[Vector]

    def __init__(self, accumulator: RegretAccumulator) -> None:
        self.accumulator = accumulator
        self.staged = np.full(1, math.nan)


@kernel
def scatter(values: Vector, slots: IntVector, staged: Vector) -> None:
    """Stage a row of a batch, whose column j belongs in `slots[j]`."""
    for i in fours(staged.size):
        staged[i] = math.nan
    for j in range(slots.size):
        staged[slots[j]] = values[j]
