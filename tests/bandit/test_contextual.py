import math

import numpy as np
import pytest
from river import bandit, datasets, linear_model, optim, preprocessing

import streamregret as sr
from benchmarks import worlds
from streamregret.bandit.features import flatten


def test_under_drift_it_loses_under_half_of_what_linucb_does():
    users, scores = worlds.tastes(np.random.default_rng(0), 8000, 3, "switching", features=3)
    policies = sr.AdaptiveContextualBandit(seed=0), bandit.LinUCBDisjoint(seed=0)
    ours, peer = (worlds.play_in_context(p, users, worlds.logistic(scores), 0) for p in policies)
    assert ours < peer / 2


@pytest.mark.parametrize(
    "model",
    [
        None,
        linear_model.LinearRegression(),
        preprocessing.MaxAbsScaler() | linear_model.LogisticRegression(optim.SGD(0.1)),
    ],
)
def test_item_features_carry_over_to_arms_never_seen(model):
    policy, luck = sr.AdaptiveContextualBandit(model, seed=1), np.random.default_rng(0)
    hits = []
    for t in range(600):
        likes = str(luck.choice(["jazz", "rock"]))
        items = {f"{genre} {t}": {"genre": genre} for genre in ("jazz", "rock", "folk")}
        decision = policy.decide(items, {"likes": likes})
        hits.append(decision.arm.startswith(likes))
        policy.reward(decision.id, hits[-1])
    assert np.mean(hits[-200:]) > 0.9


def test_users_who_like_everything_are_not_left_on_the_first_arm_tried():
    means, stuck = np.array([[0.4, 0.1, 0.1]] * 3 + [[0.6, 0.9, 0.6]]), 0
    for seed in range(20):
        policy, luck = sr.AdaptiveContextualBandit(seed=seed), np.random.default_rng(seed)
        for city in luck.integers(4, size=600).tolist():
            decision = policy.decide(range(3), {"city": str(city)})
            policy.reward(decision.id, luck.normal(means[city, decision.arm], 0.2))
        stuck += policy.probabilities(range(3), {"city": "3"})[1] < 0.5
    assert stuck == 0


def run(features):
    policy, luck, hits = sr.AdaptiveContextualBandit(seed=1), np.random.default_rng(0), []
    for t, x in enumerate(luck.normal(size=1500).tolist()):
        arm = policy.pull([False, True], context := features(t, x))
        hits.append(arm == (x > 0))
        policy.update(arm, context, hits[-1])
    return hits


@pytest.mark.parametrize("unit", [lambda x: x * 1e-6, lambda x: x * 1e9, lambda x: x + 1e6])
def test_the_units_of_a_feature_do_not_matter(unit):
    assert run(lambda t, x: {"x": unit(x)}) == run(lambda t, x: {"x": x})


@pytest.mark.parametrize(
    "features",
    [
        lambda t, x: {"x": 1e17 if t in (0, 1000) else x},
        lambda t, x: {"x": x, "broken": [math.nan, math.inf, None][t % 3]},
        lambda t, x: {"x": x, "visitor": f"v{t}"},
        lambda t, x: {f"x{copy}": x for copy in range(10)},
    ],
    ids=["absurd", "missing", "never repeats", "copies"],
)
def test_awkward_features_do_no_lasting_harm(features):
    assert np.mean(run(features)[-300:]) > 0.9


def test_an_update_is_matched_to_the_pull_in_its_context():
    policy = sr.AdaptiveContextualBandit(seed=1)
    arm = policy.pull(["a", "b"], {"x": 1})
    policy.pull([arm], {"x": 2})
    policy.update(arm, {"x": 1}, 1.0)
    assert policy.report().windows["all"].estimates[arm].ips == 2


def test_features_changed_in_place_are_seen():
    policy, items = sr.AdaptiveContextualBandit(seed=1), {"a": {"new": 1.0}, "b": {"new": 0.0}}
    for _ in range(200):
        items["a"]["new"], items["b"]["new"] = items["b"]["new"], items["a"]["new"]
        decision = policy.decide(items)
        policy.reward(decision.id, items[decision.arm]["new"])
    assert policy.probabilities(items)["a"] > 0.99


def test_a_model_that_predicts_nan_leaves_the_draw_uniform():
    class Broken(linear_model.LinearRegression):
        def predict_one(self, x):
            return math.nan

    assert sr.AdaptiveContextualBandit(Broken()).probabilities([1, 2]) == {1: 0.5, 2: 0.5}


def test_vectors_and_nested_features_are_named_by_path():
    features = {"v": np.array([1, 2]), "user": {"tags": {"b", "a"}, "adult": True}}
    expected = {"v.0": 1, "v.1": 2, "user.tags=a": 1, "user.tags=b": 1, "user.adult": 1}
    assert flatten(features) == expected


def test_refusals():
    with pytest.raises(TypeError, match="must be a river regressor or classifier"):
        sr.AdaptiveContextualBandit(preprocessing.StandardScaler())
    with pytest.raises(ValueError, match="the feature 'x' is not a number or text"):
        sr.AdaptiveContextualBandit().pull([1, 2], {"x": object()})


def test_a_dip_of_the_whole_site_costs_little_of_what_was_learnt():
    users, scores = worlds.tastes(np.random.default_rng(0), 9000, 5, "none")
    rates, policy = worlds.logistic(2 * scores), sr.AdaptiveContextualBandit(seed=0)
    worlds.play_in_context(policy, users[:6000], rates[:6000], 0)
    seasoned, fresh = (
        worlds.play_in_context(each, users[6000:], rates[6000:] / 2, 1)
        for each in (policy, policy.clone())
    )
    assert seasoned < fresh / 2


def test_late_rewards_cause_no_collapse_on_real_stationary_data():
    regions, policy = list(datasets.ImageSegments()), sr.AdaptiveContextualBandit(seed=1)
    arms, waiting, hits = sorted({y for _, y in regions}), [], []
    for x, y in regions * 2:
        decision = policy.decide(arms, x)
        hits.append(decision.arm == y)
        waiting.append((decision.id, hits[-1]))
        if len(waiting) > 400:
            policy.reward(*waiting.pop(0))
    assert np.reshape(hits[1320:], (-1, 330)).mean(axis=1).min() > 0.75
