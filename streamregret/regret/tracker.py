"""Regret from losses alone."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamregret.compiled import IntVector, Matrix, Vector, kernel
from streamregret.docstrings import BATCH, ROUND, TRACKER, shared
from streamregret.regret import columns, mixtures
from streamregret.regret.accumulator import Core, RegretAccumulator, scatter
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.report import Report
from streamregret.regret.slots import MAX_CANDIDATES, number
from streamregret.regret.state import Tracked, TrackerState
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


class LossFeed(Core, tag="loss feed"):
    """Passes staged losses straight to the accumulator."""

    @kernel
    def push(self, served: float, time: float) -> bool:
        return self.record(served, self.staged, time, self.segment)

    @kernel
    def push_many(
        self,
        start: int,
        served: Vector,
        losses: Matrix,
        slots: IntVector,
        times: Vector,
        segments: IntVector,
    ) -> int:
        for t in range(start, served.size):
            self.enter_step(segments, t)
            scatter(losses[t], slots, self.staged)
            if self.push(served[t], times[t]):
                return -(t + 1)
        return served.size


@shared(TRACKER)
class RegretTracker(Tracked[LossFeed], tag="regret tracker"):
    """Tells you whether another model would have done better, from losses alone.

    In each round, give it the loss of what you served and the loss that each candidate would have
    had. Regret is the served loss minus that of a comparator chosen in hindsight. `report()` gives
    four kinds, for the whole stream and for each rolling window:

    - static: against the best single candidate;
    - interval: against the best candidate on the stretch of rounds where you did worst;
    - switching: against the best sequence of candidates with a few changes;
    - dynamic: against the best candidate of each round.

    The report also has a leaderboard with confidence sequences, and an alert, which is an
    e-detector.

    Candidates may join and leave at any time. One whose loss is missing, None, NaN or infinite is
    absent, and the comparators charge it the worst loss among those present. An update costs the
    same whatever the size of the windows, and memory does not grow with the stream.

    Parameters
    ----------
    {windows, switches, max_candidates, alert, comparisons}

    Examples
    --------
    >>> tracker = RegretTracker(windows=(2,), switches=1)
    >>> for a, b in [(0, 1), (0, 1), (1, 0)]:
    ...     tracker.update(0.5, {"a": a, "b": b})
    >>> lifetime = tracker.report().windows["all"]
    >>> lifetime.static
    Static(regret=0.5, candidate='a')
    >>> [(s.candidate, s.start, s.end) for s in lifetime.switching.segments]
    [('a', 1, 2), ('b', 3, 3)]

    References
    ----------
    Herbster and Warmuth (1998). Tracking the best expert.
    Shin, Ramdas and Rinaldo (2024). E-detectors: a nonparametric framework for sequential change
    detection.
    Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024). Time-uniform central limit theory and
    asymptotic confidence sequences.
    """

    _stored = "_tracking _needs_weights"

    def __init__(
        self,
        windows: Lengths = (1000,),
        switches: int = 5,
        max_candidates: int = MAX_CANDIDATES,
        alert: Alert | None = None,
        comparisons: Comparisons | None = None,
    ) -> None:
        core = LossFeed(RegretAccumulator(comparisons))
        self._tracking = TrackerState(core, windows, switches, alert, max_candidates)
        core.accumulator.extras.refuse_solved()
        self._needs_weights = bool(comparisons and comparisons.swap)

    @shared(ROUND)
    def update(
        self,
        served: float,
        losses: Mapping[Any, Any],
        time: Any = None,
        weights: Any = None,
        path: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Record one round.

        Parameters
        ----------
        served
            The loss of what was served.
        losses
            A dict of each candidate's loss by name.
        {time}
        weights
            The weight that each candidate had in what was served, as a dict, or one candidate's
            name. Give it if and only if `comparisons` asks for swap regret.
        {path, segment}
        """
        if segment is not None:
            return self._within(
                segment, RegretTracker.update, self, served, losses, time, weights, path
            )
        state = self._tracking
        loss = number(served)
        if not math.isfinite(loss):
            raise ValueError(f"the served loss must be a finite number, not {served!r}")
        seconds = state.time(time)
        with state.lock:
            if self._needs_weights or weights is not None or path is not None:
                refuse_text(losses)
                self._queue(mixtures.one(weights, "weights"), mixtures.one(path, "path"))
            if not state.try_stage(losses):
                refuse_text(losses)
                state.stage(losses)
            if state.core.push(loss, seconds):
                state.core.make_room()

    @shared(BATCH)
    def update_many(
        self,
        served: Any,
        losses: Any,
        time: Any = None,
        weights: Any = None,
        path: Any = None,
        segment: Any = None,
    ) -> None:
        """Record many rounds in order.

        Parameters
        ----------
        served
            A column with the loss of what was served.
        {losses, time}
        weights
            The weights that were served, as a frame or a dict with a column for each candidate.
            Give them if and only if `comparisons` asks for swap regret.
        {path, segment}
        """
        state, served, table = self._tracking, columns.vector(served), columns.columns(losses)
        if not np.isfinite(served).all():
            row = np.isfinite(served).argmin()
            raise ValueError(f"the served loss in row {row} must be a finite number")
        count = served.size
        values, seconds = loss_matrix(table, count), state.times(time, count)
        state.check_width(values)
        with state.lock:
            segments = state.codes(segment, count)
            if count:
                weights = mixtures.many(weights, count, "weights")
                self._queue(weights, mixtures.many(path, count, "path"))
            for rows, slots in state.stretches(list(table), values):
                arguments = served[rows], values[rows], slots, seconds[rows], segments[rows]
                state.run(rows.stop - rows.start, state.core.push_many, *arguments)

    def _queue(self, weights: mixtures.Given | None, path: mixtures.Given | None) -> None:
        if self._needs_weights != (weights is not None):
            raise ValueError("weights= and comparisons=Comparisons(swap=True) need each other")
        mixtures.queue(self._tracking, weights, path)

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` of the regret so far. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        return self._tracking.report(detail)


def loss_matrix(table: Mapping[Hashable, Any], rows: int) -> Matrix:
    for name, column in table.items():
        if column.dtype.kind in "OU":
            for value in column.tolist():
                refuse_text({name: value})
    return columns.matrix(table, rows)


def refuse_text(losses: Mapping[Hashable, Any]) -> None:
    for name, loss in losses.items():
        if isinstance(loss, str):
            raise ValueError(f"the loss of {name!r} must be a number or None, not {loss!r}")
