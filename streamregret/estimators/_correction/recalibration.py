"""Corrects probabilities that are all too bold, too timid, or tilted toward some classes."""

import math

import numpy as np

from streamregret.compiled import Scratch, Vector, kernel
from streamregret.estimators._correction.blender import Corrector
from streamregret.estimators._scoring.served import Served

FLOOR = 1e-6
"""Added to each probability, so that a sure miss moves nothing far."""
PRIOR = 10.0
"""The information behind the starting point, which leaves the mix as it is."""
FORGETTING = 1 - 1 / 4000
SHARPEST = 8.0
SWITCHING = 1e-3
"""The least trust in either side, so that the other can take over."""


class Recalibration(Corrector, tag="recalibration"):
    """Makes each class's probability proportional to p^power exp(tilt), by online Newton steps.

    That is averaged with the mix itself, each weighted by how well it has predicted, so a round of
    log loss is on average at most `SWITCHING` worse than the better one's.

    References
    ----------
    Platt (1999). Probabilistic outputs for support vector machines and comparisons to regularized
    likelihood methods.
    Herbster and Warmuth (1998). Tracking the best expert.
    """

    power: float
    power_information: float
    tilts: Vector
    tilt_information: Vector
    centres: Vector
    """Each class's usual log probability. Measured from it, the power leaves the tilts alone."""
    rounds: int
    trust: float
    usual_weight: float
    logs: Scratch[Vector]
    calibrated: Scratch[Vector]

    def __init__(self) -> None:
        self.power, self.trust = 1.0, 0.1
        self.tilts, self.tilt_information, self.centres = np.zeros((3, 1))

    def _make_scratch(self) -> None:
        self.logs, self.calibrated = np.zeros((2, self.tilts.size))

    def add_component(self) -> None:
        self.tilts = np.append(self.tilts, 0.0)
        self.tilt_information = np.append(self.tilt_information, 0.0)
        self.centres = np.append(self.centres, self.centres.min())
        self._make_scratch()

    @kernel
    def _calibrate(self, mix: Vector) -> None:
        total = 0.0
        for c in range(mix.size):
            self.logs[c] = math.log(mix[c] + FLOOR) - self.centres[c]
            score = self.centres[c] + self.power * self.logs[c] + self.tilts[c]
            self.calibrated[c] = math.exp(score)
            total += self.calibrated[c]
        for c in range(mix.size):
            self.calibrated[c] /= total

    @kernel
    def apply(self, served: Served, row: int, blended: Vector) -> None:
        mix = served.predictions[row, 0]
        if self.rounds > 2:
            self._calibrate(mix)
            for c in range(mix.size):
                mix[c] += self.trust * (self.calibrated[c] - mix[c])

    @kernel
    def learn(self, served: Served, row: int, blended: Vector, label: float, weight: float) -> None:
        mix, truth, logs, calibrated = (
            served.predictions[row, 0],
            int(label),
            self.logs,
            self.calibrated,
        )
        self._calibrate(mix)
        self.usual_weight = max(weight, FORGETTING * self.usual_weight)
        if weight == 0 or mix.size < 2:
            return
        weight /= self.usual_weight
        odds = self.trust / (1 - self.trust) * (calibrated[truth] / (mix[truth] + FLOOR)) ** weight
        self.trust = min(max(odds / (1 + odds), SWITCHING), 1 - SWITCHING)
        mean = square = 0.0
        self.rounds += 1
        for c in range(mix.size):
            mean, square = mean + calibrated[c] * logs[c], square + calibrated[c] * logs[c] ** 2
            self.centres[c] += logs[c] / min(self.rounds, 1000)
            information = FORGETTING * self.tilt_information[c]
            self.tilt_information[c] = information + weight * calibrated[c] * (1 - calibrated[c])
            slope = weight * ((c == truth) - calibrated[c])
            self.tilts[c] += slope / (self.tilt_information[c] + PRIOR) / 2
        slope = logs[truth] - mean
        information = (square - mean * mean + slope * slope) / 2
        self.power_information = FORGETTING * self.power_information + weight * information
        step = weight * slope / (self.power_information + PRIOR)
        self.power = min(max(self.power + step, 0.0), SHARPEST)
