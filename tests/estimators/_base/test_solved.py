import json
import pickle

import numpy as np
import pytest
from river import optim
from scipy import optimize, special

import streamregret as sr
from tests.convex.hindsight.test_mixture import by_scipy

SOLVED = sr.Comparisons(solved=True)


def forecasts(rounds=300):
    random = np.random.default_rng(0)
    truth = random.uniform(0.3, 0.7, rounds)
    return truth[:, None] + random.uniform(-1, 1, (rounds, 3)) * [0.1, 0.15, 0.2], truth, random


@pytest.mark.parametrize(
    ("loss", "total"),
    [("squared", lambda e: e @ e), ("pinball:0.8", lambda e: np.maximum(0.2 * e, -0.8 * e).sum())],
)
def test_a_regressors_best_mixture(loss, total):
    table, labels, _ = forecasts()
    model = sr.BlendRegressor(loss=loss, windows=(100, "1h"), comparisons=SOLVED)
    model.learn_many(table, labels, time=np.arange(300))
    windows = model.report().windows
    for name, start in [("100", 200), ("all", 0)][: 1 + (loss == "squared")]:
        best = by_scipy(lambda w, t=start: total(table[t:] @ w - labels[t:]), 3)
        assert windows[name].loss - windows[name].convex.regret == pytest.approx(best, rel=1e-4)
        assert sum(windows[name].convex.weights.values()) == pytest.approx(1)
    assert (windows["all"].convex is None) == (loss != "squared")
    assert windows["1h"].convex is windows["100"].linear is None
    assert model.report(detail=False).windows["100"].convex is None


@pytest.mark.parametrize(
    ("loss", "each"), [("log", lambda p: -np.log(p)), ("brier", lambda p: (1 - p) ** 2)]
)
def test_a_classifiers_best_mixture(loss, each):
    table, truth, random = forecasts()
    labels, model = random.random(300) < truth, sr.BlendClassifier(loss=loss, comparisons=SOLVED)
    model.learn_many(table, labels)
    chances, lifetime = np.where(labels[:, None], table, 1 - table), model.report().windows["all"]
    best = by_scipy(lambda w: each(chances @ w).sum(), 3)
    assert lifetime.loss - lifetime.convex.regret == pytest.approx(best)


@pytest.mark.parametrize("window", [10, 1000])
def test_an_absent_candidate_forecasts_as_the_worst_present_one(window):
    table, labels, random = forecasts()
    present = (random.random((300, 3)) < [2, 0.7, 2]) & (np.arange(300)[:, None] >= [0, 0, 100])
    model = sr.BlendRegressor(windows=(window,), comparisons=SOLVED)
    for t, (row, here, y) in enumerate(zip(table, present, labels, strict=True)):
        model = pickle.loads(pickle.dumps(model)) if t == 150 else model
        model.learn_one({j: row[j] for j in range(3) if here[j]}, y)
    errors = np.where(present, table - labels[:, None], 0)
    worst = np.take_along_axis(errors, np.abs(errors).argmax(axis=1)[:, None], axis=1)
    best = by_scipy(lambda w: np.square(np.where(present, errors, worst) @ w).sum(), 3)
    lifetime = model.report().windows["all"]
    assert lifetime.loss - lifetime.convex.regret == pytest.approx(best)
    assert lifetime.convex.regret >= lifetime.static.regret


def test_the_best_linear_models_of_a_window():
    random = np.random.default_rng(0)
    table = random.normal(size=(700, 2)) * [1, 1e6] + [5, 0]
    labels = table @ [2, 1e-6] * np.repeat([1, -1], [523, 177]) + 0.1 * random.normal(size=700)
    model = sr.AdaptiveRegressor(windows=(400,), switches=1, comparisons=SOLVED)
    model.learn_many({"a": table[:, 0], "b": table[:, 1]}, labels)
    report, design = model.report(), np.column_stack([np.ones(700), table])
    window = report.windows["400"]

    def fit(start, stop):
        return optimize.lsq_linear(design[start:stop], labels[start:stop])

    assert window.loss - window.linear.regret == pytest.approx(2 * fit(300, 700).cost)
    assert list(window.linear.weights.values()) == pytest.approx(fit(300, 700).x)
    assert [(each.start, each.end) for each in window.piecewise.segments] == [
        (301, 523),
        (524, 700),
    ]
    best = 2 * (fit(300, 523).cost + fit(523, 700).cost)
    assert window.loss - window.piecewise.regret == pytest.approx(best)
    assert "the best linear models, changing at round 524" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["windows"]["400"]["linear"]["gap"] == 0


def test_the_best_logistic_model():
    table, _, random = forecasts()
    labels, model = random.random(300) < table[:, 0], sr.AdaptiveClassifier(comparisons=SOLVED)
    model.learn_many(table, labels)
    signed = np.column_stack([np.ones(300), table]) * np.where(labels, 1, -1)[:, None]
    best = optimize.minimize(lambda w: -special.log_expit(signed @ w).sum(), np.zeros(4), tol=1e-9)
    lifetime = model.report().windows["all"]
    assert lifetime.loss - lifetime.linear.regret == pytest.approx(best.fun)
    assert list(lifetime.linear.weights.values()) == pytest.approx(best.x, abs=1e-2)
    assert lifetime.piecewise.regret > lifetime.linear.regret


def test_a_window_too_wide_to_solve_gets_no_linear_comparator():
    model = sr.AdaptiveClassifier(comparisons=SOLVED)
    for t in range(100):
        model.learn_one({"words": [f"{t} {n}" for n in range(50)]}, t % 2)
    lifetime = model.report().windows["all"]
    assert lifetime.linear is None
    assert lifetime.convex.gap < 1e-4


def test_refusals():
    with pytest.raises(ValueError, match="the solved comparators need a built-in loss"):
        sr.BlendRegressor(loss=optim.losses.Huber(), comparisons=SOLVED)
    with pytest.raises(ValueError, match="the solved comparators need forecasts"):
        sr.RegretTracker(comparisons=SOLVED)
