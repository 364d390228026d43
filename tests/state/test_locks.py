"""Copies that are made while another thread learns."""

import contextlib
import copy
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import streamregret as sr
from tests.state.format_1.examples import assert_equal
from tests.state.format_1.rounds import forecasts
from tests.state.format_1.saved import SAVED
from tests.state.format_1.scenarios import Scenario

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

DRAWING = ["ranker", "bandit", "contextual", "exp3s"]
"""Their predictions draw random numbers, so one that waits changes those that follow."""
NAMES = ["blend", "blend-river-models", "blend-of-learners", "monitor-alarm", "adaptive-text"]
NAMES += ["convex-averaged", "strongly-adaptive-regressor", "tracker", "logs"]
NAMES += ["allocator-Hedge", "optimizer-adagrad", *DRAWING]


def by_saving(subject, path):
    sr.save(subject, path)
    return sr.load(path)


def by_forking(subject, path):
    """The child saves what it has, from a new thread, which a lock left held would stop."""
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            ThreadPoolExecutor().submit(sr.save, subject, path).result()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    return sr.load(path)


COPIERS = {
    "pickle": lambda subject, path: pickle.loads(pickle.dumps(subject)),
    "deepcopy": lambda subject, path: copy.deepcopy(subject),
    "save": by_saving,
    "fork": by_forking,
}


@contextlib.contextmanager
def learning(scenario, subject):
    """Play rounds on another thread, which gives way often, so that copies catch it mid-round."""
    done, interval = threading.Event(), sys.getswitchinterval()

    def play():
        for t in itertools.takewhile(lambda _: not done.is_set(), itertools.count(4)):
            scenario.step(subject, t)
            time.sleep(0)

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(play)
        try:
            yield
        finally:
            done.set()
            sys.setswitchinterval(interval)
    playing.result()


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_is_the_object_as_it_was_between_two_calls(name, tmp_path):
    scenario = SAVED[name]
    subject, straight = scenario.make(), scenario.make()
    scenario.play(subject, range(1, 4))
    with learning(scenario, subject):
        copies = [(way, make(subject, tmp_path / "copy")) for way, make in [*COPIERS.items()] * 3]

    for way, twin in copies:
        played = twin.report().rounds
        scenario.play(straight, range(straight.report().rounds + 1, played + 1))
        found, expected = (each.report().to_dict() for each in (twin, straight))
        assert found["windows"] == expected["windows"], way
        further = range(played + 2, played + 7)  # The next round's prediction may be waiting.
        served = scenario.play(twin, further)
        assert twin.report().rounds == played + len(further), way
        if name not in DRAWING:
            assert_equal(served, scenario.play(copy.deepcopy(straight), further))


class Batches(Scenario):
    def step(self, model, t):
        xs, ys = zip(*map(forecasts, range(50)), strict=True)
        model.learn_many({name: [x[name] for x in xs] for name in "abc"}, list(ys))


@pytest.mark.parametrize("way", COPIERS)
def test_a_copy_holds_whole_batches(way, tmp_path):
    scenario, model = Batches(None), sr.BlendRegressor()
    scenario.step(model, 0)
    with learning(scenario, model):
        copies = [COPIERS[way](model, tmp_path / "copy") for _ in range(5)]
    assert {twin.report().rounds % 50 for twin in copies} == {0}


@pytest.mark.parametrize("way", COPIERS)
def test_a_copy_of_a_click_join_has_lost_no_impression(way, tmp_path):
    scenario = SAVED["click-join"]
    scenario.play(log := scenario.make(), range(1, 4))
    with learning(scenario, log):
        copies = [COPIERS[way](log, tmp_path / "copy") for _ in range(5)]
    for twin in copies:
        further = range(1, log.report().rounds + 40)  # Those that it has seen are repeats.
        scenario.play(twin, further)
        scenario.play(straight := scenario.make(), further)
        assert twin.report().to_dict()["windows"] == straight.report().to_dict()["windows"]


def test_a_pickle_that_fails_lets_go_of_the_learner():
    model = sr.BlendRegressor()
    model.note = lambda: None
    with pytest.raises((pickle.PicklingError, AttributeError)) as kept:
        pickle.dumps(model)
    learner = threading.Thread(target=model.learn_one, args=({"a": 1.0}, 1.0), daemon=True)
    learner.start()
    learner.join(60)
    assert not learner.is_alive(), kept


HOST = """
import gc, sys
import numpy as np

def settings():
    return (
        gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval(),
        sys.getrecursionlimit(), np.geterr(),
    )

before = settings()
sys.setswitchinterval = gc.set_threshold = gc.disable = gc.freeze = None  # Not even for a while.
import prometheus_client
import streamregret as sr
from tests.runtime.feeds import Logs, rounds, run

for name in sr.__all__:
    getattr(sr, name)
model = sr.BlendRegressor()
model.learn_one({"a": 1.0, "b": 2.0}, 1.0)
sr.save(model, sys.argv[1] + "/model")
registry = prometheus_client.CollectorRegistry()
registry.register(sr.RegretCollector({"model": sr.load(sys.argv[1] + "/model")}))
assert b"regret" in prometheus_client.generate_latest(registry)
run(Logs(rounds(20)), checkpoint=sys.argv[1] + "/state")
print(settings() == before)
"""


def test_the_library_leaves_the_interpreters_settings_alone(tmp_path):
    command, root = [sys.executable, "-c", HOST, tmp_path], Path(__file__).parents[2]
    assert subprocess.check_output(command, cwd=root, text=True) == "True\n"
