"""Where every round's losses go."""

import math
from typing import ClassVar

import numpy as np

from streamregret.compiled import Compiled, IntVector, Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, where
from streamregret.regret.comparators.noise import Parts
from streamregret.regret.comparators.optional import Comparisons, OptionalComparators
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.detector import Detector
from streamregret.regret.verdict.loss_detector import LossDetector
from streamregret.regret.watermark import DAY, Watermark
from streamregret.regret.windows.history import SLICES, History, WindowHistory
from streamregret.regret.windows.rolling import Buckets, Ring, Window, matched

FIRST_ROUNDS = 7


class RegretAccumulator(Compiled, tag="accumulator"):
    """The lifetime comparators and the windows' memory. It knows slots, and no names."""

    lifetime: Comparators
    ring: Ring
    buckets: tuple[Buckets, ...]
    parts: Parts
    history: History
    detector: Detector
    extras: OptionalComparators
    time: float
    watermark: Watermark
    unjudged: Scratch[bool]
    """Whether the alert is to pass over the round, which a model served that no longer is."""
    last_seen: PerSlot[IntVector]
    readings: Scratch[PerSlot[Matrix]]
    """Room for the windows' histories to work out their past regrets."""

    DETECTOR: ClassVar[type[Detector]] = LossDetector

    def __init__(self, comparisons: Comparisons | None = None) -> None:
        self.lifetime, self.ring, self.parts = Comparators(0), Ring(), Parts()
        self.history, self.detector = History(), self.DETECTOR()
        self.extras = OptionalComparators(comparisons)
        self.time, self.watermark = math.nan, Watermark(DAY)
        self.last_seen = np.zeros(1, np.int64)

    def configure(self, windows: list[Window], switches: int, alert: Alert) -> None:
        """Take the settings, at the start or later. A window that is new starts empty."""
        history, width = self.history, self.last_seen.size
        history.windows = matched(
            history.windows, windows, lambda w: WindowHistory(w, self.rounds).widened(width)
        )
        coarse = [window for window in windows if not window.exact]
        self.buckets = matched(self.buckets, coarse, lambda w: Buckets(w).widened(width))
        self.ring.resize(max((int(w.length) for w in windows if w.exact), default=1))
        self.lifetime.switching.allow(switches)
        self.detector.configure(alert)
        self.watermark.configure(min((w.length for w in windows if w.timed), default=DAY))
        self._make_scratch()
        self.make_room(FIRST_ROUNDS)

    def _make_scratch(self) -> None:
        self.readings = np.zeros((1 + min(self.switches + 1, SLICES), self.last_seen.size))

    @property
    def rounds(self) -> int:
        return self.ring.rounds

    @property
    def switches(self) -> int:
        return self.lifetime.switching.leaders.size - 1

    def make_room(self, rounds: int = 1) -> None:
        """Grow what needs to for the next round. Growing once for many `rounds` is quicker."""
        for part in self.lifetime, self.ring, self.parts, self.history:
            part.make_room(rounds)
        for window in self.buckets:
            window.make_room()

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> bool:
        """Record a round. If this returns True, call `make_room` before the next.

        A loss that is not finite marks an absent slot, and a time of NaN a round without one.
        """
        if not math.isnan(time):
            self.watermark.tick(time)
            time = self.time = self.watermark.now()
        full = self.lifetime.add_round(served, losses, time)
        full |= self.ring.add(served, losses, time)
        full |= self.history.add(self.lifetime, self.readings)
        round = self.lifetime.round
        full |= self.parts.add(round.regrets)
        self.extras.add(round.regrets)
        self.detector.push(served, losses[: 0 if self.unjudged else losses.size], time)
        for window in self.buckets:
            full |= window.add(round)
        number, last_seen = round.number, self.last_seen
        for i in fours(losses.size):
            last_seen[i] = where(round.present[i] > 0, number, last_seen[i])
        return full


class Core(Compiled):
    """The root of a tracker's or a learner's compiled state.

    Python writes one round's numbers to `staged`, by slot, and then calls a kernel.
    """

    accumulator: RegretAccumulator
    staged: Scratch[PerSlot[Vector]]

    def __init__(self, accumulator: RegretAccumulator) -> None:
        self.accumulator = accumulator

    def _make_scratch(self) -> None:
        self.staged = np.full(self.accumulator.last_seen.size, math.nan)

    @kernel
    def tidy(self) -> None:
        """Drop what is not worth storing."""
        self.accumulator.lifetime.switching.sweep()


@kernel
def scatter(values: Vector, slots: IntVector, staged: Vector) -> None:
    """Stage a row of a batch, whose column j belongs in `slots[j]`."""
    staged.fill(math.nan)
    for j in range(slots.size):
        staged[slots[j]] = values[j]
