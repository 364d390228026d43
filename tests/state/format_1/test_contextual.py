"""The contextual model opens exactly as it was stored, and then learns by another rule."""

import shutil
from pathlib import Path

import pytest

import streamregret as sr
from tests.state.format_1.examples import RELEARNT, assert_counted, assert_equal, expected, unpack
from tests.state.format_1.runs import RUNS
from tests.state.format_1.saved import SAVED


@pytest.mark.parametrize("name", sorted(RELEARNT & SAVED.keys()))
def test_a_saved_policy_has_the_same_probabilities_and_keeps_what_it_knew(name, tmp_path):
    folder = unpack("saved", tmp_path) / name
    scenario, stored, policy = SAVED[name], expected(folder), sr.load(folder / "model")
    assert_equal(scenario.view(policy), stored["opened"])
    sr.save(policy, tmp_path / "again")
    assert_equal(scenario.view(policy := sr.load(tmp_path / "again")), stored["opened"])

    served = scenario.go_on(policy, stored["notes"])
    for (id, arms, propensities), old in zip(served[:4], stored["served"], strict=False):
        assert [id, [*arms]] == old[:2]
        assert propensities == pytest.approx(old[2], abs=0.03)
    assert_counted(scenario.view(policy), stored["later"])


@pytest.mark.parametrize("name", sorted(RELEARNT & RUNS.keys()))
def test_a_run_has_the_same_report_and_loses_no_round(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpack("runs", tmp_path) / name, tmp_path / "run"))
    run, stored = RUNS[name], expected(Path())
    assert_equal(run.report(), stored["opened"])
    run.write(grown=True)
    assert_counted(later := run.run(), stored["later"])
    assert_equal(run.run(), later)
