"""The series that a stream's report and a run's status make."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import get_args, get_type_hints

from streamregret.export.reader import printable
from streamregret.regret.report import KINDS, Report, WindowReport
from streamregret.regret.report.verdict import Verdict
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.runtime.status import Status

LONGEST_LABEL = 120
STATES = get_args(get_type_hints(Verdict)["state"])
OPTIONAL_KINDS = ("budgeted", "path", "internal", "swap", "convex", "linear", "piecewise", "point")

FAMILIES = {
    "regret": "Served loss less a comparator's, summed over the window.",
    "regret_noise": "What the regret stays under, 19 times in 20, if no candidate is better.",
    "loss": "Served loss, summed over the window.",
    "window_rounds": "Rounds in the window.",
    "variation": "The greatest change in any candidate's loss, summed over the window.",
    "candidate_regret": "Regret against one candidate, over the rounds in which it was present.",
    "candidate_weight": "The weight that the learner now gives a candidate.",
    "candidate_reward": "A challenger's reward for each shown item, estimated from the log.",
    "candidate_lead": "95% bounds on a challenger's lead in reward for each shown item.",
    "candidate_metric": "A river metric of one candidate, over the rounds in which it was present.",
    "candidate_baseline": "1 for a baseline, which ignores the features.",
    "candidate_failed": "1 for a model that has raised, or predicted no finite number.",
    "served_metric": "A river metric of what was served.",
    "served_model": "1, with the name of the model that a monitor now serves.",
    "promotions_total": "Times that a challenger has become the served model.",
    "rounds_total": "Rounds scored.",
    "last_event_timestamp_seconds": "Event time of the latest round.",
    "counted": "What happened beside the rounds, such as labels that matched no prediction.",
    "alert_state": "1 for the alert's present state, and 0 for the others.",
    "alert_evidence": "Progress toward an alarm, from 0 to 1.",
    "alert_episodes_total": "Times that the alert has turned to losing.",
    "alert_detectable_lift_ratio": "The smallest lift that the rounds so far could have shown.",
    "alert_audit_failed": "1 if the logged propensities do not add up.",
    "alert_regret": "While losing, what has been lost to the winning challenger.",
    "alert_regret_lower_bound": "While losing, the least that the expected regret can be.",
    "alert_lift_ratio": "While losing, the regret as a fraction of the served loss or reward.",
    "alert_since_round": "While losing, the round at which it most likely began.",
    "alert_since_timestamp_seconds": "While losing, the event time at which it most likely began.",
    "streams": "Streams by the state of their alert, those left out of the scrape included.",
    "dropped": "Streams and candidates left out of this scrape by its limits.",
    "events_read_total": "Records read, the rejected included.",
    "events_rejected_total": "Records rejected.",
    "input_problems": "Reasons to think that the input is misread, which the page names.",
    "join_outcomes_total": "What became of good events in the join.",
    "join_pending": "Predictions and early labels that wait in the join.",
    "lag_records": "Records in a partition that are yet to be read.",
    "checkpoint_age_seconds": "Time since everything read was last in a checkpoint.",
    "checkpoint_duration_seconds": "How long the last checkpoint took.",
    "healthy": "1 unless the run has a problem, which /healthz names.",
}

Labels = dict[str, str]
Point = tuple[str, Labels, float | None]
"""A metric's name, its labels, and its value if that is known."""


def label(name: Hashable) -> str:
    if len(text := printable(name)) <= LONGEST_LABEL:
        return text
    return f"{text[: LONGEST_LABEL - 11]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def of_stream(name: str, report: Report, candidates: Mapping[str, Hashable]) -> Iterator[Point]:
    """With the candidates to show, by label."""
    stream = {"stream": label(name)}
    yield "rounds_total", stream, report.rounds
    yield "last_event_timestamp_seconds", stream, report.time
    for what, count in report.counts.items():
        yield "counted", {**stream, "what": what}, count or None
    for span, window in report.windows.items():
        yield from _window({**stream, "window": span}, window, candidates)
    estimates = report.windows[LIFETIME].estimates
    for shown, key in candidates.items():
        labels = {**stream, "candidate": shown}
        yield "candidate_weight", labels, report.weights.get(key)
        if estimate := estimates.get(key):
            yield "candidate_lead", {**labels, "bound": "lower"}, estimate.lower
            yield "candidate_lead", {**labels, "bound": "upper"}, estimate.upper
    yield from _alert(stream, report.alert)
    if report.served or report.metrics:
        yield from _models(stream, report, candidates)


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


def of_failures(name: str, failed: Iterable[Hashable]) -> Iterator[Point]:
    for shown in dict.fromkeys(map(label, failed)):
        yield "candidate_failed", {"stream": label(name), "candidate": shown}, 1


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
    for state in STATES:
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
