"""Rewards come in batches, so a long run of the old favourites is learnt after every change."""

import numpy as np
import pytest

import streamregret as sr

ITEMS = {item: {"kind": str(item // 3)} for item in range(12)}


def shop(*favourites, best=0.3, rest=0.05):
    """Each customer's click rate for each item."""
    return np.where(np.arange(12) // 3 == np.c_[[*favourites]], best, rest)


def right_shares(policy, batches, size, seed):
    """For each batch's click rates, the share of its decisions that were the best."""
    luck, shares = np.random.default_rng(seed), []
    policy.register(ITEMS)
    for rates in batches:
        customers = luck.integers(len(rates), size=size)
        decisions = [policy.decide(None, {"customer": str(each)}) for each in customers]
        shown = rates[customers, [decision.arm for decision in decisions]]
        for decision, clicked in zip(decisions, (luck.random(size) < shown).tolist(), strict=True):
            policy.reward(decision.id, clicked)
        shares.append(np.mean(shown == rates.max()))
    return shares


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "after",
    [shop(3, 0, 1), shop(3, 1, 2), shop(3, 0, 1, best=0.18)],
    ids=["all change", "one changes", "the new favourites pay less than the old did"],
)
def test_the_contextual_policy_finds_the_new_favourites_and_keeps_to_them(after, seed):
    policy = sr.AdaptiveContextualBandit(seed=seed)
    shares = right_shares(policy, [shop(0, 1, 2)] * 3 + [after] * 7, 5000, seed)
    assert min(shares[-3:]) > 0.9


def test_an_arm_that_a_large_first_batch_ruled_out_is_tried_again():
    before, after = np.full((2, 1, 12), 0.06)
    before[0, :2], after[0, :2] = (0.3, 0.01), (0.08, 0.3)
    shares = right_shares(sr.AdaptiveBandit(seed=0), [before] * 2 + [after] * 4, 40_000, 0)
    assert shares[-1] > 0.9


def test_after_a_dip_of_the_whole_site_it_explores_a_little_and_then_stops():
    policy, usual = sr.AdaptiveContextualBandit(seed=0), shop(0, 1, 2)
    shares = right_shares(policy, [usual] * 3 + [usual / 2] * 4, 5000, 0)
    assert 0.9 < min(shares[1:]) < 0.95
    assert shares[-1] > 0.99


def test_it_also_stops_if_rewards_have_lost_their_propensities():
    policy, luck = sr.AdaptiveContextualBandit(seed=0), np.random.default_rng(0)
    policy.decide(["a", "b"])
    for arm, rate in [("a", 0.6), ("b", 0.1)] * 1000 + [("a", 0.3), ("b", 0.05)] * 1000:
        policy.update(arm, None, luck.random() < rate)
    assert policy.probabilities(["a", "b"])["a"] > 0.99


def test_a_collapse_of_clicks_as_rare_as_one_in_200_is_noticed():
    policy, luck = sr.AdaptiveContextualBandit(seed=0), np.random.default_rng(0)
    for rate, rounds in (0.005, 60_000), (0.001, 15_000):
        restarted_at = policy._strategy.selector.filters.restarted_at
        for clicked in (luck.random(rounds) < rate).tolist():
            policy.learn_logged(["a"], [clicked], [1.0])
    assert restarted_at < 60_000 < policy._strategy.selector.filters.restarted_at
