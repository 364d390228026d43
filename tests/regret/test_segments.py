import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streamregret as sr
from streamregret.regret.reporting import Reporter

SETTINGS = {"windows": (50, "1m"), "switches": 2, "alert": sr.Alert(margin=0.1, budget=5000)}
NAMES = ["mobile", "desktop", None, 7]


def rounds(count, seed=0):
    """What is served is far worse on mobile alone. Six candidates join late."""
    rng = np.random.default_rng(seed)
    for t in range(count):
        segment = NAMES[rng.integers(len(NAMES))]
        losses = dict(zip("abcdefgh" if t > 300 else "ab", rng.random(8).tolist(), strict=False))
        yield float(rng.random()) * (9 if segment == "mobile" else 0.5), losses, t, segment


def fed(given, segmented=True, tracker=None):
    tracker = tracker or sr.RegretTracker(**SETTINGS)
    for served, losses, time, segment in given:
        tracker.update(served, losses, time, segment=segment if segmented else None)
    return tracker


def only(given, name):
    return [each for each in given if each[-1] == name]


def test_a_segment_is_what_a_tracker_of_its_rounds_gives_and_the_whole_is_unchanged():
    given = [*rounds(3000)]
    report = fed(given).report()
    assert report.segments == {
        name: fed(only(given, name), False).report() for name in NAMES if name is not None
    }
    assert [report.segments[n].headline.state for n in ("mobile", "desktop")] == ["losing", "ok"]
    report.segments.clear()
    assert report == fed(given, False).report()


def test_a_candidate_of_other_segments_is_listed_with_no_rounds_and_never_named():
    given = [(1, {"a": 1, "b": 2}, 0, "desktop"), (1, {"c": 3}, 1, "mobile")]
    report = fed(given).report().segments["mobile"]
    assert [report.windows["all"].candidates.pop(name).rounds for name in "ab"] == [0, 0]
    assert report == fed(given[1:], False).report()


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_a_batch_is_its_rounds(column):
    given = [(*each[:3], None if each[3] == 7 else each[3]) for each in rounds(900)]
    served, losses, times, segments = map(list, zip(*given, strict=True))
    tracker = sr.RegretTracker(**SETTINGS)
    tracker.update_many(served, pd.DataFrame(losses), times, segment=column(segments))
    last = [(1.0, {"a": 0.5}, 900, None)]
    assert fed(last, tracker=tracker).report() == fed(given + last).report()


def test_one_value_serves_for_a_batch_and_missing_ones_are_no_segment():
    tracker = sr.RegretTracker()
    tracker.update_many([1, 1], {"a": [0, 0]}, segment="tv")
    for segment in None, math.nan, np.float32("nan"), pd.NA, pd.NaT, np.int64(1), 1.0:
        tracker.update(1, {"a": 0}, segment=segment)
    report = tracker.report()
    assert {name: each.rounds for name, each in report.segments.items()} == {"tv": 2, 1: 2}
    assert report.rounds == 9 and "unsegmented" not in report.counts


def test_refusals_leave_no_trace():
    tracker = sr.RegretTracker()
    with pytest.raises(TypeError, match=r"a segment must be hashable, such as text, not \['a'\]"):
        tracker.update(1, {"a": 0}, segment=["a"])
    with pytest.raises(TypeError, match="a segment must be hashable"):
        tracker.update_many([1], {"a": [0]}, segment=[["a"]])
    with pytest.raises(ValueError, match="there are 2 rows, but 1 segments"):
        tracker.update_many([1, 1], {"a": [0, 0]}, segment=["tv"])
    with pytest.raises(ValueError, match="must be a number"):
        tracker.update(1, {"a": "low"}, segment="tv")
    tracker.update(1, {"a": 0})
    assert tracker.report().rounds == 1 and tracker.report().segments == {}


def test_rounds_past_the_cap_are_scored_and_counted_in_a_stream_and_in_a_total():
    full, other = sr.RegretTracker(), sr.RegretTracker()
    full.update_many(np.ones(1002), {"a": np.zeros(1002)}, segment=np.arange(1002))
    other.update_many([1, 1], {"a": [0, 0]}, segment=[0, "new"])
    report = full.report(detail=False)
    assert (report.rounds, len(report.segments), report.counts["unsegmented"]) == (1002, 1000, 2)
    total = (full.summary() + other.summary()).report(detail=False)
    assert (len(total.segments), total.counts["unsegmented"]) == (1000, 3)
    assert total.segments[0].rounds == 2


def test_segments_go_on_after_saving(tmp_path):
    given = [*rounds(800)]
    sr.save(fed(given[:20]), tmp_path / "tracker")
    middle = fed(given[20:400], tracker=sr.load(tmp_path / "tracker"))
    assert (
        fed(given[400:], tracker=pickle.loads(pickle.dumps(middle))).report() == fed(given).report()
    )


def test_segments_old_and_new_have_the_streams_part_of_a_budget():
    def alarm(tracker, segment):
        for t in range(1, 2000):
            tracker.update(1.0 + t % 3, {"a": t % 2 / 2}, t, segment=segment)
            report = tracker.report(detail=False)
            if report.segments.get(segment, report).alert.state == "losing":
                return t

    whole, alone, unshared = (sr.RegretTracker(alert=sr.Alert(budget="1d")) for _ in range(3))
    with pytest.raises(ValueError, match="finite"):
        whole.update(math.nan, {}, segment="old")
    for tracker in whole, alone:
        tracker._share_budget(1e-4)
    assert alarm(whole, "old") == alarm(whole, "new") == alarm(alone, None)
    assert alarm(whole, "newer") > alarm(unshared, None)


def test_a_total_merges_each_segment_across_streams():
    streams = [[*rounds(700, seed)] for seed in range(3)]
    east, west, north = (fed(each).summary() for each in streams)
    total = pickle.loads(pickle.dumps(east + west + north)).report()
    mobile = [fed(only(each, "mobile"), False).summary() for each in streams]
    assert total.segments["mobile"] == (mobile[0] + mobile[1] + mobile[2]).report()
    assert total.segments.keys() == {"mobile", "desktop", 7}


def test_a_standing_reads_no_segment(monkeypatch):
    tracker = fed(rounds(100))
    summary = tracker.summary()
    monkeypatch.delattr(Reporter, "segments")
    summary._segments["mobile"] = (each for each in "neither read nor copied")
    assert tracker.standing().rounds == summary.standing().rounds == 100


def test_an_allocator_and_an_optimizer_take_segments():
    one, many, losses = sr.Allocator(), sr.Allocator(), np.random.default_rng(0).random((40, 2))
    served = [one.update(row, segment=t % 2) for t, row in enumerate(losses)]
    many.update_many(losses, segment=np.arange(40) % 2)
    assert one.report() == many.report()
    assert one.report().segments[1].windows["all"].loss == pytest.approx(sum(served[1::2]))
    optimizer = sr.OnlineOptimizer(sr.convex.GradientDescent(), 2)
    optimizer.update([1, 0], 3.0, segment="tv")
    assert optimizer.report().segments["tv"].windows["all"].loss == 3
