"""Linear models whose weights drift, each tracked by a Kalman filter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamregret.compiled import Compiled, Cube, IntVector, Matrix, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, maximum
from streamregret.convex.filters.covariance import Covariance, cell, overlaid

OUTLIER = 20.0
"""A residual counts for no more than this many times the usual one."""
NOISE_MEMORY = 512


class Drift(NamedTuple):
    """What one filter assumes, as variances in units of the noise's."""

    prior: float
    """Of each weight at the start."""
    weights: float
    """Of the change in a prediction from one round to the next, shared among the inputs."""
    level: float = 0.0
    """Of a further change in the intercept."""


class KalmanFilters(Compiled, tag="kalman filters"):
    """A bank of filters over the same sparse rows, one for each `Drift`. They come in fours.

    A row is a vector of distinct input numbers with a vector of their values. Input 0 is the
    intercept. Up to `joint` frequent inputs share a full covariance matrix and the rest have a
    variance each, so a round costs O(row + joint ** 2) for each filter and output.

    `predict` changes nothing that is learnt. `learn_value` or `learn_class` then learns from the
    row that was last predicted. Classes use the moment matching of assumed-density filtering,
    with MacKay's approximation to the mean of a sigmoid.

    Examples
    --------
    >>> filters = KalmanFilters([Drift(prior, 0.0) for prior in (0.01, 0.1, 1.0, 100.0)])
    >>> filters.reserve(inputs=2)
    >>> inputs, values = np.array([0, 1]), np.array([1.0, 2.0])
    >>> filters.predict(inputs, values)
    >>> filters.learn_value(inputs, values, 5.0, 1.0)
    >>> filters.predict(inputs, values)
    >>> filters.margin.round(2)
    array([[2.55, 2.92, 4.17, 4.99]])
    """

    prior: Vector
    drift: Vector
    level_drift: Vector
    outputs: int
    rounds: int

    weights: Cube
    """By input, output and filter."""
    covariance: Covariance
    noise: Vector
    """Each filter's estimate of the variance of a regression's noise."""

    margin: Scratch[Matrix]
    """The last row's prediction, by output and filter."""
    uncertainty: Scratch[Matrix]
    """The variance of `margin`."""
    probability: Scratch[Matrix]
    """By class and filter, after `classify`."""
    temper: Scratch[Vector]
    step: Scratch[Matrix]
    shrink: Scratch[Matrix]

    def __init__(self, drifts: Sequence[Drift], joint: int = 80) -> None:
        self.prior, self.drift, self.level_drift = np.array(drifts, float).T
        self.noise = np.zeros(len(drifts))
        self.weights = np.zeros((0, 0, 0))
        self.covariance = Covariance(self.prior, joint)
        self.reserve(inputs=1)

    def reserve(self, inputs: int = 0, outputs: int = 1) -> None:
        """Have at least so many inputs and outputs. Two classes need only one output."""
        inputs, self.outputs = max(inputs, len(self.weights)), max(outputs, self.outputs)
        room, filters = self.weights.shape[1], self.prior.size
        if inputs == len(self.weights) and self.outputs <= room:
            return
        room = room if self.outputs <= room else self.outputs + room // 2
        self.weights = overlaid(np.zeros((inputs, room, filters)), self.weights)
        self.covariance.reserve(inputs, room)
        self._make_scratch()

    def _make_scratch(self) -> None:
        _, room, filters = self.weights.shape
        self.margin, self.uncertainty, self.step, self.shrink = np.zeros((4, room, filters))
        self.probability, self.temper = np.zeros((room + 1, filters)), np.zeros(filters)

    @kernel
    def predict(self, inputs: IntVector, values: Vector) -> None:
        """Fill `margin` and `uncertainty`."""
        covariance = self.covariance
        covariance.gather(inputs, values)
        for output in range(self.outputs):
            covariance.multiply(output, self.uncertainty[output])
            for k in fours(self.prior.size):
                margin, uncertainty = 0.0, self.uncertainty[output][k]
                for n in range(inputs.size):
                    i, value = inputs[n], values[n]
                    margin += self.weights[i, output][k] * value
                    if covariance.place(i) < 0:
                        uncertainty += covariance.variance[i, output][k] * (value * value)
                self.margin[output][k] = margin
                self.uncertainty[output][k] = maximum(uncertainty, 0.0)

    @kernel
    def classify(self) -> None:
        """Fill `probability` from `margin`. A single output is the log odds of class 0."""
        outputs, probability = self.outputs, self.probability
        for k in range(self.prior.size):
            uncertainty, top = 0.0, -math.inf
            for output in range(outputs):
                uncertainty += self.uncertainty[output, k] / outputs
                top = max(top, self.margin[output, k])
            temper = self.temper[k] = 1 / math.sqrt(1 + math.pi / 8 * uncertainty)
            if outputs == 1:
                odds = math.exp(min(temper * top, 700.0))
                probability[0, k], probability[1, k] = odds / (1 + odds), 1 / (1 + odds)
                continue
            total = 0.0
            for output in range(outputs):
                probability[output, k] = math.exp(temper * (self.margin[output, k] - top))
                total += probability[output, k]
            for output in range(outputs):
                probability[output, k] /= total

    @kernel
    def learn_value(self, inputs: IntVector, values: Vector, y: float, weight: float) -> None:
        """Learn the number `y`, after `predict`."""
        for k in range(self.prior.size):
            residual, uncertainty = y - self.margin[0, k], self.uncertainty[0, k]
            surprise = min(abs(residual) / math.sqrt(1 + uncertainty), 1e150)
            limit = OUTLIER * math.sqrt(self.noise[k])
            trust = limit / surprise if surprise > limit > 0 else 1.0
            memory = min(self.rounds + 1, NOISE_MEMORY)
            self.noise[k] += ((trust * surprise) ** 2 - self.noise[k]) / memory
            self.shrink[0, k] = weight * trust / (1 + weight * trust * uncertainty)
            self.step[0, k] = residual * self.shrink[0, k]
        self._correct(inputs, values)

    @kernel
    def learn_class(self, inputs: IntVector, values: Vector, label: int, weight: float) -> None:
        """Learn that the class was number `label`, after `predict` and `classify`."""
        for output in range(self.outputs):
            for k in range(self.prior.size):
                p, temper = self.probability[output, k], self.temper[k]
                shrink = weight * temper * temper * p * (1 - p)
                # The classes share one temper, which understates a new class's uncertainty.
                damping = max(1.0, 1.5 * shrink * self.uncertainty[output, k])
                self.shrink[output, k] = shrink / damping
                self.step[output, k] = weight * temper * ((output == label) - p) / damping
        self._correct(inputs, values)

    @kernel
    def _correct(self, inputs: IntVector, values: Vector) -> None:
        """With g = P x: w += step g and P -= shrink g g'. Then the drift is added to P."""
        covariance = self.covariance
        for output in range(self.outputs):
            covariance.deflate(output, self.shrink[output])
            for k in fours(self.prior.size):
                step, shrink = self.step[output][k], self.shrink[output][k]
                for at in range(covariance.joined):
                    gain = covariance.gain[output, at][k]
                    self.weights[covariance.member[at], output][k] += step * gain
                shared = self.drift[k] / inputs.size
                for n in range(inputs.size):
                    i, at = inputs[n], covariance.place(inputs[n])
                    drift = shared + self.level_drift[k] if i == 0 else shared
                    if at >= 0:
                        covariance.triangle[output, cell(at, at)][k] += drift
                    else:
                        gain = covariance.variance[i, output][k] * values[n]
                        self.weights[i, output][k] += step * gain
                        covariance.variance[i, output][k] += drift - shrink * gain * gain
        self.rounds += 1
        covariance.regroup(inputs)

    @kernel
    def forget(self, i: int) -> None:
        """Make input `i` as new."""
        self.covariance.forget(i)
        self.weights[i].fill(0.0)

    @kernel
    def reframe(self, i: int, anchor: int, shift: float, ratio: float) -> None:
        """Predict as before, now that input `i` is (what it was - shift) / ratio.

        `anchor` is an input that is 1 whenever `i` is present.
        """
        for output in range(self.outputs):
            self.covariance.rescale(i, output, ratio)
            for k in fours(self.prior.size):
                self.weights[anchor, output][k] += shift * self.weights[i, output][k]
                self.weights[i, output][k] *= ratio
