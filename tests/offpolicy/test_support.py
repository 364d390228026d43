"""Challengers whose choices are almost never shown to some users."""

import random

import numpy as np
import pytest

import streamregret as sr

ITEMS = range(5)


def personalised(rounds, exploration, miss=0.0, hit=1.0, **settings):
    """Each user likes one item of five, and gets it unless the ranker explores.

    So always showing one item has a hit rate of a fifth.
    """
    rng = np.random.default_rng(0)
    liked, drawn = rng.integers(5, size=(2, rounds))
    shown = np.where(rng.random(rounds) < exploration, drawn, liked)
    propensities = exploration / 5 + (1 - exploration) * (shown == liked)
    tracker = sr.OffPolicyTracker(**settings)
    chances = {item: shown == item for item in ITEMS}
    tracker.update_many(np.where(shown == liked, hit, miss), propensities, chances)
    return tracker


def served(rounds, miss=0.0, hit=1.0, **settings):
    """The same users, and a policy that learns what they like."""
    policy, luck = sr.AdaptiveContextualBandit(seed=0, **settings), random.Random(0)
    for _ in range(rounds):
        liked = luck.choice(ITEMS)
        decision = policy.decide([*ITEMS], {"likes": str(liked)})
        policy.reward(decision.id, hit if decision.arm == liked else miss)
    return policy


@pytest.mark.parametrize(("miss", "hit"), [(0, 1), (-200, -100)])
def test_without_support_only_a_lower_bound_is_given(miss, hit):
    report = personalised(900, 1e-6, miss, hit, windows=(300,)).report()
    for window in report.windows.values():
        for estimate in window.estimates.values():
            assert estimate.self_normalised is estimate.doubly_robust is None
            assert estimate.refusal.startswith("partial support: weights average 0.")
            lowest = min(0, hit)  # No miss was ever seen.
            assert estimate.ips == pytest.approx(lowest + (hit - lowest) / 5, abs=0.06)


def test_with_support_every_estimate_is_given():
    for estimate in personalised(5000, 0.2).report().windows["all"].estimates.values():
        found = estimate.ips, estimate.self_normalised, estimate.doubly_robust
        assert found == pytest.approx([0.2] * 3, abs=0.04) and estimate.refusal is None


@pytest.mark.parametrize(("doubly_robust", "miss", "hit"), [(True, 0, 1), (False, -2, -1)])
def test_a_log_s_regret_does_not_credit_the_rounds_that_were_never_seen(doubly_robust, miss, hit):
    tracker = sr.OffPolicyTracker(doubly_robust=doubly_robust)
    tracker.update(miss, 0.5, dict.fromkeys(ITEMS, 0.5))
    for t in range(900):
        tracker.update(hit, 0.999999, {item: item == t % 5 for item in ITEMS})
    assert tracker.report().windows["all"].static.regret / 900 == pytest.approx(-0.8, abs=0.06)


@pytest.mark.parametrize(("miss", "hit"), [(0, 1), (-1, 0), (-200, -100)])
def test_a_good_policy_is_not_behind_an_arm_whatever_its_rewards_level(miss, hit):
    report = served(1500, miss, hit).report()
    lifetime = report.windows["all"]
    true = miss + (hit - miss) / 5 + lifetime.loss / 1500
    assert lifetime.static.regret / 1500 == pytest.approx(true, abs=(hit - miss) * 0.1)
    assert (report.headline.state, report.headline.candidate) == ("undecided", None)


def test_more_exploration_gives_more_certainty():
    trackers = (personalised(1500, share, audit=False) for share in (1e-6, 0.1, 0.5))
    none, some, much = (tracker.report().alert for tracker in trackers)
    assert [each.state for each in (none, some, much)] == ["not_enough_data", "ok", "ok"]
    assert none.detectable is None and some.detectable > much.detectable
    assert "5 of 5 challengers are almost never shown to some users" in none.reason


def test_a_policy_that_explores_can_rule_out_arms_that_are_far_behind():
    report = served(1500, exploration=0.1).report()
    assert report.headline.state == "ok" and report.alert.detectable > 0.5


@pytest.mark.parametrize(("untried", "state"), [(1, "ok"), (3, "not_enough_data")])
def test_ok_does_not_rest_on_challengers_that_were_never_tried(untried, state):
    tracker, shown = sr.OffPolicyTracker(audit=False), np.arange(2000) % 2
    tracker.update_many(
        np.ones(2000), np.full(2000, 0.5), {i: shown == i for i in range(2 + untried)}
    )
    alert = tracker.report().alert
    assert alert.state == state and f"{untried} of {2 + untried} challengers" in alert.reason


def test_a_total_and_the_leaderboard_claim_no_more_than_a_stream():
    policy = served(1500)
    own, total = policy.report(), (policy.summary() + policy.summary()).report()
    for report in own, total:
        assert (report.headline.state, report.alert.detectable) == ("undecided", None)
        lacking = {arm for arm, each in report.windows["all"].estimates.items() if each.refusal}
        assert len(lacking) >= 3
        assert lacking == {each.candidate for each in report.leaderboard if each.upper is None}
    assert "exploration" in own.statement.advice
