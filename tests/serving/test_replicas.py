"""Replicas and their trainer, on a broker."""

import contextlib
import random
import signal
import threading

import pytest

import streamregret as sr
from benchmarks.broker import Noida, new_name
from benchmarks.replicas import ask
from benchmarks.servers import wait_for
from benchmarks.services import service, trainer
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import load_job
from streamregret.runtime.runner import Runner
from tests.serving.test_replica import ARMS, likeliest, teach


@contextlib.contextmanager
def training(log, checkpoint):
    settings = {"learner": "contextual-bandit", "checkpoint": checkpoint, "checkpoint_every": 0.1}
    runner = Runner(load_job(None, {"source": log, **settings}))
    (thread := threading.Thread(target=runner.run)).start()
    try:
        yield runner
    finally:
        runner.stop()
        thread.join()


@pytest.fixture
def topics(broker):
    return {"log": broker.url(broker.topic(2)), "checkpoint": broker.url(new_name())}


def test_replicas_share_what_is_learnt_and_draw_apart(replica, topics):
    one, other = replica(**topics), replica(**topics)
    one.register({"fedora": {"kind": "hat"}, "brolly": {"kind": "umbrella"}})
    with training(**topics):
        teach(one)
        wait_for(lambda: other.version == one.version)
    assert likeliest(other, ARMS, {"weather": "rain"}) == "umbrella"
    assert set(other.decide(k=2).arms) == {"fedora", "brolly"}
    late = replica(**topics)
    assert late.version == one.version == 401
    draws = [[each.decide(range(100)) for _ in range(20)] for each in (one, other, late)]
    assert len({tuple(decision.arm for decision in each) for each in draws}) == 3
    assert len({decision.id for each in draws for decision in each}) == 60


def test_a_replica_grows_stale_while_the_trainer_is_away(replica, topics):
    served = replica(**topics)
    assert served.staleness == 0
    served.reward(served.decide(ARMS).id, 1)
    wait_for(lambda: served.staleness > 0.5)
    with training(**topics):
        wait_for(lambda: served.staleness == 0 and served.version == 2)


def test_a_replica_refuses_another_jobs_snapshot(replica, topics):
    with training(**topics):
        teach(replica(**topics), 2)
    with pytest.raises(JobError, match="`learner` was contextual-bandit and is now bandit"):
        replica(**topics, learner="bandit")


def test_decisions_go_on_while_the_broker_is_away(stack, replica, client, tmp_path, monkeypatch):
    monkeypatch.setattr("streamregret.serving.operations.CONFIRM_SECONDS", 0.5)
    own = stack.enter_context(contextlib.closing(Noida(tmp_path)))
    topics = {"log": own.url(own.topic()), "checkpoint": own.url(new_name())}
    http = client(replica(**topics, serving={"backlog_bytes": 20_000}))
    own.server.process.send_signal(signal.SIGSTOP)
    first = http.post("/decide", arms=ARMS)[1]["id"]
    status, refusal = http.post("/reward", id=first, reward=1)
    assert status == 503 and "send it again" in refusal["error"]
    assert {http.post("/decide", arms=ARMS)[0] for _ in range(300)} == {200}
    assert 19_000 < http.metric("replica_backlog_bytes") <= 20_000
    unlogged = http.metric("replica_unlogged_total")
    assert unlogged > 100
    assert http.metric("replica_backlog_seconds") > 0.5 and http.send("GET", "/healthz")[0] == 200
    own.server.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not http.metric("replica_backlog_bytes"))
    assert http.post("/reward", id=first, reward=1)[0] == 202
    with training(**topics) as runner:
        wait_for(lambda: runner.status().read == 303 - unlogged)
        wait_for(lambda: runner.status().outcomes == {"joined": 1, "duplicate": 1})


def test_kills_lose_no_acknowledged_reward_and_count_none_twice(stack, topics, tmp_path):
    topics["checkpoint"] = tmp_path / "state"  # After an abort, noida-db hides committed records.
    flags = "--learner", "bandit", "--checkpoint", topics["checkpoint"], "--checkpoint-every", 0.1
    learner = stack.enter_context(trainer(topics["log"], *flags))
    replicas = [stack.enter_context(service("--log", topics["log"], *flags)) for _ in range(2)]
    victims, rewards = {100: replicas[0], 300: learner}, {}
    for n in range(400):
        if n in victims:  # In the middle of some request.
            threading.Timer(random.random() / 50, victims[n].kill).start()
        id = ask(replicas, "/decide", arms=ARMS)["id"]
        for _ in range(1 + n % 2):
            ask(replicas, "/reward", id=id, reward=rewards.setdefault(id, n % 3))
    learner.process.wait()
    learner.start()
    wait_for(lambda: learner.metric("rounds_total") == 400)
    learner.stop()
    report = sr.load(topics["checkpoint"]).reports["default"]
    assert (report.rounds, report.windows["all"].loss) == (400, -sum(rewards.values()))
