"""What every rule must do, and the bounds of those that have them."""

import math
import pickle

import numpy as np
import pytest

import streamregret as sr
from streamregret import experts

RULES = [getattr(experts, name) for name in experts.__all__ if not name.endswith("Rule")]
PROVED = [rule for rule in RULES if rule is not experts.MultiScale]
every_rule = pytest.mark.parametrize("rule", RULES)
every_proved_rule = pytest.mark.parametrize("rule", PROVED)


def noisy(rounds=600, seed=0):
    return np.random.default_rng(seed).random((rounds, 4)) + np.array([0.3, 0, 0.3, 0.6])


def weights(rule, losses):
    return sr.Allocator(rule()).update_many(losses)


@every_rule
def test_weights_are_a_distribution_over_the_present(rule):
    losses = noisy()
    losses[:, 1:][np.random.default_rng(1).random((600, 3)) < 0.4] = np.nan
    served = weights(rule, losses)
    assert served.min() == 0 == served[np.isnan(losses)].max()
    assert served.sum(axis=1) == pytest.approx(1)


@every_rule
def test_it_starts_even_and_finds_the_best(rule):
    served = weights(rule, noisy())
    assert served[0] == pytest.approx(0.25)
    assert served[-200:, 1].mean() > 0.8


@every_rule
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-6, 0), (1e9, 0), (1, 1e6), (1e-150, 0), (1e200, 0)]
)
def test_units_and_order_do_not_change_the_weights(rule, scale, shift):
    moved = weights(rule, noisy()[:, ::-1] * scale + shift)[:, ::-1]
    assert moved == pytest.approx(weights(rule, noisy()), abs=1e-5)


@every_rule
@pytest.mark.parametrize("at", [0, 200])
@pytest.mark.parametrize("size", [1e4, 1e100])
def test_one_absurd_loss_against_the_best_is_soon_forgotten(rule, at, size):
    losses = noisy(800)
    losses[at, 1] = size
    assert weights(rule, losses)[at + 400 :, 1].mean() > 0.75


@every_rule
def test_a_candidate_that_never_has_a_loss_changes_nothing(rule):
    served = weights(rule, np.c_[noisy(), np.full(600, np.inf)])
    assert served == pytest.approx(np.c_[weights(rule, noisy()), np.zeros(600)])


@every_rule
def test_a_newcomer_that_is_best_wins(rule):
    newcomer = np.where(np.arange(1400) < 1000, np.nan, 0.1)
    assert weights(rule, np.c_[noisy(1400), newcomer])[-1, -1] > 0.9


@every_rule
def test_rounds_batches_and_a_save_midway_agree(rule):
    allocator, losses = sr.Allocator(rule()), noisy(200)
    for row, expected in zip(losses, weights(rule, losses), strict=True):
        assert list(allocator.weights(range(4)).values()) == expected.tolist()
        assert allocator.update(row) == pytest.approx(expected @ row)
        if allocator.report(detail=False).rounds == 100:
            allocator = pickle.loads(pickle.dumps(allocator))


@pytest.mark.parametrize("rule", [experts.MultiScale, experts.FixedShare, experts.GeometricCover])
def test_recovery_is_about_as_quick_late_as_early(rule):
    def regret_after(rounds):
        losses = np.repeat([[0.0, 1.0], [1.0, 0.0]], [rounds, 500], axis=0)
        return weights(rule, losses)[rounds:, 0].sum()

    assert regret_after(1_000_000) < min(3 * regret_after(1000), 100)


def against_the_heaviest(allocator, rng, count, t):
    served = list(allocator.weights(range(count)).values())
    return np.eye(count)[np.argmax(served)]


def for_the_lightest(allocator, rng, count, t):
    served = list(allocator.weights(range(count)).values())
    return 1 - np.eye(count)[np.argmin(served)]


def coins(allocator, rng, count, t):
    return rng.permutation(np.r_[0, 1, rng.integers(2, size=count - 2)])


def ever_longer_reigns(allocator, rng, count, t):
    return 1 - np.eye(count)[t.bit_length() % count]


def growing_with_outliers(allocator, rng, count, t):
    return rng.standard_cauchy(count) * 1.01**t


def played(rule, adversary, count, rounds=1000):
    """Reports along the way."""
    allocator = sr.Allocator(rule(), comparisons=sr.Comparisons(swap=True))
    rng = np.random.default_rng(count)
    for t in range(1, rounds + 1):
        allocator.update(adversary(allocator, rng, count, t))
        if t in (1, 2, 5, 30, 200, rounds):
            yield allocator.report(detail=False)


def on_the_unit_interval(rule, n, t):
    """Each static bound, as a formula for losses in [0, 1]."""
    share = math.log(n * (t + 1))
    return {
        experts.Hedge: math.sqrt(t * math.log(n)) + 2,
        experts.FixedShare: 1.5 * math.sqrt(t * share) + 2 * share,
        experts.MLPoly: math.sqrt(n * (1 + math.log(1 + t)) * (1 + t)),
        experts.AdaNormalHedge: math.sqrt(3 * t * math.log(n * (2.5 + 1.5 * math.log(1 + t)))),
        experts.GeometricCover: 4.6 * math.sqrt(t * math.log(n * t * (2.5 + 1.5 * math.log2(t)))),
        experts.RegretMatching: n * math.sqrt(t),
    }[rule]


@every_proved_rule
@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize(
    "adversary",
    [against_the_heaviest, for_the_lightest, coins, ever_longer_reigns, growing_with_outliers],
)
def test_regret_stays_within_the_reported_bounds(rule, adversary, count):
    reports = list(played(rule, adversary, count))
    assert reports[0].bounds
    for report in reports:
        for kind, bound in report.bounds.items():
            assert getattr(report.windows["all"], kind).regret <= bound
        if adversary is not growing_with_outliers:
            assert (
                report.bounds["static"] <= on_the_unit_interval(rule, count, report.rounds) + 1e-9
            )


@pytest.mark.parametrize("adversary", [for_the_lightest, coins, ever_longer_reigns])
def test_the_cover_bounds_every_interval_by_its_own_length(adversary):
    allocator, rng = (
        sr.Allocator(experts.GeometricCover(), windows=(4096,)),
        np.random.default_rng(0),
    )
    for t in range(1, 4097):
        allocator.update(adversary(allocator, rng, 3, t))
    report = allocator.report()
    for length, stretch in report.windows["all"].interval.by_length.items():
        assert stretch.regret <= report.bounds["interval"] * math.sqrt(length / 4096)


@every_proved_rule
def test_only_rules_that_sleep_keep_their_bound_through_absences(rule):
    allocator, losses = sr.Allocator(rule()), noisy()
    losses[:100, 1] = losses[::3, 2] = np.nan
    allocator.update_many(losses)
    report = allocator.report()
    assert bool(report.bounds) == rule.sleeps
    for candidate in report.windows["all"].candidates.values():
        assert candidate.regret <= report.bounds.get("static", math.inf)


def test_a_collapse_of_the_losses_ends_the_bound():
    allocator = sr.Allocator(experts.Hedge())
    allocator.update_many(np.r_[noisy(100), noisy(100) * 1e-9])
    assert not allocator.report().bounds


@pytest.mark.parametrize("rule", [experts.Hedge, experts.RegretMatching])
def test_a_blend_shows_the_bound_until_a_label_comes_late(rule):
    model, forecasts = sr.BlendRegressor(rule=rule()), noisy(100)
    model.learn_many(forecasts, np.full(100, 0.5))
    report = model.report()
    assert report.windows["all"].static.regret <= report.bounds["static"]
    assert "swap" not in report.bounds
    assert "proved to be at most" in str(report)
    model.predict_many(forecasts)
    model.learn_many(forecasts, np.full(100, 1.5))
    assert not model.report().bounds


def test_hedge_is_adahedge():
    losses = np.random.default_rng(0).random((200, 4))
    totals, gaps = np.zeros(4), 0.0
    for row, served in zip(losses, weights(experts.Hedge, losses), strict=True):
        rate = math.log(4) / max(gaps, 1e-12)
        expected = np.exp(-rate * (totals - totals.min()))
        expected /= expected.sum()
        assert served == pytest.approx(expected)
        excess = row - row.min()
        gaps += expected @ excess + math.log(expected @ np.exp(-rate * excess)) / rate
        totals += row


@pytest.mark.parametrize(("count", "tolerance"), [(5, 1e-7), (60, 0.01)])
def test_regret_matching_balances_the_flows(count, tolerance):
    random = np.random.default_rng(0)
    losses = random.random((200, count))
    losses[:, 2:][random.random((200, count - 2)) < 0.1 * (count > 5)] = np.nan
    sums = np.zeros((count, count))
    for row, served in zip(losses, weights(experts.RegretMatching, losses), strict=True):
        here = np.isfinite(row)
        flows = sums.clip(0) * np.outer(here, here)
        assert np.abs(served @ flows - served * flows.sum(axis=1)).sum() <= tolerance
        sums += np.nan_to_num(served[:, None] * (row[:, None] - row))


@pytest.mark.parametrize("adversary", [against_the_heaviest, coins, ever_longer_reigns])
def test_regret_matching_keeps_its_bounds_among_many(adversary):
    for report in played(experts.RegretMatching, adversary, 40):
        for kind in "static", "internal", "swap":
            assert getattr(report.windows["all"], kind).regret <= report.bounds[kind]


def test_regret_matching_among_many_is_blind_to_order_and_to_extra_questions():
    losses, allocator = noisy(1000).reshape(100, 40), sr.Allocator(experts.RegretMatching())
    for row, expected in zip(losses, weights(experts.RegretMatching, losses[:, ::-1]), strict=True):
        assert list(allocator.weights(range(40)).values()) == pytest.approx(expected[::-1])
        allocator.weights(range(35))
        allocator.update(row)
