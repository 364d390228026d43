import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamregret import OffPolicyTracker, RegretTracker
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.comparators.summaries import Summaries
from tests.regret import naive
from tests.regret.test_tracker import names_in, random_losses, streams


@given(streams, st.lists(st.sampled_from([0, 0, 0.4, 1, 30, 119, 500]), min_size=14, max_size=14))
def test_a_timed_window_is_exact_for_the_rounds_it_covers(rounds, gaps):
    tracker, times = RegretTracker(windows=("2m",), switches=2), np.cumsum(gaps)[: len(rounds)]
    for (served, losses), time in zip(rounds, times, strict=True):
        tracker.update(served, losses, time=time)
    window, names = tracker.report().windows["2m"], names_in(rounds)

    seconds = np.floor(times)  # One bucket a second.
    first = np.searchsorted(seconds, seconds[-1] - 119)
    r = naive.regrets(rounds[first:], names)
    assert (window.rounds, window.exact) == (len(r), False)
    assert window.static.regret == r.sum(axis=0).max()
    assert window.dynamic.regret == r.max(axis=1).sum()
    assert window.dynamic.variation == naive.variation(naive.charged(rounds[first:], names))

    worst = window.interval
    rows = r[worst.start - 1 - first : worst.end - first, names.index(worst.candidate)]
    assert worst.regret == naive.interval(r) == rows.sum()
    assert (worst.start_time, worst.end_time) == (times[worst.start - 1], times[worst.end - 1])

    buckets = np.add.reduceat(r, np.unique(seconds[first:], return_index=True)[1])
    assert window.switching.by_switches == [naive.switching(buckets, k) for k in range(3)]


def summarise(losses, rounds_before):
    comparators = Comparators(0)
    comparators.reindex(np.zeros(losses.shape[1], int))
    comparators.restart(rounds_before, True)
    for row in losses:
        comparators.add_round(0.0, row, 0.0)
    return comparators.summary


def merged(first, second):
    result = Summaries()
    result.reindex(np.zeros(first.total.shape[1], int))
    result.clear(0)
    result.merge(0, first, 0)
    result.merge(0, second, 0)
    return result


@given(st.integers(0, 1000))
def test_merging_is_associative(seed):
    losses = np.random.default_rng(seed).normal(size=(12, 4))
    a, b, c = (summarise(losses[start : start + 4], start) for start in (0, 4, 8))
    left, right = merged(merged(a, b), c), merged(a, merged(b, c))
    for name in left._fields:
        np.testing.assert_allclose(getattr(left, name), getattr(right, name), err_msg=name)


def test_a_long_window_moves_by_buckets():
    served, table = random_losses(300_500, 2)
    tracker = RegretTracker(windows=(120_000, 100_000))
    tracker.update_many(served, table)
    windows = tracker.report(detail=False).windows
    assert (windows["100000"].rounds, windows["100000"].exact) == (100_000, True)
    assert (windows["120000"].rounds, windows["120000"].exact) == (119_500, False)
    expected = max((served - column)[-119_500:].sum() for column in table.values())
    assert windows["120000"].static.regret == pytest.approx(expected)


def test_event_time_never_moves_backwards():
    tracker = RegretTracker(windows="1h")
    tracker.update(1, {"a": 0}, time="2024-01-01T12:00")
    tracker.update(1, {"a": 0}, time="2024-01-01T09:00")
    report = tracker.report()
    assert report.windows["1h"].rounds == 2
    assert report.time == report.windows["1h"].interval.end_time == 1_704_110_400


def test_a_missing_or_ambiguous_time_is_an_error_only_where_it_is_used():
    by_rounds, by_time = RegretTracker(), RegretTracker(windows=("1h",))
    for time, message in [(None, "needs each round's time"), ("01/02/2024", "ambiguous")]:
        by_rounds.update(1, {"a": 0}, time=time)
        by_rounds.update_many([1], {"a": [0]}, time=[time])
        with pytest.raises(ValueError, match=message):
            by_time.update(1, {"a": 0}, time=time)
        with pytest.raises(ValueError, match=message):
            by_time.update_many([1], {"a": [0]}, time=[time])
    assert (by_rounds.report().rounds, by_rounds.report().time) == (4, None)


def test_windows_are_named_as_given():
    windows = (1000, "1000", "all", np.int64(5), "1h", dt.timedelta(minutes=2))
    assert list(RegretTracker(windows).report().windows) == ["all", "1000", "5", "1h", "120s"]
    assert list(RegretTracker(()).report().windows) == ["all"]


@pytest.mark.parametrize(
    ("window", "message"),
    [
        (0, "longer than 0"),
        ("0s", "longer than '0s'"),
        (1.5, "whole number of rounds"),
        (True, "whole number of rounds"),
        ("soon", "not a span of time"),
    ],
)
def test_a_bad_window_is_refused(window, message):
    with pytest.raises(ValueError, match=message):
        RegretTracker(windows=(window,))


@pytest.mark.parametrize("wrong", [0, 500])
@pytest.mark.parametrize("logged", [False, True])
def test_one_far_future_time_does_not_stop_the_clock(wrong, logged):
    def report(times):
        tracker = (OffPolicyTracker if logged else RegretTracker)(windows=("2m",))
        for t, time in enumerate(times):
            tracker.update(*[t % 3, 0.5][: 1 + logged], {"a": t % 2}, time=time)
        return tracker.report()

    clean, glitched = report(range(1000)), report(4e9 if t == wrong else t for t in range(1000))
    assert (glitched.time, glitched.windows["2m"]) == (999, clean.windows["2m"])
    assert (
        glitched.timelines["2m"].weights.rounds.tolist()[-8:]
        == (clean.timelines["2m"].weights.rounds.tolist()[-8:])
    )
