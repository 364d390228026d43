"""A replica with its own trainer, from Python."""

import json
import os
import random
import shutil
import threading

import numpy as np
import pytest
from river import linear_model, preprocessing

import streamregret as sr
from benchmarks.servers import wait_for
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import checkpoint_interval, load_job

ARMS = ["hat", "umbrella"]


def logged(state, kind):
    lines = (
        line for file in sorted(state.glob("log/*")) for line in file.read_bytes().splitlines()
    )
    return [record for record in map(json.loads, lines) if record["streamregret"] == kind]


def teach(replica, rounds=200, **context):
    for weather in ["rain", "sun"] * (rounds // 2):
        decision = replica.decide(ARMS, {"weather": weather, **context})
        replica.reward(decision.id, (decision.arm == "hat") == (weather == "sun"))
    wait_for(lambda: not replica.staleness)


def likeliest(replica, arms, context):
    shown = [replica.decide(arms, context).arm for _ in range(50)]
    best = max(set(shown), key=shown.count)
    assert shown.count(best) > 45
    return best


def test_it_learns_and_logs_each_decision_with_its_snapshot(replica, state):
    first = (served := replica()).decide(ARMS)
    assert (first.propensity, first.version) == (0.5, 0)
    teach(served)
    assert likeliest(served, ARMS, {"weather": "rain"}) == "umbrella"
    last, record = served.decide(ARMS, {"weather": "sun"}), logged(state, "decision")[-1]
    assert last.version >= 401 and record["version"] == last.version
    assert (record["arms"], record["propensities"]) == ([last.arm], [last.propensity])
    assert record["request"].items() >= {"arms": ARMS, "context": {"weather": "sun"}}.items()
    served.close()
    assert sr.load(state).reports["default"].rounds == 200


def test_a_logged_propensity_is_that_of_the_snapshot(replica, state):
    teach(served := replica(options={"exploration": 0.2}), 40)
    served.close()
    policy, decision = sr.load(state).models["default"], replica().decide(ARMS, {"weather": "sun"})
    chances = policy.probabilities(ARMS, {"weather": "sun"})
    assert 0.1 <= decision.propensity == chances[decision.arm] != 0.5


def test_waits_end_when_the_traffic_does_and_then_the_log_is_quiet(replica, state):
    served = replica(join={"window": 0.5, "default": 0})
    decisions = [served.decide([*ARMS, "cap"], k=2) for _ in range(10)]
    served.reward(decisions[0].id, [decisions[0].arms[0]])
    served.reward(decisions[0].id, {decisions[0].arms[1]: 2.0, decisions[0].arms[0]: 9.0})
    wait_for(lambda: served.version == 12)
    wait_for(lambda: sr.load(state).events.get("outcomes") == {"joined": 1, "defaulted": 9})
    wait_for(lambda: not served.staleness and not served._service.snapshot.needs_clock)
    result = sr.load(state)
    assert result.events["read"] == 12 and result.reports["default"].windows["all"].loss == -3


def test_items_can_be_offered_at_once_and_after_a_restart(replica, monkeypatch):
    monkeypatch.setattr("streamregret.serving.service.ITEMS_BYTES", 200)
    served = replica()
    served.register({n: {"genre": ["jazz", "rock"][n % 2]} for n in range(100)})
    for _ in range(200):
        decision = served.decide(random.sample(range(50), 4))
        served.reward(decision.id, decision.arm % 2)
    served.register({"gone": {}})
    served.register({"gone": None})
    served.close()
    again = replica()
    assert likeliest(again, [98, 99], None) == 99
    assert len(again.decide(k=1000).arms) == 100


def test_each_key_has_its_own_policy(replica, state):
    teach(served := replica(key="shop"), shop="oslo")
    assert likeliest(served, ARMS, {"weather": "sun", "shop": "oslo"}) == "hat"
    assert served.decide(ARMS, {"weather": "sun", "shop": "lima"}).propensity == 0.5
    with pytest.raises(ValueError, match="the context needs 'shop'"):
        served.decide(ARMS, {"weather": "sun"})


def test_a_request_that_is_sent_again_gets_the_same_answer(replica, state):
    served = replica()
    assert len({served.decide(range(50), id=7) for _ in range(5)}) == 1
    with pytest.raises(ValueError, match="'7' was used for another request"):
        served.decide(ARMS, id="7")
    assert len(logged(state, "decision")) == 1


def test_numpy_values_are_logged_as_plain_ones(replica, state):
    served = replica()
    decision = served.decide(np.arange(3), {"age": np.float32(2), "tastes": np.ones(2)})
    served.reward(decision.id, np.True_)
    served.close()
    assert logged(state, "decision")[0]["request"]["context"] == {"age": 2, "tastes": [1, 1]}
    assert sr.load(state).reports["default"].windows["all"].loss == -1


def test_threads_may_share_it(replica, state):
    served = replica()
    threads = [threading.Thread(target=teach, args=[served]) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    served.close()
    assert sr.load(state).events == {"read": 1600, "rejected": 0, "outcomes": {"joined": 800}}


def test_it_refuses_to_work_once_closed_or_forked(replica, monkeypatch):
    served = replica()
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="before a fork"):
        patch.setattr(os, "getpid", lambda: -1)
        served.decide(ARMS)
    served.close()
    with pytest.raises(RuntimeError, match="is closed"):
        served.reward("a", 1)


def test_its_last_checkpoint_has_all_that_it_acknowledged(replica, state, monkeypatch):
    monkeypatch.setattr("streamregret.serving.local_log.READ_BYTES", 1000)  # So the trainer lags.
    with replica() as served:
        for _ in range(100):
            served.reward(served.decide(ARMS).id, 1)
    assert sr.load(state).reports["default"].rounds == 100


def test_a_record_that_a_kill_cut_short_is_dropped(replica, state):
    teach(served := replica(), 10)
    served.close()
    with next(state.glob("log/*")).open("ab") as file:
        file.write(b'{"streamregret":"reward","ti')
    teach(served := replica(), 10)
    served.close()
    assert sr.load(state).events == {"read": 40, "rejected": 0, "outcomes": {"joined": 20}}


def test_segments_that_were_learnt_can_be_archived(replica, state, tmp_path, monkeypatch):
    monkeypatch.setattr("streamregret.serving.local_log.SEGMENT_BYTES", 2000)
    archive = tmp_path / "archive"
    archive.mkdir()
    for keep in slice(-1), slice(None):
        teach(served := replica(), 20)
        served.close()
        for segment in sorted(state.glob("log/*"))[keep]:
            shutil.move(segment, archive)
    teach(served := replica(), 20)
    served.close()
    assert sr.load(state).reports["default"].rounds == 60
    assert (
        sr.run(archive, learner="logs", join={"window": 60, "default": 0}).reports["default"].rounds
        == 40
    )


def test_a_log_that_lacks_what_the_checkpoint_counts_is_refused(replica, state):
    teach(served := replica(), 10)
    served.close()
    os.truncate(next(state.glob("log/*")), 500)
    with pytest.raises(JobError, match="put its segment back"):
        replica()


def test_it_goes_on_deciding_and_logging_if_its_trainer_fails(replica, state):
    served = replica()
    for n in range(100):
        decision = served.decide(ARMS)
        if n % 4 == 0:
            served.reward(decision.id, 1)
    assert "give --wait" in wait_for(lambda: served._service.status().problem)
    served.decide(ARMS)
    served.close()
    replica(join={"window": 0.5, "default": 0})
    wait_for(lambda: sr.load(state).reports["default"].rounds == 101)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"checkpoint": None}, "needs --checkpoint"),
        ({"checkpoint": "kafka://127.0.0.1:1/state"}, "give a directory"),
        ({"log": "log.jsonl"}, "--log is a topic"),
        ({"learner": "logs"}, "nothing to serve"),
        ({"learner": "blend", "delay": 3}, "--delay is not for a service"),
        ({"join": {"default": 0}}, "needs a join window"),
    ],
)
def test_unfit_settings_are_refused(replica, settings, message):
    with pytest.raises(JobError, match=message):
        replica(**settings)


def test_a_checkpoint_serves_one_process_and_one_job(replica):
    teach(first := replica(), 2)
    with pytest.raises(JobError, match="another service is using"):
        replica()
    first.close()
    with pytest.raises(JobError, match="`learner` was contextual-bandit and is now bandit"):
        replica(learner="bandit")


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def numbers(luck):
    y = luck.gauss(5, 1)
    return {"a": y + luck.gauss(0, 0.1), "b": luck.gauss(0, 1), "city": "Oslo"}, y


def truths(luck):
    a = luck.random()
    return {"a": a, "b": luck.random()}, a > 0.5


def classes(luck):
    a = luck.random()
    return {"a": a}, ["low", "middle", "high"][int(3 * a)]


def plain(luck):
    x, y = numbers(luck)
    return {"a": x["a"], "b": x["b"]}, y


def squared(prediction, y):
    return (prediction - y) ** 2


@pytest.mark.parametrize(
    ("settings", "events", "loss"),
    [
        ({"learner": "blend"}, numbers, squared),
        ({"learner": "blend", "interval": 0.9}, numbers, squared),
        ({"learner": "blend", "served": "a"}, numbers, squared),
        ({"learner": "adaptive"}, numbers, squared),
        ({"learner": "adagrad"}, numbers, squared),
        ({"learner": "blend", "loss": "brier"}, truths, squared),
        ({"model": linear, "challengers": {"twin": linear}, "metrics": ["MSE"]}, plain, squared),
        ({"model": logistic, "loss": "brier"}, truths, squared),
        ({"model": lambda: sr.ConformalRegressor(sr.AdaptiveRegressor())}, plain, squared),
    ],
)
def test_a_model_learns_and_what_was_served_is_scored(replica, state, settings, events, loss):
    served, luck, losses = replica(**settings), random.Random(0), []
    for _ in range(3):
        for x, y in (events(luck) for _ in range(100)):
            answer = served.predict(x)
            served.label(answer.id, y)
            losses.append(loss(answer.prediction, y))
        wait_for(lambda: not served.staleness)
    served.close()
    report = sr.load(state).reports["default"]
    assert report.rounds == 300 and report.windows["all"].loss == pytest.approx(sum(losses))
    assert "served" in settings or sum(losses[200:]) < 0.7 * sum(losses[:100])
    if "interval" in settings:
        assert answer.lower < answer.prediction < answer.upper
    if "metrics" in settings:
        assert report.metrics["MSE"] == pytest.approx(np.mean(losses))


def test_a_classifier_answers_with_each_class_that_it_has_met(replica):
    served, luck = replica(learner="adaptive", loss="log"), random.Random(0)
    for x, y in (classes(luck) for _ in range(300)):
        served.label(served.predict(x).id, y)
    wait_for(lambda: not served.staleness)
    chances = served.predict({"a": 0.99}).prediction
    assert chances.keys() == {"low", "middle", "high"} and chances["high"] > 0.7


def test_a_model_names_what_it_cannot_take(replica):
    served = replica(linear_model.LinearRegression())
    with pytest.raises(ValueError, match="the model raised"):
        served.predict({"a": "text"})
    with pytest.raises(ValueError, match="the label 'many' is not a number"):
        served.label("a", "many")
    with pytest.raises(ValueError, match="which predicts"):
        served.decide(ARMS)


def test_it_starts_from_a_warm_policy_and_a_file_of_items(replica, state, tmp_path):
    policy, items = sr.AdaptiveContextualBandit(seed=0), tmp_path / "items.csv"
    for n in range(600):
        policy.learn_logged({f"old-{n}": {"price": n % 30}}, [n % 30 < 10], [0.5])
    sr.save(policy, tmp_path / "warm")
    items.write_text("id,price\nhat,28\ncap,2\nscarf,25\n")
    for _ in range(2):
        served = replica(warm_start=tmp_path / "warm", items=items)
        assert likeliest(served, None, {}) == "cap"
        wait_for(lambda: not served.staleness)  # noqa: B023
        served.close()
    (served := replica(items=items)).register({"cap": None})
    wait_for(lambda: not served.staleness)
    served.close()
    assert set(replica(items=items).decide(k=3).arms) == {"hat", "scarf"}


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({}, 0.5),
        ({"join": {"window": "1s"}}, 0.5),
        ({"join": {"window": 8}}, 2),
        ({"join": {"window": "10m"}}, 5),
        ({"checkpoint_every": "1m"}, 60),
    ],
)
def test_snapshots_add_little_to_the_wait(settings, seconds):
    job = load_job(None, {"source": "-", **settings})
    assert checkpoint_interval(job, of_service=True) == seconds
    assert checkpoint_interval(job) == max(seconds, 5)


def test_its_trainer_does_not_keep_the_pace_of_other_runs(replica, monkeypatch):
    monkeypatch.setattr("streamregret.runtime.job.USUAL_INTERVAL", 3600)
    teach(served := replica(checkpoint_every=None))
    assert likeliest(served, ARMS, {"weather": "rain"}) == "umbrella"
