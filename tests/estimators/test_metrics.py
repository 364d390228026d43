import math

import pandas as pd
import pytest
from pytest import approx
from river import datasets, dummy, evaluate, linear_model, metrics, naive_bayes, stats, tree, utils
from river import preprocessing as pre

import streamregret as sr
from tests.estimators.served import COPIES, Reads, play, stream

CASES = {
    "regression": (
        datasets.TrumpApproval(),
        [
            pre.StandardScaler() | linear_model.LinearRegression(),
            dummy.StatisticRegressor(stats.Mean()),
        ],
        [metrics.MAE(), metrics.R2()],
    ),
    "two classes": (
        datasets.Phishing(),
        [linear_model.LogisticRegression(), naive_bayes.GaussianNB()],
        [metrics.Accuracy(), metrics.F1(), metrics.LogLoss(), metrics.ROCAUC()],
    ),
    "many classes": (
        datasets.ImageSegments(),
        [tree.HoeffdingTreeClassifier(), dummy.PriorClassifier()],
        [metrics.MacroF1(), metrics.CrossEntropy()],
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("delay", [None, 7])
@pytest.mark.parametrize("blends", [False, True])
def test_metrics_are_those_of_progressive_validation(case, delay, blends):
    dataset, (first, second), kept = CASES[case]
    rounds = list(dataset.take(80))
    if blends:
        kind = sr.BlendRegressor if case == "regression" else sr.BlendClassifier
        model = kind({"first": first.clone(), "second": second.clone()}, metrics=kept)
    else:
        kind = sr.MonitorRegressor if case == "regression" else sr.MonitorClassifier
        model = kind(first.clone(), {"second": second.clone()}, metrics=kept)

    def score(model, metric):
        return evaluate.progressive_val_score(rounds, model, metric.clone(), delay=delay).get()

    def scores(model):
        return approx({type(metric).__name__: score(model.clone(), metric) for metric in kept})

    score(model, kept[0])
    assert model.report().metrics == scores(model if blends else first)
    assert model.report().candidate_metrics["second"] == scores(second)


def mean_error(rounds, feature):
    return sum(abs(x[feature] - y) for x, y in rounds) / len(rounds)


@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
def test_metrics_follow_what_was_served_across_a_promotion_and_a_copy(copied):
    monitor = sr.MonitorRegressor(Reads("a"), {"b": Reads("b")}, metrics=metrics.MAE())
    for t, (x, _) in enumerate(rounds := stream(20)):
        monitor.promote("b" if t >= 10 else monitor.served)
        monitor.predict_one(x, id=t)
    monitor = copied(monitor)
    for t, (x, y) in enumerate(rounds):
        monitor.learn_one(x, y, id=t)
    report, served = monitor.report(), mean_error(rounds[:10], "a") + mean_error(rounds[10:], "b")
    assert report.metrics == {"MAE": approx(served / 2)}
    assert report.candidate_metrics == {
        "b": {"MAE": approx(mean_error(rounds, "b"))},
        "previous": {"MAE": approx(mean_error(rounds[10:], "a"))},
    }


def test_columns_are_measured_in_frames_over_the_rounds_that_they_have():
    monitor, rounds = sr.MonitorRegressor("a", metrics=[metrics.MAE()]), stream(20)
    X = pd.DataFrame([x for x, _ in rounds])
    X.loc[:9, "b"] = math.nan
    monitor.predict_many(X)
    monitor.learn_many(X, [y for _, y in rounds])
    report = monitor.report()
    assert report.metrics["MAE"] == approx(mean_error(rounds, "a"))
    assert report.candidate_metrics["b"]["MAE"] == approx(mean_error(rounds[10:], "b"))


def test_metrics_are_named_and_the_given_ones_are_left_alone():
    given = [metrics.MAE() + metrics.RMSE(), utils.Rolling(metrics.MAE, 5), metrics.MAE()]
    blend, rounds = sr.BlendRegressor(metrics=given), stream(20)
    play(blend, rounds)
    found = blend.report().candidate_metrics["a"]
    assert list(found) == ["MAE", "RMSE", "RollingMAE", "MAE 2"] and given[2].get() == 0
    assert found["RollingMAE"] == approx(mean_error(rounds[-5:], "a"))
    assert list(blend.clone().report().metrics) == list(found)


def test_a_metric_that_stays_keeps_its_value_and_a_new_one_starts_empty():
    monitor, rounds = sr.MonitorRegressor("a", metrics=[metrics.MAE()]), stream(20)
    play(monitor, rounds[:19])
    monitor.keep_metrics([metrics.MAE(), metrics.RMSE()])
    play(monitor, rounds[19:])
    expected = {"MAE": mean_error(rounds, "a"), "RMSE": mean_error(rounds[19:], "a")}
    assert monitor.report().metrics == approx(expected)
    monitor.keep_metrics(None)
    assert not monitor.report().metrics


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([metrics.MAE], "is not a river metric"),
        ("MAE", "is not a river metric"),
        ([metrics.Accuracy()], "Accuracy cannot measure a regressor"),
    ],
)
def test_refusals(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sr.BlendRegressor(metrics=given)
