"""What a tracker and a learner both keep around their kernels: names, a clock, a lock, a report."""

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic

import numpy as np

from streamregret.compiled import IntVector, Matrix, Vector
from streamregret.compiled.lanes import WIDTH
from streamregret.regret import reading, timelines, times
from streamregret.regret.comparators import noise
from streamregret.regret.comparators.standard import Comparators, scratch
from streamregret.regret.report import Report, Standing, WindowReport
from streamregret.regret.report.verdict import Verdict
from streamregret.regret.slots import MAX_CANDIDATES, Root, Slots
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows import rolling
from streamregret.regret.windows.rolling import LIFETIME, Buckets, Lengths
from streamregret.state import Stateful, new_lock

MAX_SWITCHES = 1000
YOUNG = 32
"""With fewer rounds, the objects that a report leaves behind would double a tracker's size."""
MAX_RING_CELLS = 2**27
"""Rounds in the longest exact window times slots: 1 GiB."""
NO_TIME = (
    "a window of time needs each round's time, as does such a budget: pass time=, or use rounds"
)


class TrackerState(Slots[Root], tag="tracker state"):
    """Hold `lock` while changing anything, and `report` is safe from any thread."""

    _stored = "window_names timed approximate"
    _transient = "lock"
    window_names: tuple[str, ...]
    timed: bool

    def __init__(
        self,
        core: Root,
        windows: Lengths,
        switches: int,
        alert: Alert | None,
        max_candidates: int = MAX_CANDIDATES,
    ) -> None:
        super().__init__(core.widened(WIDTH))
        self.lock, self.approximate = new_lock(), False
        """Whether the switching comparator's limit was raised after the first round."""
        self.configure(windows, switches, alert, max_candidates)

    def _restore(self) -> None:
        self._index_names()
        self.lock = new_lock()

    def __getstate__(self) -> dict[str, Any]:
        self.core.tidy()
        return super().__getstate__()

    def configure(
        self, windows: Lengths, switches: int, alert: Alert | None, max_candidates: int
    ) -> None:
        """Check and take the settings. They may change between rounds, around what was learnt."""
        if not isinstance(alert := alert or Alert(), Alert):
            raise TypeError(f"alert must be a streamregret.Alert or None, not {alert!r}")
        if not isinstance(switches, numbers.Integral) or not 0 <= switches <= MAX_SWITCHES:
            raise ValueError(f"switches must be from 0 to {MAX_SWITCHES}, not {switches!r}")
        if max_candidates < 1:
            raise ValueError(f"max_candidates must be at least 1, not {max_candidates!r}")
        parsed, accumulator = rolling.parse(windows), self.core.accumulator
        self.approximate |= bool(accumulator.rounds and switches > accumulator.switches)
        accumulator.configure(parsed, int(switches), alert)
        self.window_names = tuple(window.name for window in parsed)
        self.timed = alert.timed or any(window.timed for window in parsed)
        self.limit = min(max_candidates, MAX_RING_CELLS // accumulator.ring.length - WIDTH)
        self._index_names()

    def time(self, value: Any, required: bool = True) -> float:
        """A round's time in seconds. A missing or ambiguous one matters only to timed windows."""
        timed = self.timed
        if value is None and not timed:
            return math.nan
        try:
            seconds = times.seconds(value)
        except ValueError:
            if timed:
                raise
            return math.nan
        if timed and required and math.isnan(seconds):
            raise ValueError(NO_TIME)
        return seconds

    def times(self, values: Any, rows: int, required: bool = True) -> Vector:
        """`time` for a batch of rounds."""
        try:
            seconds = np.full(rows, math.nan) if values is None else times.seconds_many(values)
        except ValueError:
            seconds = np.array([self.time(value, required) for value in values])
        if seconds.shape != (rows,):
            raise ValueError(f"there are {rows} rows, but {seconds.size} times")
        if self.timed and required and np.isnan(seconds).any():
            raise ValueError(NO_TIME)
        return seconds

    def run(self, rows: int, loop: Callable[..., int], *arguments: Any) -> None:
        """Call `loop(start, *arguments)`, which returns where it stopped, until all rows are done.

        A loop stops when the accumulator needs room, and then returns that place negated.
        """
        done = 0
        while done < rows:
            done = loop(done, *arguments)
            if done < 0:
                self.core.accumulator.make_room(1 + rows - (done := -done))

    def report(self, detail: bool) -> Report:
        with self.lock:
            accumulator = self.core.accumulator
            windows, buckets = {LIFETIME: self._read_lifetime(detail)}, iter(accumulator.buckets)
            for name, window in zip(self.window_names, accumulator.history.windows, strict=True):
                if window.exact:
                    rounds = min(int(window.length), accumulator.rounds - window.since)
                    windows[name] = self._read_ring(rounds, detail)
                else:
                    windows[name] = self._read_buckets(next(buckets), detail)
            report = Report(
                accumulator.rounds,
                times.known(accumulator.time),
                windows,
                counts={"evicted": self.evicted},
                alert=self.verdict(),
                timelines=timelines.read(accumulator, self.names, windows) if detail else {},
            )
            self.lighten()
            return report

    def lighten(self) -> None:
        if self.core.accumulator.rounds < YOUNG:
            self.core.accumulator.shed()

    def verdict(self) -> Verdict:
        return self.core.accumulator.detector.verdict(self.name, self.core.staged.size)

    def _read_lifetime(self, detail: bool) -> WindowReport:
        accumulator, exact = self.core.accumulator, not (self.evicted or self.approximate)
        window = reading.read(accumulator.lifetime, self, exact)
        window = accumulator.extras.with_lifetime(window, self.names)
        if not detail:
            return window
        if 0 < window.rounds <= accumulator.ring.held:
            window = self._with_rounds(window, self._regrets(window.rounds))
        return self._with_noise(window, accumulator.parts.totals, accumulator.parts.rounds)

    def _read_ring(self, rounds: int, detail: bool) -> WindowReport:
        accumulator = self.core.accumulator
        accumulator.ring.replay(rounds, comparators := self._comparators(), detail)
        exact = self.last_evicted_round <= accumulator.rounds - rounds
        window = reading.read(comparators, self, exact)
        if not (detail and rounds):
            return window
        regrets, parts = self._regrets(rounds), accumulator.parts
        window = self._with_rounds(window, regrets)
        if rounds < accumulator.rounds:
            return self._with_noise(window, *noise.split(regrets))
        return self._with_noise(window, parts.totals, parts.rounds)

    def _read_buckets(self, buckets: Buckets, detail: bool) -> WindowReport:
        buckets.replay(comparators := self._comparators(), detail)
        window, parts = reading.read(comparators, self, False), buckets.summaries
        if not detail:
            return window
        return self._with_noise(window, parts.total[rows := buckets.rows()], parts.rounds[rows])

    def _with_rounds(self, window: WindowReport, regrets: Matrix) -> WindowReport:
        """Add what takes the window's rounds themselves."""
        ring = self.core.accumulator.ring
        first, times = ring.rounds - window.rounds + 1, ring.times[ring.rows(window.rounds)]
        by_length = reading.worst_by_length(regrets, first, times, self)
        window = replace(window, interval=replace(window.interval, by_length=by_length))
        return self.core.accumulator.extras.with_held(window, regrets)

    def _with_noise(self, window: WindowReport, totals: Matrix, rounds: IntVector) -> WindowReport:
        slots = [self.index[key] for key, seen in window.candidates.items() if seen.rounds]
        return noise.with_levels(window, totals[:, slots], rounds, self.core.accumulator.switches)

    def _regrets(self, rounds: int) -> Matrix:
        """The latest rounds' regrets, by slot."""
        ring, regrets = self.core.accumulator.ring, np.empty((rounds, len(self.names)))
        ring.fill_regrets(ring.rows(rounds), self._comparators().round, regrets)
        return regrets

    def _comparators(self) -> Comparators:
        return scratch(self.core.accumulator.switches, self.core.staged.size)


class Tracked(Stateful, Generic[Root]):
    """Whatever tracks regret: a tracker, a learner or an optimizer."""

    _tracking: TrackerState[Root]

    @property
    def _lock(self) -> Any:
        return self._tracking.lock

    def standing(self) -> Standing:
        """The report's rounds, lifetime static regret and alert, without reading any window."""
        state = self._tracking
        with state.lock:
            accumulator = state.core.accumulator
            static = reading.static(accumulator.lifetime, state)
            standing = Standing(accumulator.rounds, static, state.verdict())
            state.lighten()
        return standing
