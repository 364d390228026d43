import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base, datasets, linear_model, naive_bayes, tree
from river import preprocessing as pre

import streamregret as sr

RESULTS = ("H", "D", "A")


def matches(rounds=200):
    rng = np.random.default_rng(0)
    for sharp, vague in rng.dirichlet([0.5] * 3, (rounds, 2)):
        odds = {"sharp": sharp.tolist(), "vague": vague.tolist()}
        x = {name: dict(zip(RESULTS, p, strict=True)) for name, p in odds.items()}
        yield x, RESULTS[rng.choice(3, p=sharp)]


@pytest.mark.parametrize("separator", ["", ".", "_"])
def test_dicts_named_features_and_frames_agree(separator):
    nested, flat, framed = (sr.BlendClassifier(classes=RESULTS) for _ in range(3))
    rows, labels = [], []
    for x, y in matches():
        rows.append({f"{name}{separator}{c}": x[name][c] for name in x for c in RESULTS})
        labels.append(y)
        assert flat.learn_predict_one(rows[-1], y) == nested.learn_predict_one(x, y)
    framed.learn_many(pd.DataFrame(rows), pd.Series(labels))
    assert framed.report() == flat.report() == nested.report()
    assert nested.report().weights["sharp"] > 0.6
    assert list(framed.predict_proba_many(pd.DataFrame(rows))) == list(RESULTS)


def test_classes_are_found_as_they_come():
    model = sr.BlendClassifier()
    model.predict_proba_one({"a": {"x": 0.5, "y": 0.5}}, id=1)
    assert model.predict_proba_one({"a": {"z": 1.0}}) == {"x": 0, "y": 0, "z": 1}
    model.learn_one({}, "y", id=1)
    assert model.report().windows["all"].loss == pytest.approx(math.log(2))


@pytest.mark.parametrize("label", [1, 1.0, True, np.True_])
def test_a_number_is_the_probability_of_true(label):
    model = sr.BlendClassifier()
    model.learn_one({"a": 0.25, "not a probability": 7, "model_1": 0.25}, label)
    assert model.report().windows["all"].loss == pytest.approx(math.log(4))
    assert list(map(type, model.predict_proba_one({"a": 0.5}))) == [bool, bool]
    assert set(model.report().weights) == {"a", "model_1"}


def test_votes_are_forecasts():
    model = sr.BlendClassifier(classes=RESULTS)
    probabilities = model.predict_proba_one({"a": "H", "b": "A", "city": "Leeds"})
    assert probabilities == pytest.approx({"H": 0.5, "D": 0, "A": 0.5})


class Voter(base.Classifier):
    def learn_one(self, x, y):
        self.last = y

    def predict_one(self, x):
        return getattr(self, "last", None)


def test_river_classifiers_of_every_kind_blend():
    softmax = pre.StandardScaler() | linear_model.SoftmaxRegression()
    models = [softmax, naive_bayes.GaussianNB(), tree.HoeffdingTreeClassifier(), Voter()]
    model = sr.BlendClassifier(models)
    for x, y in datasets.ImageSegments().take(300):
        probabilities = model.learn_predict_one(x, y)
    assert len(probabilities) == 7
    assert sum(probabilities.values()) == pytest.approx(1)
    candidates = model.report().windows["all"].candidates
    assert all(candidate.rounds == 299 for candidate in candidates.values())
    assert model.report().windows["all"].static.regret < 0


def learn(model, *rounds):
    for x, y in rounds:
        model.learn_one(x, y)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: learn(sr.BlendClassifier(), ({"a": 0.5}, "yes")), "name the classes"),
        (lambda: sr.BlendClassifier().learn_many({"a": [0.5]}, ["yes"]), "name the classes"),
        (lambda: learn(sr.BlendClassifier(), ({}, "x"), ({"a": 0.5}, "x")), "cannot forecast"),
        (lambda: learn(sr.BlendClassifier(classes="HA"), ({}, "D")), "'D' is not one of"),
        (lambda: sr.BlendClassifier(classes="HH"), "distinct labels"),
        (lambda: learn(sr.BlendClassifier(), *(({}, n) for n in range(1001))), "1,000 classes"),
    ],
)
def test_refusals(act, message):
    with pytest.raises(ValueError, match=message):
        act()


def test_classes_that_are_numbers_take_votes_too():
    X, y = pd.DataFrame({"right": [1, 2, 3] * 10, "wrong": [2, 3, 1] * 10}), [1, 2, 3] * 10
    model = sr.BlendClassifier(classes=(1, 2, 3))
    model.learn_many(X, y)
    assert model.predict_one({"right": 3, "wrong": 1}) == 3
    assert model.report().windows["all"].candidates["right"].rounds == 30


def test_a_missing_probability_is_as_good_as_one_left_out():
    rows = [{"m": {"a": 0.9, "b": 0.1}, "n": {"b": 0.5, "c": 0.5}}, {"m": {"c": 1.0}}] * 5
    labels, expected = list("bcbbaabcca"), sr.BlendClassifier(classes="abc")
    for x, y in zip(rows, labels, strict=True):
        expected.learn_one(x, y)
    flat = pd.json_normalize(rows)
    for frame in (
        flat,
        flat.astype(object),
        pl.DataFrame(rows),
        pl.DataFrame(rows).with_columns(k=None),
    ):
        model = sr.BlendClassifier(classes="abc")
        model.learn_many(frame, labels)
        assert model.report().windows["all"].loss == expected.report().windows["all"].loss


BEFORE_ANY_CLASS = {
    "monitor": lambda: sr.MonitorClassifier(linear_model.SoftmaxRegression()),
    "lone monitor": lambda: sr.MonitorClassifier(linear_model.SoftmaxRegression(), {}),
    "blend": lambda: sr.BlendClassifier([linear_model.SoftmaxRegression()]),
    "restarts": lambda: sr.StronglyAdaptive(linear_model.SoftmaxRegression()),
    "adaptive": sr.AdaptiveClassifier,
}


@pytest.mark.parametrize("name", BEFORE_ANY_CLASS)
def test_a_prediction_made_before_any_class_was_known_rules_none_out(name):
    model = BEFORE_ANY_CLASS[name]()
    assert [model.predict_proba_one({"a": 1.0}, id=t) for t in range(5)] == [{}] * 5
    for t, y in enumerate("HDAHD"):
        model.learn_one({"a": 1.0}, y, id=t)
    lifetime = model.report().windows["all"]
    assert (lifetime.rounds, lifetime.loss) == (5, pytest.approx(math.log(1 * 2 * 3 * 3 * 3)))
    assert all(abs(seen.regret) < 1e-9 for seen in lifetime.candidates.values())
    assert not model.report().sure_misses


@pytest.mark.parametrize("challengers", [None, {}])
def test_a_first_prediction_that_names_one_class_does_rule_out_the_others(challengers):
    monitor = sr.MonitorClassifier(lambda x: "H", challengers)
    monitor.predict_proba_one({}, id=0)
    monitor.learn_one({}, "D", id=0)
    assert monitor.report().windows["all"].loss == pytest.approx(-math.log(1e-15))
