import collections
import random

import pytest

import streamregret as sr


def run(policy, rounds, wait, heard=lambda t: True):
    """The rounds whose rewards were learnt from, when each comes so many rounds late."""
    waiting, learnt = collections.deque(), []
    for t in range(rounds):
        waiting.append((t, policy.decide(["a", "b"])))
        if len(waiting) > wait and heard((late := waiting.popleft())[0]):
            before = policy._n
            policy.reward(late[1].id, late[1].arm == "b")
            learnt += [late[0]] * (policy._n - before)
    return learnt


@pytest.mark.parametrize(("wait", "least"), [(999, 1.0), (1200, 0.45), (10_000, 0.02)])
def test_it_learns_from_a_share_however_long_the_wait(wait, least):
    policy = sr.AdaptiveBandit(seed=1, max_pending=1000)
    learnt = run(policy, wait + 10_000, wait)
    assert len(learnt) >= least * 10_000
    assert policy.report().counts["pending"] <= 1000
    assert policy.ranking[0] == "b"
    for period in 2, 3, 4:  # No part of periodic traffic is favoured.
        counts = collections.Counter(t % period for t in learnt)
        assert min(counts[phase] for phase in range(period)) > 0.75 * len(learnt) / period


def test_decisions_that_never_get_a_reward_do_not_crowd_out_those_that_do():
    luck, policy = random.Random(0), sr.AdaptiveBandit(seed=1, max_pending=1000)
    heard = {t for t in range(30_000) if luck.random() < 0.5}
    assert run(policy, 30_050, 50, heard.__contains__) == sorted(heard)
