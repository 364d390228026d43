"""Reads streams' reports for the exporters, and keeps their throughput and ranking."""

import inspect
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from streamregret.estimators.lookup import find_learner
from streamregret.regret import times
from streamregret.regret.report import Report, Standing, ranking
from streamregret.regret.report.verdict import Headline
from streamregret.regret.tracker import RegretTracker
from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.status import Status

MISSED_PAUSES = 5
RATE_SECONDS = 3.0
"""The least time over which a stream's rate is measured."""


class Throughput(NamedTuple):
    """A stream's rounds a second and when it last had one, as seen in successive readings."""

    rounds: int
    moved_at: float
    measured_at: float
    measured_rounds: int
    rate: float | None = None
    pause: float = 0.0
    """About how long it usually goes without a round."""

    def after(self, rounds: int, now: float) -> "Throughput":
        moved = self
        if rounds != self.rounds:
            pause = (now - self.moved_at) / abs(rounds - self.rounds)
            moved = self._replace(rounds=rounds, moved_at=now, pause=(self.pause + pause) / 2)
        if (elapsed := now - self.measured_at) < RATE_SECONDS:
            return moved
        rate = max(rounds - self.measured_rounds, 0) / elapsed
        return moved._replace(measured_at=now, measured_rounds=rounds, rate=rate)

    def idle(self, now: float) -> float | None:
        """For how long it has had no round, if that is too long."""
        quiet = now - self.moved_at
        return quiet if quiet >= max(ranking.QUIET_SECONDS, MISSED_PAUSES * self.pause) else None


class DutyCycle:
    """How long to rest between repeats of a task, so that it takes only `share` of a core."""

    def __init__(self, share: float, longest: float) -> None:
        self.share, self.longest, self.cost = share, longest, 0.0

    def rest(self, started: float) -> float:
        """After a task that began at `started`, by this thread's CPU clock."""
        # One slow turn means little: the first compiles templates and kernels.
        before, self.cost = self.cost, time.thread_time() - started
        return min(min(before, self.cost) / self.share, self.longest)


class ReportReader:
    """Reads a user's own models, or a run, given as the function that returns its status.

    Its headlines are "stale" where a stream has stopped. The name None stands for the total.
    """

    def __init__(self, source: Any) -> None:
        self.is_run = inspect.isroutine(source)
        self.status: Callable[[], Status] = source if self.is_run else lambda: _of(source)
        self.status()  # What tracks no regret is refused now, and not in every scrape.
        self.throughputs: dict[str | None, Throughput] = {}
        self.page_cycle = DutyCycle(0.01, longest=10)
        self._ranking_cycle = DutyCycle(0.005, longest=60)
        self._total_cycle = DutyCycle(0.02, longest=60)
        self._ranking: dict[str, Standing] = {}
        self._total: Report | None = None
        self._ranked_until = self._totalled_until = 0.0

    def report(self, status: Status, name: str, detail: bool) -> Report:
        report = status.streams[name].report(detail=detail)
        headline, ranked = report.headline, self._ranking.get(name)
        if ranked and ranked.rounds == report.rounds and ranked.headline.reason:
            headline = ranking.stale(headline, ranked.headline.reason)
        return replace(report, headline=self._watch(status, name, report.rounds, headline))

    def total(self, status: Status) -> Report | None:
        """None unless there are several streams. With many, it may be seconds old."""
        if not status.has_total:
            return None
        if self._total is None or time.monotonic() >= self._totalled_until:
            started = time.thread_time()
            try:
                self._total = status.total().report()
            except ValueError:  # Losses beside rewards.
                return None
            self._totalled_until = time.monotonic() + self._total_cycle.rest(started)
        total = self._total
        return replace(total, headline=self._watch(status, None, total.rounds, total.headline))

    def standings(self, status: Status) -> dict[str, Standing]:
        """Every stream's, the worst first."""
        started, standings = time.thread_time(), {}
        for gone in self.throughputs.copy().keys() - status.streams.keys() - {None}:
            self.throughputs.pop(gone, None)
        for name, stream in status.streams.items():
            standing = stream.standing()
            headline = self._watch(status, name, standing.rounds, standing.headline)
            standings[name] = standing._replace(headline=headline)
        self._ranking = ranking.worst_first(standings)
        self._ranked_until = time.monotonic() + self._ranking_cycle.rest(started)
        return self._ranking

    def ranking(self, status: Status) -> dict[str, Standing]:
        """`standings`, which with many streams may be some seconds old."""
        fits = self._ranking and self._ranking.keys() <= status.streams.keys()
        fresh = fits and time.monotonic() < self._ranked_until
        return self._ranking if fresh else self.standings(status)

    def idle(self, status: Status, name: str | None) -> float | None:
        """The seconds for which a stream has been stopped, unless the input has simply ended."""
        seen = None if status.progress == 1 else self.throughputs.get(name)
        return seen.idle(time.monotonic()) if seen else None

    def _watch(self, status: Status, name: str | None, rounds: int, headline: Headline) -> Headline:
        now = time.monotonic()
        # A followed job may have stopped long before its first reading.
        moved_at = now - status.unchanged_for
        before = self.throughputs.get(name) or Throughput(rounds, moved_at, now, rounds)
        self.throughputs[name] = before.after(rounds, now)
        if not (rounds and (idle := self.idle(status, name))):
            return headline
        return ranking.stale(headline, f"it has had no round for at least {times.roughly(idle)}")


def example_tracker() -> RegretTracker:
    """A tracker whose report uses the kernels that all reports share, to warm up on.

    Imports and loading kernels release the GIL over a thousand times. Beside a busy thread each
    release can cost a switch interval of 5 ms, so a first scrape that did them could time out.
    """
    tracker = RegretTracker(windows=(16, "1m"))
    for t in range(32):
        tracker.update(0.5, {"a": t % 2, "b": 0.5}, time=t)
    return tracker


def printable(name: Hashable) -> str:
    """A name as text that UTF-8 can carry."""
    return str(name).encode(errors="backslashreplace").decode()


def _of(models: Any) -> Status:
    named = dict(models) if isinstance(models, Mapping) else {DEFAULT: models}
    return Status({printable(name): find_learner(model) for name, model in named.items()})
