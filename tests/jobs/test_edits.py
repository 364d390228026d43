"""A job's models are changed by editing it and restarting."""

import itertools
import random

import pytest
from river import base

import streamregret as sr
from streamregret.runtime.errors import JobError


class Constant(base.Regressor):
    def __init__(self, value):
        self.value, self.learnt = value, 0

    def predict_one(self, x):
        return self.value

    def learn_one(self, x, y):
        self.learnt += 1


@pytest.fixture
def restart(tmp_path):
    """Plays ten more rounds of a key, the last label of which comes after the next restart."""
    ids = itertools.count(1)

    def restart(model, rounds=10, auto_promote=False, **challengers):
        events = []
        for id in itertools.islice(ids, rounds):
            events += [{"id": id, "x": id, "shop": "a"}, {"id": id - 1, "y": 0.0}][
                : id + 1 - (id == 1)
            ]
        others = {name: Constant(value) for name, value in challengers.items()}
        settings = {"id": "id", "key": "shop", "checkpoint": tmp_path, "auto_promote": auto_promote}
        sr.run(events, Constant(model), challengers=others, **settings)
        restart.monitor = monitor = sr.load(tmp_path).learners["a"]
        models = {f"*{monitor.served}": monitor.model, **monitor.challengers}
        return {n: (m.value, m.learnt) for n, m in models.items() if isinstance(m, Constant)}

    return restart


def test_challengers_are_added_renamed_replaced_and_retired(restart):
    assert restart(1) == {"*champion": (1, 9)}
    assert restart(1, a=2, b=3) == {"*champion": (1, 19), "a": (2, 10), "b": (3, 10)}
    assert set(restart.monitor.challengers) == {"a", "b"}
    assert restart(1, c=2, b=4) == {"*champion": (1, 29), "c": (2, 20), "b": (4, 10)}
    assert restart(1) == {"*champion": (1, 39)}
    report = restart.monitor.report()
    assert report.rounds == 39 and len(report.baselines) == 3


def test_a_challenger_is_promoted_with_what_it_has_learnt_and_can_be_put_back(restart):
    restart(1, a=2, b=3)
    assert restart(2, b=3) == {"*a": (2, 19), "b": (3, 19), "previous": (1, 19)}
    assert restart.monitor.report().windows["all"].loss == 10 * 1 + 9 * 4
    assert restart(2, b=3)["previous"] == (1, 29)
    assert restart(1, a=2, b=3) == {"*previous": (1, 39), "a": (2, 39), "b": (3, 39)}
    assert [tenure.name for tenure in restart.monitor.report().served] == [
        "previous",
        "a",
        "previous",
    ]


def test_the_old_champion_may_be_given_a_name(restart):
    restart(1, a=2)
    assert restart(2, old=1) == {"*a": (2, 19), "old": (1, 19)}


def test_a_new_champion_starts_fresh_beside_the_last(restart):
    restart(1, a=2)
    assert restart(5, a=2) == {"*Constant": (5, 10), "a": (2, 19), "previous": (1, 19)}
    assert restart(6, a=2) == {"*Constant 2": (6, 10), "a": (2, 29), "Constant": (5, 20)}


def test_an_automatic_promotion_outlives_restarts_until_its_model_leaves_the_job(restart):
    assert "*good" in restart(9, 3000, True, good=0.1)
    assert restart(9, 10, True, good=0.1, more=5) == {
        "*good": (0.1, 3009),
        "previous": (9, 3009),
        "more": (5, 10),
    }
    assert restart(9, 10, True, good=0.2) == {"*previous": (9, 3019), "good": (0.2, 10)}


def test_a_model_cannot_take_over_a_blends_checkpoint(tmp_path):
    sr.run([{"a": 1.0, "y": 1.0}], checkpoint=tmp_path)
    with pytest.raises(JobError, match="`learner` was the default and is now model"):
        sr.run([{"a": 2.0, "y": 1.0}], Constant(1), checkpoint=tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_after_any_edits_the_stream_has_the_jobs_models(seed, restart):
    draw, learnt = random.Random(seed), {}
    for _ in range(8):
        model, *values = draw.sample(range(1, 6), draw.randint(1, 4))
        listed = dict(zip(draw.sample(["a", "b", "c", "previous"], 3), values, strict=False))
        models = restart(model, **listed)
        served = models.pop(f"*{restart.monitor.served}")
        assert served[0] == model and len(models) <= len(listed) + 1
        assert {value for value, _ in models.values()} >= set(listed.values())
        now = dict([served, *models.values()])
        assert all(now[value] == learnt[value] + 10 for value in now.keys() & learnt.keys())
        learnt = now


def test_a_served_column_gives_way_to_a_model_and_stays_a_challenger(tmp_path):
    settings = {"served": "live", "auto_promote": True, "checkpoint": tmp_path}
    events = [{"live": 9.0, "n": n, "y": 0.0} for n in range(3000)]
    first = sr.run(events[:2900], challengers={"good": Constant(0.1)}, **settings)
    assert first.learners["default"].served == "good"
    monitor = sr.run(events, challengers={"fair": Constant(8.9)}, **settings).learners["default"]
    assert (monitor.served, list(monitor.challengers)) == ("live", ["fair"])
