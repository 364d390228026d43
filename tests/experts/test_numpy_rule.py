import copy
import gc
import pickle

import numpy as np
import pytest

import streamregret as sr
from streamregret.state.saving import dumps, loads
from tests.state.format_1.examples import assert_close
from tests.state.format_1.rounds import chances, forecasts, gappy, passing
from tests.state.format_1.scenarios import losses


class Softmax(sr.experts.NumPyRule):
    per_candidate = {"loss": 0.0, "prior": 2.0}  # noqa: RUF012

    def __init__(self, rate=1.0):
        self.rate, self.rounds = rate, 0

    def score(self, candidates):
        return candidates.prior * np.exp(-self.rate * (candidates.loss - candidates.loss.min()))

    def learn(self, candidates, weights, losses):
        candidates.loss += losses - weights @ losses
        candidates.prior = (candidates.prior + 1) / 2
        self.rounds += 1


@pytest.mark.parametrize("rows", [gappy, passing])
def test_alone_it_follows_its_definition_as_candidates_come_and_go(rows):
    allocator, kept = sr.Allocator(Softmax(0.5)), {}
    for t in range(1, 150):
        each = {name: min(loss, 9) for name, loss in losses(rows, t).items()}
        loss, prior = np.array([kept.get(name, (0.0, 2.0)) for name in each]).T
        scores = prior * np.exp(-0.5 * loss)
        served = scores @ [*each.values()] / scores.sum()
        assert allocator.update(each) == pytest.approx(served)
        after = zip(loss - served + list(each.values()), (prior + 1) / 2, strict=True)
        kept.update(zip(each, after, strict=True))


def play(model, rounds, rows=gappy):
    for t in rounds:
        model.learn_one(*rows(t))
    return model


@pytest.mark.parametrize(
    ("kind", "rows"), [(sr.BlendRegressor, gappy), (sr.BlendClassifier, chances)]
)
def test_in_a_blend_rows_and_batches_agree(kind, rows):
    one, many = play(kind(rule=Softmax()), range(1, 101), rows), kind(rule=Softmax())
    for first in 1, 51:
        xs, ys = zip(*map(rows, range(first, first + 50)), strict=True)
        many.learn_many({name: [x.get(name) for x in xs] for name in xs[-1]}, list(ys))
    assert_close(many.report().to_dict(), one.report().to_dict())
    assert np.ptp([*one.report().weights.values()]) > 0.01


def test_a_late_label_is_learnt_with_the_weights_that_were_served():
    heard = []

    class Listening(Softmax):
        def learn(self, candidates, weights, losses):
            heard.append(weights.tolist())
            super().learn(candidates, weights, losses)

    model = sr.BlendRegressor(rule=Listening())
    model.predict_one({"a": 1.0, "b": 2.0}, id="late")
    for t in range(1, 5):
        model.learn_predict_one(*forecasts(t))
    model.learn_one({"a": 1.0, "b": 2.0}, 1.0, id="late")
    assert heard[-1] == [0.5, 0.5]


@pytest.mark.parametrize(
    "duplicate",
    [lambda m: loads(dumps(m)), lambda m: pickle.loads(pickle.dumps(m)), copy.deepcopy],
    ids=["save", "pickle", "deepcopy"],
)
def test_a_copy_goes_on_without_its_original(duplicate):
    model = sr.BlendRegressor(rule=Softmax(0.3))
    for rounds in range(1, 4), range(4, 35), range(35, 101):
        model = duplicate(play(model, rounds))
        model.report()
        gc.collect()
    straight = play(sr.BlendRegressor(rule=Softmax(0.3)), range(1, 101))
    assert model.report().to_dict() == straight.report().to_dict()


def test_learners_that_are_given_one_rule_share_nothing():
    rule = Softmax(0.3)
    first = play(sr.BlendRegressor(rule=rule), range(1, 30))
    for other in sr.BlendRegressor(rule=rule), first.clone():
        assert play(other, range(1, 30)).report().to_dict() == first.report().to_dict()
    assert rule.rounds == 0


def test_a_rule_may_keep_nothing_and_scores_of_zero_weigh_evenly():
    class Indifferent(sr.experts.NumPyRule):
        def score(self, candidates):
            return 0

        def learn(self, candidates, weights, losses):
            pass

    model = play(sr.BlendRegressor(rule=Indifferent()), range(1, 5), forecasts)
    assert model.predict_one({"a": 1.0, "c": 2.0}) == 1.5


@pytest.mark.parametrize(
    "scores", [[1, -1], [1, np.nan], [1, np.inf], [1, 2, 3], [[1, 2], [3, 4]], None, "even"]
)
def test_unfit_scores_are_refused_by_the_rules_name(scores):
    class Faulty(Softmax):
        def score(self, candidates):
            return scores

    with pytest.raises(ValueError, match=r"Faulty.* must give each candidate a finite score"):
        sr.BlendRegressor(rule=Faulty()).predict_one({"a": 1.0, "b": 2.0})


def test_a_missing_method_is_named():
    class Unfinished(sr.experts.NumPyRule):
        def score(self, candidates):
            return 1

    with pytest.raises(NotImplementedError, match="Unfinished needs a `learn` method"):
        sr.Allocator(Unfinished()).update({"a": 1.0})


def test_state_that_is_not_declared_is_not_silently_dropped():
    class Misspelt(Softmax):
        def learn(self, candidates, weights, losses):
            candidates.losses = losses

    with pytest.raises(AttributeError, match=r"Misspelt sets .'losses'., which per_candidate"):
        sr.Allocator(Misspelt()).update({"a": 1.0})


@pytest.mark.parametrize("method", ["score", "learn"])
def test_what_a_rule_raises_reaches_the_caller_and_the_learner_goes_on(method, monkeypatch):
    model = play(sr.BlendRegressor(rule=Softmax()), range(1, 10))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Softmax, method, lambda *_: 1 / 0)
        play(model, [10])
    straight = play(sr.BlendRegressor(rule=Softmax()), [*range(1, 10), *range(11, 20)])
    assert play(model, range(11, 20)).report().weights == straight.report().weights
