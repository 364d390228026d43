"""The series that a report and a run's status make."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import get_args, get_type_hints

from streamregret.export.families import OF_TOTAL, TOTAL
from streamregret.export.reader import printable
from streamregret.regret.report import KINDS, Report, WindowReport
from streamregret.regret.report.parts import Findings
from streamregret.regret.report.verdict import Contender, Headline, Verdict
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.runtime.status import Status

LONGEST_LABEL = 120
ALERT_STATES = get_args(get_type_hints(Verdict)["state"])
OPTIONAL_KINDS = ("budgeted", "path", "internal", "swap", "convex", "linear", "piecewise", "point")

Labels = dict[str, str]
Point = tuple[str, Labels, float | None]
"""A metric's name, its labels, and its value if that is known."""


@dataclass(frozen=True)
class FollowedStatus(Status):
    """A run as read from its checkpoint, whose workers export their own streams and counts.

    Its `checkpoint_age` is the time since the checkpoint was last seen to change.
    """

    reading_seconds: float | None = None

    @property
    def unchanged_for(self) -> float:
        return self.checkpoint_age or 0.0


def label(name: Hashable) -> str:
    if len(text := printable(name)) <= LONGEST_LABEL:
        return text
    return f"{text[: LONGEST_LABEL - 11]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def of_report(
    stream: Labels, report: Report, candidates: Mapping[str, Hashable]
) -> Iterator[Point]:
    """With the labels that name its stream, and the candidates to show, by label."""
    yield "rounds_total", stream, report.rounds
    yield "last_event_timestamp_seconds", stream, report.time
    for what, count in report.counts.items():
        yield "counted", {**stream, "what": what}, count or None
    for span, window in report.windows.items():
        yield from _window({**stream, "window": span}, window, candidates)
    estimates = report.windows[LIFETIME].estimates
    contenders = {row.candidate: row for row in report.leaderboard}
    for shown, key in candidates.items():
        labels = {**stream, "candidate": shown}
        yield "candidate_weight", labels, report.weights.get(key)
        if estimate := estimates.get(key):
            yield "candidate_lead", {**labels, "bound": "lower"}, estimate.lower
            yield "candidate_lead", {**labels, "bound": "upper"}, estimate.upper
        if contender := contenders.get(key):
            yield from _contender(labels, contender)
    yield from _forecasts(stream, report)
    yield from _alert(stream, report.alert)
    # One series, and not one for each state, since each costs every scrape.
    yield "headline_state", {**stream, "state": report.headline.state}, 1
    named = {**stream, "candidate": label(report.headline.candidate)}
    yield "headline_lift_ratio", named, report.headline.lift
    if report.served or report.metrics:
        yield from _models(stream, report, candidates)


def as_total(points: Iterable[Point]) -> Iterator[Point]:
    return ((TOTAL + name, labels, value) for name, labels, value in points if name in OF_TOTAL)


def of_segment(labels: Labels, report: Findings, headline: Headline) -> Iterator[Point]:
    """With its headline as it stands now, which is stale if its stream has stopped."""
    yield "segment_rounds_total", labels, report.rounds
    yield "segment_headline_state", {**labels, "state": headline.state}, 1
    for best in report.leaderboard[:1]:
        yield "segment_lead", {**labels, "candidate": label(best.candidate)}, best.lead


def _forecasts(stream: Labels, report: Report) -> Iterator[Point]:
    for span, found in report.intervals.items():
        labels = {**stream, "window": span}
        yield "interval_coverage_ratio", labels, found.coverage
        yield "interval_width", labels, found.width
        yield "interval_rounds", labels, found.rounds
    if report.intervals:
        yield "interval_level_ratio", stream, report.intervals[LIFETIME].level
    if (correction := report.correction) and correction.mix_loss > 0:
        yield "correction_saved_ratio", stream, correction.saved / correction.mix_loss


def _contender(labels: Labels, row: Contender) -> Iterator[Point]:
    yield "leaderboard_mean_loss", labels, row.mean_loss
    yield "leaderboard_lead", labels, row.lead
    yield "leaderboard_lead_bound", {**labels, "bound": "lower"}, row.lower
    yield "leaderboard_lead_bound", {**labels, "bound": "upper"}, row.upper
    yield "leaderboard_standing", {**labels, "standing": row.standing}, 1


def _models(stream: Labels, report: Report, candidates: Mapping[str, Hashable]) -> Iterator[Point]:
    if report.served:
        yield "served_model", {**stream, "model": label(report.served[-1].name)}, 1
        yield "promotions_total", stream, report.promotions
    for metric, value in report.metrics.items():
        yield "served_metric", {**stream, "metric": label(metric)}, value
    for shown, key in candidates.items() if report.baselines or report.metrics else ():
        labels = {**stream, "candidate": shown}
        yield "candidate_baseline", labels, key in report.baselines or None
        for metric, value in report.candidate_metrics.get(key, {}).items():
            yield "candidate_metric", {**labels, "metric": label(metric)}, value


def of_failures(stream: Labels, failed: Iterable[Hashable]) -> Iterator[Point]:
    for shown in dict.fromkeys(map(label, failed)):
        yield "candidate_failed", {**stream, "candidate": shown}, 1


def _window(
    labels: Labels, window: WindowReport, candidates: Mapping[str, Hashable]
) -> Iterator[Point]:
    yield "loss", labels, window.loss
    yield "window_rounds", labels, window.rounds
    yield "variation", labels, window.dynamic.variation
    for kind in KINDS + OPTIONAL_KINDS:
        if comparator := getattr(window, kind):
            of_kind = {**labels, "kind": kind}
            yield "regret", of_kind, comparator.regret
            yield "regret_noise", of_kind, getattr(comparator, "noise", None)
    for shown, key in candidates.items():
        of_candidate = {**labels, "candidate": shown}
        if seen := window.candidates.get(key):
            yield "candidate_regret", of_candidate, seen.regret
        if estimate := window.estimates.get(key):
            yield "candidate_reward", of_candidate, estimate.ips


def _alert(stream: Labels, alert: Verdict) -> Iterator[Point]:
    for state in ALERT_STATES:
        yield "alert_state", {**stream, "state": state}, alert.state == state
    yield "alert_evidence", stream, alert.evidence
    yield "alert_episodes_total", stream, alert.episodes
    yield "alert_detectable_lift_ratio", stream, alert.detectable
    if alert.audit:
        yield "alert_audit_failed", stream, alert.audit == "failed"
    if alert.state == "losing":
        labels = {**stream, "candidate": label(alert.candidate)}
        yield "alert_regret", labels, alert.regret
        yield "alert_regret_lower_bound", labels, alert.lower_bound
        yield "alert_lift_ratio", labels, alert.lift
        yield "alert_since_round", labels, alert.since
        yield "alert_since_timestamp_seconds", labels, alert.since_time


def of_run(status: Status) -> Iterator[Point]:
    # In a group the counts move with their shard, so a sum for the worker would rise and fall.
    shards = [({"shard": str(number)}, shard) for number, shard in status.tasks.items()]
    for labels, shard in shards or [({}, status)]:
        yield "events_read_total", labels, shard.read
        yield "join_pending", labels, shard.pending
        for reason, count in shard.rejected.items():
            yield "events_rejected_total", {**labels, "reason": reason}, count
        for kind, count in Counter(problem.kind for problem in shard.input_problems).items():
            yield "input_problems", {**labels, "kind": kind}, count
        for outcome, count in shard.outcomes.items():
            yield "join_outcomes_total", {**labels, "outcome": outcome}, count
    for (topic, number), lag in status.lag.items():
        yield "lag_records", {"topic": topic, "partition": str(number)}, lag
    yield "checkpoint_age_seconds", {}, status.checkpoint_age
    yield "checkpoint_duration_seconds", {}, status.checkpoint_seconds
    yield "healthy", {}, status.problem is None


def of_follower(status: FollowedStatus) -> Iterator[Point]:
    yield "follower_healthy", {}, status.problem is None
    yield "follower_checkpoint_age_seconds", {}, status.checkpoint_age
    yield "follower_read_duration_seconds", {}, status.reading_seconds
