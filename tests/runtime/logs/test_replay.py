import random

import pandas as pd
import pytest

import streamregret as sr
from tests.runtime.logs.shops import GENRES, WAIT, apart, estimates, genre, rate, rows

ARMS = [str(item) for item in range(6)]


def by_hand(log, wait):
    """Each round's estimate, and what the policy would truly have earned in it."""
    policy, terms, truths, heard = sr.AdaptiveContextualBandit(seed=0), [], [], 0
    for t, row in enumerate(log):
        for old in log[heard : (heard := max(t - wait, 0))]:
            shown = [old["item"]], [old["y"]], [old["propensity"]]
            policy.learn_logged(*shown, {"likes": old["likes"]}, offered=6)
        chances = policy.probabilities(ARMS, {"likes": row["likes"]})
        terms.append(row["y"] * chances[row["item"]] / row["propensity"])
        truths.append(sum(chance * rate(row["likes"], arm) for arm, chance in chances.items()))
    return sum(terms) / len(log), sum(truths) / len(log)


@pytest.mark.parametrize("wait", [0, 11])  # The clock believes a time once the next event agrees.
def test_a_policy_is_asked_before_it_hears_and_learns_when_the_wait_ends(run, wait):
    log = [row | {"arms": ARMS, "id": row["time"]} for row in rows(3000)]
    found = run(log, *WAIT * bool(wait), "--replay", "contextual-bandit")
    estimate, (naive, truth) = estimates(found)["contextual-bandit"], by_hand(log, wait)
    assert estimate["ips"] == pytest.approx(naive)
    assert estimate["ips"] == pytest.approx(truth, abs=0.08)
    alert = found["streams"]["default"]["alert"]
    assert (alert["audit"], alert["state"]) == ("passed", "losing")


def test_features_that_only_the_shown_item_has_do_not_give_it_away(run):
    """Were the policy told this row's feature, it would choose the shown item when that pays."""
    luck = random.Random(0)
    clicks = (int(luck.random() < 0.3) for _ in range(2500))
    log = [{"item": luck.choice(ARMS), "propensity": 1 / 6, "item.hot": y, "y": y} for y in clicks]
    found = run(log, "--replay", "contextual-bandit")
    assert estimates(found)["contextual-bandit"]["ips"] == pytest.approx(0.3, abs=0.08)
    assert found["streams"]["default"]["alert"]["audit"] == "passed"


def test_a_row_of_a_list_is_compared_with_the_policys_item_in_that_position(run):
    luck, log = random.Random(0), []
    for _ in range(4000):
        item = luck.randrange(4)
        log.append({"item": item, "propensity": 0.25, "position": luck.choice([1, 2]), "y": item})
    estimate = estimates(run(pd.DataFrame(log), "--replay", "bandit"))["bandit"]
    assert estimate["self_normalised"] == pytest.approx(2.5, abs=0.1)


def test_policies_come_beside_a_logs_own_challengers_and_survive_a_restart(run, tmp_path):
    log = apart([row | {"choice.new": "1", "item.genre": genre(row["item"])} for row in rows(1200)])
    flags = *WAIT, "--replay", "contextual-bandit", "--replay", "exp3s"
    run(log[:1300], *flags, "--checkpoint", tmp_path / "state")
    resumed = run(log, *flags, "--checkpoint", tmp_path / "state")
    assert resumed["streams"] == run(log, *flags)["streams"]
    assert sorted(estimates(resumed)) == ["contextual-bandit", "exp3s", "new"]


def test_from_python_a_policy_is_replayed_as_it_is_and_left_alone():
    trained = sr.AdaptiveContextualBandit(seed=1)
    for likes in GENRES * 20:
        for arm in ARMS:
            trained.learn_logged([arm], [rate(likes, arm)], [1 / 6], {"likes": likes})
    log, fresh = pd.DataFrame([*rows(100)]), sr.AdaptiveContextualBandit(seed=1)
    report = sr.run(log, learner="logs", replay={"trained": trained, "fresh": fresh}).total
    found = report.windows["all"].estimates
    assert found["trained"].self_normalised > found["fresh"].self_normalised
    assert "logged" not in fresh.report().counts
    assert "exp3s" in sr.run(log, learner="logs", replay="exp3s").total.windows["all"].estimates


def test_what_is_no_policy_is_refused(run):
    assert "takes a policy, and not 'hedge'" in run(rows(5), "--replay", "hedge")
