"""How large each group of the contextual model's weights tends to be, learnt from the rewards."""

import math

import numpy as np

from streamregret.compiled import Compiled, Matrix, Vector, kernel

EVERY_ITEM, ITEM_FEATURE, ITEM_ID = 0, 3, 6
EVERY_USER, DENSE_FEATURE, SPARSE_FEATURE = 0, 1, 2
"""A weight's group is the sum of its two factors' kinds."""
FIRST = (
    *(0.6, 0.002, 0.25),
    *(0.06, 0.003, 0.2),
    *(0.4, 0.15, 0.3),
)
"""Each group's variance at the start, over the noise's.

Those of users' categories start wide. Many categories soon narrow them, while a few are cheap to
explore, and under a narrow prior would never show that they differ."""
RANGE = 300.0
"""A variance stays within this factor of its first value, so that it can always come back."""
DOUBT, DOUBT_MEMORY = 0.5, 10_000
"""The variance of the log of each, at the start, and the rounds in which it returns to that."""
NOISE_MEMORY = 2000


class Priors(Compiled, tag="weight priors"):
    """For each filter, the variance of the noise, and the prior one of each group of weights.

    If a group's prior is too narrow, its weights are shrunk too far, and the errors go the way that
    they point. If it is too wide they fit noise, and the errors go the other way. So the logs of
    the variances are tracked by an extended Kalman filter of their own, on the same errors.
    """

    noise: Vector
    variances: Matrix
    doubts: Matrix

    def __init__(self, filters: int) -> None:
        self.noise, self.variances = np.zeros(filters), np.tile(FIRST, (filters, 1))
        self.doubts = np.full_like(self.variances, DOUBT)

    @kernel
    def learn(self, f: int, error: float, spread: float, slopes: Vector, rounds: int) -> None:
        """Learn from an error whose variance was expected to be `spread` times the noise's.

        `slopes` has the derivative of the prediction by the log of each group's variance.
        """
        self.noise[f] += (error**2 / spread - self.noise[f]) / min(rounds + 1, NOISE_MEMORY)
        variances, doubts, total = self.variances[f], self.doubts[f], spread * self.noise[f]
        if total == 0:
            return
        for group, slope in enumerate(slopes):
            total += doubts[group] * slope**2
        for group, slope in enumerate(slopes):
            gain, first = doubts[group] * slope / total, FIRST[group]
            moved = variances[group] * math.exp(gain * error)
            variances[group] = min(max(moved, first / RANGE), first * RANGE)
            doubts[group] *= 1 - gain * slope
            doubts[group] += (DOUBT - doubts[group]) / DOUBT_MEMORY

    @kernel
    def copy(self, source: int, target: int) -> None:
        self.noise[target] = self.noise[source]
        for group in range(len(FIRST)):
            self.variances[target, group] = self.variances[source, group]
            self.doubts[target, group] = self.doubts[source, group]
