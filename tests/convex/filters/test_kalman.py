import numpy as np
import pytest

from streamregret.convex.filters.covariance import PLACE
from streamregret.convex.filters.kalman import Drift, KalmanFilters

DRIFTS = [Drift(0.01, 0.0), Drift(1.0, 0.1), Drift(5.0, 0.0, 0.3), Drift(2.0, 2.0, 1.0)]


def learn(filters, inputs, values, y):
    filters.predict(inputs, values)
    filters.learn_value(inputs, values, y, 1.0)


@pytest.mark.parametrize("joint", [0, 3, 8])
def test_it_is_the_textbook_filter_with_covariances_kept_only_between_members(joint):
    random, filters = np.random.default_rng(joint), KalmanFilters(DRIFTS, joint)
    filters.reserve(inputs=8)
    weights, sizes = np.zeros((4, 8)), set()
    matrices = [np.diag([max(drift.prior, 1)] + 7 * [drift.prior]) for drift in DRIFTS]
    for t in range(600):
        chances = [1, 1, t < 100, 0.8, 0.8, 0.05, t > 300, 0.5 * (t < 200)]
        inputs = np.flatnonzero(random.random(8) < chances)
        x, y = np.zeros(8), random.choice([-1, 1]) * random.uniform(1, 2)
        x[inputs] = [1, *random.uniform(-1, 1, inputs.size - 1)]
        member = filters.covariance.standing[:, PLACE] >= 0
        kept = np.outer(member, member) | np.eye(8, dtype=bool)
        sizes.add(tuple(member))
        learn(filters, inputs, x[inputs], y)
        for k, (drift, matrix) in enumerate(zip(DRIFTS, matrices, strict=True)):
            matrix *= kept
            gain = matrix @ x
            assert filters.margin[0, k] == pytest.approx(weights[k] @ x)
            assert filters.uncertainty[0, k] == pytest.approx(gain @ x)
            weights[k] += gain * (y - weights[k] @ x) / (1 + gain @ x)
            matrix -= kept * np.outer(gain, gain) / (1 + gain @ x)
            matrix[inputs, inputs] += drift.weights / inputs.size
            matrix[0, 0] += drift.level
    assert len(sizes) > 2 or not joint
    assert filters.covariance.place(2) == -1


def test_a_new_frame_changes_no_prediction():
    random, filters, inputs = np.random.default_rng(0), KalmanFilters(DRIFTS), np.arange(3)
    filters.reserve(inputs=3)
    for a, b in random.normal(size=(50, 2)):
        learn(filters, inputs, np.array([1, a, b]), 2 * a - b)
    filters.predict(inputs, np.array([1.0, 5.0, 1.0]))
    before = filters.margin.copy()
    filters.reframe(1, 0, 2.0, 1.5)
    filters.predict(inputs, np.array([1.0, (5 - 2) / 1.5, 1.0]))
    assert filters.margin == pytest.approx(before)


def test_a_third_class_keeps_the_odds_between_the_first_two():
    filters, inputs, values = KalmanFilters(DRIFTS), np.array([0]), np.ones(1)
    for label in 0, 0, 1, 0:
        filters.predict(inputs, values)
        filters.classify()
        filters.learn_class(inputs, values, label, 1.0)
    filters.predict(inputs, values)
    odds = filters.margin[0].copy()
    filters.reserve(outputs=3)
    filters.predict(inputs, values)
    filters.classify()
    assert filters.margin[0] - filters.margin[1] == pytest.approx(odds)
    assert filters.probability[:3].sum(axis=0) == pytest.approx(1)
