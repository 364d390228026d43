"""What a tracker and a learner both keep around their kernels: names, a clock, a lock, a report."""

import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic

import numpy as np

from streamregret.compiled import Matrix, Vector
from streamregret.regret import reading, timelines, times
from streamregret.regret.comparators import noise
from streamregret.regret.comparators.standard import Comparators, scratch
from streamregret.regret.report import Report, Standing, Stretch, WindowReport
from streamregret.regret.slots import Root, Slots
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.state import Stateful

NO_TIME = (
    "a window of time needs each round's time, as does such a budget: pass time=, or use rounds"
)


class TrackerState(Slots[Root]):
    """Hold `lock` while changing anything, and `report` is safe from any thread."""

    _transient = (*Slots._transient, "lock", "timed")

    def _restore(self) -> None:
        super()._restore()
        self.lock = threading.RLock()
        self.timed = self.core.accumulator.timed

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

        A loop stops early when the accumulator needs room.
        """
        done = 0
        while done < rows:
            done = loop(done, *arguments)
            self.core.accumulator.make_room()

    def report(self, detail: bool) -> Report:
        with self.lock:
            accumulator = self.core.accumulator
            lifetime = reading.read(
                accumulator.lifetime,
                self,
                not self.evicted,
                self._by_length(accumulator.rounds, detail),
            )
            windows = {LIFETIME: accumulator.extras.with_lifetime(lifetime, self.names)}
            buckets = iter(accumulator.buckets)
            for name in accumulator.window_names:
                if name in accumulator.exact_lengths:
                    rounds = min(accumulator.exact_lengths[name], accumulator.rounds)
                    windows[name] = self._read_ring(rounds, detail)
                else:
                    next(buckets).replay(comparators := self._comparators(), detail)
                    windows[name] = reading.read(comparators, self, False, {})
            if detail:
                windows = self._with_noise(windows)
                for name, window in windows.items():
                    held = name == LIFETIME and window.rounds <= accumulator.ring.length
                    if held or name in accumulator.exact_lengths:
                        windows[name] = accumulator.extras.with_held(window, self._regrets)
            counts = {"evicted": self.evicted}
            time, alert = reading.known(accumulator.time), accumulator.detector.verdict(self.name)
            past = timelines.read(accumulator, self.names, windows) if detail else {}
            return Report(
                accumulator.rounds, time, windows, counts=counts, alert=alert, timelines=past
            )

    def _read_ring(self, rounds: int, detail: bool) -> WindowReport:
        accumulator, by_length = self.core.accumulator, self._by_length(rounds, detail)
        comparators = self._comparators()
        accumulator.ring.replay(rounds, comparators, detail)
        exact = self.last_evicted_round <= accumulator.rounds - rounds
        return reading.read(comparators, self, exact, by_length)

    def _by_length(self, rounds: int, detail: bool) -> dict[int, Stretch]:
        ring = self.core.accumulator.ring
        if not detail or rounds > ring.length:
            return {}
        first, times = ring.rounds - rounds + 1, ring.times[ring.rows(rounds)]
        return reading.worst_by_length(self._regrets(rounds), first, times, self)

    def _regrets(self, rounds: int) -> Matrix:
        """The latest rounds' regrets, by slot."""
        ring, regrets = self.core.accumulator.ring, np.empty((rounds, len(self.names)))
        ring.fill_regrets(ring.rows(rounds), self._comparators().round, regrets)
        return regrets

    def _with_noise(self, windows: dict[str, WindowReport]) -> dict[str, WindowReport]:
        accumulator, buckets = self.core.accumulator, iter(self.core.accumulator.buckets)
        for name, window in windows.items():
            if name != LIFETIME and name not in accumulator.exact_lengths:
                rows = (bucket := next(buckets)).rows()
                totals, rounds = bucket.summaries.total[rows], bucket.summaries.rounds[rows]
            elif window.rounds < accumulator.rounds:
                totals, rounds = noise.split(self._regrets(window.rounds))
            else:
                totals, rounds = accumulator.parts.totals, accumulator.parts.rounds
            slots = [self.index[key] for key, seen in window.candidates.items() if seen.rounds]
            windows[name] = noise.with_levels(
                window, totals[:, slots], rounds, accumulator.switches
            )
        return windows

    def _comparators(self) -> Comparators:
        return scratch(self.core.accumulator.switches, self.core.staged.size)


class Tracked(Stateful, Generic[Root]):
    """Whatever tracks regret: a tracker, a learner or an optimizer."""

    _state: TrackerState[Root]

    @property
    def _lock(self) -> AbstractContextManager[bool]:
        return self._state.lock

    def standing(self) -> Standing:
        """The report's rounds, lifetime static regret and alert, without reading any window."""
        state = self._state
        with state.lock:
            accumulator = state.core.accumulator
            static = reading.static(accumulator.lifetime, state)
            return Standing(accumulator.rounds, static, accumulator.detector.verdict(state.name))
