import pickle

import numpy as np
import pytest

from benchmarks.alert import median_delay
from benchmarks.simulations import QUIET_LOSSES, autocorrelated, squared_errors
from streamregret import Alert, RegretTracker


def feed(tracker, losses, time=None):
    tracker.update_many(losses[:, 0], losses[:, 1:], time)
    return tracker.report(detail=False).alert


def verdict(losses, time=None, **settings):
    return feed(RegretTracker(alert=Alert(**settings)), losses, time)


def worsening(seed, before=3200, after=3200, factor=1.25**2):
    losses = squared_errors(np.random.default_rng(seed), before + after)
    losses[before:, 0] *= factor
    return losses


@pytest.mark.parametrize("name", QUIET_LOSSES)
def test_quiet_streams_stay_within_the_budget(name):
    rounds = 50_000 if "100" in name else 300_000
    found = verdict(QUIET_LOSSES[name](np.random.default_rng(1), rounds))
    assert (found.state, found.episodes) == ("ok", 0)


@pytest.mark.parametrize("models", [2, 30])
def test_a_small_budget_is_kept_with_no_margin_and_any_number_of_challengers(models):
    losses = squared_errors(np.random.default_rng(2), 200_000, models)
    assert verdict(losses, margin=0, budget=10_000).episodes <= 20


def test_an_error_that_grows_by_a_quarter_is_caught_within_1500_rounds():
    found = [verdict(worsening(seed, after=1500)) for seed in range(21)]
    assert sum(v.state == "losing" for v in found) > 15


def test_it_says_to_whom_since_when_and_by_how_much():
    losses = worsening(3, factor=1)
    losses[3200:, 2] /= 2
    found = verdict(losses, time=1000.0 + np.arange(6400))
    assert (found.state, found.candidate, found.episodes) == ("losing", 1, 1)
    assert abs(found.since - 3200) < 300
    assert found.since_time == 999 + found.since
    lost = losses[found.since - 1 :]
    assert found.regret == pytest.approx((lost[:, 0] - lost[:, 2]).sum())
    assert found.lift == pytest.approx(found.regret / lost[:, 0].sum())
    assert 0.05 * lost[:, 0].sum() < found.lower_bound < 0.5 * 3200
    assert str(found).startswith(f"Losing to 1 since round {found.since:,} (1970-")


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**30])
def test_units_change_nothing(unit):
    plain, scaled = verdict(worsening(4)), verdict(worsening(4) * unit)
    assert (scaled.state, scaled.since, scaled.lift) == ("losing", plain.since, plain.lift)
    assert scaled.lower_bound == pytest.approx(plain.lower_bound * unit)


def test_a_lead_within_the_margin_is_no_alarm():
    losses = np.tile([1.0, 0.9], (5000, 1))
    assert verdict(losses).state == "losing"
    assert verdict(losses, margin=0.15).state == "ok"


def test_an_identical_challenger_never_fires_however_many_budgets_pass():
    losses = squared_errors(np.random.default_rng(5), 50_000, 1).repeat(2, axis=1)
    assert verdict(losses, margin=0, budget=1000).episodes == 0


def test_early_on_there_is_not_enough_data_and_the_detectable_lift_then_shrinks():
    losses = squared_errors(np.random.default_rng(6), 30_000)
    assert RegretTracker().report().alert.state == "not_enough_data"
    assert str(verdict(losses[:100])) == "Not enough data for a verdict."
    soon, late = verdict(losses[:2000]), verdict(losses)
    assert soon.state == late.state == "ok"
    assert 0.05 < late.detectable < soon.detectable < 0.5


def test_a_challenger_that_is_far_behind_is_ruled_out():
    assert verdict(squared_errors(np.random.default_rng(7), 2000, 2) * [1, 100]).state == "ok"


@pytest.mark.parametrize("factor", [2, 1e6])
def test_it_stays_up_while_the_cause_lasts_clears_after_and_can_fire_again(factor):
    tracker = RegretTracker()
    assert feed(tracker, worsening(8, after=30_000, factor=factor)).episodes == 1
    assert feed(tracker, worsening(9, after=0)).state == "ok"
    again = feed(tracker, worsening(10, factor=2))
    assert (again.state, again.episodes) == ("losing", 2)


def test_it_clears_when_the_challenger_leaves():
    tracker = RegretTracker()
    assert feed(tracker, worsening(11)[:, :2]).state == "losing"
    assert feed(tracker, np.tile([1, np.nan, 1], (3000, 1))).state == "ok"


def test_it_is_held_up_for_a_span_of_event_time():
    losses = np.concatenate([worsening(12), worsening(13, after=0)])
    assert verdict(losses, time=np.arange(9600) / 100).state == "losing"
    assert verdict(losses, time=np.arange(9600) / 100, hold="10s").state == "ok"


def test_a_newcomer_is_judged_on_its_own_rounds():
    losses = worsening(14, factor=1)[:, :3]
    losses[:, 2] = np.where(np.arange(6400) < 3200, np.nan, losses[:, 2] / 2)
    found = verdict(losses)
    assert (found.state, found.candidate) == ("losing", 1)
    assert found.since > 3200


def test_an_absurd_label_does_not_blind_it():
    losses = worsening(15)[:, :2]
    losses[1000] = (1e6 - 1) ** 2, (1e6 + 1) ** 2
    assert verdict(losses).state == "losing"


def test_a_challengers_disaster_counts_against_it_only_while_remembered():
    losses = worsening(16, before=6400)[:, :2]
    losses[1000, 1] = 1e17
    assert verdict(losses).state == "ok"
    assert verdict(losses, memory=2000).state == "losing"


def test_a_budget_in_time_is_the_same_as_in_rounds_at_a_steady_rate():
    losses = worsening(17, after=320)
    by_time = verdict(losses, time=np.arange(len(losses)) * 3.6, budget="1000h")
    assert by_time.evidence == pytest.approx(verdict(losses).evidence, rel=1e-3)
    with pytest.raises(ValueError, match="needs each round's time"):
        verdict(losses, budget="1000h")


def test_single_rounds_and_a_pickle_between_them_give_the_same_verdict():
    losses, tracker = worsening(18, 1000, 2000), RegretTracker()
    for t, (served, *others) in enumerate(losses.tolist()):
        tracker.update(served, dict(enumerate(others)))
        tracker = pickle.loads(pickle.dumps(tracker)) if t == 1500 else tracker
    assert tracker.report().alert == verdict(losses)
    assert pickle.loads(pickle.dumps(Alert(0.1))) == Alert(0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": 5}, "margin is a fraction"),
        ({"margin": "5%"}, "margin is a fraction"),
        ({"budget": 0}, "budget must be positive"),
        ({"budget": "often"}, "not a span of time"),
        ({"block": 0}, "block is a number of rounds"),
        ({"memory": "1h"}, "memory is a number of rounds"),
        ({"hold": -1}, "hold is a span of time"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Alert(**settings)


def test_the_alert_must_be_an_alert():
    with pytest.raises(TypeError, match=r"must be a streamregret\.Alert"):
        RegretTracker(alert=0.1)


@pytest.mark.parametrize("quiet", [0, 2000])
@pytest.mark.parametrize(("factor", "most"), [(1.25**2, 1100), (4, 200), (10, 90), (1000, 45)])
def test_the_worse_the_failure_the_sooner_it_fires(factor, most, quiet):
    assert median_delay(squared_errors, factor, quiet, runs=15) <= most


def delay(losses, start):
    tracker = RegretTracker(windows=(), switches=0)
    for low in range(0, len(losses), 16):
        if feed(tracker, losses[low : low + 16]).state == "losing":
            assert low + 16 > start
            return low + 16 - start
    return np.inf


def biased(seed, bias, start, onset=1):
    errors = np.random.default_rng(seed).normal(0, [0.1, 0.2], (start + 1000, 2))
    errors[start:, 0] += bias * np.minimum(np.arange(1, 1001) / onset, 1)
    return errors**2


@pytest.mark.parametrize("start", [0, 30, 100, 200, 500, 1000, 2000])
def test_a_greater_bias_is_caught_no_later_whenever_it_starts(start):
    delays = [
        np.median([delay(biased(seed, bias, start), start) for seed in range(7)])
        for bias in (0.3, 0.5, 1, 5, 1e4)
    ]
    assert delays == sorted(delays, reverse=True)
    assert delays[2] <= 130


@pytest.mark.parametrize("start", [100, 200, 500])
def test_a_gross_bias_that_builds_up_is_not_taken_for_correlation(start):
    assert delay(biased(0, 100, start, onset=100), start) <= 130


def test_a_challenger_s_learning_curve_is_not_taken_for_correlation():
    losses = biased(0, 5, 500)
    losses[:100, 1] += np.linspace(3, 0, 100)
    assert delay(losses, 500) <= 250


def test_a_model_that_breaks_after_no_mistakes_is_caught_at_once():
    assert delay(np.repeat([[0.0, 0.0], [1.0, 0.0]], 200, axis=0), 200) <= 40


@pytest.mark.parametrize("start", [200, 2000])
def test_the_further_accuracy_falls_from_99_percent_the_sooner_it_fires(start):
    def mistakes(seed, rate):
        rates = np.full((start + 1500, 2), 0.01)
        rates[start:, 0] = rate
        return 1.0 * (np.random.default_rng(seed).random(rates.shape) < rates)

    delays = [
        np.median([delay(mistakes(seed, rate), start) for seed in range(7)])
        for rate in (0.1, 0.15, 0.5, 1)
    ]
    assert delays == sorted(delays, reverse=True)
    assert delays[0] <= 750 and delays[-1] <= 80


@pytest.mark.parametrize(("block", "memory"), [(8, 0.9), (32, 0.9), (32, 0.98), (128, 0.99)])
def test_persistent_errors_seldom_fool_it_in_a_young_stream(block, memory):
    streams = (autocorrelated(np.random.default_rng(seed), 2000, memory) for seed in range(200))
    assert sum(verdict(losses, block=block).episodes for losses in streams) <= 1


def test_it_waits_longer_where_errors_persist():
    assert 200 < median_delay(autocorrelated, 10, 5000, runs=31) <= 450


def test_errors_that_persist_for_longer_than_a_block_are_learnt():
    streams = (autocorrelated(np.random.default_rng(seed), 100_000, 0.98) for seed in range(5))
    assert sum(verdict(losses).episodes for losses in streams) == 0


def test_a_challenger_that_wins_small_and_loses_big_is_not_flattered():
    rng = np.random.default_rng(19)
    for one_in in 10, 20, 100:
        losses = squared_errors(rng, 200_000, 2) * [1, 0.5]
        losses[:, 1] += one_in / 2 * (rng.random(200_000) < 1 / one_in)
        assert verdict(losses).episodes == 0


def test_a_newcomer_s_modest_lead_waits_out_its_probation():
    losses = np.tile([1.0, 0.5], (1000, 1))
    assert (verdict(losses[:800]).state, verdict(losses).state) == ("not_enough_data", "losing")


def test_a_challenger_s_first_huge_losses_are_soon_forgotten():
    losses = worsening(20, before=2000, after=500, factor=4)[:, :2]
    losses[:40, 1] *= 1e4
    assert verdict(losses).state == "losing"


@pytest.mark.parametrize("block", [1, 7, 500])
def test_any_block_works(block):
    assert verdict(worsening(21, after=0), block=block).episodes == 0
    assert verdict(worsening(21, factor=3), block=block).state == "losing"
