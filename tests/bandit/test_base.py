"""What holds for every policy."""

import collections
import copy
import functools
import json
import math
import multiprocessing
import pickle
import random
import threading

import numpy as np
import pytest
from river import bandit, linear_model

import streamregret as sr
from streamregret.bandit import controls
from streamregret.bandit.base import MAX_PULLS

ARMS = ["a", "b", "c"]
RATES = {"a": 0.1, "b": 0.7, "c": 0.2}
USER = {"age": 30.0}


def with_model(**settings):
    return sr.AdaptiveContextualBandit(linear_model.LinearRegression(), **settings)


@pytest.fixture(params=[sr.AdaptiveBandit, sr.Exp3S, sr.AdaptiveContextualBandit, with_model])
def make(request):
    return functools.partial(request.param, seed=1)


def update(policy, arm, reward, **keywords):
    contextual = isinstance(policy, bandit.base.ContextualPolicy)
    policy.update(arm, *[None] * contextual, reward, **keywords)


def play(policy, rounds, rates=RATES, seed=0, pay=float):
    luck, decisions = random.Random(seed), []
    for _ in range(rounds):
        decisions.append(decision := policy.decide(list(rates)))
        policy.reward(decision.id, pay(luck.random() < rates[decision.arm]))
    return decisions


def test_learns_the_best_arm_and_reports_it(make):
    play(policy := make(), 1500)
    report = policy.report()
    assert policy.ranking[0] == report.windows["all"].static.candidate == "b"
    assert report.rounds == 1500
    assert report.weights == policy.probabilities(ARMS)
    assert json.loads(json.dumps(report.to_dict()))["counts"]["pending"] == 0


def test_regret_is_the_importance_weighted_one(make):
    policy, earned, served = make(), collections.Counter(), 0
    for t in range(300):
        decision, reward = policy.decide(ARMS), float(t % 3 == 0)
        policy.reward(decision.id, reward)
        earned[decision.arm] += reward / decision.propensity
        served += reward
    regret = policy.report().windows["all"].static.regret
    assert regret == pytest.approx(max(earned.values()) - served)


def test_only_offered_arms_are_drawn_as_often_as_their_propensities_say(make):
    play(policy := make(), 12, {1: 0.5, 2: 0.5, 3: 1.0})
    chances = policy.probabilities([1, 2])
    decisions = [policy.decide([1, 2]) for _ in range(2000)]
    assert sum(chances.values()) == pytest.approx(1)
    assert all(decision.propensity == chances[decision.arm] for decision in decisions)
    assert np.mean([d.arm == 1 for d in decisions]) == pytest.approx(chances[1], abs=0.04)


def test_a_reward_after_its_arm_has_left_uses_the_logged_propensity(make):
    policy = make()
    late = policy.decide(["x", "y", "z", "w"])
    play(policy, 50)
    policy.reward(late.id, 1.0)
    assert policy.report().windows["all"].estimates[late.arm].ips == 4


def test_rewards_out_of_order_twice_or_never(make):
    policy = make(max_pending=10)
    ids = [policy.decide(ARMS).id for _ in range(25)]
    policy.forget(ids[-1])
    for id in ids[::-1] * 2:
        policy.reward(id, 1.0)
    report = policy.report()
    assert report.rounds == 9
    assert [report.counts[name] for name in ("expired", "unknown", "pending")] == [15, 41, 0]


def test_update_finds_its_pull_among_strays_and_later_pulls(make):
    policy = make()
    for _ in range(MAX_PULLS + 5):
        policy.pull(ARMS)
    arm = policy.pull(["x", "y"])
    policy.pull(ARMS)
    update(policy, arm, 1.0)
    report = policy.report()
    assert report.windows["all"].estimates[arm].ips == 2
    assert report.counts["expired"] == 7


def test_a_reward_without_a_pull_teaches_but_is_left_out_of_the_regret(make):
    policy = make()
    policy.decide(["a", "b"])
    update(policy, "never offered", 0.0)
    for _ in range(50):
        update(policy, "a", 0.0)
        update(policy, "b", 1.0)
    report = policy.report()
    assert (report.rounds, report.counts["unmatched"]) == (0, 101)
    assert policy.probabilities(["a", "b"])["b"] > 0.6


@pytest.mark.parametrize("through", ["pickle", "checkpoint"])
def test_saving_and_loading_changes_nothing(make, through, tmp_path):
    straight, resumed = make(), make()
    for policy in (straight, resumed):
        play(policy, 100)
        waiting = policy.decide(ARMS, USER, k=2)
    if through == "pickle":
        resumed = pickle.loads(pickle.dumps(resumed))
    else:
        sr.save(resumed, tmp_path / "policy")
        resumed = sr.load(tmp_path / "policy")
    for policy in (straight, resumed):
        policy.reward(waiting.id, {waiting.arms[1]: 1.0})
    assert play(resumed, 100) == play(straight, 100)
    assert resumed.report().to_dict() == straight.report().to_dict()


def test_looking_changes_no_later_draw_and_an_extra_decision_no_probability(make):
    plain, watched = make(), make()
    for seed in range(3):
        assert play(plain, 30, seed=seed) == play(watched, 30, seed=seed)
        watched.probabilities(["z", "a"], USER), watched.report()
    watched.decide(["z", "a"], USER)
    assert watched.probabilities(ARMS) == plain.probabilities(ARMS)


@pytest.mark.parametrize("make", [sr.AdaptiveBandit, sr.Exp3S, sr.AdaptiveContextualBandit])
@pytest.mark.parametrize("pay", [lambda y: y * 1e-6, lambda y: y * 1e9, lambda y: y + 1e6])
def test_units_and_order_do_not_matter(make, pay):
    rates, plain, scaled = {"a": 0.4, "b": 0.5, "c": 0.5}, make(seed=1), make(seed=1)
    play(plain, 200, rates)
    play(scaled, 200, rates, pay=pay)
    assert scaled.probabilities(ARMS[::-1]) == pytest.approx(plain.probabilities(ARMS), rel=1e-4)


@pytest.mark.parametrize("absurd", [1e12, -1e12])
def test_one_absurd_reward_does_no_lasting_harm(make, absurd):
    play(policy := make(), 1500)
    before = policy.probabilities(ARMS)["b"]
    policy.reward(policy.decide(["a" if absurd > 0 else "b"]).id, absurd)
    play(policy, 300)
    assert policy.probabilities(ARMS)["b"] > before - 0.1


@pytest.mark.parametrize("make", [sr.AdaptiveBandit, sr.Exp3S, sr.AdaptiveContextualBandit])
@pytest.mark.parametrize("absurd", [1e12, -1e12])
def test_nor_does_an_absurd_first_reward(make, absurd):
    policy = make(seed=1)
    policy.reward(policy.decide(["a" if absurd > 0 else "b"]).id, absurd)
    play(policy, 500)
    assert policy.probabilities(ARMS)["b"] > 0.6


def test_an_arm_that_joins_late_wins_and_its_regret_counts_from_then(make):
    play(policy := make(), 1000, {"a": 0.1, "b": 0.3})
    play(policy, 1500, {"a": 0.1, "b": 0.3, "new": 0.9})
    assert policy.ranking[0] == "new"
    assert policy.report().windows["all"].candidates["new"].rounds == 1500


@pytest.mark.parametrize(
    "make",
    [
        functools.partial(sr.AdaptiveBandit, max_arms=100),
        functools.partial(sr.Exp3S, max_arms=100),
        functools.partial(sr.AdaptiveContextualBandit, max_weights=100),
    ],
)
def test_departed_arms_are_forgotten(make):
    policy, sizes = make(seed=1, windows=(10,)), []
    for t in range(10_000):
        decision = policy.decide(["stays", t, t + 1])
        policy.reward(decision.id, decision.arm == "stays")
        if t % 5000 == 4999:
            sizes.append(len(pickle.dumps(policy)))
    report = policy.report()
    assert sizes[1] < 1.3 * sizes[0]
    assert set(report.weights) == {"stays", 9999, 10_000}
    assert 0 not in report.windows["all"].candidates
    assert policy.ranking[0] == "stays"


def test_a_list_is_one_round_however_its_rewards_come(make):
    whole, piecemeal = make(), make()
    for t in range(30):
        decision = whole.decide(ARMS, k=2, id=f"r{t}")
        assert piecemeal.decide(ARMS, k=2, id=f"r{t}") == decision
        whole.reward(decision.id, dict.fromkeys({"b"} & {*decision.arms}, 1.0))
        for arm in decision.arms[1:] + decision.arms[::-1]:
            update(piecemeal, arm, arm == "b", id=decision.id)
    assert piecemeal.report().windows == whole.report().windows
    assert (piecemeal.report().rounds, piecemeal.report().counts["unknown"]) == (30, 30)
    assert sum(whole.probabilities(ARMS, k=2).values()) == pytest.approx(2)


def test_a_click_on_an_arm_that_was_not_shown_is_counted_and_the_round_scored(make):
    policy = make()
    single, pair = policy.decide(ARMS), policy.decide(ARMS, k=2)
    update(policy, "z", 1.0, id=single.id)
    policy.reward(single.id, {single.arm: 1.0})
    policy.reward(pair.id, {"y": 1.0, pair.arms[1]: 1.0, "z": 1.0})
    report = policy.report()
    assert (report.rounds, report.windows["all"].loss, report.counts["not_shown"]) == (2, -2, 3)


def test_a_list_that_earned_nothing_may_be_given_0(make):
    policy = make()
    policy.reward(policy.decide(ARMS, k=2).id, 0)
    assert policy.report().rounds == 1


def test_a_whole_number_is_one_arm_however_it_is_written():
    play(policy := sr.AdaptiveBandit(seed=1), 100, {0: 0.0, 1: 1.0})
    for offer in [False, True], [0.0, 1.0], ["0", "1"], np.arange(2):
        assert policy.probabilities([*offer, "new"])[offer[1]] > 0.5


def test_a_list_longer_than_the_offer_shows_it_all(make):
    assert sorted(make().decide(ARMS, k=5).arms) == ARMS
    assert make().decide(["a"], k=5)[1:] == (("a",), (1.0,))


@pytest.mark.parametrize("make", [sr.AdaptiveBandit, sr.AdaptiveContextualBandit])
def test_exploration_puts_a_floor_under_the_propensities(make):
    play(policy := make(seed=1, exploration=0.3), 1000)
    assert policy.probabilities(ARMS) == pytest.approx({"a": 0.1, "b": 0.8, "c": 0.1}, abs=0.01)
    assert min(policy.probabilities(ARMS, k=2).values()) >= 0.2


def test_own_ids_and_given_ones_do_not_clash(make):
    policy = make()
    assert [policy.decide(ARMS, id=id).id for id in (2, None, None)] == [2, 1, 3]


def test_with_many_rewards_a_missing_verdict_is_put_down_to_little_exploration():
    policy = sr.AdaptiveBandit(seed=1)
    play(policy, 2000)
    report = policy.report()
    assert f"shown too seldom for {report.counts['rewarded']:,} rewards" in report.alert.reason


def test_it_is_a_river_policy(make):
    policy, luck = make(), random.Random(0)
    shown = luck.choices(ARMS, k=900)
    log = [(ARMS, {}, arm, arm == "b") for arm in shown]
    total, used = bandit.evaluate_offline(policy, log)
    assert 240 < used == policy.report().rounds
    assert total.get() > used / 2
    assert policy.clone().report().rounds == 0
    assert list(make(windows=()).clone().report().windows) == ["all"]
    assert play(policy.clone(), 20) == play(make(), 20)
    assert "seed=1" in repr(policy)


def test_a_report_from_another_thread_changes_no_decision():
    policy, done = sr.AdaptiveBandit(seed=1), threading.Event()

    def scrape():
        while not done.wait(0.001):
            policy.report(detail=False)

    (thread := threading.Thread(target=scrape)).start()
    decisions = play(policy, 5000)
    done.set()
    thread.join()
    assert decisions == play(sr.AdaptiveBandit(seed=1), 5000)


def through_a_file(policy, path):
    sr.save(policy, path / "policy")
    return sr.load(path / "policy")


def through_pickle(policy, path):
    return pickle.loads(pickle.dumps(policy))


def twenty(policy):
    return [policy.decide(range(100)) for _ in range(20)]


def assert_independent(first, second):
    assert not {d.id for d in first} & {d.id for d in second}
    assert sum(a.arm == b.arm for a, b in zip(first, second, strict=True)) < 10


@pytest.mark.parametrize("copied", [through_a_file, through_pickle, lambda p, _: copy.deepcopy(p)])
def test_copies_draw_alike_only_with_a_seed_and_until_they_are_reseeded(make, copied, tmp_path):
    unseeded, seeded = make(seed=None), make()
    first, second = (twenty(copied(unseeded, tmp_path)) for _ in range(2))
    assert_independent(first, second)
    assert_independent(first, twenty(unseeded))

    twin, replica = copied(seeded, tmp_path), copied(seeded, tmp_path)
    replica.reseed()
    decisions = twenty(seeded)
    assert twenty(twin) == decisions
    assert_independent(twenty(replica), decisions)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_the_two_processes_of_a_fork_draw_alike_only_with_a_seed():
    policies = sr.AdaptiveBandit(), sr.AdaptiveBandit(seed=1)
    context = multiprocessing.get_context("fork")
    here, there = context.Pipe()
    (child := context.Process(target=lambda: there.send([*map(twenty, policies)]))).start()
    assert here.poll(60)
    unseeded, seeded = here.recv()
    child.join()
    assert_independent(unseeded, twenty(policies[0]))
    assert seeded == twenty(policies[1])


@pytest.mark.parametrize("k", [1, 3])
def test_a_large_offers_propensities_are_its_frequencies_and_its_probabilities(k):
    policy, luck, rounds = sr.AdaptiveContextualBandit(seed=1), random.Random(0), 15_000
    policy.register({arm: {"x": luck.random()} for arm in range(200)})
    for _ in range(15):
        decision = policy.decide(None, USER, k)
        policy.reward(decision.id, {arm: luck.random() < 0.3 for arm in decision.arms})
    counts, stated = np.zeros((2, 200, k))
    for _ in range(rounds):
        _, arms, propensities = policy.decide(None, USER, k)
        counts[arms, range(k)] += 1
        stated[arms, range(k)] = propensities
    assert (abs(counts - rounds * stated) < 5 * np.sqrt(rounds * stated) + 3).all()
    chances, everywhere = np.array([*policy.probabilities(None, USER, k).values()]), counts.all(1)
    assert everywhere.sum() > 5
    assert stated.sum(axis=1)[everywhere] == pytest.approx(chances[everywhere])


def test_logged_decisions_teach_and_are_left_out_of_the_regret(make):
    policy, luck = make(), random.Random(0)
    for _ in range(400):
        shown = luck.sample(ARMS, 2)
        rewards = [luck.random() < RATES[arm] for arm in shown]
        policy.learn_logged(shown, rewards, [1 / 3] * 2, offered=ARMS)
    report = policy.report()
    assert (report.rounds, report.counts["logged"]) == (0, 400)
    assert policy.probabilities(ARMS)["b"] > 0.6


@pytest.mark.parametrize("features", ["inline", "registered", "offered"])
def test_a_logged_items_features_carry_over_however_they_are_given(features):
    policy, luck = sr.AdaptiveContextualBandit(seed=1), random.Random(0)
    for t in range(300):
        items = {f"{t} {x}": {"x": x} for x in (-1.0, 1.0)}
        arm = luck.choice([*items])
        policy.register(items if features == "registered" else {})
        shown = {arm: items[arm]} if features == "inline" else [arm]
        offered = items if features == "offered" else None
        policy.learn_logged(shown, [items[arm]["x"] > 0], [0.5], offered=offered, position=2)
    assert policy.probabilities({"p": {"x": -1.0}, "q": {"x": 1.0}})["q"] > 0.9


def test_warming_takes_what_was_learnt_and_nothing_else(make):
    play(teacher := make(seed=2), 500)
    teacher.decide(ARMS)
    pupil, cold, learnt = make(), make(), teacher.probabilities(ARMS)
    pupil.warm_from(teacher)
    assert pupil.probabilities(ARMS) == learnt
    assert (pupil.report().rounds, pupil.report().counts["pending"]) == (0, 0)
    assert pupil._sampler.counter == cold._sampler.counter
    play(pupil, 300, {"a": 1.0, "b": 0.0, "c": 0.0})
    assert pickle.loads(pickle.dumps(pupil)).probabilities(ARMS) == pupil.probabilities(ARMS)
    assert pupil.probabilities(ARMS) != teacher.probabilities(ARMS) == learnt


def test_a_warmed_policy_keeps_its_own_settings():
    for teacher, pupil in [
        (sr.AdaptiveBandit(seed=1), sr.AdaptiveBandit(exploration=1.0)),
        (sr.Exp3S(seed=1), sr.Exp3S(gamma=1.0)),
    ]:
        play(teacher, 300)
        pupil.warm_from(teacher)
        assert pupil.probabilities(ARMS) == pytest.approx(dict.fromkeys(ARMS, 1 / 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.pull([]), "offer 1 to 100,000 arms, not 0"),
        (lambda p: p.pull(range(100_001)), "offer 1 to 100,000 arms, not 100,001"),
        (lambda p: p.pull("abc"), "a list of ids, not 'abc'"),
        (lambda p: p.pull(iter(ARMS)), "the arms must be a list of ids"),
        (lambda p: p.pull([1, 2, "1"]), "the arm '1' is on offer twice"),
        (lambda p: p.pull([[1], [2]]), "an arm's id must be text or a number"),
        (lambda p: p.pull({"a": 0.5}), "features must be a mapping"),
        (lambda p: p.decide(ARMS, k=0), "k must be a whole number of at least 1, not 0"),
        (lambda p: p.decide(ARMS, id="one"), "'one' is already waiting"),
        (lambda p: p.reward("one", math.nan, time=1), "a reward must be a finite number"),
        (lambda p: p.reward("one", None, time=1), "a reward must be a finite number"),
        (lambda p: p.reward("list", 1, time=1), "a list's reward must be {arm: reward}"),
        (lambda p: p.reward("list", {"z": "x"}, time=1), "a reward must be a finite number"),
        (lambda p: p.reward("one", 1), "needs each round's time"),
        (lambda p: p.reward("list", {"z": 1}), "needs each round's time"),
        (lambda p: p.decide(), "no arms were offered, and no items are registered"),
        (lambda p: p.decide([{"price": 1}]), 'needs an "id"'),
        (lambda p: p.decide(["a", {"id": None}]), 'needs an "id"'),
        (lambda p: p.decide(range(3000), k=2001), "a list holds up to 2,000 arms, not 2,001"),
        (lambda p: p.learn_logged(["a"], 1, [0.5]), "one for each shown arm"),
        (lambda p: p.learn_logged(["a", "b"], [1, 0], [0.5, 0]), "a propensity must be above 0"),
        (lambda p: p.learn_logged(["a", "b"], [1, "x"], [1, 1]), "a reward must be a finite"),
        (lambda p: p.learn_logged(["a"], [1], [1], position=0), "a position is a whole number"),
        (lambda p: p.learn_logged(["a", "b"], [1, 0], [1, 1], offered=1), "only 1 were on offer"),
        (lambda p: p.warm_from(sr.Exp3S()), "only from its own kind of policy"),
        (lambda p: controls.configure(p, max_challengers=0), "max_challengers must be at least 1"),
        (lambda p: sr.AdaptiveBandit(max_pending=0), "max_pending must be at least 1"),
        (lambda p: sr.AdaptiveBandit(exploration=5), "exploration is a share from 0 to 1"),
        (lambda p: sr.AdaptiveBandit(max_arms=0), "must hold at least 1 entry"),
    ],
)
def test_a_refusal_says_why_and_loses_nothing(call, message):
    policy, untouched = (sr.AdaptiveBandit(seed=1, windows=("1h",)) for _ in range(2))
    for each in (policy, untouched):
        each.decide(ARMS, id="one"), each.decide(ARMS, k=2, id="list")
    with pytest.raises(ValueError, match=message):
        call(policy)
    for each in (policy, untouched):
        each.reward("one", 1, time=1), each.reward("list", {}, time=2)
    assert policy.decide(ARMS) == untouched.decide(ARMS)
    assert policy.report().to_dict() == untouched.report().to_dict()
