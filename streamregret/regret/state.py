"""The Python state of every tracker and learner: candidates' names, settings and a lock."""

import math
import numbers
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic

import numpy as np

from streamregret.compiled import Vector
from streamregret.compiled.lanes import WIDTH
from streamregret.regret import times
from streamregret.regret.accumulator import NO_SEGMENT, RegretAccumulator
from streamregret.regret.report import Report, Standing
from streamregret.regret.report.parts import Correcting, Coverage
from streamregret.regret.report.verdict import Headline, Verdict
from streamregret.regret.reporting import Reported, Reporter
from streamregret.regret.segments import Value
from streamregret.regret.slots import MAX_CANDIDATES, Root
from streamregret.regret.totals.part import MAX_SEGMENTS, Contribution, Settings
from streamregret.regret.totals.summary import RegretSummary
from streamregret.regret.verdict.alert import Alert, allowance, is_timed
from streamregret.regret.verdict.uncontested import uncontested
from streamregret.regret.windows import rolling
from streamregret.regret.windows.rolling import Lengths
from streamregret.state import Stateful, new_lock

MAX_SWITCHES = 1000
YOUNG = 32
"""With fewer rounds, the objects that a report leaves behind would double a tracker's size."""
MAX_RING_CELLS = 2**27
"""Rounds in the longest exact window times slots: 1 GiB."""
NO_TIME = (
    "a window of time needs each round's time, as does such a budget: pass time=, or use rounds"
)


class TrackerState(Reported[Root], tag="tracker state"):
    """Wraps a compiled core. Hold `lock` to change anything, so that any thread can `report`."""

    _stored = "window_names timed approximate sidelined"
    _transient = "lock"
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
        self.sidelined, self.segments, self.max_segments = [], {}, MAX_SEGMENTS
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
        if not isinstance(alert := (given := alert) or Alert(), Alert):
            raise TypeError(f"alert must be a streamregret.Alert or None, not {alert!r}")
        if not isinstance(switches, numbers.Integral) or not 0 <= switches <= MAX_SWITCHES:
            raise ValueError(f"switches must be from 0 to {MAX_SWITCHES}, not {switches!r}")
        if max_candidates < 1:
            raise ValueError(f"max_candidates must be at least 1, not {max_candidates!r}")
        parsed, accumulator = rolling.parse(windows), self.core.accumulator
        self.approximate |= bool(accumulator.rounds and switches > accumulator.switches)
        for each in self.core.accumulators:
            each.configure(parsed, int(switches), alert)
        self.alert = given
        self.window_names = tuple(window.name for window in parsed)
        head_start = accumulator.detector.evidence.head_start
        budget = alert.margin, allowance(alert), is_timed(alert), head_start, alert.memory
        self.settings = Settings(tuple(map(tuple, parsed)), int(switches), *budget)
        self.timed = is_timed(alert) or any(window.timed for window in parsed)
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

        A loop stops when an accumulator needs room, and then returns that place negated.
        """
        done = 0
        try:
            while done < rows:
                done = loop(done, *arguments)
                if done < 0:
                    self.core.make_room(1 + rows - (done := -done))
        finally:
            if self.segments:
                self.core.enter(NO_SEGMENT)

    def report(self, detail: bool) -> Report:
        with self.lock:
            whole = Reporter(self, self.core.accumulator)
            report = whole.report(detail)
            report.counts.update(self.counts())
            report.segments.update((name, each.report(detail)) for name, each in whole.segments())
            self.lighten(self.core.accumulators)
            return report

    def counts(self) -> dict[str, int]:
        counts = {"evicted": self.evicted} | self.core.accumulator.counts()
        return counts | ({"unsegmented": n} if (n := self.core.unsegmented) else {})

    def contribution(
        self, reporter: Reporter, counts: dict[str, int], promotions: int, *rest: Any
    ) -> Contribution:
        """What one accumulator gives to a total. `rest` is the fields that have defaults."""
        names, accumulator = self.names, reporter.accumulator
        challengers = [n for n in names if n not in self.sidelined] if self.sidelined else names
        sums = accumulator.whole(reporter.width), reporter.rewards(), counts, promotions
        unserved = accumulator.unserved
        sizes = unserved, min(unserved, 1), 1, float(sums[0].total_rounds) ** 2
        return Contribution(self.settings, names, challengers, *sums, *sizes, *rest)

    def lighten(self, accumulators: Iterable[RegretAccumulator]) -> None:
        for each in accumulators:
            if each.outline()[0] < YOUNG:
                each.shed()

    def verdict(self) -> Verdict:
        return self.core.accumulator.detector.verdict(self.name, self.core.staged.size)

    def sideline(self, name: Hashable) -> None:
        """Leave a candidate out of the verdict, since it is retired or is the served model."""
        self.sidelined = [*filter(self.index.__contains__, self.sidelined), name]

    def reinstate(self, name: Hashable) -> None:
        self.sidelined = [each for each in self.sidelined if each != name]


class Tracked(Stateful, Generic[Root]):
    """Whatever tracks regret: a tracker, a learner or an optimizer."""

    _tracking: TrackerState[Root]

    @property
    def _lock(self) -> Any:
        return self._tracking.lock

    @property
    def _reported(self) -> TrackerState[Any]:
        """The state that its standing and its summary are read from."""
        return self._tracking

    @property
    def _uncontested(self) -> bool:
        """Whether it is meant to have no challenger."""
        return False

    def standing(self) -> Standing:
        """Return a `Standing`: the static regret and the alert. It is quicker than `report`."""
        state = self._reported
        with state.lock:
            standing = Reporter(state, state.core.accumulator).standing()
            state.lighten([state.core.accumulator])
            if self._uncontested:
                alert, headline = self._verdict(standing.alert, standing.headline)
                return standing._replace(alert=alert, headline=headline)
        return standing

    def _verdict(self, alert: Verdict, headline: Headline) -> tuple[Verdict, Headline]:
        """For one that is `_uncontested`, whose only possible fault is a silent model."""
        silent = self._reported.core.accumulator.silence()
        return (alert, headline) if silent else uncontested(alert, headline)

    def summary(self) -> RegretSummary:
        """Return a `RegretSummary`, which adds to others with `+` to report on many streams."""
        return RegretSummary([self])

    def _add_to(self, summary: RegretSummary) -> None:
        state = self._reported
        with self._lock, state.lock:
            whole, alone = Reporter(state, state.core.accumulator), self._uncontested
            forecasts = self._correction(), self._coverage().get(rolling.LIFETIME)
            summary._take(state.contribution(whole, *self._tallies(), alone, *forecasts))
            for name, each in whole.segments():
                part = state.contribution(each, each.counts(), 0, alone)
                summary._take_segment(name, part, state.max_segments)
            state.lighten(state.core.accumulators)

    def _share_budget(self, portion: float) -> None:
        """Spend only this part of a false-alarm budget that other streams share."""
        with self._lock:
            for each in self._tracking.core.accumulators:
                each.detector.evidence.portion = portion

    def _within(
        self, segment: Any, method: Callable[..., Value], /, *given: Any, **named: Any
    ) -> Value:
        """Call a method whose round belongs to this segment."""
        with (state := self._tracking).lock:
            return state.within(state.code(segment), method, *given, **named)

    def _limit_segments(self, most: int) -> None:
        """Start no more than so many. Those that it has already stay."""
        self._tracking.max_segments = most

    def _tallies(self) -> tuple[dict[str, int], int]:
        """The report's counts and promotions."""
        return self._tracking.counts(), 0

    def _correction(self) -> Correcting | None:
        return None

    def _coverage(self) -> dict[str, Coverage]:
        """The report's `intervals`."""
        return {}
