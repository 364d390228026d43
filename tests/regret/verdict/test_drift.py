import pickle

import numpy as np
import pytest
from river import drift, dummy

from benchmarks.simulations import daily, squared_errors
from streamregret import RegretAlarm


def detections(*columns):
    alarm, found = RegretAlarm(), []
    for t, values in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        alarm.update(*values)
        found += [t] * alarm.drift_detected
    return found


def test_a_rise_in_the_error_rate_is_detected_once_and_a_fall_never():
    rate = np.repeat([0.1, 0.25, 0.05], 20_000)
    (found,) = detections(np.random.default_rng(0).random(60_000) < rate)
    assert 20_000 < found < 21_500


def test_what_hurts_the_challenger_too_is_no_drift():
    losses = squared_errors(np.random.default_rng(1), 40_000, 2) * daily(40_000)[:, None]
    losses[::100, 0] = np.nan
    assert detections(losses[:, 0])
    assert not detections(*losses.T)


def test_it_clones_pickles_and_retrains_a_river_model():
    alarm = pickle.loads(pickle.dumps(RegretAlarm(margin=0.1))).clone()
    assert alarm.margin == 0.1
    model = drift.DriftRetrainingClassifier(dummy.PriorClassifier(), alarm, False)
    for label in [True] * 5000 + [False] * 1000:
        model.learn_one({}, label)
    assert model.predict_one({}) is False


def test_a_budget_in_time_is_refused():
    with pytest.raises(ValueError, match="number of updates"):
        RegretAlarm(budget="1d")
