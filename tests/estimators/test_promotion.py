import json
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from river import dummy, linear_model, metrics, naive_bayes, stats
from river import preprocessing as pre

import streamregret as sr
from benchmarks import promotion
from tests.estimators.served import COPIES, Reads, play, records, stream


def readers(**settings):
    return sr.MonitorRegressor(Reads("a"), {"b": Reads("b"), "c": Reads("c")}, **settings)


def columns(**settings):
    return sr.MonitorRegressor("a", **settings)


def column_and_readers(**settings):
    return sr.MonitorRegressor("a", {"b": Reads("b"), "c": Reads("c")}, **settings)


each_kind = pytest.mark.parametrize("make", [readers, columns, column_and_readers])
each_copy = pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)


def loss(rounds, feature):
    return sum((x[feature] - y) ** 2 for x, y in rounds)


def tenures(monitor):
    return [(held.name, held.start, held.cause) for held in monitor.report().served]


@each_kind
def test_a_promotion_keeps_the_history(make):
    monitor, rounds = make(), stream()
    before, after = rounds[:80], rounds[80:]
    assert play(monitor, before) == [x["a"] for x, _ in before]
    monitor.promote("b")
    assert play(monitor, after) == [x["b"] for x, _ in after]

    old, served = "previous" if make is readers else "a", loss(before, "a") + loss(after, "b")
    assert monitor.report().windows["all"].loss == approx(served)
    assert records(monitor) == {
        "b": (approx(served - loss(rounds, "b")), 200),
        "c": (approx(served - loss(rounds, "c")), 200),
        old: (approx(loss(after, "b") - loss(after, "a")), 120),
    }
    assert (monitor.served, tenures(monitor)) == ("b", [(old, 1, None), ("b", 81, "by hand")])


@each_kind
@each_copy
def test_a_late_label_is_scored_against_what_was_served_before_the_promotion(make, copied):
    monitor, rounds = make(), stream(20)
    for t, (x, _) in enumerate(rounds):
        if t == 10:
            monitor.promote("b")
        monitor.predict_one(x, id=t)
    monitor = copied(monitor)
    for t in reversed(range(20)):
        monitor.learn_one(*rounds[t], id=t)
    report, served = monitor.report(), loss(rounds[:10], "a") + loss(rounds[10:], "b")
    assert (report.rounds, report.windows["all"].loss) == (20, approx(served))
    assert records(monitor)["b"] == (approx(served - loss(rounds, "b")), 20)
    assert not any(report.counts.values())


def test_each_model_learns_each_label_once_whoever_is_served():
    champion, other, rounds = Reads("a"), Reads("b"), stream(30)
    monitor = sr.MonitorRegressor(champion, {"other": other})
    play(monitor, rounds[:10])
    monitor.promote("other", previous="first")
    assert (monitor.model, dict(monitor.challengers)) == (other, {"first": champion})
    play(monitor, rounds[10:20])
    monitor.promote("first")
    monitor.promote("first")
    assert (monitor.model, dict(monitor.challengers)) == (champion, {"other": other})
    play(monitor, rounds[20:])
    assert champion.taught == other.taught == [(y, 1.0) for _, y in rounds]
    assert [name for name, *_ in tenures(monitor)] == ["first", "other", "first"]


def test_the_old_champion_takes_no_name_that_has_a_record():
    monitor = sr.MonitorRegressor(Reads("a"), {"previous": Reads("b"), "c": Reads("c")})
    play(monitor, stream(10))
    monitor.retire("previous")
    monitor.promote("c")
    assert list(monitor.challengers) == ["previous 2"]


def test_a_challenger_may_be_called_champion():
    monitor = sr.MonitorRegressor(Reads("a"), {"champion": Reads("b")})
    monitor.promote("champion")
    assert monitor.predict_one({"a": 1.0, "b": 2.0}) == 2.0


def test_a_promoted_classifier_is_served_as_it_would_be_alone():
    alone = naive_bayes.GaussianNB()
    monitor = sr.MonitorClassifier(linear_model.LogisticRegression(), {"bayes": alone.clone()})
    for t, (x, y) in enumerate(stream(60, classifies=True)):
        if t >= 30:
            monitor.promote("bayes")
            assert monitor.predict_proba_one(x) == alone.predict_proba_one(x)
            assert monitor.predict_one(x) == alone.predict_one(x)
        monitor.learn_one(x, y), alone.learn_one(x, y)
    assert (monitor.report().rounds, records(monitor)["previous"][1]) == (60, 30)


@pytest.mark.parametrize("kind", [sr.MonitorRegressor, sr.MonitorClassifier])
def test_a_promoted_column_is_the_same_in_frames_and_rounds(kind):
    rounds, single, batched = stream(60, kind is sr.MonitorClassifier), kind("a"), kind("a")
    for part, name in (rounds[:30], "a"), (rounds[30:], "c"):
        single.promote(name), batched.promote(name)
        play(single, part)
        X, y = pd.DataFrame([x for x, _ in part]), [y for _, y in part]
        assert batched.learn_predict_many(X, y).reshape(30, -1)[:, -1] == approx(X[name])
    assert batched.report() == single.report()


def test_a_served_column_of_probabilities_can_step_down_and_come_back():
    monitor = sr.MonitorClassifier("live", {"model": lambda x: 0.5}, loss="brier")
    for name, chance in ("live", 0.75), ("model", 0.5), ("live", 0.75):
        monitor.promote(name)
        assert monitor.learn_predict_one({"live": 0.75}, True)[True] == chance
    assert records(monitor)["live"] == (0.25 - 0.0625, 2)


@pytest.mark.parametrize("blends", [False, True])
@each_copy
def test_models_come_and_go_and_their_waiting_predictions_count(blends, copied):
    model = sr.BlendRegressor({"a": Reads("a"), "b": Reads("b")})
    model = model if blends else sr.MonitorRegressor(Reads("a"), {"b": Reads("b")})
    rounds, losses = stream(40), []
    for t in range(45):
        if t == 10:
            model.add("c", Reads("c"))
        if t == 30:
            assert len(model.retire("b").taught) == 25
        if t in (12, 32):
            model = copied(model)
        if t < 40:
            losses.append((model.predict_one(rounds[t][0], id=t) - rounds[t][1]) ** 2)
        if t >= 5:
            model.learn_one(*rounds[t - 5], id=t - 5)
    assert records(model)["b"] == (approx(sum(losses[:30]) - loss(rounds[:30], "b")), 30)
    assert records(model)["c"] == (approx(sum(losses[10:]) - loss(rounds[10:], "c")), 30)
    assert list(model.models if blends else model.challengers) == ["a", "c"][not blends :]
    assert list(model.report().weights) == (["a", "c"] if blends else [])


def changed():
    """A monitor to which everything has been done."""
    linear = pre.StandardScaler() | linear_model.LinearRegression()
    monitor = sr.MonitorRegressor(linear, metrics=[metrics.MAE()], auto_promote=True)
    play(monitor, stream(30))
    monitor.add(7, dummy.StatisticRegressor(stats.EWMean()))
    monitor.add("broken", Reads("absent"))
    monitor.retire("mean")
    with pytest.warns(UserWarning, match="'broken' raised KeyError"):
        play(monitor, stream(30, seed=1))
    monitor.promote(7)
    return monitor


@each_copy
def test_a_copy_carries_on_alike(copied):
    monitor = changed()
    twin = copied(monitor)
    assert play(twin, stream(seed=2)) == play(monitor, stream(seed=2))
    assert twin.report() == monitor.report()
    served = monitor.served
    twin.promote(next(name for name in (7, "previous") if name != served))
    assert twin.challengers[served] is not monitor.model and monitor.served == served
    assert twin.model is twin._champion


def test_a_clone_has_today_s_models_untrained():
    monitor = changed()
    clone = monitor.clone()
    assert list(clone.challengers) == ["recent mean", "last label", "broken", "previous"]
    assert isinstance(clone.model, dummy.StatisticRegressor) and clone.auto_promote
    assert not clone.challengers["previous"][-1].weights
    assert clone.challengers["last label"].total == clone.report().rounds == 0


def test_the_report_goes_to_json_and_to_text():
    report = changed().report()
    plain = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert plain == report.to_dict()
    assert plain["served"][1] == {"name": 7, "start": 61, "start_time": None, "cause": "by hand"}
    assert plain["baselines"] == ["recent mean", "last label"]
    assert plain["failures"] == {"broken": "raised KeyError('absent')"}
    assert plain["candidate_metrics"]["7"] == report.candidate_metrics[7]
    assert "Served: previous from round 1; 7 from round 61, promoted by hand" in str(report)
    assert not {"served", "failures", "metrics"} & sr.BlendRegressor().report().to_dict().keys()


def test_a_promoted_baseline_is_still_called_one():
    monitor = sr.MonitorRegressor(Reads("a"))
    monitor.promote("mean")
    assert set(monitor.report().baselines) == {"mean", "recent mean", "last label"}


def test_the_models_cannot_be_assigned():
    monitor, blend = readers(), sr.BlendRegressor([Reads("a")])
    for model, name in (monitor, "model"), (monitor, "challengers"), (blend, "models"):
        with pytest.raises(AttributeError, match="use add, retire or promote"):
            setattr(model, name, Reads("b"))
    for copied in (lambda model: model), *COPIES.values():
        for models, key in (copied(monitor).challengers, "b"), (copied(blend).models, 0):
            with pytest.raises(TypeError, match="does not support item assignment"):
                models[key] = Reads("c")


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: m.promote("z"), "no candidate is called 'z'; there are: 'b', 'c'"),
        (lambda m: m.retire("z"), "no candidate is called 'z'"),
        (lambda m: m.retire(m.served), "promote another first"),
        (lambda m: m.add("b", Reads("a")), "retire it first"),
        (lambda m: m.add("z", m.model), "cannot be its own challenger"),
        (lambda m: m.add("z", m.challengers["b"]), "would learn twice"),
        (lambda m: m.add("z", Reads), "'z': .* is not a river model"),
        (lambda _: columns().add("z", Reads("a")), "the candidates are the features"),
        (lambda _: columns().promote("z"), "there are: none"),
        (lambda _: sr.BlendRegressor({"a": Reads("a")}).retire("a"), "last model"),
    ],
)
def test_refusals_change_nothing(act, message):
    monitor = readers()
    with pytest.raises((TypeError, ValueError), match=message):
        act(monitor)
    assert (list(monitor.challengers), len(monitor.report().served)) == (["b", "c"], 1)


def test_a_monitor_serves_on_with_no_challenger_left():
    monitor, rounds = readers(auto_promote=True), stream(20)
    play(monitor, rounds)
    monitor.retire("b"), monitor.retire("c")
    assert play(monitor, rounds) == [x["a"] for x, _ in rounds]
    assert play(monitor.clone(), rounds) == [x["a"] for x, _ in rounds]


def spoilt(rounds, feature, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(rounds)).tolist()
    return [(x | {feature: x[feature] + n}, y) for (x, y), n in zip(rounds, noise, strict=True)]


@each_kind
def test_it_switches_to_the_best_when_the_alert_fires_and_can_switch_back(make):
    monitor, watcher = make(auto_promote=True), make()
    for x, y in spoilt(stream(1500), "a"):
        assert monitor.learn_predict_one(x, y) == watcher.learn_predict_one(x, y)
        if watcher.standing().alert.state == "losing":
            break
    fired = watcher.report().rounds
    assert tenures(monitor)[1:] == [("c", fired + 1, "on the alert")]
    assert monitor.report().alert.state != "losing" and monitor.report().alert.episodes == 1

    play(monitor, spoilt(spoilt(stream(1500, seed=1), "c"), "b", seed=1))
    first, _, last = tenures(monitor)
    assert (last[0], last[2]) == (first[0], "on the alert")


def test_labels_that_were_waiting_are_no_evidence_against_the_new_model():
    monitor, rounds = readers(auto_promote=True), spoilt(stream(2000), "a")
    for t, (x, _) in enumerate(rounds):
        monitor.predict_one(x, id=t)
    for t, (x, y) in enumerate(rounds):
        monitor.learn_one(x, y, id=t)
    assert (monitor.served, len(tenures(monitor))) == ("c", 2)
    assert monitor.report().alert.state != "losing"


def test_a_retired_challenger_s_waiting_predictions_cause_no_switch():
    monitor = sr.MonitorRegressor(Reads("b"), {"a": Reads("a"), "c": Reads("c")}, auto_promote=True)
    rounds = stream(1500)
    for t, (x, _) in enumerate(rounds):
        monitor.predict_one(x, id=t)
    monitor.retire("c")
    for t, (x, y) in enumerate(rounds):
        monitor.learn_one(x, y, id=t)
    assert len(tenures(monitor)) == 1


def test_the_switch_waits_for_a_round_in_which_the_winner_is_present():
    monitor = sr.MonitorRegressor("b", auto_promote=True)
    for t, (x, y) in enumerate(stream(3000), 1):
        monitor.learn_one(x | {"c": math.nan} if t % 8 == 0 else x, y)
    assert [name for name, *_ in tenures(monitor)] == ["b", "c"]


def test_every_promotion_is_counted_though_only_the_latest_are_listed():
    monitor = column_and_readers()
    for name in "bc" * 600:
        monitor.promote(name)
    assert (monitor.report().promotions, len(tenures(monitor))) == (1200, 1000)


@each_kind
def test_a_served_model_that_keeps_failing_is_replaced(make):
    monitor = make(auto_promote=True)
    play(monitor, stream(20))
    play(monitor, [(x | {"a": math.nan}, y) for x, y in stream(32)])
    assert tenures(monitor)[1:] == [("c", 21, "after failures")]
    assert monitor.report().counts["unscored"] == 32


def test_a_served_model_s_exceptions_are_the_caller_s_until_it_is_replaced():
    monitor = readers(auto_promote=True)
    play(monitor, stream(20))
    for _ in range(32):
        with pytest.raises(KeyError):
            monitor.predict_one({"b": 1.0, "c": 2.0})
    with pytest.warns(UserWarning, match="'previous' raised KeyError"):
        assert monitor.predict_one({"b": 1.0, "c": 2.0}) == 2.0


def test_equally_good_models_are_left_alone():
    assert [promotion.quiet_switches(seed, 4000) for seed in range(3)] == [0, 0, 0]


def test_a_break_costs_no_more_than_the_alert_s_delay():
    found = promotion.after_a_break(0, factor=10, last=1.3, after=1500)
    assert 0 < found.delay < 1000
    assert found.served <= found.allowance * (1 + 1e-12) < found.unswitched


def off_by(size):
    return lambda x: x["c"] + size


def test_a_baseline_keeps_the_alarm_up_and_is_never_promoted():
    monitor = sr.MonitorRegressor(off_by(3), auto_promote=True)
    monitor.add("worse", off_by(4))
    play(monitor, stream(500))
    report = monitor.report()
    assert (report.promotions, report.alert.state) == (0, "losing")
    assert report.alert.candidate in report.baselines
    monitor.add("better", off_by(1))
    play(monitor, stream(500))
    assert [(name, cause) for name, _, cause in tenures(monitor)[1:]] == [
        ("better", "on the alert")
    ]


def test_a_failing_model_is_not_replaced_by_a_baseline():
    monitor = sr.MonitorRegressor(lambda x: math.nan, auto_promote=True)
    play(monitor, stream(100))
    assert (monitor.served, monitor.report().headline.state) == ("champion", "silent")
