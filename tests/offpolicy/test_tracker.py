import pickle

import numpy as np
import pandas as pd
import pytest

from benchmarks import simulations
from benchmarks.simulations import QUIET_LOGS, Log, clicks, halfway
from streamregret import Alert, OffPolicyTracker


def track(log, **settings):
    tracker = OffPolicyTracker(**settings)
    tracker.update_many(*log, time=np.arange(len(log.clicks)))
    return tracker


def random_log(rounds, seed=0):
    """Two items, a logging policy that varies, and rewards of either sign."""
    rng = np.random.default_rng(seed)
    chances = rng.uniform(0.1, 0.9, (rounds, 3))
    chances = np.where(rng.random((rounds, 1)) < chances[:, :1], chances, 1 - chances)
    chances[rng.random(rounds) < 0.2, 2] = np.nan
    return Log(rng.normal(1, 1, rounds), chances[:, 0], chances[:, 1:])


def by_definition(rewards, weights, first=0):
    return pytest.approx(simulations.estimates(rewards, weights, first), rel=1e-9)


def means(estimate):
    return estimate.served, estimate.ips, estimate.self_normalised, estimate.doubly_robust


def test_every_window_has_the_estimates_of_its_rounds():
    log = random_log(1000)
    for window in track(log, windows=(70, "240s")).report().windows.values():
        for name, estimate in window.estimates.items():
            weights = log.probabilities[:, name] / log.propensities
            assert means(estimate) == by_definition(log.clicks, weights, 1000 - window.rounds)
            lead = (estimate.ips - estimate.served) * estimate.rounds
            assert window.candidates[name].regret == pytest.approx(lead)
        assert len(window.estimates) == 2


def test_the_comparators_can_run_on_the_doubly_robust_estimate():
    window = track(random_log(300), doubly_robust=True).report().windows["all"]
    estimate = window.estimates[0]
    lead = 300 * (estimate.doubly_robust - estimate.served)
    assert window.candidates[0].regret == pytest.approx(lead)


@pytest.mark.parametrize("name", ["obd_bts_men", "obd_random_men"])
def test_the_open_bandit_logs_equal_a_batch_computation_and_hold_few_clicks(data, name):
    log = pd.read_csv(data / "recsys" / f"{name}.csv.gz")
    tracker, ranking = OffPolicyTracker(), [0, 13, 23]
    for row in log.itertuples():
        tracker.update(
            row.click,
            row.propensity_score,
            {"uniform": 1 / 34},
            item=row.item_id,
            choices={"fixed": ranking},
            position=row.position,
            time=row.time,
        )
    report, chosen = tracker.report(), np.array(ranking)[log.position - 1] == log.item_id
    for challenger, chance in ("uniform", 1 / 34), ("fixed", chosen):
        expected = by_definition(log.click.to_numpy(), (chance / log.propensity_score).to_numpy())
        assert means(report.windows["all"].estimates[challenger]) == expected
    assert (report.alert.state, report.alert.audit) == ("not_enough_data", "passed")
    assert f"only {log.click.sum()} of 10,000 rounds had a click" in str(report)


def test_single_rounds_and_a_pickle_between_them_agree_with_a_batch():
    log, tracker = random_log(200), OffPolicyTracker()
    for t, (reward, propensity, chances) in enumerate(zip(*log, strict=True)):
        tracker.update(reward, propensity, dict(enumerate(chances)), time=t)
        tracker = pickle.loads(pickle.dumps(tracker)) if t == 100 else tracker
    assert tracker.report() == track(log).report()


def test_choices_are_probabilities_of_one_and_zero():
    log = clicks(np.random.default_rng(1), 300, 0.3, items=4)
    items = log.probabilities.argmax(axis=1)
    trackers = single, batch = OffPolicyTracker(), OffPolicyTracker()
    for t, (click, item) in enumerate(zip(log.clicks, items.tolist(), strict=True)):
        single.update(click, 0.25, item=item, choices={0: 0, 1: {1: 1.0}, 2: 2, 3: 3}, time=t)
    choices = {i: np.full(300, i) for i in range(4)}
    batch.update_many(log.clicks, log.propensities, items=items, choices=choices, time=range(300))
    assert [tracker.report() for tracker in trackers] == [track(log).report()] * 2


def test_a_missing_choice_is_an_absent_challenger():
    tracker, choices = OffPolicyTracker(), pd.DataFrame({"c": ["a", None, "a"]})
    tracker.update_many([1, 1, 0], [0.5] * 3, items=["a", "a", "b"], choices=choices)
    tracker.update(1, 0.5, item="a", choices={"c": None})
    assert tracker.report().windows["all"].estimates["c"].rounds == 2


def test_a_list_is_one_round_and_rankings_are_read_by_position():
    tracker, choices = OffPolicyTracker(), {"same": "ab", "swapped": "ba", "short": "a"}
    choices = {name: list(ranking) for name, ranking in choices.items()}
    tracker.update_list([0, 1], [0.5, 0.25], {"p": [0.5, 0.5]}, items=["a", "b"], choices=choices)
    report = tracker.report()
    regrets = {name: found.regret for name, found in report.windows["all"].candidates.items()}
    assert (report.rounds, regrets) == (1, {"p": 1, "same": 3, "swapped": -1, "short": -1})
    assert report.windows["all"].estimates["same"].ips == 2


def test_a_reward_model_that_is_right_leaves_the_doubly_robust_estimate_no_error():
    tracker, worth = OffPolicyTracker(), {"a": 1.0, "b": 3.0}
    for item in "aaab":
        choices = {"b": "b", "mix": {"a": 0.5, "b": 0.5}}
        tracker.update(worth[item], 0.5, item=item, choices=choices, expected=worth)
    estimates = tracker.report().windows["all"].estimates
    assert (estimates["b"].doubly_robust, estimates["mix"].doubly_robust) == (3, 2)


@pytest.mark.parametrize(
    "bad", [(np.inf, 1, 1), (1, None, 1), (1, 1.1, 1), (1, 1, -1), (1, 1, "x")]
)
def test_a_bad_record_about_a_known_challenger_is_refused_too(bad):
    tracker = OffPolicyTracker()
    tracker.update(1, 0.5, {"c": 1})
    before = tracker.report()
    with pytest.raises(ValueError, match=r"must be|no propensity"):
        tracker.update(*bad[:2], {"c": bad[2]})
    assert tracker.report() == before


def test_a_repeated_id_is_counted_and_left_out():
    tracker = OffPolicyTracker()
    for id in "aba":
        tracker.update(1, 0.5, {"c": 1}, id=id)
    assert (tracker.report().rounds, tracker.report().counts["duplicate"]) == (2, 1)


def test_confidence_sequences_cover_a_drifting_truth_at_every_reading_and_close_in():
    missed, lift = 0, halfway(20_000, 0) - 0.2
    for seed in range(40):
        log = clicks(np.random.default_rng(seed), 20_000, 0.2, lift, items=5, challengers=1)
        tracker, wrong = OffPolicyTracker(windows=()), False
        for end in range(1000, 20_001, 1000):
            tracker.update_many(*log.part(slice(end - 1000, end)))
            estimate = tracker.report(detail=False).windows["all"].estimates[0]
            wrong |= not estimate.lower <= 0.2 * lift[:end].mean() <= estimate.upper
        missed += wrong
    assert missed <= 2
    assert 0.01 < estimate.lower < estimate.upper < 0.13


@pytest.mark.parametrize("name", QUIET_LOGS)
def test_quiet_logs_raise_no_alarm(name):
    found = track(QUIET_LOGS[name](np.random.default_rng(2), 300_000)).report(False).alert
    assert (found.state, found.episodes, found.audit) == ("ok", 0, "passed")


def test_a_challenger_half_as_good_again_is_caught_within_73000_rounds():
    logs = (clicks(np.random.default_rng(seed), 73_000, lift=0.5) for seed in range(41))
    alert = Alert(margin=0, budget=26_000_000)
    found = [track(log, alert=alert).report(detail=False).alert for log in logs]
    losing = [verdict for verdict in found if verdict.state == "losing"]
    assert len(losing) > 20
    assert {verdict.candidate for verdict in losing} == {0}


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1e9, 0), (1, -0.5)])
def test_the_alert_fires_and_clears_whatever_the_rewards_units(unit, offset):
    log = clicks(np.random.default_rng(3), 60_000, 0.2, halfway(60_000, 0), items=5)
    log = log._replace(clicks=log.clicks * unit + offset)
    assert track(log.part(slice(30_000))).report().alert.candidate == 0
    assert track(log).report().alert.state == "ok"


def test_propensities_logged_too_low_fail_the_audit_and_hold_back_the_alert_until_mended():
    log = clicks(np.random.default_rng(4), 100_000, 0.2, items=5)
    wrong = log._replace(propensities=log.propensities * 0.8)
    assert track(wrong, audit=False).report().alert.state == "losing"
    tracker = track(wrong)
    found = tracker.report().alert
    assert (found.state, found.audit, found.episodes) == ("not_enough_data", "failed", 0)
    assert "propensity audit failed" in str(found)
    tracker.update_many(*log)
    assert (tracker.report().alert.state, tracker.report().alert.audit) == ("ok", "passed")


def test_propensities_logged_too_high_fail_the_audit():
    log = clicks(np.random.default_rng(5), 20_000, items=5)
    found = track(log._replace(propensities=log.propensities * 1.5)).report().alert
    assert found.audit == "failed"
    assert "propensities are too high" in str(found)


def test_a_challenger_without_support_is_refused_and_the_others_are_not():
    log = clicks(np.random.default_rng(6), 20_000, 0.2, lift=1, items=5, challengers=6)
    log.probabilities[::2, 1] = 0  # Half of the time it chooses an item that is never shown.
    report = track(log).report()
    estimates = report.windows["all"].estimates
    assert "no full support" in estimates[1].refusal
    assert "nothing that it would show has been shown" in estimates[5].refusal
    assert estimates[1].ips is estimates[5].ips is estimates[0].refusal is None
    assert (report.alert.state, report.alert.candidate) == ("losing", 0)
    assert estimates[1].refusal in str(report)


def test_a_ranker_that_never_explores_supports_no_challenger_that_differs():
    tracker = OffPolicyTracker()
    for item in "aab" * 10:
        tracker.update(1, 1.0, item=item, choices={"c": "a"})
    assert tracker.report().alert.audit == "failed"
    assert "had a propensity of 1" in str(tracker.report().alert)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.update(1, None, {"c": 1}), "no propensity was logged"),
        (lambda t: t.update_many([1], None, {"c": [1]}), "no propensity was logged"),
        (lambda t: t.update_many([1, 1], [1, None], {"c": [1, 1]}), "no propensity was logged"),
        (lambda t: t.update_list([1], None), "no propensity was logged"),
        (lambda t: t.update(1, 0, {"c": 1}), "above 0 and at most 1"),
        (lambda t: t.update_many([1, 1], [1, 20]), "above 0 and at most 1"),
        (lambda t: t.update(None, 1, {"c": 1}), "reward must be a finite number"),
        (lambda t: t.update_many([1, np.nan], [1, 1]), "reward must be a finite number"),
        (lambda t: t.update(1, 1, {"c": "item"}), "probability of 'c' must be from 0 to 1"),
        (lambda t: t.update_many([1], [1], {"c": [7]}), "probability of 'c' must be from 0 to 1"),
        (lambda t: t.update_many([1], [1], {"c": ["item"]}), "probability of 'c' must be from"),
        (lambda t: t.update(1, 1, choices={"c": 1}), "need the item that was shown"),
        (lambda t: t.update_many([1], [1], choices={"c": [1]}), "need the item that was shown"),
        (lambda t: t.update(1, 1, item=1, choices={"c": [1]}, position=0), "position from 1"),
        (lambda t: t.update(1, 1, item=1, choices={"c": {1: 1, 2: 1}}), "add up to at most 1"),
        (lambda t: t.update_list([1, 0], [1]), "one reward, propensity and probability for each"),
        (lambda t: t.update_many([1, 0], [1]), "2 rewards, but 1 propensities"),
    ],
)
def test_a_bad_record_is_refused_and_changes_nothing(call, message):
    tracker = OffPolicyTracker()
    with pytest.raises(ValueError, match=message):
        call(tracker)
    assert tracker.report() == OffPolicyTracker().report()
