"""Reads streams' reports for the exporters, and keeps their throughput and ranking."""

import heapq
import inspect
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from streamregret.estimators.lookup import find_learner
from streamregret.regret.report import Report, Standing
from streamregret.regret.tracker import RegretTracker
from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.status import Status

LISTED = 8
RATE_SECONDS = 3.0
"""The least time over which a stream's rate is measured."""


class Throughput(NamedTuple):
    """A stream's rounds a second and when it last had one, as seen in successive reports."""

    rounds: int
    moved_at: float
    measured_at: float
    measured_rounds: int
    rate: float | None = None

    def after(self, rounds: int, now: float) -> "Throughput":
        moved_at = self.moved_at if rounds == self.rounds else now
        if (elapsed := now - self.measured_at) < RATE_SECONDS:
            return self._replace(rounds=rounds, moved_at=moved_at)
        rate = max(rounds - self.measured_rounds, 0) / elapsed
        return Throughput(rounds, moved_at, now, rounds, rate)


class DutyCycle:
    """How long to rest between repeats of a task, so that it takes only `share` of a core."""

    def __init__(self, share: float, longest: float) -> None:
        self.share, self.longest, self.cost = share, longest, 0.0

    def rest(self, started: float) -> float:
        """After a task that began at `started`, by this thread's CPU clock."""
        # One slow turn means little: the first compiles templates and kernels.
        before, self.cost = self.cost, time.thread_time() - started
        return min(min(before, self.cost) / self.share, self.longest)


class Ranking(NamedTuple):
    worst: dict[str, Standing]
    losing: int


class ReportReader:
    """Reads a user's own models, or a run, given as the function that returns its status."""

    def __init__(self, source: Any) -> None:
        self.is_run = inspect.isroutine(source)
        self.status: Callable[[], Status] = source if self.is_run else lambda: _of(source)
        self.status()  # What tracks no regret is refused now, and not in every scrape.
        self.throughputs: dict[str, Throughput] = {}
        self.page_cycle = DutyCycle(0.01, longest=10)
        self._ranking_cycle = DutyCycle(0.005, longest=60)
        self._ranking, self._ranked_until = Ranking({}, 0), 0.0

    def report(self, status: Status, name: str, detail: bool) -> Report:
        report: Report = status.streams[name].report(detail=detail)
        rounds, now = report.rounds, time.monotonic()
        before = self.throughputs.get(name) or Throughput(rounds, now, now, rounds)
        self.throughputs[name] = before.after(rounds, now)
        return report

    def standings(self, status: Status) -> dict[str, Standing]:
        started = time.thread_time()
        for name in self.throughputs.copy().keys() - status.streams.keys():
            self.throughputs.pop(name, None)
        standings = {name: stream.standing() for name, stream in status.streams.items()}
        worst = heapq.nsmallest(LISTED, standings.items(), key=lambda item: _worst_first(*item))
        losing = sum(standing.alert.state == "losing" for standing in standings.values())
        self._ranking = Ranking(dict(worst), losing)
        self._ranked_until = time.monotonic() + self._ranking_cycle.rest(started)
        return standings

    def ranking(self, status: Status) -> Ranking:
        """The worst streams. With many, it may be some seconds old."""
        listed = self._ranking.worst.keys()
        fits = len(listed) == min(len(status.streams), LISTED) and listed <= status.streams.keys()
        if not fits or time.monotonic() >= self._ranked_until:
            self.standings(status)
        return self._ranking


def example_tracker() -> RegretTracker:
    """A tracker whose report uses the kernels that all reports share, to warm up on.

    Imports and loading kernels release the GIL over a thousand times. Beside a busy thread each
    release can cost a switch interval of 5 ms, so a first scrape that did them could time out.
    """
    tracker = RegretTracker(windows=(16, "1m"))
    for t in range(32):
        tracker.update(0.5, {"a": t % 2, "b": 0.5}, time=t)
    return tracker


def urgency(standing: Standing) -> tuple[bool, bool]:
    """Sorts streams that are losing first, and then those whose log cannot be trusted."""
    return standing.alert.state != "losing", standing.alert.audit != "failed"


def _worst_first(name: str, standing: Standing) -> tuple[object, ...]:
    return *urgency(standing), -(standing.alert.regret or 0.0), -standing.static.regret, name


def printable(name: Hashable) -> str:
    """A name as text that UTF-8 can carry."""
    return str(name).encode(errors="backslashreplace").decode()


def _of(models: Any) -> Status:
    named = dict(models) if isinstance(models, Mapping) else {DEFAULT: models}
    return Status({printable(name): find_learner(model) for name, model in named.items()})
