import pickle
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from river import preprocessing

import streamregret as sr
from streamregret.export.families import FAMILIES, OF_REPLICA, TOTAL
from streamregret.export.series import FollowedStatus
from streamregret.regret.report import KINDS
from streamregret.regret.report.ranking import STATES, stale
from streamregret.runtime.batches import Partition
from streamregret.runtime.decode.faults import InputProblem
from streamregret.runtime.status import Status
from tests.export.tools import START, Resumed, Scrape, logged, promoted, tracked
from tests.programs import require


def collect(model, **limits):
    registry = CollectorRegistry()
    registry.register(sr.RegretCollector(model, **limits))
    return Scrape(generate_latest(registry).decode())


def blend():
    model = sr.BlendRegressor()
    for t in range(50):
        model.learn_predict_one({"near": t + 0.1, "far": t + 3.0}, t)
    return model


class Edited:
    """A stream whose report has other values in some of its fields."""

    def __init__(self, stream, **fields):
        self.stream, self.fields, self.standing = stream, fields, stream.standing
        self.reads = 0

    def report(self, detail=True):
        self.reads += 1
        return replace(self.stream.report(detail), **self.fields)

    def _add_to(self, summary):
        self.stream._add_to(summary)


def silent():
    tracker = tracked(100)
    for t in range(100, 2000):
        tracker.update(1.0, {}, time=START + 60 * t)
    return tracker


def by(label, samples):
    return {sample.labels[label]: sample.value for sample in samples}


def test_a_scrape_is_the_report():
    tracker = tracked(windows=(100, "1h"))
    found, report = collect(tracker), tracker.report()
    assert found.value("rounds_total", stream="default") == 2000
    assert found.value("last_event_timestamp_seconds") == START + 60 * 1999
    for name, window in report.windows.items():
        assert found.value("loss", window=name) == window.loss
        assert found.value("window_rounds", window=name) == window.rounds
        assert found.value("regret_noise", window=name, kind="interval") == window.interval.noise
        for kind in KINDS:
            assert found.value("regret", window=name, kind=kind) == getattr(window, kind).regret
        for key, seen in window.candidates.items():
            assert found.value("candidate_regret", window=name, candidate=key) == seen.regret
    assert not found.find("events_read_total")


@pytest.mark.parametrize("held", [0, 30])
def test_a_window_added_late_counts_only_its_own_rounds(held):
    found = collect(stream := Resumed(held))
    window = stream.report().windows["500"]
    assert (found.value("rounds_total"), found.value("window_rounds", window="500")) == (2000, held)
    assert found.value("regret", window="500", kind="static") == window.static.regret
    for name in "candidate_regret", "regret_noise":
        assert bool(found.find(name, window="500")) == (held > 0)


def test_the_optional_comparators_are_further_kinds_of_regret():
    model = sr.BlendRegressor(comparisons=sr.Comparisons(path_budget=3, swap=True))
    model.compare_with("far")
    for t in range(50):
        model.learn_predict_one({"near": t + 0.1, "far": t + 3.0}, t)
    found, lifetime = collect(model), model.report().windows["all"]
    for kind in ("budgeted", "path", "internal", "swap"):
        assert found.value("regret", window="all", kind=kind) == getattr(lifetime, kind).regret
    assert {sample.labels["kind"] for sample in collect(blend()).find("regret")} == set(KINDS)


def test_only_the_streams_that_are_shown_are_read():
    class Unread(sr.RegretTracker):
        def report(self, detail=True):
            raise AssertionError

    found = collect({"a": tracked(10), "b": Unread()}, max_streams=1)
    assert found.value("dropped", what="streams") == 1


def test_the_alert_names_its_candidate_only_while_losing():
    streams = {"good": tracked(), "bad": tracked(worse_from=1000)}
    found, alert = collect(streams), streams["bad"].report().alert
    assert found.value("alert_state", stream="bad", state="losing") == 1
    assert found.value("alert_state", stream="good", state="losing") == 0
    assert found.value("alert_regret", candidate="a") == alert.regret
    assert found.value("alert_since_timestamp_seconds") == alert.since_time
    assert found.value("alert_episodes_total", stream="bad") == 1
    assert found.value("streams", state="losing") == 1


def test_the_headline_and_the_leaderboard_are_the_report_s():
    found = collect(tracker := tracked(worse_from=100))
    report = tracker.report()
    assert by("state", found.find("headline_state")) == {"losing": 1}
    assert by("candidate", found.find("headline_lift_ratio")) == {"a": report.headline.lift}
    for row, standing in zip(report.leaderboard, ["better", "worse"], strict=True):
        named = {"candidate": row.candidate}
        assert found.value("leaderboard_mean_loss", **named) == row.mean_loss
        assert found.value("leaderboard_lead", **named) == row.lead
        bounds = by("bound", found.find("leaderboard_lead_bound", **named))
        assert bounds == {"lower": row.lower, "upper": row.upper}
        assert by("standing", found.find("leaderboard_standing", **named)) == {standing: 1}


def test_the_headline_s_candidate_and_the_leader_outrank_the_heaviest():
    tracker = tracked(worse_from=1000, names="abcd")
    headline = replace(tracker.report().headline, candidate="c")
    stream = Edited(tracker, headline=headline, weights={"d": 0.9, "b": 0.1})
    for limit, kept in enumerate(["", "c", "ca", "cad"]):
        found = collect(lambda: Status({"s": stream}), max_candidates=limit)
        assert by("candidate", found.find("leaderboard_lead")).keys() == set(kept)
        assert found.value("dropped", what="candidates") == 4 - limit


def test_streams_are_counted_by_headline_and_a_silent_one_is_kept():
    streams = {"a": tracked(), "b": tracked(), "y": silent(), "z": tracked(worse_from=1000)}
    found = collect(streams, max_streams=2)
    assert by("stream", found.find("headline_state")).keys() == {"y", "z"}
    counts = dict.fromkeys(STATES, 0) | {"ok": 2, "silent": 1, "losing": 1}
    assert by("state", found.find("headline_streams")) == counts


def test_segments_share_one_limit_and_the_urgent_go_first():
    well, losing = tracked().report(), tracked(worse_from=1000).report()
    streams = {
        "a": Edited(tracked(), segments={"web": well, 1: well, "1": well}),
        "b": Edited(tracked(), segments={"app": well, "web": losing}),
    }
    found = collect(lambda: Status(streams), max_segments=2)
    kept = [(*s.labels.values(),) for s in found.find("segment_headline_state")]
    assert [*map(set, kept)] == [{"b", "web", "losing"}, {"a", "1", "ok"}]
    assert found.value("segment_rounds_total", stream="b") == 2000
    assert found.value("segment_lead", stream="b", candidate="a") == losing.leaderboard[0].lead
    assert found.value("dropped", what="segments") == 3


def test_the_segments_of_a_stream_that_has_stopped_are_stale():
    well = (tracker := tracked()).report()
    stream = Edited(tracker, headline=stale(well.headline, "it stopped"), segments={"web": well})
    found = collect(lambda: Status({"s": stream}))
    assert by("state", found.find("segment_headline_state")) == {"stale": 1}


def test_the_total_has_names_of_its_own_and_counts_the_streams_left_out():
    streams = {"a": tracked(worse_from=1000), "b": tracked(worse_from=1000, seed=1)}
    found, total = collect(streams, max_streams=1), sr.RegretSummary(streams.values()).report()
    assert (found.value("rounds_total"), found.value("total_rounds_total")) == (2000, 4000)
    assert found.value("total_streams") == 2
    assert found.value("total_loss", window="all") == total.windows["all"].loss
    assert found.value("total_alert_regret", candidate="a") == total.alert.regret
    assert found.value("total_leaderboard_lead", candidate="a") == total.leaderboard[0].lead
    assert not [s for s in found.samples if f"_{TOTAL}" in s.name and "stream" in s.labels]
    assert not found.find("total_alert_episodes_total")


@pytest.mark.parametrize("max_streams", [0, 1])
def test_a_lone_stream_is_read_once_and_is_the_total(max_streams):
    stream = Edited(tracked(worse_from=1000))
    collector = sr.RegretCollector(lambda: Status({"s": stream}), max_streams)
    stream.reads = 0
    found = Scrape(generate_latest(collector).decode())
    assert stream.reads == found.value("total_streams") == 1
    assert found.value("total_alert_regret") == stream.report().alert.regret


@pytest.mark.parametrize(
    "status",
    [
        lambda: Status({"a": tracked(10), "b": tracked(10)}, tasks={0: Status()}),
        lambda: Status({"a": tracked(10)}, tasks={0: Status()}),
        lambda: Status({"losses": tracked(10), "rewards": logged(10)}),
        lambda: Status(),
    ],
)
def test_a_total_that_is_partial_or_means_nothing_is_left_out(status):
    assert not [s for s in collect(status).samples if f"_{TOTAL}" in s.name]


def test_a_follower_exports_nothing_that_a_worker_does():
    streams = {"a": tracked(10), "b": tracked(10)}
    follower = collect(lambda: FollowedStatus(streams, read=20, checkpoint_age=3.0))
    worker = collect(lambda: Status(streams, read=20, checkpoint_age=3.0, tasks={0: Status()}))
    assert {s.name for s in follower.samples}.isdisjoint(s.name for s in worker.samples)
    assert follower.value("total_rounds_total") == 20
    assert follower.value("follower_checkpoint_age_seconds") == 3


def test_a_log_gives_estimates_and_its_audit():
    streams = {"sound": logged(), "wrong": logged(understated=0.5)}
    found, estimate = collect(streams), streams["sound"].report().windows["all"].estimates["first"]
    labels = {"stream": "sound", "candidate": "first"}
    assert found.value("candidate_reward", window="all", **labels) == estimate.ips
    assert found.value("candidate_lead", bound="lower", **labels) == estimate.lower
    assert [found.value("alert_audit_failed", stream=name) for name in streams] == [0, 1]


def test_a_monitor_shows_who_is_served_and_each_model_s_metrics_and_failures():
    monitor = promoted(name := 'new "\\\n')
    found, report = collect(monitor), monitor.report()
    assert found.value("served_model") == found.value("served_model", model=name) == 1
    assert found.value("promotions_total") == 1
    assert {s.labels["metric"]: s.value for s in found.find("served_metric")} == report.metrics
    for key, values in report.candidate_metrics.items():
        assert found.value("candidate_metric", candidate=key, metric="MAE") == values["MAE"]
    assert {s.labels["candidate"] for s in found.find("candidate_baseline")} == {*report.baselines}
    assert found.value("candidate_failed") == found.value("candidate_failed", candidate="broken")
    assert len(collect(monitor, max_candidates=1).find("candidate_metric")) == 2


def test_only_what_a_learner_has_is_exported():
    of_models = "served_model promotions_total served_metric candidate_metric candidate_baseline"

    def shown(model):
        found = collect(model)
        return {name for name in [*of_models.split(), "candidate_failed"] if found.find(name)}

    assert shown(blend()) == shown(tracked()) == set()
    assert shown(monitor := sr.MonitorRegressor("live")) == {"served_model", "promotions_total"}
    assert collect(monitor).value("promotions_total") == 0


def test_the_learner_is_found_in_a_pipeline_and_stays_picklable():
    model = blend()
    found = collect(preprocessing.StandardScaler() | model)
    assert found.value("candidate_weight", candidate="near") == model.report().weights["near"]
    assert pickle.loads(pickle.dumps(model)).report() == model.report()


def test_streams_come_and_go_with_the_mapping():
    streams, registry = {}, CollectorRegistry()
    registry.register(collector := sr.RegretCollector(streams))
    streams[7] = tracked(10)
    assert registry.get_sample_value("streamregret_rounds_total", {"stream": "7"}) == 10
    streams.clear()
    assert registry.get_sample_value("streamregret_rounds_total", {"stream": "7"}) is None
    assert not collector.reader.throughputs


def test_past_the_limit_a_losing_stream_is_kept_and_the_rest_are_counted():
    streams = {f"s{n:02}": tracked(100) for n in range(20)} | {"z": tracked(worse_from=1000)}
    found = collect(streams, max_streams=12)
    kept = {sample.labels["stream"] for sample in found.find("rounds_total")}
    assert kept == {"z", *sorted(streams)[:11]}
    assert found.value("dropped", what="streams") == 9
    assert sum(sample.value for sample in found.find("streams")) == 21
    assert {sample.labels["stream"] for sample in found.find("regret_noise")} == {"z"}


def test_ten_thousand_passing_candidates_leave_few_series():
    tracker = sr.RegretTracker(windows=(50,))
    for t in range(200):
        tracker.update(1.0, {"best": 0.0} | {f"c{50 * t + i}": 2.0 for i in range(50)})
    found = collect(tracker)
    names = {sample.labels["candidate"] for sample in found.find("candidate_regret")}
    assert len(names) == 20 and "best" in names and "c0" not in names
    known = len(tracker.report().windows["all"].candidates)
    assert found.value("dropped", what="candidates") == known - 20


def everything():
    names = 'quote"\\\n', "\udc80", 1, "1", "x" * 5000 + "a", "x" * 5000 + "b"
    odd, bandit = tracked(worse_from=1000, names=names), sr.AdaptiveBandit(seed=1)
    bandit.decide(["a", "b"])
    (bounded := sr.ConformalRegressor(sr.BlendRegressor())).learn_one({"a": 1.0}, 2.0)
    return Status(
        {
            "odd": odd,
            "log": logged(),
            "sliced": Edited(odd, segments=dict.fromkeys(names, odd.report())),
            "blend": blend(),
            "bounded": bounded,
            "bandit": bandit,
            "new": promoted(names[0]),
        },
        read=9,
        rejected={"not_json": 2},
        outcomes={"joined": 3},
        pending=4,
        lag={Partition("events", 1): 5},
        checkpoint_age=6.0,
        checkpoint_seconds=0.5,
        problem="the broker is down",
        input_problems=(InputProblem("long_table", "give --pivot"),),
    )


def test_every_metric_is_exported_documented_and_clean_for_promtool():
    found = collect(everything)
    alone = [
        collect(lambda one={name: stream}: FollowedStatus(one, checkpoint_age=1, reading_seconds=1))
        for name, stream in everything().streams.items()
    ]
    names = {s.name.removeprefix("streamregret_") for each in [found, *alone] for s in each.samples}
    assert names == FAMILIES.keys() - OF_REPLICA.keys()  # Only a replica exports those.
    series = [(s.name, *sorted(s.labels.items())) for s in found.samples]
    assert len(series) == len(set(series))
    assert len(found.find("candidate_regret", stream="odd", window="all")) == 5
    assert found.value("events_rejected_total", reason="not_json") == 2
    assert found.value("lag_records", topic="events", partition="1") == 5
    assert found.value("healthy") == 0

    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
    listed = {name.removeprefix(TOTAL) for name in FAMILIES} | {"total_streams", "total_dropped"}
    assert [name for name in listed if not re.search(f"`{name}[`{{]", manual)] == []
    command = [require("promtool"), "check", "metrics"]
    for each in found, *alone:
        checked = subprocess.run(command, input=each.text.encode(), capture_output=True)
        assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")


def test_in_a_group_counts_are_labelled_by_shard():
    found = collect(lambda: Status(read=5, tasks={0: Status(read=2), 3: Status(read=3)}))
    assert {s.labels["shard"]: s.value for s in found.find("events_read_total")} == {"0": 2, "3": 3}


def test_refusals():
    with pytest.raises(TypeError, match="tracks no regret"):
        sr.RegretCollector({"a": preprocessing.StandardScaler()})
    with pytest.raises(ValueError, match="max_streams must be a whole number"):
        sr.RegretCollector(tracked(1), max_streams=-1)
    registry = CollectorRegistry()
    registry.register(sr.RegretCollector(tracked(1)))
    with pytest.raises(ValueError, match="Duplicated timeseries"):
        registry.register(sr.RegretCollector(tracked(1)))
