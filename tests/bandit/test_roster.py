"""Regret against a bounded set of arms."""

import collections
import pickle
import random

import pytest

import streamregret as sr
from streamregret.bandit import controls
from streamregret.bandit.offers import Offer


def tracked(policy):
    return {*policy.report().windows["all"].candidates}


def play(policy, offers, rate, wait=0, k=1):
    luck, waiting = random.Random(0), collections.deque()
    for offer in offers:
        waiting.append(policy.decide(offer, k=k))
        if len(waiting) > wait:
            id, arms, _ = waiting.popleft()
            policy.reward(id, {arm: luck.random() < rate(arm) for arm in arms})


def test_an_offer_within_the_bound_is_tracked_whole_even_if_it_replaces_another():
    policy = sr.AdaptiveBandit(seed=1, max_challengers=8)
    for arms in range(8), range(10, 18), range(15, 22):
        play(policy, [arms] * 200, lambda arm: 0.3)
        candidates = policy.report().windows["all"].candidates
        assert len(candidates) <= 8
        assert all(candidates[arm].rounds >= 200 for arm in arms)


def test_each_tracked_arms_estimate_is_from_the_decisions_that_named_it_before_their_draw():
    policy, luck = sr.AdaptiveBandit(seed=1, max_challengers=8, exploration=0.5), random.Random(0)
    earned, rounds = collections.Counter(), collections.Counter()
    for _ in range(3000):
        offer, before = Offer(luck.sample(range(30), 20)), {*policy._tracker._tracking.names}
        named = policy._tracker.challengers(offer)
        draw, (arm,), (propensity,) = controls.draw(policy, offer, None, 1)
        assert draw.challengers == named
        controls.settle(policy, draw, reward := float(luck.random() < arm / 40), None)
        earned[arm] += (arm in named) * reward / propensity
        rounds.update(named)
        for left in before - {*policy._tracker._tracking.names}:
            del earned[left], rounds[left]
    window = policy.report().windows["all"]
    assert policy.report().rounds == 3000
    assert len(window.estimates) >= 7
    for arm, estimate in window.estimates.items():
        assert window.candidates[arm].rounds == rounds[arm]
        assert estimate.ips == pytest.approx(earned[arm] / rounds[arm])


@pytest.mark.parametrize("wait", [0, 2500])
@pytest.mark.parametrize("k", [1, 3])
def test_the_favourite_stays_and_others_get_a_look_however_late_the_rewards(wait, k):
    policy, seen = sr.AdaptiveBandit(seed=1), []
    for _ in range(4):
        offers = [[*range(200)]] * (2 * wait + 2000)
        play(policy, offers, lambda arm: 0.8 if arm == 170 else 0.05, wait, k)
        seen.append(tracked(policy))
    assert all(170 in each and len(each) <= 20 for each in seen[1:])
    assert 2 <= len(seen[3] - seen[2]) <= 12
    assert 170 in [*policy.report().weights][:k]
    assert len(policy.ranking) == 200


def test_the_alert_finds_a_better_arm_among_many():
    policy = sr.AdaptiveBandit(seed=1, exploration=0.9)
    play(policy, [[*range(100)]] * 20_000, lambda arm: 0.9 if arm == 77 else 0.1)
    alert = policy.report().alert
    assert (alert.state, alert.candidate, alert.episodes) == ("losing", 77, 1)


def test_small_offers_from_a_large_pool_leave_the_tracked_arms_stable():
    policy, luck = sr.AdaptiveBandit(seed=1), random.Random(0)
    play(policy, (luck.sample(range(500), 10) for _ in range(8000)), lambda arm: (arm == 400) * 0.9)
    assert 400 in tracked(policy)
    assert policy.report().counts["evicted"] < 300


def test_a_stored_policy_is_as_small_after_a_large_offer_and_reports_the_same():
    sizes = []
    for size in 100, 10_000:
        policy = sr.AdaptiveBandit(seed=1)
        play(policy, [[*range(size)]] * 50, lambda arm: 0.1)
        sizes.append(len(stored := pickle.dumps(policy)))
    assert sizes[1] < sizes[0] + 2000
    assert len(policy.report().weights) <= 20
    assert pickle.loads(stored).report() == policy.report()


def test_arms_that_come_and_go_in_large_offers_do_not_grow_it():
    policy, sizes = sr.AdaptiveBandit(seed=1, max_arms=100, windows=(10,)), []
    for start in 0, 6000:
        play(policy, (range(9 * t, 9 * t + 50) for t in range(start, start + 6000)), lambda _: 0.1)
        sizes.append(len(pickle.dumps(policy)))
    assert sizes[1] < 1.1 * sizes[0]


def test_the_bound_can_be_changed_and_one_arm_has_one_seat_however_it_is_written():
    policy = sr.AdaptiveBandit(seed=1)
    play(policy, [[*range(40)], [*map(str, range(40))]] * 300, lambda arm: 0.1)
    for most in 50, 4:
        controls.configure(policy, max_challengers=most)
        play(policy, [[*range(40)], [*map(str, range(40))]] * 1100, lambda arm: 0.1)
        assert len(tracked(policy)) == len({*map(str, tracked(policy))}) == min(most, 40)
