import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamregret as sr
from streamregret.regret.watermark import FEW, MANY, Watermark

DAY = 86_400


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=300))
def test_times_in_order_are_followed_exactly(steps):
    watermark, time = Watermark(60.0), 0.0
    for step in steps:
        assert watermark.tick(time := time + step) == 0
        assert watermark.now() == time >= watermark.firm


@given(st.lists(st.floats(-1e11, 1e11), max_size=300))
def test_whatever_came_before_the_clock_comes_back_to_a_steady_stream(wrong):
    watermark = Watermark(60.0)
    for time in [*wrong, *range(10**9, 10**9 + 3 * (MANY + FEW))]:
        watermark.tick(time)
    assert watermark.now() == time == watermark.firm + 1


def test_a_straggler_moves_nothing():
    watermark = Watermark(60.0)
    for time in range(1000):
        watermark.tick(time if time % 10 != 5 else -1e6)
        assert watermark.latest >= time - 1


def tracker_and_log(times, window):
    tracker, log = sr.RegretTracker(windows=(window,)), sr.OffPolicyTracker(windows=(window,))
    for time in times:
        tracker.update(1.0, {"a": 0.0}, time=time)
        log.update(1.0, 0.5, {"a": 0.5}, time=time)
    return tracker.report(), log.report()


@pytest.mark.parametrize("ahead", [1800, 22 * 3600, 30 * DAY, 1e9, -30 * DAY])
@pytest.mark.parametrize("wrong", [1, 2, 50, 500])
@pytest.mark.parametrize("first", [0, 5000])
def test_a_window_moves_on_after_a_run_of_wrong_times(first, wrong, ahead):
    times = [1e9 + t + ahead * (first <= t < first + wrong) for t in range(12_000)]
    for report in tracker_and_log(times, "1h"):
        assert report.time == times[-1] and 3540 <= report.windows["1h"].rounds <= 3600


@pytest.mark.parametrize("ahead", [30 * DAY, -30 * DAY])
@pytest.mark.parametrize("wrong", [1, 200])
def test_and_keeps_what_it_held_before_them(wrong, ahead):
    times = [1e9 + t + ahead * (5000 <= t < 5000 + wrong) for t in range(5400)]
    for report in tracker_and_log(times, "1h"):
        assert 3600 - wrong - 300 <= report.windows["1h"].rounds <= 3600


def test_a_wrong_time_that_keeps_coming_leaves_a_window_whole():
    rng = random.Random(0)
    times = [4e9 if t > 200 and rng.random() < 0.2 else t for t in range(9000)]
    for report in tracker_and_log([*times, 9000], "1h"):
        assert report.time == 9000 and 3540 <= report.windows["1h"].rounds <= 3600


def test_a_swapped_day_and_month_leaves_the_dates_of_later_periods():
    tracker = sr.RegretTracker()
    for day in range(100):
        losses = {"a": float(day >= 50), "b": float(day < 50)}
        tracker.update(1.0, losses, time=(335 if day == 11 else day) * DAY)
    periods = tracker.report().windows["all"].switching.segments
    assert [(p.start_time / DAY, p.end_time / DAY) for p in periods] == [(0, 49), (50, 99)]
