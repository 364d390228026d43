import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from river import conf, linear_model, preprocessing

import streamregret as sr
from streamregret.estimators import controls
from streamregret.state.saving import dumps, loads

RNG = np.random.default_rng(0)
LABELS = (10 * np.sin(np.arange(600) / 20)).tolist()
ROUNDS = [({"a": y + RNG.normal(), "b": y + RNG.normal(1, 2)}, y) for y in LABELS]
FRAME = pd.DataFrame([x for x, _ in ROUNDS])


def first(x):
    return x["a"]


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def scaled_adaptive():
    return preprocessing.StandardScaler() | sr.AdaptiveRegressor(windows=("1h",))


def play(model, rounds=ROUNDS):
    intervals = []
    for x, y in rounds:
        intervals.append(model.predict_one(x, with_interval=True))
        model.learn_one(x, y)
    return intervals


def play_late(model, delay=7):
    predictions = []
    for t, (x, _) in enumerate(ROUNDS):
        predictions.append(model.predict_one(x, id=f"r{t}", time=1.7e9 + 60 * t, segment=t % 2))
        for _ in range(2 * (t >= delay)):
            model.learn_one(*ROUNDS[t - delay], id=f"r{t - delay}", w=1 + t % 3)
    return predictions


def test_the_prediction_is_the_regressors_own():
    model, twin = sr.ConformalRegressor(linear()), linear()
    for x, y in ROUNDS:
        assert model.predict_one(x) == twin.predict_one(x)
        model.learn_one(x, y, w=0.5)
        twin.learn_one(x, y, w=0.5)


def test_coverage_and_width_are_those_of_what_was_served():
    model, served = sr.ConformalRegressor(first, 0.8, windows=(50, "2h")), []
    for t, (x, y) in enumerate(ROUNDS):
        served.append((y in (interval := model.predict_one(x, True)), interval.width))
        model.learn_one(x, y, time=1.7e9 + 60 * t)
    assert type(interval) is conf.Interval
    for window, rounds in ("all", 600), ("50", 50), ("2h", 120):
        found = dataclasses.astuple(model.report().intervals[window])
        assert found == pytest.approx((0.8, rounds, *np.mean(served[-rounds:], axis=0)))


def test_a_window_that_stays_keeps_its_rounds_and_a_new_one_starts_empty():
    play(model := sr.ConformalRegressor(sr.BlendRegressor(windows=(50, 70))))
    controls.configure(model, windows=(20, 50))
    play(model, ROUNDS[:5])
    report = model.report()
    rounds = {name: found.rounds for name, found in report.intervals.items()}
    assert rounds == {name: window.rounds for name, window in report.windows.items()}
    assert rounds == {"all": 605, "20": 5, "50": 50}


@pytest.mark.parametrize("ids", [False, True])
def test_asking_in_three_forms_is_one_prediction(ids):
    once, thrice = (sr.ConformalRegressor(linear(), quantiles=(0.9, 0.1, 0.5)) for _ in range(2))
    for t, (x, _) in enumerate(ROUNDS):
        id, due = (t, t - 5) if ids else (None, None)
        thrice.predict_one(x, id=id)
        quantiles = thrice.predict_quantiles_one(x, id=id)
        assert [*quantiles] == [0.1, 0.5, 0.9]
        assert thrice.predict_one(x, True, id=id) == conf.Interval(quantiles[0.1], quantiles[0.9])
        assert once.predict_quantiles_one(x, id=id) == quantiles
        for model in (once, thrice) if t >= 5 else ():
            model.learn_one(*ROUNDS[t - 5], id=due)
    assert once.report() == thrice.report()


def test_an_extra_prediction_changes_no_later_interval():
    model, intervals = sr.ConformalRegressor(first), []
    for step in ROUNDS:
        intervals += play(model, [step])
        model.predict_one({"a": -1e6}, with_interval=True)
    assert intervals == play(sr.ConformalRegressor(first))


@pytest.mark.parametrize("make", [sr.BlendRegressor, lambda: scaled_adaptive()[-1]])
def test_the_report_is_that_of_the_learner_inside(make):
    model, bare = sr.ConformalRegressor(make()), make()
    assert play_late(model) == play_late(bare)
    report = model.report()
    assert report.intervals.keys() == report.windows.keys()
    assert dataclasses.replace(report, intervals={}) == bare.report()
    assert model.standing() == bare.standing()
    total = model.summary().report()
    assert total.intervals == {"all": report.intervals["all"]}
    assert dataclasses.replace(total, intervals={}) == bare.summary().report()


def test_a_learner_at_the_end_of_a_pipeline_matches_late_labels():
    model = sr.ConformalRegressor(scaled_adaptive())
    errors = np.subtract(play_late(model), LABELS)[:-7]
    report = model.report()
    assert (report.rounds, report.counts["unmatched"], [*report.segments]) == (593, 0, [0, 1])
    assert report.windows["all"].loss == pytest.approx(errors**2 @ (1 + np.arange(7, 600) % 3))


def test_a_label_whose_prediction_expired_is_not_scored_inside_either():
    model = sr.ConformalRegressor(sr.BlendRegressor(), max_pending=3)
    with pytest.warns(UserWarning, match="matches no remembered"):
        play_late(model)
    report = model.report()
    assert (report.rounds, report.intervals["all"].rounds) == (0, 0)


def test_frames_and_a_pipeline_outside_give_the_same_intervals():
    rows, frames = (sr.ConformalRegressor(sr.BlendRegressor()) for _ in range(2))
    piped = preprocessing.StatImputer() | rows.clone()
    frames.learn_predict_many(FRAME, LABELS)
    assert play(piped) == play(rows)
    assert frames.report().intervals == rows.report().intervals == sr.report(piped).intervals


@pytest.mark.parametrize("make", [linear, sr.BlendRegressor, scaled_adaptive])
def test_carries_on_after_being_saved(make):
    play(model := sr.ConformalRegressor(make(), windows=(50,)), ROUNDS[:300])
    model.predict_one(ROUNDS[300][0])
    twin = loads(dumps(model), trusted=True)
    assert play(twin, ROUNDS[300:]) == play(model, ROUNDS[300:])
    assert twin.report() == model.report()


def test_having_no_challenger_is_no_fault_but_a_silent_model_is():
    play_late(model := sr.ConformalRegressor(first))
    report, total = model.report(), (model.summary() + model.summary()).report()
    views = report, total, model.standing(), report.segments[0], total.segments[0]
    assert {view.headline.state for view in views} == {"undecided"}
    assert "There is no challenger, so only the intervals" in str(report)
    play(model, [({"a": math.nan}, 1.0)] * 20)
    views = model.report(), model.summary().report(), model.standing()
    assert {view.headline.state for view in views} == {"silent"}


def test_predictions_that_waited_before_there_were_intervals_are_passed_over():
    model = sr.BlendRegressor()
    model.predict_many(FRAME)
    model._give_quantiles((0.05, 0.95))
    model.learn_many(FRAME, LABELS)
    assert (model.report().rounds, model.report().intervals["all"].rounds) == (600, 0)
    assert model._core.intervals[0].tracker.learnt == 0


def test_totals_add_coverage_width_and_correction():
    models = [sr.ConformalRegressor(sr.BlendRegressor()) for _ in range(2)]
    served = play(models[0]) + play(models[1], ROUNDS[:100])
    total = loads(dumps(sr.RegretSummary([models[0].summary(), models[1]])), False).report()
    held = [y in interval for y, interval in zip(LABELS + LABELS[:100], served, strict=True)]
    expected = 0.9, 700, np.mean(held), np.mean([interval.width for interval in served])
    assert dataclasses.astuple(total.intervals["all"]) == pytest.approx(expected)
    assert total.correction.saved == sum(model.report().correction.saved for model in models)


def test_refusals():
    with pytest.raises(ValueError, match=r"such as 0\.95 for 95%, not 95"):
        sr.ConformalRegressor(first, 95)
    with pytest.raises(ValueError, match="give confidence_level or quantiles"):
        sr.ConformalRegressor(first, 0.8, (0.1, 0.9))
    with pytest.raises(ValueError, match="an interval needs two quantiles"):
        sr.ConformalRegressor(first, quantiles=[0.5]).predict_one({"a": 1}, with_interval=True)
    with pytest.raises(TypeError, match="LogisticRegression is a classifier"):
        sr.ConformalRegressor(linear_model.LogisticRegression())
