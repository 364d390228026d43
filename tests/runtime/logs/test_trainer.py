"""A policy, and `--learner logs`, over the service's own log."""

import json
import random

import pytest

import streamregret as sr
from streamregret.bandit import controls
from streamregret.bandit.catalogue import Catalogue
from streamregret.runtime.logs.records import ItemsRecord, RewardRecord, TickRecord, encode_record
from tests.runtime.logs.shops import GENRES, WAIT, decided, estimates, genre, rate

ITEMS = {str(item): {"genre": genre(item)} for item in range(6)}


def service(count, k=1, arms=None):
    """The lines that a replica logs, and each decision's draw, arms, propensities and clicks."""
    luck, replica, catalogue = random.Random(0), sr.AdaptiveContextualBandit(seed=5), Catalogue()
    catalogue.register(ITEMS)
    lines, decisions = [encode_record(ItemsRecord(0.0, ITEMS))], []
    for t in range(count):
        likes = luck.choice(GENRES)
        line, draw, *shown = decided(replica, f"r{t}", t, arms, {"likes": likes}, k, catalogue)
        clicks = [arm for arm in shown[0] if luck.random() < rate(likes, arm)]
        lines += [line, *(encode_record(RewardRecord(t + 0.5, f"r{t}", [c])) for c in clicks)]
        decisions.append((draw, *shown, clicks))
    return lines + [encode_record(TickRecord(count + t)) for t in range(30)], decisions


@pytest.mark.parametrize("k", [1, 3])
def test_the_trainer_settles_what_a_replica_drew(run, tmp_path, k):
    (lines, decisions), twin = service(200, k), sr.AdaptiveContextualBandit(seed=0)
    for draw, _, _, clicks in decisions:
        controls.settle(twin, draw, dict.fromkeys(clicks, 1.0), None)
    flags = *WAIT, "--checkpoint", tmp_path / "state"
    run(lines[:150], *flags, learner="contextual-bandit")
    window = run(lines, *flags, learner="contextual-bandit")["streams"]["default"]["windows"]["all"]
    assert window["rounds"] == 200
    assert window["static"]["regret"] == pytest.approx(twin.report().windows["all"].static.regret)
    trained, user = sr.load(tmp_path / "state").models["default"], {"likes": "rock"}
    assert trained.probabilities(ITEMS, user) == pytest.approx(twin.probabilities(ITEMS, user))


@pytest.mark.parametrize("learner", ["contextual-bandit", "logs"])
def test_a_bad_record_or_reward_is_rejected_and_the_rest_learnt(run, learner):
    lines, _ = service(30, k=2)
    good = json.loads(lines[1])
    changes = {"draw": 7, "propensities": [2, 2]}, {"arms": []}, {"arms": ["1", 1]}
    bad = [good | change | {"id": f"bad{n}"} for n, change in enumerate(changes)]
    bad += [good | {"id": "list"}, json.loads(encode_record(RewardRecord(0, "list", 1.0)))]
    found = run([lines[0], *bad, *lines[1:]], *WAIT, learner=learner)
    assert (found["events"]["rejected"], found["streams"]["default"]["rounds"]) == (4, 30)


def test_clicks_alone_stop_the_trainer_before_they_mislead_it(run):
    assert "--default-label 0" in run(service(200)[0], learner="contextual-bandit")


@pytest.mark.parametrize("arms", [None, [0, 1, 2, 3, 4, 5]])
def test_a_list_is_one_round_in_which_an_item_takes_the_first_position(run, arms):
    lines, decisions = service(300, 3, arms)
    found = run(lines, *WAIT)
    uniform = first = 0
    for _, shown, propensities, clicks in decisions:
        for at, (arm, propensity) in enumerate(zip(shown, propensities, strict=True)):
            uniform += (arm in clicks) / 6 / propensity
            first += (arm in clicks) * (1 if at else (str(arm) == "4") / propensity)
    assert found["streams"]["default"]["rounds"] == 300
    assert estimates(found)["uniform"]["ips"] == pytest.approx(uniform / 900)
    assert estimates(found)["item 4"]["ips"] == pytest.approx(first / 900)


def test_a_policy_is_replayed_on_lists_of_registered_items(run):
    found = estimates(run(service(1500, 2)[0], *WAIT, "--replay", "contextual-bandit"))
    assert found["contextual-bandit"]["self_normalised"] == pytest.approx(0.58, abs=0.08)


def test_a_request_may_name_registered_items_or_leave_out_its_arms(run, tmp_path):
    requests = [{"id": "a", "time": 1, "k": 9}, {"id": "b", "time": 2, "arms": [1, {"id": "x"}]}]
    flags = *WAIT, "--output", tmp_path / "out.jsonl"
    run([encode_record(ItemsRecord(0.0, ITEMS)), *requests], *flags, learner="contextual-bandit")
    whole, named = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert sorted(whole["arms"]) == [*ITEMS]
    assert named["arms"] in ([1], ["x"])
