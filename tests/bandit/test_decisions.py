import json
import random
import tracemalloc

import pytest

import streamregret as sr
from streamregret.bandit import controls
from streamregret.bandit.decisions import Draw
from streamregret.bandit.offers import Offer
from streamregret.state.saving import dumps, loads

POLICIES = sr.AdaptiveBandit, sr.Exp3S, sr.AdaptiveContextualBandit


def request(luck, size):
    """With objects of its own, as a request that has been decoded has."""
    arms = [{"id": f"item {n}"} | {f"f{i}": luck.random() for i in range(5)} for n in range(size)]
    return json.loads(json.dumps([arms, {f"user {i}": luck.random() for i in range(10)}]))


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.parametrize(("size", "k"), [(4, 1), (50, 5)])
def test_a_process_that_only_settles_logged_notes_learns_what_the_one_that_drew_does(kind, size, k):
    luck, drawer, trainer = random.Random(0), kind(seed=1), kind(seed=2)
    for _ in range(300):
        arms, context = request(luck, size)
        draw, shown, _ = controls.draw(drawer, Offer(arms), context, k)
        rebuilt = Draw.from_notes(*json.loads(json.dumps([shown, context, draw.notes()])))
        reward = {arm: luck.random() < 0.3 for arm in shown}
        controls.settle(drawer, draw, reward, None)
        controls.settle(trainer, loads(dumps(rebuilt), trusted=False), reward, None)
    assert trainer.probabilities(arms, context) == drawer.probabilities(arms, context)
    assert trainer.report().windows == drawer.report().windows
    assert 0.4 < sum(trainer.report().weights.values()) < 1.001


@pytest.mark.parametrize("size", [20, 200])
def test_a_waiting_decision_holds_under_2_kB(size):
    luck, policy = random.Random(0), sr.AdaptiveContextualBandit(seed=1)
    text = json.dumps(request(luck, size))
    policy.reward(policy.decide(*json.loads(text), k=5).id, 0)
    tracemalloc.start()
    try:
        policy.decide(*json.loads(text), k=5)
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(200):
            policy.decide(*json.loads(text), k=5)
        assert tracemalloc.get_traced_memory()[0] - before < 200 * 2000
    finally:
        tracemalloc.stop()


def test_features_with_names_of_any_kind_can_wait():
    policy, context = sr.AdaptiveContextualBandit(seed=1), {(1, 2): 1.0, 3: 2.0, range(4): 3.0}
    policy.update(policy.pull(["a", "b"], context), context, 1.0)
    assert policy.report().rounds == 1


@pytest.mark.parametrize(
    ("arms", "changes"),
    [
        (["a"], {}),
        (["a", "a"], {}),
        ([], {"chances": []}),
        ([["a"], "b"], {}),
        (["a", "b"], {"chances": [0.5, 0.0]}),
        (["a", "b"], {"chances": [0.5, 1.5]}),
        (["a", "b"], {"offered": 1}),
        (["a", "b"], {"turn": 2}),
        (["a", "b"], {"challengers": [["a"]]}),
        (["a", "b"], {"features": [{}]}),
        (["a", "b"], {"features": [{}, {"x": "text"}]}),
        (["a", "b"], {"features": [{}, {"x": float("nan")}]}),
    ],
)
def test_malformed_notes_are_refused(arms, changes):
    notes = controls.draw(sr.AdaptiveBandit(), Offer(["a", "b", "c"]), None, 2)[0].notes()
    with pytest.raises(ValueError, match="the notes of a draw"):
        Draw.from_notes(arms, None, notes | changes)
