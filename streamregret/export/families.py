"""The name and help text of every Prometheus metric."""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample

PREFIX, TOTAL = "streamregret_", "total_"

OF_REPORT = {
    "regret": "Served loss less a comparator's, summed over the window.",
    "regret_noise": "What the regret stays under, 19 times in 20, if no candidate is better.",
    "loss": "Served loss, summed over the window.",
    "window_rounds": "Rounds in the window.",
    "variation": "The greatest change in any candidate's loss, summed over the window.",
    "candidate_regret": "Regret against one candidate, over the rounds in which it was present.",
    "candidate_reward": "A challenger's reward for each shown item, estimated from the log.",
    "candidate_lead": "95% bounds on a challenger's lead in reward for each shown item.",
    "rounds_total": "Rounds scored.",
    "last_event_timestamp_seconds": "Event time of the latest round.",
    "counted": "What happened beside the rounds, such as labels that matched no prediction.",
    "alert_state": "1 for the alert's present state, and 0 for the others.",
    "alert_evidence": "Progress toward an alarm, from 0 to 1.",
    "alert_detectable_lift_ratio": "The smallest lift that the rounds so far could have shown.",
    "alert_audit_failed": "1 if the logged propensities do not add up.",
    "alert_regret": "While losing, what has been lost to the winning challenger.",
    "alert_regret_lower_bound": "While losing, the least that the expected regret can be.",
    "alert_lift_ratio": "While losing, the regret as a fraction of the served loss or reward.",
    "alert_since_round": "While losing, the round at which it most likely began.",
    "alert_since_timestamp_seconds": "While losing, the event time at which it most likely began.",
    "headline_state": "1, with the headline's present state. Only ok is an all-clear.",
    "headline_lift_ratio": "The lead of the headline's candidate, over the served loss or reward.",
    "leaderboard_mean_loss": "A candidate's mean loss, over the rounds in which it was present.",
    "leaderboard_lead": "The mean of the served loss less a candidate's.",
    "leaderboard_lead_bound": "95% bounds on the lead, which hold for all candidates at all times.",
    "leaderboard_standing": "1, with whether it is better, worse, equivalent or undecided.",
    "interval_level_ratio": "The share of labels that the prediction intervals aim to hold.",
    "interval_coverage_ratio": "The share of the window's labels that their intervals held.",
    "interval_width": "The mean width of the window's prediction intervals.",
    "interval_rounds": "Rounds in the window that had a prediction interval.",
    "correction_saved_ratio": "The share of a blend's pure mix's loss that correcting it saved.",
    "segment_rounds_total": "Rounds scored in a segment.",
    "segment_headline_state": "1, with the present state of a segment's headline.",
    "segment_lead": "The greatest lead on a segment's leaderboard.",
}
"""A stream has these, and so does the total, under names of its own so that no sum has both."""

OF_STREAM = {
    "candidate_weight": "The weight that the learner now gives a candidate.",
    "candidate_metric": "A river metric of one candidate, over the rounds in which it was present.",
    "candidate_baseline": "1 for a baseline, which ignores the features.",
    "candidate_failed": "1 for a model that has raised, or predicted no finite number.",
    "served_metric": "A river metric of what was served.",
    "served_model": "1, with the name of the model that a monitor now serves.",
    "promotions_total": "Times that a challenger has become the served model.",
    "alert_episodes_total": "Times that the alert has turned to losing.",
}
"""The total has no learner, and its alert keeps no state from one reading to the next."""

OF_TOTAL = {
    **OF_REPORT,
    "streams": "How many streams it adds up.",
    "dropped": "Its candidates and segments left out of this scrape by its limits.",
}

OF_PROCESS = {
    "streams": "Streams by the state of their alert, those left out of the scrape included.",
    "headline_streams": "Streams by their headline, those left out of the scrape included.",
    "dropped": "Streams, candidates and segments left out of this scrape by its limits.",
    "events_read_total": "Records read, the rejected included.",
    "events_rejected_total": "Records rejected.",
    "input_problems": "Reasons to think that the input is misread, which the page names.",
    "join_outcomes_total": "What became of good events in the join.",
    "join_pending": "Predictions and early labels that wait in the join.",
    "lag_records": "Records in a partition that are yet to be read.",
    "checkpoint_age_seconds": "Time since everything read was last in a checkpoint.",
    "checkpoint_duration_seconds": "How long the last checkpoint took.",
    "healthy": "1 unless the run has a problem, which /healthz names.",
    "follower_healthy": "1 unless the checkpoint cannot be read, for a reason that /healthz names.",
    "follower_checkpoint_age_seconds": "Time since the checkpoint was last seen to change.",
    "follower_read_duration_seconds": "How long the last reading of the checkpoint took.",
}

OF_REPLICA = {
    "replica_requests_total": "Requests that a replica has taken.",
    "replica_unlogged_total": "Answers that it gave although the log had no room for them.",
    "replica_snapshot_version": "How many records the trainer had read for the snapshot in use.",
    "replica_staleness_seconds": "For how long its snapshot has lacked something that it logged.",
    "replica_backlog_bytes": "Of the records that have yet to reach the log.",
    "replica_backlog_seconds": "How long the oldest of those has waited.",
}

FAMILIES = {
    **OF_REPORT,
    **OF_STREAM,
    **{TOTAL + name: f"For all streams as one. {text}" for name, text in OF_TOTAL.items()},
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
