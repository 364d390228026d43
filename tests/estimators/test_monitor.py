import math

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, dummy, ensemble, linear_model, stats, tree
from river import preprocessing as pre

import streamregret as sr


def test_a_regressor_is_served_unchanged():
    alone = pre.StandardScaler() | linear_model.LinearRegression()
    monitor = sr.MonitorRegressor(alone.clone(), {"mean": dummy.StatisticRegressor(stats.Mean())})
    mean, regret = stats.Mean(), 0
    for x, y in datasets.TrumpApproval().take(100):
        served = alone.predict_one(x)
        assert monitor.predict_one(x) == served
        regret += (served - y) ** 2 - (mean.get() - y) ** 2
        monitor.learn_one(x, y), alone.learn_one(x, y), mean.update(y)
    report = monitor.report()
    assert report.windows["all"].static.regret == pytest.approx(regret)
    assert (list(report.windows["all"].candidates), report.weights) == (["mean"], {})


def test_a_classifier_is_served_unchanged():
    alone = tree.HoeffdingTreeClassifier()
    monitor = sr.MonitorClassifier(alone.clone(), [dummy.PriorClassifier()])
    for x, y in datasets.ImageSegments().take(100):
        assert monitor.predict_proba_one(x) == alone.predict_proba_one(x)
        assert monitor.predict_one(x) == alone.predict_one(x)
        monitor.learn_one(x, y), alone.learn_one(x, y)
    assert monitor.report().rounds == 100


def test_a_multiclass_monitor_passes_rivers_checks():
    *_, params = sr.MonitorClassifier._unit_test_params()
    assert sr.MonitorClassifier(**params)._multiclass
    checks.check_estimator(sr.MonitorClassifier(**params))


@pytest.mark.parametrize("monitor", [sr.MonitorRegressor, sr.MonitorClassifier])
def test_a_served_column_is_the_same_in_frames_and_rounds(monitor):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((50, 3)), columns=["a", "live", "b"]), rng.random(50) < 0.5
    X.loc[7, "live"] = X.loc[:20, "b"] = math.nan
    single, batched = monitor("live"), monitor("live")
    for x, label in zip(X.to_dict("records"), y, strict=True):
        single.learn_one(x, label)
    served = batched.learn_predict_many(X, y)
    np.testing.assert_array_equal(served.reshape(50, -1)[:, -1], X["live"])
    assert batched.report() == single.report()
    assert (single.report().rounds, single.report().counts["unscored"]) == (49, 1)
    assert list(single.report().windows["all"].candidates) == ["a", "b"]


def test_a_served_column_can_face_river_models():
    monitor = sr.MonitorClassifier("live", [dummy.PriorClassifier()])
    for _ in range(3):
        assert monitor.learn_predict_one({"age": 0.3, "live": 0.5}, True)[True] == 0.5
    challenger = monitor.report().windows["all"].candidates["PriorClassifier"]
    assert (challenger.rounds, challenger.regret) == (2, pytest.approx(2 * math.log(2)))


MEAN = dummy.StatisticRegressor(stats.Mean())


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: sr.MonitorRegressor(MEAN, [MEAN]), "also a challenger"),
        (lambda: sr.MonitorRegressor(None), "None is not a river model"),
    ],
)
def test_refusals(act, message):
    with pytest.raises((TypeError, ValueError), match=message):
        act()


@pytest.mark.parametrize(
    ("challenger", "name"),
    [
        (pre.StandardScaler() | linear_model.LinearRegression(), "LinearRegression"),
        (ensemble.BaggingRegressor(linear_model.LinearRegression(), seed=1), "BaggingRegressor"),
    ],
)
def test_a_lone_challenger_is_not_taken_apart(challenger, name):
    monitor = sr.MonitorRegressor("live", challenger).clone()
    monitor.learn_one({"live": 1.0}, 2.0)
    assert list(monitor.report().windows["all"].candidates) == [name]


@pytest.mark.parametrize("kind", [sr.MonitorRegressor, sr.MonitorClassifier])
def test_the_served_forecast_is_never_taken_for_a_challenger(kind):
    monitor, x = kind("live"), {"live": 0.75, "a": 0.25, "b": 0.25, "c": 0.25}
    for t in range(6):
        if t == 3:
            monitor.compare_with("d")  # The slots widen, by copies of the one that holds "live".
        monitor.learn_one(x | {"d": 0.25} if t >= 3 else x, True)
    assert monitor.report().windows["all"].dynamic.regret < -2
