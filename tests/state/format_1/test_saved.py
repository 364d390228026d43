import pytest

import streamregret as sr
from streamregret.estimators._base.learner import Learner
from tests.state.format_1.examples import RELEARNT, assert_close, assert_equal, expected, unpack
from tests.state.format_1.saved import SAVED, can_clone

ALIKE = [name for name in SAVED if name not in RELEARNT]
pytestmark = pytest.mark.filterwarnings("ignore:A label matches no")  # Its prediction expired.


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return unpack("saved", tmp_path_factory.mktemp("saved"))


@pytest.fixture(autouse=True)
def taught_as_in_format_1(monkeypatch):
    """Behind a scaler the examples went on to learn from the features of each prediction."""
    monkeypatch.setattr(Learner, "_learn_guessed", Learner._learn)


@pytest.mark.parametrize("name", ALIKE)
def test_a_saved_object_opens_goes_on_and_saves_again(name, examples, tmp_path):
    scenario, stored = SAVED[name], expected(examples / name)
    access = {"key": scenario.key, "trusted": scenario.trusted}
    subject = sr.load(examples / name / "model", **access)
    assert_equal(scenario.view(subject), stored["opened"])
    if can_clone(subject):
        assert_close(scenario.play(subject.clone(), range(1, 11)), stored["clone"])

    getattr(scenario, "assert_served", assert_close)(
        scenario.go_on(subject, stored["notes"]), stored["served"]
    )
    assert_close(later := scenario.view(subject), stored["later"])

    sr.save(subject, tmp_path / "again", key=scenario.key)
    assert_equal(scenario.view(sr.load(tmp_path / "again", **access)), later)


@pytest.mark.parametrize("name", [name for name in ALIKE if not SAVED[name].pickled])
def test_what_waits_survives_being_saved_again_at_once(name, examples, tmp_path):
    scenario, stored = SAVED[name], expected(examples / name)
    sr.save(sr.load(examples / name / "model", key=scenario.key), tmp_path / "again")
    subject = sr.load(tmp_path / "again")
    getattr(scenario, "assert_served", assert_close)(
        scenario.go_on(subject, stored["notes"]), stored["served"]
    )
    assert_close(scenario.view(subject), stored["later"])


@pytest.mark.parametrize("name", ["blend", "blend-signed"])
def test_a_file_that_the_key_did_not_sign_is_refused(name, examples):
    with pytest.raises(Exception, match="not signed"):
        sr.load(examples / name / "model", key=b"another key")


def test_river_models_are_refused_in_a_file_that_is_not_trusted(examples):
    with pytest.raises(Exception, match="pickle"):
        sr.load(examples / "blend-river-models" / "model", trusted=False)
