"""What format 2 stores, for every learner, tracker and policy."""

import dataclasses
import functools
import gc
import importlib
import subprocess
import sys
import types

import pytest

import streamregret as sr
from streamregret.compiled import Compiled
from streamregret.state import CheckpointError, Stateful, components
from streamregret.state.envelope import MAGIC
from streamregret.state.saving import dumps, loads
from tests.state.format_1.examples import assert_equal
from tests.state.format_1.runs import RUNS
from tests.state.format_1.saved import SAVED
from tests.state.format_1.scenarios import Policy, Scenario

pytestmark = pytest.mark.filterwarnings("ignore:A label matches no")  # Its prediction expired.

SHORT = {
    name: dataclasses.replace(scenario, rounds=min(scenario.rounds, 30))
    for name, scenario in SAVED.items()
}
PLAYED = [name for name, scenario in SAVED.items() if type(scenario).step is not Scenario.step]

BEFORE = """
from streamregret.compiled import Compiled, Vector
from streamregret.state import Stateful

class Sums(Compiled, tag="moved sums"):
    count: int
    totals: Vector

class Meter(Stateful, tag="moved meter"):
    _stored = "name _sums"
"""
AFTER = """
from streamregret.compiled import Compiled, Scratch, Vector
from streamregret.state import Stateful

class Totals(Compiled, tag="moved sums"):
    _stored = "totals=amounts count=rounds"
    spare: Scratch[float]
    amounts: Vector
    rounds: int

class Gauge(Stateful, tag="moved meter"):
    _stored = "name=title sums=totals"
"""
SAVE = """
import numpy as np, streamregret as sr
from before import Meter, Sums
meter = Meter()
meter.name, meter._sums = "water", Sums()
meter._sums.count, meter._sums.totals = 2, np.array([1.5, 2.5])
sr.save(meter, "data")
sr.save([meter, range(3)], "pickle")
"""


def test_a_class_can_move_and_rename_its_attributes(tmp_path, monkeypatch):
    (tmp_path / "before.py").write_text(BEFORE)
    subprocess.run([sys.executable, "-B", "-c", SAVE], cwd=tmp_path, check=True)
    (tmp_path / "before.py").unlink()
    (tmp_path / "after_the_move.py").write_text(AFTER)
    monkeypatch.syspath_prepend(tmp_path)
    after = importlib.import_module("after_the_move")

    for gauge in sr.load(tmp_path / "data", trusted=False), sr.load(tmp_path / "pickle")[0]:
        assert (type(gauge), type(gauge.totals)) == (after.Gauge, after.Totals)
        assert (gauge.title, gauge.totals.rounds) == ("water", 2)
        assert gauge.totals.amounts.tolist() == [1.5, 2.5]
        assert dumps(gauge) == (tmp_path / "data").read_bytes()


def test_state_that_lacks_an_attribute_is_refused():
    class Older(Stateful, tag="growing"):
        pass

    stored = dumps(Older())

    class Newer(Stateful, tag="growing"):
        _stored = "total"

    with pytest.raises(CheckpointError, match="the stored Newer lacks total"):
        loads(stored)


@functools.cache
def used(name):
    """An object that has played some rounds, and has predictions waiting."""
    SHORT[name].start(subject := SHORT[name].make())
    return subject


def names_a_module(data):
    """Format 2 compresses nothing, so a name would show."""
    return b"streamregret" in data.replace(MAGIC + b"\x02\x00", b"")


@pytest.mark.parametrize("name", SAVED)
def test_no_module_of_ours_is_named(name):
    assert not names_a_module(dumps(used(name)))


@pytest.mark.parametrize(
    "name",
    ["blend-limits", "served", "adaptive", "strongly-adaptive", "logs-ranked-wait", "bandit"],
)
def test_no_module_of_ours_is_named_in_a_checkpoint(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUNS[name].write(grown=False)
    RUNS[name].run()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").iterdir())
    assert b"stream " in stored and not names_a_module(stored)


def our_parts(root):
    """Our own components that `root` leads to."""
    found, seen = [root], {id(root)}
    for value in found:
        held = gc.get_referents(value)
        if isinstance(value, Stateful):
            held += [getattr(value, name) for name in getattr(value, "_fields", ())]
            if type(value) in components.TAGS:
                yield value
        for each in held:
            code = isinstance(each, type | types.ModuleType | types.FunctionType)
            if not code and id(each) not in seen and "numba" not in type(each).__module__:
                seen.add(id(each))
                found.append(each)


@pytest.mark.parametrize("name", SAVED)
def test_every_attribute_is_declared_and_comes_back(name):
    back = {}
    for part in our_parts(loads(dumps(used(name)))):
        back.setdefault(type(part), []).append(part)
    for part in our_parts(used(name)):
        own_way = type(part).__getstate__ not in (Stateful.__getstate__, Compiled.__getstate__)
        assert own_way or "added" not in Stateful.__getstate__(part), type(part)
        for twin in back.get(type(part), ()):
            assert [each for each in vars(part) if not hasattr(twin, each)] == [], type(part)


@pytest.mark.parametrize("name", PLAYED)
def test_saving_and_loading_every_round_changes_nothing(name):
    scenario = SHORT[name]
    straight, saved = scenario.make(), scenario.make()
    for t in range(1, scenario.rounds + 1):
        saved = loads(dumps(saved))
        assert_equal(scenario.step(saved, t), scenario.step(straight, t))
    notes = scenario.leave_waiting(saved), scenario.leave_waiting(straight)
    saved = loads(dumps(saved))
    assert_equal(scenario.go_on(saved, notes[0]), scenario.go_on(straight, notes[1]))
    assert_equal(scenario.view(saved), scenario.view(straight))


@pytest.mark.parametrize("name", ["blend", "adaptive", "bandit", "contextual", "tracker", "logs"])
def test_the_stored_size_follows_what_has_been_seen(name):
    scenario, sizes = SAVED[name], []
    seed = {"seed": 0} if isinstance(scenario, Policy) else {}
    subject = type(scenario.make())(windows=(500,), **seed)
    for rounds in range(1, 3), range(3, 1001), range(1001, 2001):
        scenario.play(subject, rounds)
        sizes.append(len(dumps(subject)))
    assert sizes[0] < min(30_000, sizes[1] / 2) and sizes[2] < 1.5 * sizes[1]
