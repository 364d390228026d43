"""Takes each round's losses, and updates the comparators, the windows and the alert."""

import functools
import math
import threading
from typing import Any, ClassVar, Self

import numpy as np

from streamregret.compiled import Compiled, IntVector, Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, where
from streamregret.regret.comparators.optional import Comparisons, OptionalComparators
from streamregret.regret.comparators.round import NOBODY, Round
from streamregret.regret.comparators.standard import Comparators, scratch
from streamregret.regret.report.regrets import Estimate
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.detector import Namer
from streamregret.regret.verdict.loss_detector import LossDetector
from streamregret.regret.verdict.rewards import LoggedRewards
from streamregret.regret.verdict.silence import is_silent
from streamregret.regret.watermark import DAY, Watermark
from streamregret.regret.windows.histogram import Histogram
from streamregret.regret.windows.history import SLICES, History, WindowHistory
from streamregret.regret.windows.rolling import Buckets, Ring, Window, matched

FIRST_ROUNDS = 7
REPLAYED = 512
"""Up to this many rounds, while the ring has them all, no histogram is kept beside it."""
NO_SEGMENT, PAST_THE_CAP = 0, -1
"""In place of a segment's code, for a round that has none, or one for which there was no room."""


class RegretAccumulator(Compiled, tag="accumulator"):
    """One stream's or segment's compiled regret state. Candidates are slots here, without names."""

    lifetime: Comparators
    ring: Ring
    buckets: tuple[Buckets, ...]
    histogram: Histogram
    history: History
    detector: LossDetector
    extras: OptionalComparators
    time: float
    watermark: Watermark
    unserved: int
    """The rounds since the last one here, which had a label and nothing served."""
    ever_unserved: int
    promoted_after: int
    """The rounds before the served model's first."""
    unjudged: Scratch[bool]
    """Whether the alert is to pass over the round, which a model served that no longer is."""
    last_seen: PerSlot[IntVector]
    readings: Scratch[PerSlot[Matrix]]
    """Room for the windows' histories to work out their past regrets."""

    DETECTOR: ClassVar[type[Any]] = LossDetector

    def __init__(self, comparisons: Comparisons | None = None) -> None:
        self.lifetime, self.ring, self.histogram = Comparators(0), Ring(), Histogram()
        self.history, self.detector = History(), self.DETECTOR()
        self.extras = OptionalComparators(comparisons)
        self.time, self.watermark = math.nan, Watermark(DAY)
        self.last_seen = np.zeros(1, np.int64)

    def blank(self) -> Self:
        """One with the same slots, for a segment. It is yet to be configured."""
        made = type(self)().widened(self.last_seen.size)
        made.detector.evidence.portion = self.detector.evidence.portion
        return made

    def configure(self, windows: list[Window], switches: int, alert: Alert) -> None:
        """Take the settings, at the start or later. A window that is new starts empty."""
        history, width = self.history, self.last_seen.size
        history.windows = matched(
            history.windows, windows, lambda w: WindowHistory(w, self.rounds).widened(width)
        )
        coarse = [window for window in windows if not window.exact]
        self.buckets = matched(self.buckets, coarse, lambda w: Buckets(w).widened(width))
        self._keep_histogram(length := max((int(w.length) for w in windows if w.exact), default=1))
        self.ring.resize(length)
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
        for part in self.lifetime, self.ring, self.history:
            part.make_room(rounds)
        for window in self.buckets:
            window.make_room()
        self._keep_histogram(self.ring.length)

    def _keep_histogram(self, ring_length: int) -> None:
        if self.histogram.total_rounds:
            self.histogram.make_room()
        elif self.rounds >= min(ring_length, REPLAYED):
            self._replay_into(self.histogram, self.last_seen.size)

    def whole(self, width: int) -> Histogram:
        """The histogram of all rounds. It may be shared with other streams: read it at once."""
        shared = _shared(width, threading.get_ident())
        return shared if self._replay_into(shared, width) else self.histogram

    def _replay_into(self, histogram: Histogram, width: int) -> bool:
        """Unless its own histogram has begun, and then return False."""
        round, done = scratch(0, width).round, 0
        while (done := self._replay(histogram, round, done)) > 0:
            histogram.make_room()
        return done == 0

    @kernel
    def _replay(self, histogram: Histogram, round: Round, start: int) -> int:
        """Returns where it stopped for room, 0 at the end, or -1 if there is nothing to do."""
        ring = self.ring
        if start == 0:
            if self.histogram.total_rounds:
                return -1
            histogram.clear()
            round.minimiser = NOBODY
        for row in range(start, ring.rounds):
            round.take(ring.served[row], ring.losses[row], ring.times[row])
            if histogram.add(round):
                return row + 1
        return 0

    @kernel
    def outline(self) -> tuple[int, float, int, float, float, float]:
        """The rounds, the static regret and its slot, the loss, and the first and latest times.

        Reading them here makes no Python object for each part, which with many keys is slow.
        """
        (regret, slot), whole, rounds = (
            self.lifetime.static(),
            self.lifetime.summary,
            self.ring.rounds,
        )
        first = whole.first_time[0] if rounds else math.nan
        return rounds, regret, slot, whole.loss[0], first, self.time

    def rewards(self, name: Namer) -> LoggedRewards | None:
        """If the losses are estimated from a log."""
        return None

    def estimates(self, failed: bool) -> list[dict[int, Estimate]]:
        """Of a log, for the lifetime and then each window, by slot. A `failed` one gives none."""
        return []

    def counts(self) -> dict[str, int]:
        """What it adds to a report's."""
        return {}

    def silence(self) -> int:
        """For how many rounds the served model has been silent, if it is."""
        if not (missed := self.unserved):
            return 0
        return missed * is_silent(missed, self.rounds, self.rounds + self.ever_unserved - missed)

    def promote(self) -> None:
        """Start the verdict afresh, since another model is served from now on."""
        self.promoted_after, self.unserved = self.rounds, 0
        for slot in range(self.last_seen.size):
            self.detector.clear(slot)

    @kernel
    def pass_over(self) -> None:
        """Count a round in which nothing was served."""
        self.unserved += 1
        self.ever_unserved += 1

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
        if self.histogram.total_rounds:
            full |= self.histogram.add(round)
        else:
            full |= round.number >= min(self.ring.length, REPLAYED)
        self.unserved = 0
        self.extras.add(round.regrets)
        self.detector.push(served, losses[: 0 if self.unjudged else losses.size], time)
        for window in self.buckets:
            full |= window.add(round)
        number, last_seen = round.number, self.last_seen
        for i in fours(losses.size):
            last_seen[i] = where(round.present[i] > 0, number, last_seen[i])
        return full


@functools.lru_cache(maxsize=16)
def _shared(width: int, thread: int) -> Histogram:
    return Histogram().widened(width)


class Core(Compiled):
    """The root of a tracker's or a learner's compiled state.

    Python writes one round's numbers to `staged`, by slot, and then calls a kernel. A round goes
    to the stream's accumulator, and to that of its segment.
    """

    accumulator: RegretAccumulator
    segments: tuple[RegretAccumulator, ...]
    unsegmented: int
    """The rounds whose segment was past the cap."""
    segment: Scratch[int]
    """The code of the round under way."""
    crowded: Scratch[int]
    """The code of a segment that needs room."""
    staged: Scratch[PerSlot[Vector]]

    def __init__(self, accumulator: RegretAccumulator) -> None:
        self.accumulator = accumulator

    def _make_scratch(self) -> None:
        self.staged = np.full(self.accumulator.last_seen.size, math.nan)

    @property
    def accumulators(self) -> tuple[RegretAccumulator, ...]:
        return self.accumulator, *self.segments

    def make_room(self, rounds: int = 1) -> None:
        """Grow what needs to for the next round. Growing once for many `rounds` is quicker."""
        self.accumulator.make_room(rounds)
        if crowded := self.crowded:
            self.segments[crowded - 1].make_room()
            self.crowded = NO_SEGMENT

    def promote(self) -> None:
        """Start every verdict afresh, since another model is served from now on."""
        for each in self.accumulators:
            each.promote()

    def acquit(self, slot: int) -> None:
        """Forget all evidence that a candidate beats what is served."""
        for each in self.accumulators:
            each.detector.clear(slot)

    @kernel
    def enter(self, segment: int) -> None:
        self.segment = segment

    @kernel
    def enter_step(self, segments: IntVector, t: int) -> None:
        """Take the segment of a batch's step t, if the batch has any."""
        if segments.size:
            self.segment = segments[t]

    @kernel
    def record(self, served: float, losses: Vector, time: float, segment: int) -> bool:
        """Push a round. If this returns True, call `make_room` before the next."""
        full = self.accumulator.push(served, losses, time)
        if segment != NO_SEGMENT:
            full |= self._record_in(segment, served, losses, time)
        return full

    @kernel
    def _record_in(self, segment: int, served: float, losses: Vector, time: float) -> bool:
        if segment == PAST_THE_CAP:
            self.unsegmented += 1
            return False
        part = self.segments[segment - 1]
        part.unjudged = self.accumulator.unjudged
        self.crowded = segment * part.push(served, losses, time)
        return self.crowded > 0

    @kernel
    def pass_over(self, segment: int) -> None:
        """Count a round in which nothing was served."""
        self.accumulator.pass_over()
        if segment > 0:
            self.segments[segment - 1].pass_over()

    @kernel
    def tidy(self) -> None:
        """Drop what is not worth storing."""
        self.accumulator.lifetime.switching.sweep()
        for part in self.segments:
            part.lifetime.switching.sweep()


@kernel
def scatter(values: Vector, slots: IntVector, staged: Vector) -> None:
    """Stage a row of a batch, whose column j belongs in `slots[j]`."""
    staged.fill(math.nan)
    for j in range(slots.size):
        staged[slots[j]] = values[j]
