import shutil
from pathlib import Path

import pytest

from streamregret.estimators.adaptive import Adaptive
from tests.state.format_1.examples import RELEARNT, assert_close, assert_equal, expected, unpack
from tests.state.format_1.runs import RUNS

ALIKE = [name for name in RUNS if name not in RELEARNT]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return unpack("runs", tmp_path_factory.mktemp("runs"))


@pytest.fixture(autouse=True)
def blended_as_in_format_1(monkeypatch):
    """The adaptive models in the examples went on to take every label for a prompt one."""
    monkeypatch.delattr(Adaptive, "_restore")


@pytest.fixture
def run(request, examples, tmp_path, monkeypatch):
    """A run, in a copy of the directory that the released code left."""
    monkeypatch.chdir(shutil.copytree(examples / request.param, tmp_path / "run"))
    return RUNS[request.param]


@pytest.mark.parametrize("run", ALIKE, indirect=True)
def test_a_checkpoint_opens_goes_on_and_opens_again(run):
    stored = expected(Path())
    assert_equal(run.report(), stored["opened"])

    run.write(grown=True)
    assert_close(later := run.run(), stored["later"])
    if run is RUNS["blend-leap"]:  # An output now has even a wrong time as it came.
        stored["outputs"]["out-rows.jsonl"][71]["time"] = run.events()[0][71]["time"]
    assert_close(run.outputs(), stored["outputs"])

    assert_close(run.report(), stored["reopened"])
    assert_equal(run.run(), later)


# Finding nothing new is a pause in the stream, which ends the wait of opening events.
@pytest.mark.parametrize("run", [n for n in ALIKE if n != "blend-opening-events"], indirect=True)
def test_a_run_that_finds_nothing_new_goes_on_later(run):
    stored = expected(Path())
    assert_close(run.run(), stored["resumed"])
    run.write(grown=True)
    assert_close(run.run(), stored["later"])
