import pickle
import random

import pytest

import streamregret as sr
from streamregret.bandit import catalogue as module
from streamregret.bandit.catalogue import Catalogue
from streamregret.bandit.features import flatten
from streamregret.bandit.offers import Offer
from streamregret.state.saving import dumps, loads


def described(offer):
    return {str(arm): offer.features(index) for index, arm in enumerate(offer.arms)}


def test_it_is_a_dict_and_an_offer_keeps_the_features_that_it_was_made_with():
    luck, catalogue, naive, offers = random.Random(0), Catalogue(), {}, []
    for t in range(1500):
        ids = luck.sample(range(40), luck.randint(1, 4))
        features = {"x": luck.random(), "tag": f"t{t}", "tags": ["a", "b"][: t % 3]}
        items = {
            luck.choice([int, float, str])(id): luck.choice([features, {}, None]) for id in ids
        }
        catalogue.register(items)
        for id, given in zip(map(str, ids), items.values(), strict=True):
            naive.pop(id, None) if given is None else naive.update({id: flatten(given)})
        if t % 400 == 399:
            catalogue = loads(dumps(catalogue), trusted=False)
        asked = [luck.choice([int, str])(id) for id in luck.sample(range(45), 1 + t % 3)]
        offers.append((Offer(asked, catalogue), {str(id): naive.get(str(id), {}) for id in asked}))
        assert [str(int(id)) for id in catalogue] == [*naive]
        assert len(catalogue) == len(naive)
    assert all(described(offer) == expected for offer, expected in offers)
    assert all((offer.keys == Offer(offer.arms).keys).all() for offer, _ in offers)
    assert [*described(Offer(None, catalogue)).values()] == [*naive.values()]


def test_items_that_come_and_go_do_not_grow_it():
    catalogue = Catalogue()
    for t in range(5000):
        catalogue.register({t: {"title": f"t{t}", "x": 1.0}, t - 10: None})
    assert max(catalogue.items.values.size, len(catalogue.names), len(catalogue._rows)) < 1200


def test_the_revision_rises_with_each_change_and_is_stored():
    catalogue, revisions = Catalogue(), []
    for items in {"a": {}}, {}, {"b": None}, {"a": {"x": 1}}, {"a": None}:
        catalogue.register(items)
        revisions.append(pickle.loads(pickle.dumps(catalogue)).revision)
    assert revisions == [1, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["a"], "give the items as {id: features}, not as list"),
        ({"a": None, "b": 3}, "the item 'b': features must be a mapping"),
        ({"a": None, "b": {"x": object()}}, "the item 'b': the feature 'x' is not a number"),
        ({7: {}, "7": {}}, "the item '7' is given twice"),
        ({n: {} for n in range(3)}, "up to 3 items, not 4"),
        ({"a": {"x": [1, 2, 3, 4, 5]}}, "up to 4 feature values, not 5"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(items, message, monkeypatch):
    monkeypatch.setattr(module, "MAX_ITEMS", 3)
    monkeypatch.setattr(module, "MAX_VALUES", 4)
    (catalogue := Catalogue()).register({"a": {"x": 1}})
    with pytest.raises(ValueError, match=message):
        catalogue.register(items)
    assert (described(Offer(None, catalogue)), catalogue.revision) == ({"a": {"x": 1}}, 1)


def test_a_policy_decides_alike_however_the_items_are_given():
    luck = random.Random(0)
    items = {f"i{n}": {"x": luck.random(), "kind": luck.choice("ab")} for n in range(60)}
    objects = [{"id": id, **features} for id, features in items.items()]
    histories = []
    for arms in items, objects, [*items], None, [*items][:30] + objects[30:]:
        policy, history = sr.AdaptiveContextualBandit(seed=1), []
        policy.register(items)
        for t in range(100):
            history.append(decision := policy.decide(arms, {"age": t % 7}, k=3))
            policy.reward(decision.id, {arm: items[arm]["x"] for arm in decision.arms})
        histories.append(history)
    assert all(history == histories[0] for history in histories)


def test_a_repeated_offer_sees_new_features_and_a_late_reward_teaches_the_old_ones():
    policy = sr.AdaptiveContextualBandit(seed=1)
    for t in range(300):
        new, old = "ab"[t % 2], "ba"[t % 2]
        policy.register({new: {"new": 1.0}, old: {"new": -1.0}})
        decision = policy.decide(["a", "b"])
        policy.register({new: {"new": -1.0}, old: {"new": 1.0}})
        policy.reward(decision.id, decision.arm == new)
    assert policy.probabilities(["a", "b"])[old] > 0.95
