"""The name and help text of every Prometheus metric."""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample

PREFIX, TOTAL = "streamregret_", "total_"

OF_REPORT = {
    "regret": "Served loss minus the comparator's loss, summed over the window.",
    "regret_noise": "Level that the regret stays under 95% of the time if no candidate is better.",
    "loss": "Served loss, summed over the window.",
    "window_rounds": "Rounds in the window.",
    "variation": "Largest change in any candidate's loss, summed over the window's rounds.",
    "candidate_regret": "Regret against one candidate, over the rounds in which it was present.",
    "candidate_reward": "A challenger's reward per shown item, estimated from the log.",
    "candidate_lead": "95% bounds on a challenger's reward per shown item minus the served reward.",
    "rounds_total": "Rounds scored.",
    "last_event_timestamp_seconds": "Event time of the latest round.",
    "counted": "Counts of notable events, such as labels that matched no prediction.",
    "alert_state": "1 for the alert's current state, and 0 for the others.",
    "alert_evidence": "Progress toward an alarm, from 0 to 1.",
    "alert_detectable_lift_ratio": "Smallest relative improvement that would be detected by now.",
    "alert_audit_failed": "1 if the logged propensities are inconsistent with what was shown.",
    "alert_regret": "During an alarm, the regret against the winning challenger.",
    "alert_regret_lower_bound": "During an alarm, a lower bound on the expected regret.",
    "alert_lift_ratio": "During an alarm, the regret as a fraction of the served loss or reward.",
    "alert_since_round": "During an alarm, the round at which the challenger likely began to win.",
    "alert_since_timestamp_seconds": "During an alarm, the event time of alert_since_round.",
    "headline_state": "1 for the current overall verdict. Only ok means that all is well.",
    "headline_lift_ratio": "The named candidate's lead as a fraction of the served loss or reward.",
    "leaderboard_mean_loss": "A candidate's mean loss, over the rounds in which it was present.",
    "leaderboard_lead": "Mean served loss minus a candidate's. Positive favours the candidate.",
    "leaderboard_lead_bound": "95% bounds on the lead, valid for all candidates at all times.",
    "leaderboard_standing": "1 for a candidate's standing: better, worse, equivalent or undecided.",
    "interval_level_ratio": "Target coverage of the prediction intervals.",
    "interval_coverage_ratio": "Fraction of the window's labels that fell inside their intervals.",
    "interval_width": "Mean width of the window's prediction intervals.",
    "interval_rounds": "Rounds in the window that had a prediction interval.",
    "correction_saved_ratio": "Fraction of loss that a blend saved by correcting its average.",
    "segment_rounds_total": "Rounds scored in a segment.",
    "segment_headline_state": "1 for a segment's current overall verdict.",
    "segment_lead": "Largest lead of any candidate in a segment.",
}
"""A stream has these, and so does the total, under names of its own so that no sum has both."""

OF_STREAM = {
    "candidate_weight": "A candidate's current weight in a blend, or probability under a bandit.",
    "candidate_metric": "A river metric of one candidate, over the rounds in which it was present.",
    "candidate_baseline": "1 for a baseline, which ignores the features.",
    "candidate_failed": "1 for a model that has raised an exception or predicted no finite number.",
    "served_metric": "A river metric of the served predictions.",
    "served_model": "1 for the model that is being served.",
    "promotions_total": "Challengers promoted to be the served model.",
    "alert_episodes_total": "Alarms raised, including any between two scrapes.",
}
"""The total has no learner, and its alert keeps no state from one reading to the next."""

OF_TOTAL = {
    **OF_REPORT,
    "streams": "Streams included in the total.",
    "dropped": "Candidates and segments left out of this scrape by the limits.",
}

OF_PROCESS = {
    "streams": "Streams by alert state, including those left out of the scrape.",
    "headline_streams": "Streams by overall verdict, including those left out of the scrape.",
    "dropped": "Streams, candidates and segments left out of this scrape by the limits.",
    "events_read_total": "Records read, including rejected ones.",
    "events_rejected_total": "Records rejected.",
    "input_problems": "Signs that the input is misread. The live page gives the details.",
    "join_outcomes_total": "Outcomes of joining labels to their predictions.",
    "join_pending": "Predictions waiting for a label, and labels waiting for a prediction.",
    "lag_records": "Records in a partition that have not been read yet.",
    "checkpoint_age_seconds": "Time since everything read was last in a checkpoint.",
    "checkpoint_duration_seconds": "How long the last checkpoint took.",
    "healthy": "0 while /healthz fails, and otherwise 1.",
    "follower_healthy": "0 while the checkpoint is missing or unreadable, and otherwise 1.",
    "follower_checkpoint_age_seconds": "Time since the checkpoint was last seen to change.",
    "follower_read_duration_seconds": "How long the last read of the checkpoint took.",
}

OF_REPLICA = {
    "replica_requests_total": "Requests that the replica has accepted.",
    "replica_unlogged_total": "Answers that could not be logged, from which nothing is learnt.",
    "replica_snapshot_version": "Log records that the trainer had read for the current snapshot.",
    "replica_staleness_seconds": "How long the snapshot has lacked a record logged here.",
    "replica_backlog_bytes": "Size of the records that have not reached the log yet.",
    "replica_backlog_seconds": "Age of the oldest record that has not reached the log yet.",
}

FAMILIES = {
    **OF_REPORT,
    **OF_STREAM,
    **{TOTAL + name: f"Total over all streams. {text}" for name, text in OF_TOTAL.items()},
    **OF_PROCESS,
    **OF_REPLICA,
}


def filled(points: Iterable[tuple[str, dict[str, str], float | None]]) -> list[Metric]:
    """The families of these points, each a name, its labels and a value if that is known."""
    families = {name: family(name) for name in FAMILIES}
    for name, labels, value in points:
        if value is not None:
            families[name].samples.append(Sample(PREFIX + name, labels, float(value)))
    return [each for each in families.values() if each.samples]


def family(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(PREFIX + name.removesuffix("_total"), FAMILIES[name], kind)
