import pickle

import pytest

from streamregret import ClickJoin


def show(log, id, time):
    log.impression(id, time, 0.5, {"c": 1.0})


def test_early_late_repeated_and_orphaned_clicks_across_a_pickle():
    log = ClickJoin(wait=60, grace=10)
    log.click("early", 1)
    for id in "early", "twice", "late", "none", "none":
        show(log, id, 0)
    log = pickle.loads(pickle.dumps(log))
    for id, time in ("twice", 5), ("twice", 6), ("nobody", 7), ("late", 65):
        log.click(id, time)
    log.finish()
    report = log.report()
    assert (report.rounds, report.windows["all"].estimates["c"].served) == (4, 0.5)
    assert [report.counts[what] for what in ("duplicate", "late", "orphaned")] == [2, 1, 1]


def test_clicked_impressions_wait_as_long_as_the_others():
    log = ClickJoin(wait=100)
    for second in range(301):
        show(log, second, second)
        if second % 10 == 0:
            log.click(second, second)
    report = log.report()
    assert (report.rounds, report.counts["rewarded"], report.counts["waiting"]) == (200, 20, 101)


def test_bad_events_are_refused_as_they_arrive():
    log = ClickJoin()
    with pytest.raises(ValueError, match="no propensity was logged"):
        log.impression("a", 0, None, {"c": 1})
    with pytest.raises(ValueError, match="needs its time"):
        log.click("a", None)
    with pytest.raises(ValueError, match="reward must be a finite number"):
        log.click("a", 0, "yes")
    assert log.report().counts["waiting"] == 0


def test_past_max_pending_the_newest_are_dropped_and_a_share_is_still_scored():
    log = ClickJoin(wait=120, max_pending=100)
    for t in range(1200):
        show(log, t, t)
        if t == 110:
            log.click(0, t), log.click(105, t)
    log.finish()
    report = log.report()
    assert report.windows["all"].loss == -1
    assert report.rounds == 1200 - report.counts["evicted"] > 950
