"""The Prometheus collector."""

import functools
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamregret.docstrings import EXPORT, shared
from streamregret.export import series
from streamregret.export.candidates import ranked_candidates
from streamregret.export.families import FAMILIES, family, filled
from streamregret.export.reader import ReportReader, example_tracker
from streamregret.export.series import ALERT_STATES, FollowedStatus, Labels, Point
from streamregret.regret.report import Report, Standing
from streamregret.regret.report.ranking import STATES, URGENT, stale
from streamregret.regret.report.verdict import Headline
from streamregret.regret.totals.summary import RegretSummary
from streamregret.runtime.status import Status

WITH_NOISE = 10
"""Noise levels cost ten times the rest of a report. Past this, only losing streams get them."""
KEPT_FIRST = (*URGENT, "silent")
"""The headlines that the alerting rules look for."""


@shared(EXPORT)
class RegretCollector(Collector):
    """Exports regret to a Prometheus registry of your own. Each scrape takes fresh reports.

    Parameters
    ----------
    {model, max_streams, max_candidates, max_segments}

    Examples
    --------
    >>> from prometheus_client import CollectorRegistry
    >>> import streamregret as sr
    >>> tracker, registry = sr.RegretTracker(), CollectorRegistry()
    >>> registry.register(sr.RegretCollector({"eu": tracker}))
    >>> tracker.update(0.75, {"a": 0.25, "b": 1.0})
    >>> labels = {"stream": "eu", "window": "all", "kind": "static"}
    >>> registry.get_sample_value("streamregret_regret", labels)
    0.5
    """

    def __init__(
        self, model: Any, max_streams: int = 500, max_candidates: int = 20, max_segments: int = 500
    ) -> None:
        self.max_streams = _limit("max_streams", max_streams)
        self.max_candidates = _limit("max_candidates", max_candidates)
        self.max_segments = _limit("max_segments", max_segments)
        self.reader = ReportReader(model)
        # Warm up in the caller's thread. A total and a learner have a few kernels of their own.
        (example := example_tracker()).report()
        RegretSummary([example, example]).report()
        for stream in itertools.islice(self.reader.status().streams.values(), 1):
            stream.report(detail=False)

    def describe(self) -> Iterable[Metric]:
        """List the metric families, without samples. A registry calls it on `register`."""
        return map(family, FAMILIES)

    def collect(self) -> Iterable[Metric]:
        """List the metric families with their current samples. A registry calls it for a scrape."""
        return filled(self._points(self.reader.status()))

    def _points(self, status: Status) -> Iterator[Point]:
        # A lone stream is also the total, and is read once for both.
        read = functools.lru_cache(1)(functools.partial(self.reader.report, status))
        if isinstance(status, FollowedStatus):
            yield from series.of_follower(status)
        else:
            yield from self._streams(status, read)
            yield from series.of_run(status) if self.reader.is_run else ()
        if status.tasks:  # A worker in a group has only a part of the total.
            return
        alone = None if status.has_total else next(iter(status.streams), None)
        if total := self.reader.total(status) if alone is None else read(alone, True):
            yield from series.as_total(self._reports([({}, total)]))
            yield "total_streams", {}, total.streams or len(status.streams)

    def _streams(self, status: Status, read: Callable[[str, bool], Report]) -> Iterator[Point]:
        standings = self.reader.standings(status)
        kept = heapq.nsmallest(self.max_streams, standings, key=lambda n: _claim(n, standings[n]))
        losing = [name for name in kept[:WITH_NOISE] if standings[name].alert.state == "losing"]
        detailed = kept if len(kept) <= WITH_NOISE else losing
        yield from self._reports(
            ({"stream": series.label(n)}, read(n, n in detailed)) for n in kept
        )
        yield "dropped", {"what": "streams"}, len(standings) - len(kept)

        alerts = Counter[str](standing.alert.state for standing in standings.values())
        headlines = Counter[str](standing.headline.state for standing in standings.values())
        for state in ALERT_STATES:
            yield "streams", {"state": state}, alerts[state]
        for state in STATES:
            yield "headline_streams", {"state": state}, headlines[state]

    def _reports(self, reports: Iterable[tuple[Labels, Report]]) -> Iterator[Point]:
        """Their series, within the limits on candidates and segments."""
        dropped = {"candidates": 0, "segments": 0}
        segments: dict[tuple[str, ...], tuple[int, list[Point]]] = {}
        for stream, report in reports:
            ranked = _candidates(report)
            # Two names that read alike, such as 1 and "1", would make Prometheus refuse the scrape.
            candidates = {series.label(key): key for key in ranked[: self.max_candidates][::-1]}
            dropped["candidates"] += len(ranked) - len(candidates)
            yield from series.of_report(stream, report, candidates)
            # A model that always fails has no rank.
            yield from series.of_failures(stream, [*report.failures][: self.max_candidates])
            for name, segment in report.segments.items():
                labels = {**stream, "segment": series.label(name)}
                reason, headline = report.headline.reason, segment.headline
                headline = stale(headline, reason) if reason else headline
                points = [*series.of_segment(labels, segment, headline)]
                segments[tuple(labels.values())] = _urgency(headline), points
            dropped["segments"] += len(report.segments)
        for key in heapq.nsmallest(self.max_segments, segments, key=lambda k: (segments[k][0], k)):
            yield from segments[key][1]
            dropped["segments"] -= 1
        yield from (("dropped", {"what": what}, count) for what, count in dropped.items())


def _limit(name: str, limit: int) -> int:
    if not isinstance(limit, int) or limit < 0:
        raise ValueError(f"{name} must be a whole number from 0 up, not {limit!r}")
    return limit


def _candidates(report: Report) -> list[Hashable]:
    """In the order of their claims to a place in the scrape."""
    named = [] if report.headline.candidate is None else [report.headline.candidate]
    by_lead = [row.candidate for row in report.leaderboard]
    return [*dict.fromkeys([*named, *by_lead[:1], *ranked_candidates(report), *by_lead])]


def _claim(name: str, standing: Standing) -> tuple[object, ...]:
    """To a place in the scrape. It seldom changes, so that series do not come and go.

    A stream that has had an alarm stays, so that its count of episodes is seen to rise.
    """
    return _urgency(standing.headline), not standing.alert.episodes, name


def _urgency(headline: Headline) -> int:
    return STATES.index(headline.state) if headline.state in KEPT_FIRST else len(STATES)
