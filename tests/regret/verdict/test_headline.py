import math

import numpy as np
import pytest

import streamregret as sr
from benchmarks.simulations import autocorrelated, squared_errors
from streamregret.regret.report.ranking import worst_first
from tests.estimators.served import Reads


def feed(losses, tracker=None, time=None):
    tracker = tracker or sr.RegretTracker()
    tracker.update_many(losses[:, 0], dict(zip("abcd", losses[:, 1:].T, strict=False)), time)
    assert tracker.standing().headline == tracker.report().headline
    return tracker


def noisy(rounds, *factors, seed=0):
    return squared_errors(np.random.default_rng(seed), rounds, len(factors)) * factors


def forecasts(rounds, *deviations, seed=0):
    errors = np.random.default_rng(seed).standard_normal((rounds, len(deviations))) * deviations
    return [dict(zip("abc", row, strict=False)) for row in errors.tolist()]


def play(monitor, rows):
    for x in rows:
        monitor.learn_one(x, 0.0)
    return monitor.report()


def test_it_is_ok_only_once_a_large_lead_would_have_shown():
    states = [feed(noisy(n, 1, 1.2)).report().headline.state for n in (0, 30, 5000)]
    assert states == ["undecided", "undecided", "ok"]


def test_a_challenger_that_has_proved_better_is_no_all_clear_though_no_alarm_is_up():
    losses = np.r_[noisy(1000, 1, 1), noisy(3000, 2, 1, seed=1), noisy(3000, 1, 1.1, seed=2)]
    report = feed(losses, time=86_400.0 * np.arange(7000)).report()
    assert (report.alert.state, report.headline.state) == ("ok", "behind")
    assert abs(report.headline.since - 1000) < 700
    assert report.headline.since_time == 86_400 * (report.headline.since - 1)
    assert report.headline.lift == pytest.approx(1 - losses[:, 1].sum() / losses[:, 0].sum())
    said = str(report.statement)
    assert "behind a" in said and "95% sure" in said and "it has not been ahead" in said
    assert report.to_dict()["headline"]["text"] == said and str(report).startswith(said)


def test_a_large_lead_that_rests_on_a_few_rounds_is_neither_proved_nor_green():
    losses = noisy(5000, 1, 1)
    losses[2000:2005, 0] = 800
    report = feed(losses).report()
    assert (report.headline.state, report.headline.candidate) == ("undecided", "a")
    assert "could be luck" in report.statement.title and "swings widely" in str(report)


@pytest.mark.parametrize("factor", [1, 5])
@pytest.mark.parametrize(("silent", "who"), [("a", "the served model"), ("b", "no challenger")])
def test_there_is_no_verdict_while_one_side_is_silent_even_in_mid_alarm(factor, silent, who):
    monitor = sr.MonitorRegressor("a")
    before = play(monitor, forecasts(3000, factor, 1.1)).headline.state
    assert before == ("ok" if factor == 1 else "losing")
    report = play(monitor, [x | {silent: math.nan} for x in forecasts(30, factor, 1)])
    assert (report.headline.state, report.alert.state) == ("silent", "not_enough_data")
    assert report.alert.reason.startswith(who) and monitor.standing().alert == report.alert
    assert (monitor.summary() + monitor.summary()).report().headline.state == "silent"
    assert play(monitor, forecasts(20, factor, 1.1)).headline.state == before


def test_a_served_model_that_keeps_raising_is_silent():
    monitor = sr.MonitorRegressor(Reads("a"), {"b": Reads("b")})
    play(monitor, forecasts(2000, 1, 1.1))
    for _ in range(10):
        with pytest.raises(KeyError):
            monitor.predict_one({"b": 1.0})
    assert monitor.report().headline.state == "silent"


def test_a_challenger_that_only_ever_speaks_now_and_then_is_not_silent():
    losses = noisy(50_040, 1, 2)
    losses[np.arange(50_040) % 50 > 0, 1] = np.nan
    assert feed(losses).report().headline.state == "ok"


def test_a_promotion_starts_the_headline_afresh_and_keeps_the_leaderboard():
    monitor = sr.MonitorRegressor("a")
    assert play(monitor, forecasts(2000, 3, 1, 1.5)).headline.candidate == "b"
    monitor.promote("b")
    report = play(monitor, forecasts(2000, 3, 1, 1.5, seed=1))
    assert report.headline.state == "ok"
    assert str(report.statement).startswith("The verdict covers the rounds since b was promoted")
    assert report.leaderboard[0].standing == "better"
    monitor.promote("a")
    assert play(monitor, forecasts(300, 3, 1, 2.5, seed=2)).headline.candidate == "b"


def test_an_alarm_that_is_held_after_its_lead_has_faded_says_so():
    tracker = sr.RegretTracker()
    tracker.update_many([2.0] * 200, {"new": [1.0] * 200}, time=np.zeros(200))
    assert tracker.report().alert.reason is None
    tracker.update_many([1.0] * 10_000, {"new": [1.0] * 10_000}, time=np.ones(10_000))
    alert, statement = tracker.report().alert, tracker.report().statement
    assert alert.state == "losing" and alert.lift < 0.05 and alert.lower_bound < alert.regret
    assert "has since fallen within the margin" in str(statement)
    assert "Serve" not in statement.advice


def test_a_retired_challenger_is_not_recommended():
    monitor = sr.MonitorRegressor(Reads("a"), {"b": Reads("b"), "c": Reads("c")})
    assert play(monitor, forecasts(2000, 2, 1, 3)).headline.candidate == "b"
    monitor.retire("b")
    assert monitor.report().headline.state == "ok"
    monitor.retire("c")
    assert monitor.report().headline.state == "silent"


def test_it_says_why_the_alarm_and_the_leaderboard_name_different_winners():
    losses = np.r_[noisy(3000, 2, 1, 4), noisy(3000, 1, 1, 4), noisy(300, 9, 9, 1)]
    report = feed(losses).report()
    assert (report.headline.candidate, report.leaderboard[0].candidate) == ("b", "a")
    assert "Over all rounds a has the greater lead" in str(report.statement)


def test_it_shows_when_a_few_sure_misses_decide_the_log_loss():
    monitor = sr.MonitorClassifier("cautious")
    for t in range(1000):
        monitor.learn_one({"cautious": 0.54, "bold": 0.0 if t % 40 == 0 else 0.95}, True)
    report = monitor.report()
    assert report.leaderboard[0].lead < 0 and [*report.sure_misses] == ["bold"]
    assert "bold gave the true class next to no chance in 25 rounds" in str(report.statement)


def test_streams_rank_by_how_badly_they_lose_and_not_by_their_size():
    streams = {
        "large and well": 1e6 * autocorrelated(np.random.default_rng(0), 731, 0.3)[:, :2],
        "large and losing": 1e6 * np.r_[noisy(300, 1, 1), noisy(431, 5, 1)],
        "small and lost": np.r_[noisy(550, 1, 1), noisy(181, 14, 1)],
        "stopped": noisy(400, 1, 3),
    }
    trackers = {name: feed(x, time=86_400.0 * np.arange(len(x))) for name, x in streams.items()}
    ranked = worst_first({name: tracker.standing() for name, tracker in trackers.items()})
    assert [*ranked] == ["small and lost", "large and losing", "stopped", "large and well"]
    assert ranked["stopped"].headline.state == "stale"
