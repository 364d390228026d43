"""Forecasts a prediction's error from the errors before it."""

import numpy as np

from streamregret.compiled import Compiled, Cube, Matrix, Vector, kernel
from streamregret.estimators._intervals.ages import GROUPS

SIGNALS = 4
MEMORY = 1024
BIAS_MEMORY = 32
RIDGE = 8.0


@kernel
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class ErrorCentre(Compiled, tag="error centre"):
    """A discounted ridge regression with Huber's weights, for each age of the newest label.

    Its inputs are the mean error, the last two errors' distances from that mean, and the
    prediction's move since the last label. It makes one Gauss-Seidel sweep for each label.
    """

    bias: float
    last: float
    previous: float
    products: Cube
    targets: Matrix
    coefficients: Matrix

    def __init__(self) -> None:
        self.products = np.zeros((GROUPS, SIGNALS, SIGNALS))
        self.targets = np.zeros((GROUPS, SIGNALS))
        self.coefficients = np.zeros((GROUPS, SIGNALS))

    @kernel
    def forecast(self, signals: Vector, group: int, move: float) -> float:
        """Write the signals, and return the error that they suggest."""
        signals[0] = self.bias
        signals[1] = self.last - self.bias
        signals[2] = self.previous - self.bias
        signals[3] = move
        total = 0.0
        for i in range(SIGNALS):
            total += self.coefficients[group, i] * signals[i]
        return total

    @kernel
    def fit(self, signals: Vector, group: int, error: float, unit: float, weight: float) -> None:
        """Learn from one error. A larger `unit` gives it less say."""
        products, targets = self.products[group], self.targets[group]
        coefficients, kept = self.coefficients[group], 1 - weight / MEMORY
        per_unit, ridge = 1 / unit, RIDGE * (1 + group)  # Late errors overlap, and so say less.
        for i in range(SIGNALS):
            signal = weight * signals[i] * per_unit * per_unit
            targets[i] = rest = kept * targets[i] + signal * error
            for j in range(SIGNALS):
                products[i, j] = kept * products[i, j] + signal * signals[j]
                rest -= products[i, j] * coefficients[j]
            coefficients[i] += (rest - ridge * coefficients[i]) / (products[i, i] + ridge)

    @kernel
    def observe(self, error: float, count: float, limit: float) -> None:
        """Take the newest error. The mean is kept within `limit`, so that it forgets a shock."""
        self.previous, self.last = self.last, error
        self.bias = clipped(self.bias + (error - self.bias) / min(count, BIAS_MEMORY), limit)
