"""A wrapper changes nothing, and a label teaches only from its own row's features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import conf, ensemble, imblearn, linear_model, metrics, multiclass, multioutput
from river import preprocessing as pre

import streamregret as sr
from streamregret.experts import MultiScale
from tests.estimators._base.test_pending import validate
from tests.estimators.served import Reads

LEARNERS = {
    "forecasts": sr.BlendRegressor,
    "river loss": lambda: sr.BlendRegressor(loss=linear_model.LinearRegression().loss),
    "models": lambda: sr.BlendRegressor([linear_model.LinearRegression(), lambda x: x["b"]]),
    "monitor": lambda: sr.MonitorRegressor(linear_model.LinearRegression()),
    "adaptive": sr.AdaptiveRegressor,
    "convex": sr.ConvexRegressor,
}


@pytest.fixture(params=LEARNERS)
def make(request):
    return LEARNERS[request.param]


def rows(count=100, seed=0, names="abc"):
    values = np.random.default_rng(seed).normal(size=(count, len(names))).tolist()
    return [(dict(zip(names, row, strict=True)), row[0]) for row in values]


def scored(model):
    window = sr.report(model).windows["all"]
    return window.rounds, pytest.approx(window.loss)


def counted(model):
    return {what: count for what, count in sr.report(model).counts.items() if count}


def assert_taught_alike(model, plain):
    for x, _ in rows(5, seed=7):
        assert model.predict_one(x) == pytest.approx(plain.predict_one(x))


def test_a_label_teaches_from_its_own_features(make):
    model, plain = make(), make()
    for (x, y), (other, _) in zip(rows(), rows(seed=1), strict=True):
        model.predict_one(other)
        model.learn_one(x, y)
        plain.learn_one(x, y)
    assert counted(model) == {"guessed": 100}
    assert not model.report().bounds
    assert_taught_alike(model, plain)


@pytest.mark.parametrize("kind", [sr.BlendClassifier, sr.AdaptiveClassifier])
def test_a_class_teaches_from_its_own_features(kind):
    model, plain = kind(), kind()
    for a, b, other in np.random.default_rng(0).random((100, 3)).tolist():
        model.predict_one({"a": other, "b": b})
        model.learn_one({"a": a, "b": b}, a > 0.5)
        plain.learn_one({"a": a, "b": b}, a > 0.5)
    x = {"a": 0.8, "b": 0.1}
    assert model.predict_proba_one(x) == pytest.approx(plain.predict_proba_one(x))


@pytest.mark.parametrize("names", ["abc", "abcdefghijkl"])
def test_a_refilled_dict_is_another_row(names):
    model = sr.BlendRegressor()
    for (x, y), (buffer, _) in zip(rows(names=names), rows(seed=1, names=names), strict=True):
        model.predict_one(buffer)
        buffer.update(x)
        model.learn_one(buffer, y)
    assert model.report().weights["a"] > 0.9


@pytest.mark.parametrize("width", [9, 100])
def test_a_change_to_any_value_of_a_reused_dict_is_counted(make, width):
    model, x = make(), dict.fromkeys(range(width), 1.0) | {"b": 0.0}
    for t in range(1, 41):
        model.predict_one(x)
        x["b"] = float(t)
        model.learn_one(x, t)
    assert counted(model)["guessed"] == 40


def test_a_wide_dict_that_begins_to_change_is_soon_noticed():
    model, x = sr.BlendRegressor(), dict.fromkeys(range(100), 1.0)
    for t in range(200):
        model.predict_one(x)
        x[50] = float(t) if t >= 100 else x[50]
        model.learn_one(x, 1.0)
    assert 100 - 16 < counted(model)["guessed"] <= 100


@pytest.mark.parametrize("size", [1, 20])
def test_a_batch_in_the_same_order_teaches_from_its_own_features(make, size):
    model, plain, loss = make(), make(), 0
    for seed in range(5):
        X = pd.DataFrame([x for x, _ in rows(size, seed)])
        loss += ((model.predict_many(X * [-0.0, 2, 3] + 1) - X["a"]) ** 2).sum()
        model.learn_many(X, X["a"])
        plain.learn_many(X, X["a"])
    assert scored(model) == (5 * size, loss)
    assert counted(model) == {"guessed": 5 * size}
    assert_taught_alike(model, plain)


def test_a_label_without_features_is_no_guess():
    model, plain = sr.BlendRegressor(), sr.BlendRegressor()
    for x, y in rows():
        model.predict_one(x)
        model.learn_one({}, y)
        plain.learn_one(x, y)
    assert model.report() == plain.report()


def test_a_guessed_round_keeps_its_weight_time_and_metrics():
    model, plain = (sr.BlendRegressor(windows="10s", metrics=metrics.MAE()) for _ in range(2))
    for t, (x, y) in enumerate(rows()):
        model.predict_one(x | {"note": "early"}, time=t)
        model.learn_one(x | {"note": "late"}, y, w=1 + t % 3)
        plain.learn_one(x | {"note": "late"}, y, w=1 + t % 3, time=t)
    assert counted(model) == {"guessed": 100}
    assert model.report().windows == plain.report().windows
    assert model.report().metrics == plain.report().metrics


def test_an_unknown_id_takes_no_other_prediction(make):
    model, plain = make(), make()
    (x, y), (other, its_label) = rows(2)
    served = model.predict_one(other)
    model.learn_one(x, y, id="other")
    plain.learn_one(x, y)
    assert model.report() == plain.report()
    model.learn_one(other, its_label)
    assert scored(model) == (2, plain.report().windows["all"].loss + (served - its_label) ** 2)


def test_an_unknown_id_takes_a_prediction_with_its_features():
    model = sr.BlendRegressor([linear_model.LinearRegression()])
    model.predict_one({"a": 1.0})
    model.learn_predict_one({"a": 2.0}, 3.0)
    model.learn_one({"a": 1.0}, 2.0, id="late")
    assert scored(model) == (2, 9 + 4)


def test_a_jackknife_around_a_scaler_has_every_round_scored(make):
    model = conf.RegressionJackknife(pre.StandardScaler() | make())
    loss = validate(model, rows(), None)
    assert scored(model) == (100, loss)
    assert counted(model).keys() == {"guessed"}


@pytest.mark.parametrize("debugged", [range(100), [50], range(30, 100, 7)])
def test_debug_one_behind_a_scaler_costs_no_round(make, debugged):
    model, loss = pre.StandardScaler() | make(), 0
    for t, (x, y) in enumerate(rows()):
        if t in debugged:
            model.debug_one(x)
        loss += (model.predict_one(x) - y) ** 2
        model.learn_one(x, y)
    assert scored(model) == (100, loss)


@pytest.mark.filterwarnings("ignore:A label matches no")
@pytest.mark.parametrize("scaler", [pre.StandardScaler, pre.MinMaxScaler, pre.MaxAbsScaler])
@pytest.mark.parametrize("delay", [2, 3, 10])
@pytest.mark.parametrize("seed", range(5))
def test_an_untrained_scalers_equal_rows_do_not_hide_that_labels_are_late(scaler, delay, seed):
    model = scaler() | sr.BlendRegressor([linear_model.LinearRegression()])
    validate(model, rows(seed=seed), delay)
    assert counted(model).get("guessed", 0) <= 2


def test_a_row_predicted_twice_is_known_after_loading():
    model = sr.BlendRegressor()
    model.predict_one({"a": 1.0})
    model.predict_one({"a": 1.0})
    model = pickle.loads(pickle.dumps(model))
    model.learn_one({"a": 1.1}, 3.0)
    assert scored(model) == (1, 4)


@pytest.mark.filterwarnings("ignore:A label matches no")
@pytest.mark.parametrize("scaler", [None, "outside", "inside"])
def test_a_samplers_copies_are_learnt_and_counted_apart(scaler):
    inner = linear_model.LogisticRegression()
    model = sr.BlendClassifier([inner])
    model = pre.StandardScaler() | model if scaler == "inside" else model
    sampler = model = imblearn.RandomOverSampler(model, {False: 0.5, True: 0.5}, seed=1)
    model = pre.StandardScaler() | model if scaler == "outside" else model
    for x, y in rows(1000):
        model.predict_proba_one(x)
        model.learn_one(x, y > 1.5)
    report, taught = sr.report(model), sum(sampler._trained_on_dist.values())
    assert inner.optimizer.n_iterations == taught > 1500
    assert report.rounds + report.counts["resampled"] + report.counts["unmatched"] == taught
    # An event that the sampler skips leaves a stray, which behind a scaler costs some rounds.
    assert (950 if scaler else 995) <= report.rounds <= 1000


@pytest.mark.parametrize("predicts", [True, False])
@pytest.mark.parametrize("scaler", [pre.StandardScaler, pre.MinMaxScaler])
def test_with_ids_a_samplers_copies_are_learnt_too(scaler, predicts):
    inner, bare = linear_model.LogisticRegression(), linear_model.LogisticRegression()
    ours, theirs = (
        imblearn.RandomOverSampler(scaler() | each, {False: 0.5, True: 0.5}, seed=1)
        for each in (sr.MonitorClassifier(inner), bare)
    )
    for id, (x, y) in enumerate(rows(300)):
        if predicts:
            ours.predict_proba_one(x, id=id)
        ours.learn_one(x, y > 1, id=id)
        theirs.learn_one(x, y > 1)
    assert inner.weights == pytest.approx(bare.weights)
    copies = sum(ours._trained_on_dist.values()) - sr.report(ours).rounds
    assert counted(ours) == {"resampled": copies} and copies > 100


def test_a_second_delivery_is_no_samplers_copy():
    monitor, x = sr.MonitorRegressor(inner := Reads("a")), {"a": 1.0}
    monitor.predict_one(x, id=0)
    for _ in range(2):
        monitor.learn_one(x, 2.0, id=0)
    assert (len(inner.taught), counted(monitor)) == (1, {"repeated": 1})


def test_equal_rows_that_were_each_predicted_or_never_predicted_are_no_copies():
    predicted, unpredicted = (
        sr.BlendRegressor(rule=MultiScale()),
        sr.BlendRegressor(rule=MultiScale()),
    )
    for _ in range(5):
        predicted.predict_one({"a": 1.0})
    for _ in range(5):
        predicted.learn_one({"a": 1.0}, 2.0)
        unpredicted.learn_one({"a": 1.0}, 2.0)
    assert scored(predicted) == scored(unpredicted) == (5, 5)


@pytest.mark.parametrize(
    ("wrapper", "inner", "label", "where"),
    [
        (multioutput.PerOutputRegressor, sr.BlendRegressor, {"y": 1.0}, r"values\(\)"),
        (multiclass.OneVsRestClassifier, sr.BlendClassifier, "u", "classifiers"),
        (multiclass.OneVsOneClassifier, sr.BlendClassifier, "u", "classifiers"),
        (ensemble.BaggingRegressor, sr.BlendRegressor, 1.0, "models"),
    ],
)
def test_a_wrapper_that_trains_copies_has_no_report(wrapper, inner, label, where):
    model = pre.MaxAbsScaler() | wrapper(inner())
    model.learn_one({"a": 0.5}, label)
    with pytest.raises(TypeError, match=f"{wrapper.__name__} trains copies .* its `{where}`"):
        sr.report(model)


def test_a_repeated_id_brings_no_class():
    model = sr.AdaptiveClassifier()
    model.learn_many({"a": [1.0]}, ["u"], id=[0])
    model.learn_many({"a": [2.0, 3.0]}, ["w", "w"], id=[0, 0])
    assert (model.classes_, counted(model)) == (["u"], {"repeated": 2})


@pytest.mark.parametrize("labels", ["uww", "uwww", "uwwuw", "uuwvw"])
def test_a_class_first_seen_in_a_repeat_is_learnt_as_in_single_rounds(labels):
    model, single = sr.AdaptiveClassifier(), sr.AdaptiveClassifier()
    values, ids = [float(t) for t in range(len(labels))], [0, 0, 0, 1, 2][: len(labels)]
    model.learn_many({"a": values}, list(labels), id=ids)
    for a, y, id in zip(values, labels, ids, strict=True):
        single.learn_one({"a": a}, y, id=id)
    assert (model.classes_, model.report()) == (single.classes_, single.report())
