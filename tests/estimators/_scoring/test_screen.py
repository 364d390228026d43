"""Sentinel labels are scored but not learnt from, and true labels are left alone."""

import numpy as np
import pytest
from river import dummy, linear_model, preprocessing, stats

import streamregret as sr
from benchmarks import sentinels
from benchmarks.sentinels import LEARNERS, PATTERNS, predictions, stream
from streamregret import convex, experts
from streamregret.regret.columns import rows
from tests.estimators.served import COPIES, Reads


def doubted(labels, forecasts=None):
    """The rounds whose labels are doubted, when the forecast is the median."""
    labels = np.asarray(labels, float)
    forecasts = np.full(labels.size, np.median(labels)) if forecasts is None else forecasts
    monitor, found = sr.MonitorRegressor("live"), []
    for t, (forecast, y) in enumerate(zip(forecasts.tolist(), labels.tolist(), strict=True)):
        monitor.learn_predict_one({"live": forecast}, y)
        found += [t] * monitor._core.doubting
    assert monitor.report().counts.get("doubted") == (len(found) or None)
    return found


def noise(rounds=2000):
    return np.random.default_rng(0).normal(size=rounds)


@pytest.mark.parametrize("delay", [0, 24])
@pytest.mark.parametrize("name", LEARNERS)
def test_sentinels_leave_the_clean_rounds_alone(name, delay):
    table, labels = stream(name, 800)

    def errors(given):
        return sentinels.squared_errors(name, table, given, labels, delay)

    usual, t = errors(labels), np.arange(labels.size)
    for pattern, (value, when) in PATTERNS.items():
        clean = ~when(t) & (t >= 200)
        spoilt = errors(np.where(when(t), value, labels))
        assert spoilt[clean].mean() < 1.5 * usual[clean].mean(), pattern


@pytest.mark.parametrize("name", LEARNERS)
def test_a_doubted_label_is_scored_and_a_frame_or_a_copy_changes_nothing(name):
    table, labels = stream(name, 200)
    labels[[20, 21, 150]] = -9999
    served = predictions(whole := LEARNERS[name](), table, labels)
    model, single = LEARNERS[name](), []
    for t, y in enumerate(labels.tolist()):
        model = COPIES["pickle"](model) if t in (2, 21, 100) else model
        x = {column: float(values[t]) for column, values in table.items()}
        single.append(model.predict_one(x))
        model.learn_one(x, y)
    assert single == pytest.approx(served)
    assert whole.report().counts["doubted"] == model.report().counts["doubted"] == 3
    assert whole.report().windows["all"].loss == pytest.approx(np.sum((served - labels) ** 2))


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e-9, 0), (-1e9, 0), (1, 1e7)])
def test_a_repeat_is_caught_nearer_than_a_first_sight_in_any_units(factor, shift):
    labels = noise()
    labels[[300, 400, 500]], labels[[600, 700]] = -30, 9999
    assert doubted(factor * labels + shift) == [400, 500, 600, 700]


def test_a_spike_that_lasts_or_has_company_is_believed():
    labels = noise()
    labels[300:303], labels[[500, 600, 700]] = 30, [31, 30, 31]
    assert doubted(labels) == []


def test_a_label_that_was_forecast_is_believed():
    labels = noise()
    labels[100::100] = 9999
    assert doubted(labels, 0.9 * labels) == []
    blend = sr.BlendRegressor()
    blend.learn_many({"blind": np.zeros(2000), "seeing": 0.9 * labels}, labels)
    assert "doubted" not in blend.report().counts


TRUE_LABELS = {
    "0 or 1": lambda rng, n: rng.random(n) < 0.01,
    "0 or a prize": lambda rng, n: 1e6 * (rng.random(n) < 0.01),
    "0, a fee or a prize": lambda rng, n: rng.choice([0, 5, 500], n, p=[0.9, 0.09, 0.01]),
    "0 or about 1000": lambda rng, n: (rng.random(n) < 0.05) * rng.normal(1000, 1, n),
    "rain": lambda rng, n: (rng.random(n) < 0.3) * rng.gamma(0.7, 8, n).round(1),
    "small counts": lambda rng, n: rng.poisson(0.2, n),
    "wide counts": lambda rng, n: rng.negative_binomial(0.3, 0.02, n),
    "Student": lambda rng, n: rng.standard_t(2.5, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "growth": lambda rng, n: 1.01 ** np.arange(n) * rng.uniform(1, 2, n),
}


@pytest.mark.parametrize("kind", TRUE_LABELS)
def test_true_labels_are_believed(kind):
    assert doubted(TRUE_LABELS[kind](np.random.default_rng(1), 4000)) == []


@pytest.mark.parametrize("kind", ["0 or 1", "rain", "small counts", "Student"])
def test_sentinels_are_found_among_them(kind):
    labels = TRUE_LABELS[kind](np.random.default_rng(1), 2000).astype(float)
    labels[500::100] = -9999
    assert doubted(labels) == [*range(500, 2000, 100)]


@pytest.mark.parametrize(("factor", "shift", "most"), [(1, 1e3, 2), (1e30, 0, 4), (0, 1e3, 12)])
def test_a_true_change_is_soon_believed(factor, shift, most):
    labels = noise()
    labels[1000:] = factor * labels[1000:] + shift
    assert set(doubted(labels, np.zeros(2000))) <= set(range(1000, 1000 + most))


def test_a_long_outage_does_not_make_its_sentinel_respectable():
    labels = noise()
    labels[1000:1050] = labels[1500] = -9999
    assert doubted(labels) == [*range(1000, 1012), 1500]


def test_an_adaptive_model_follows_a_huge_change_of_level_within_a_few_rounds():
    assert sentinels.rounds_to_follow("AdaptiveRegressor", 1e6, 1) <= 8


def test_a_monitors_models_learn_every_label_and_a_blends_do_not():
    served, challenger, member, labels = Reads("a"), Reads("a"), Reads("a"), noise(100)
    labels[-1] = -9999
    for model in sr.MonitorRegressor(served, [challenger]), sr.BlendRegressor([member]):
        model.learn_many({"a": np.ones(100)}, labels)
    assert [len(each.taught) for each in (served, challenger, member)] == [100, 100, 99]


def test_untrained_models_that_began_with_a_sentinel_start_over():
    blend = sr.BlendRegressor(
        {"mean": dummy.StatisticRegressor(stats.Mean())}, rule=experts.Hedge()
    )
    blend.learn_many({"a": np.ones(100)}, np.r_[1e9, noise(99)])
    assert abs(blend.predict_one({})) < 1
    assert abs(blend.models["mean"].predict_one({})) < 1


def test_with_no_candidate_a_blend_says_the_last_label_that_it_believed():
    blend = sr.BlendRegressor()
    for y in 3.0, 5.0, 4.0, 6.0, -9999.0:
        blend.learn_one({}, y)
    assert blend.predict_one({}) == 6


def test_intervals_learn_nothing_from_it():
    monitor, labels = sr.MonitorRegressor("live"), noise(500)
    monitor._give_quantiles([0.05, 0.95])
    labels[3] = labels[495:] = -9999
    monitor.learn_many({"live": np.zeros(500)}, labels)
    monitor.predict_one({"live": 0.0})
    assert monitor._core.intervals[0].tracker.learnt == 494
    assert monitor._interval(monitor._pending.spare) == pytest.approx([-1.64, 1.64], abs=0.7)


def test_a_rule_that_missed_a_round_has_no_bounds_but_a_convex_method_allows_for_it():
    table, labels = stream("Hedge", 200)
    blend = sr.BlendRegressor(rule=experts.Hedge())
    linear = sr.ConvexRegressor(convex.GradientDescent(convex.Ball(5.0)))
    before = []
    for model in blend, linear:
        model.learn_many(table, labels)
        before.append(model.report().bounds)
        model.learn_one(dict.fromkeys(table, 1.0), -9999.0)
    assert before[0] and not blend.report().bounds
    assert linear.report().bounds["point"] > before[1]["point"] + 9999


def shop(period=7, rounds=1400, others=3):
    """Sales of about 1,000, which are 0 when the shop is closed. At first it never is."""
    rng, t = np.random.default_rng(0), np.arange(rounds)
    closed = (t % period == 6) & (t > 300)
    table = {f"other {n}": rng.normal(size=rounds) for n in range(others)}
    return table | {"closed": 1.0 * closed}, np.where(closed, 0.0, rng.normal(1000, 10, rounds))


ON_SALES = {
    "adaptive": sr.AdaptiveRegressor,
    "convex": lambda: sr.ConvexRegressor(convex.GradientDescent(convex.Ball(2000))),
    "blend": lambda: sr.BlendRegressor([sentinels.linear(), sentinels.linear(0.05)]),
    "restarts": lambda: sr.StronglyAdaptive(sentinels.linear()),
}


@pytest.mark.parametrize("delay", [0, 24])
@pytest.mark.parametrize("name", ON_SALES)
def test_true_zeros_that_a_feature_foretells_are_learnt(name, delay):
    model, (table, labels) = ON_SALES[name](), shop()
    errors = np.abs(predictions(model, table, labels, delay) - labels)[-350:]
    assert errors[labels[-350:] == 0].mean() < 100 and errors.mean() < 50
    assert model.report().counts.get("doubted", 0) <= 25


def test_true_zeros_are_learnt_alike_from_a_frame_and_through_copies():
    table, labels = shop(30, 1200)
    table["closed"] = np.where(table["closed"], "holiday", "workday")
    served = predictions(whole := sr.AdaptiveRegressor(), table, labels)
    model, single = sr.AdaptiveRegressor(), []
    for t, (x, y) in enumerate(zip(rows(table, labels.size), labels.tolist(), strict=True)):
        model = COPIES["stored"](model) if t % 50 == 0 else model
        single.append(model.learn_predict_one(x, y))
    assert single == pytest.approx(served, abs=1e-6)
    assert 0 < whole.report().counts["doubted"] <= 15
    assert abs(served[labels == 0][-1]) < 50


def test_true_zeros_are_learnt_behind_a_scaler_and_in_runs():
    table, labels = shop()
    table["closed"] = np.r_[np.zeros(300), np.arange(1100) % 21 >= 19]
    labels = np.where(table["closed"], 0, 1000 + 10 * noise(labels.size))
    model = preprocessing.StandardScaler() | sr.BlendRegressor([linear_model.LinearRegression()])
    for x, y in zip(rows(table, labels.size), labels.tolist(), strict=True):
        model.learn_one(x, y)
    assert abs(model.predict_one(x | {"closed": 1.0})) < 50


def test_a_candidate_that_forecasts_the_zeros_exactly_wins_the_blend():
    _, labels = shop()
    table = {"blind": np.full(labels.size, 1000.0), "seeing": labels * (1 + noise(1400) / 50)}
    served = predictions(sr.BlendRegressor(), table, labels)
    assert np.abs(served[labels == 0][-50:]).max() < 50


@pytest.mark.parametrize("value", [0.0, -9999.0])
@pytest.mark.parametrize("share", [0.01, 0.1])
def test_sentinels_that_no_feature_foretells_stay_doubted(value, share):
    rng, t = np.random.default_rng(2), np.arange(20_000)
    table = {"weekday": t % 7, "day": t // 24, "offer": rng.random(t.size) < 0.3}
    missing = (rng.random(t.size) < share) & (t > 100)
    (model := sr.AdaptiveRegressor()).learn_many(
        table, np.where(missing, value, 1000 + noise(t.size))
    )
    assert model.report().counts["doubted"] == missing.sum()


def test_a_feature_that_holds_the_same_sentinel_foretells_nothing():
    table, labels = stream("AdaptiveRegressor")
    table["a"][99::100] = labels[99::100] = -9999
    (model := sr.AdaptiveRegressor()).learn_many(table, labels)
    assert model.report().counts["doubted"] == 30
