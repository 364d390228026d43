import numpy as np
import pytest

import streamregret as sr
from streamregret.offpolicy import controls


def log(count):
    """The new item is clicked more on mobile alone."""
    rng = np.random.default_rng(0)
    new, mobile = rng.random((2, count)) < 0.5
    clicks = rng.random(count) < np.where(new & mobile, 0.6, 0.1)
    return 1.0 * clicks, np.full(count, 0.5), 1.0 * new, np.where(mobile, "mobile", "desktop")


@pytest.mark.parametrize("doubly_robust", [False, True])
def test_a_segment_has_its_own_estimates_however_it_is_fed(doubly_robust):
    many, one, lists, alone = (sr.OffPolicyTracker(doubly_robust=doubly_robust) for _ in range(4))
    clicks, propensities, chances, segments = columns = log(2500)
    many.update_many(clicks, propensities, {"new": chances}, segment=segments)
    for click, propensity, chance, segment in zip(*columns, strict=True):
        one.update(click, propensity, {"new": chance}, segment=segment)
        lists.update_list([click], [propensity], {"new": [chance]}, segment=segment)
        if segment == "mobile":
            alone.update(click, propensity, {"new": chance})
    expected = alone.report()
    del expected.counts["duplicate"]
    assert many.report() == one.report() == lists.report()
    assert many.report().segments["mobile"] == expected
    assert expected.alert.state == "losing" != many.report().segments["desktop"].alert.state


def test_segments_follow_new_settings():
    tracker = sr.OffPolicyTracker()
    tracker.update(1, 0.5, {"new": 1}, segment="old")
    controls.configure(tracker, (5,), 1, None)
    for segment in "old", "new":
        tracker.update(1, 0.5, {"new": 1}, segment=segment)
    assert [each.windows["5"].rounds for each in tracker.report().segments.values()] == [1, 1]


def test_a_failed_audit_holds_for_every_segment():
    tracker, (clicks, propensities, chances, _) = sr.OffPolicyTracker(), log(3000)
    tracker.update_many(clicks[:50], propensities[:50], {"new": chances[:50]}, segment="sound")
    tracker.update_many(clicks, propensities / 3, {"new": chances})
    for report in tracker.report(), tracker.summary().report():
        sound = report.segments["sound"]
        assert (sound.headline.state, sound.alert.reason) == ("audit_failed", report.alert.reason)
        assert sound.windows["all"].estimates["new"].ips is None


def test_an_impression_keeps_its_segment_while_it_waits(tmp_path):
    join = sr.ClickJoin()
    join.impression("a", 0, 0.5, {"new": 1}, segment=np.str_("mobile"))
    join.impression("b", 1, 0.5, {"new": 1}, segment="desktop")
    sr.save(join, tmp_path / "join")
    join = sr.load(tmp_path / "join")
    join.click("a", 5)
    join.finish()
    losses = {name: each.windows["all"].loss for name, each in join.report().segments.items()}
    assert losses == {"mobile": -1, "desktop": 0}


def test_a_policys_reward_takes_a_segment():
    policy, contextual = sr.AdaptiveBandit(seed=0), sr.AdaptiveContextualBandit(seed=0)
    for _ in range(20):
        policy.reward(policy.decide(["a", "c"]).id, 1, segment="one")
        decision = policy.decide(["a", "b", "c"], k=2)
        policy.reward(decision.id, dict.fromkeys(decision.arms, 1), segment="list")
        policy.update(policy.pull(["a", "b"]), 0, segment="pull")
        contextual.update(contextual.pull(["a", "b"], {"x": 1}), {"x": 1}, 1, segment="tv")
    segments = policy.report().segments | contextual.report().segments
    losses = {name: each.windows["all"].loss for name, each in segments.items()}
    assert losses == {"one": -20, "list": -40, "pull": 0, "tv": -20}
