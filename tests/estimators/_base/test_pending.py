import math
import pickle

import numpy as np
import pytest
from river import dummy, evaluate, feature_extraction, linear_model, metrics, stats
from river import preprocessing as pre

import streamregret as sr
from streamregret.experts import MultiScale
from tests.estimators.test_contract import stream


def scaled():
    return pre.StandardScaler() | sr.BlendRegressor([linear_model.LinearRegression()])


def running_mean():
    return sr.BlendRegressor([dummy.StatisticRegressor(stats.Mean())])


def validate(model, rounds, delay):
    """The summed squared error of what the caller was given."""
    metric = evaluate.progressive_val_score(rounds, model, metrics.MSE(), delay=delay)
    return metric.get() * len(rounds)


def test_behind_a_scaler_the_only_outstanding_prediction_is_scored():
    model = scaled()
    loss = validate(model, stream(model), None)
    assert sr.report(model).windows["all"].loss == pytest.approx(loss)


@pytest.mark.parametrize("delay", [2, 10])
@pytest.mark.parametrize("limit", [50, 1000])
def test_behind_a_scaler_late_labels_are_not_guessed(delay, limit):
    blend = sr.BlendRegressor([linear_model.LinearRegression()], max_pending=limit)
    model = pre.StandardScaler() | blend
    with pytest.warns(UserWarning, match="id=") as caught:
        validate(model, stream(model, 500), delay)
    report = sr.report(model)
    assert [warning.category for warning in caught].count(UserWarning) == 1
    assert report.rounds <= 1
    assert report.rounds + report.counts["unmatched"] == 500
    assert model.predict_one({"a": 0.7, "b": 0.7, "c": 0.7}) == pytest.approx(0.7, abs=0.05)


def test_behind_a_scaler_a_stray_prediction_costs_only_a_few_rounds():
    model = scaled()
    validate(model, stream(model), None)
    model.predict_one({"a": 0.1, "b": 0.9, "c": 0.5})
    with pytest.warns(UserWarning, match="id="):
        validate(model, stream(model, seed=1), None)
    assert sr.report(model).rounds >= 385


def test_equal_features_are_answered_in_order():
    model, rounds = running_mean(), [({}, float(t)) for t in range(50)]
    loss = validate(model, rounds, 5)
    assert model.report().windows["all"].loss == pytest.approx(loss)


def test_features_match_in_any_order_and_of_any_kind():
    def features(i):
        return {"n": math.nan + 0, "v": np.array([i, 1.0]), "tags": ["x"], "deep": {"k": -i}}

    model = running_mean()
    model.predict_one(features(1))
    model.learn_predict_one({}, 10.0)
    model.predict_one(features(2))
    model.learn_one(dict(reversed(features(2).items())), 10.0)
    model.learn_one(features(1), 3.0)
    assert model.report().windows["all"].loss == 100 + 0 + 9


def test_changing_the_features_after_predicting_does_not_change_the_record():
    model, x = sr.BlendRegressor(), {"a": 1.0}
    model.predict_one(x)
    x["a"] = 5.0
    model.predict_one(x)
    model.learn_one(x, 5.0)
    model.learn_one({"a": 1.0}, 1.0)
    assert (model.report().rounds, model.report().windows["all"].loss) == (2, 0)


def test_strays_do_not_keep_later_unpredicted_rounds_from_being_scored():
    model = sr.BlendRegressor()
    model.predict_one({"a": 1})
    model.predict_one({"a": 2})
    with pytest.warns(UserWarning, match="id="):
        for t in range(10):
            model.learn_one({"a": 10 + t}, 0)
    assert (model.report().rounds, model.report().counts["unmatched"]) == (8, 2)


def test_asking_for_the_class_and_its_probability_is_one_prediction():
    model = pre.StandardScaler() | sr.BlendClassifier([linear_model.LogisticRegression()])
    for x, y in stream(sr.BlendClassifier()):
        model.predict_one(x)
        model.predict_proba_one(x)
        model.learn_one(x, y)
    assert sr.report(model).rounds == 200


@pytest.mark.parametrize("with_ids", [False, True])
def test_labels_that_never_come_leave_memory_bounded(with_ids):
    model, sizes = sr.BlendRegressor(max_pending=100), []
    for t in range(3000):
        model.predict_one({"a": t + 0.5, "b": 0.0}, id=t + 0.5 if with_ids else None)
        if t % 1000 == 999:
            sizes.append(len(pickle.dumps(model)))
    assert sizes[0] == sizes[-1]
    assert model.report().counts["expired"] == 2900


def test_the_label_of_an_expired_prediction_is_not_scored():
    model = sr.BlendRegressor(max_pending=2)
    for t in range(3):
        model.predict_one({"a": t}, id=t)
    with pytest.warns(UserWarning, match="raise max_pending"):
        for t in range(3):
            model.learn_one({"a": t}, t, id=t)
    assert (model.report().rounds, model.report().counts["unmatched"]) == (2, 1)


def test_an_id_can_be_forgotten_reused_or_never_predicted():
    model = sr.BlendRegressor(rule=MultiScale())
    model.predict_one({"a": 100}, id="dropped")
    model.forget("dropped")
    model.forget("unknown")
    for forecast in (1, 2):
        model.predict_one({"a": forecast}, id="user")
        model.learn_one({}, 0, id="user")
    model.learn_one({"a": 3}, 0, id="new")
    model.learn_one({"a": 3}, 0, id="new")
    assert (model.report().windows["all"].loss, model.report().counts["repeated"]) == (14, 1)


def test_a_record_outlives_the_arrival_of_candidates():
    model = sr.BlendRegressor()
    model.predict_one({"a": 1, "b": 3}, id="early")
    model.learn_predict_one(dict.fromkeys(range(20), 0.0), 0.0)
    model.learn_one({}, 1, id="early")
    candidates = model.report().windows["all"].candidates
    assert [candidates[name].regret for name in "ab"] == pytest.approx([1, -3])
    assert candidates[0].rounds == 1


def test_labels_for_plain_text_may_come_out_of_order():
    model = sr.BlendRegressor([feature_extraction.BagOfWords() | linear_model.LinearRegression()])
    for text in ("good day", "bad day", "fair day"):
        model.predict_one(text)
    with pytest.warns(UserWarning, match="A label matches no"):
        model.learn_one("no day", 9.0)
    model.learn_one("bad day", 2.0)
    model.learn_one("good day", 3.0)
    assert model.report().windows["all"].loss == 13


def test_with_the_scaler_inside_late_labels_need_no_ids():
    model = sr.BlendRegressor([pre.StandardScaler() | linear_model.LinearRegression()])
    loss = validate(model, stream(model, 500), 50)
    assert (model.report().rounds, model.report().windows["all"].loss) == (500, pytest.approx(loss))
