import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamregret.bandit.arm_tracker import ArmTracker
from streamregret.bandit.decisions import Draw
from streamregret.bandit.offers import Offer
from streamregret.bandit.sampling import SORTED, Sampler

WEIGHTS = np.array([0.3, 9.0, 0.1, 1.0, 0.6])
SCORES = np.array([2.0, 5.0, 1.0, 4.0, 3.0])


def staged(weights, scores):
    sampler = Sampler(seed=1)
    sampler.stage(Offer(range(len(weights))))
    sampler.chances[:], sampler.scores[:] = weights, scores
    return sampler


def lists(k, turning, count):
    sampler = staged(WEIGHTS, SCORES)
    for _ in range(count):
        sampler.chances[:] = WEIGHTS
        yield sampler.draw_list(k, turning), sampler


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=12), st.integers(1, 12))
def test_spreading_caps_the_largest_and_keeps_the_rest_in_proportion(log_weights, k):
    k, weights = min(k, len(log_weights)), np.exp(log_weights)
    sampler = staged(weights, log_weights)
    sampler.spread(k)
    scale = (sampler.chances / weights).max()
    assert sampler.chances == pytest.approx(np.minimum(weights * scale, 1))
    assert sampler.chances.sum() == pytest.approx(k)
    assert sampler.bar(k) == sorted(log_weights)[-k]


@pytest.mark.parametrize("turning", [0.05, 1.0])
def test_each_arm_is_in_each_position_as_often_as_its_propensity_says(turning):
    counts, stated = np.zeros((2, 5, 3))
    for _, sampler in lists(3, turning, 20_000):
        assert len({*sampler.shown[:3]}) == 3
        counts[sampler.shown[:3], [0, 1, 2]] += 1
        stated[sampler.shown[:3], [0, 1, 2]] = sampler.propensities[:3]
    assert counts.all()
    assert (abs(counts - 20_000 * stated) < 4 * np.sqrt(20_000 * stated)).all()
    assert stated.sum(axis=0) == pytest.approx(1)
    assert stated.sum(axis=1) == pytest.approx(sampler.chances)


@pytest.mark.parametrize("size", [40, 1000])
def test_a_list_is_the_systematic_sample_of_the_offer_with_its_best_sorted(size):
    luck, k = np.random.default_rng(size), 4
    for _ in range(30):
        weights, scores = np.exp(3 * luck.normal(size=size)), luck.integers(300, size=size)
        sampler, twin = staged(weights, scores), staged(weights, scores)
        sampler.counter = twin.counter = int(luck.integers(10**9))
        sampler.draw_list(k, 0.0)
        bar = np.sort(scores)[-k - SORTED - 1] if size > k + SORTED else -1
        order = np.argsort(-np.maximum(scores, bar), kind="stable")
        ends = sampler.chances[order].cumsum()
        ranks = ends.searchsorted(twin._uniform() + np.arange(k), side="right")
        starts = ends[ranks] - sampler.chances[order[ranks]]
        overlaps = np.minimum(ends[ranks], np.arange(k) + 1) - np.maximum(starts, np.arange(k))
        assert sampler.shown[:k].tolist() == order[ranks].tolist()
        assert sampler.propensities[:k] == pytest.approx(overlaps)


def test_a_lists_challenger_is_that_list_with_its_arm_in_place_of_the_weakest():
    rates, true = np.array([0.9, 0.5, 0.1, 0.3, 0.2]), np.zeros(5)
    tracker = ArmTracker((), 0, 5, None)
    for turn, sampler in lists(3, 0.5, 10_000):
        shown = sampler.shown[:3].tolist()
        draw = Draw((*shown,), (*sampler.chances[shown],), 5, (*range(5),), turn=turn)
        tracker.score(draw, rates[shown].tolist(), None)
        weakest = min(shown, key=SCORES.__getitem__)
        true += [
            rates[shown].sum() + (a not in shown) * (rates[a] - rates[weakest]) for a in range(5)
        ]
    estimates = tracker.report().windows["all"].estimates
    assert [estimates[a].ips * 30_000 for a in range(5)] == pytest.approx(true, rel=0.02)
