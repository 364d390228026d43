"""The rule that weights a bank of filters."""

import math

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, maximum, minimum, total, where
from streamregret.experts.base import Rule, expected

# The first copy is Bayes' rule and the second fixed share. The slower two settle on mixtures.
RATES = np.array([1.0, 1.0, 0.2, 0.03])
SHARES = np.array([0.0, 0.02, 0.002, 0.0001])
COPIES = len(RATES)
TOP_SHARE = 0.001
LEAST_FACTOR = 0.02
MEMORY = 128
PATIENCE = 16
DELAY_MEMORY = 16


class SoftBayes(Rule, tag="soft bayes"):
    """Copies of w *= 1 + rate r, with r the regret in nats, under one more at rate 1.

    Knowing the losses' unit is what lets it drop a noisy filter within a few rounds, where a
    scale-free rule would go on paying for it. Log loss is in nats already. Squared loss is, once
    divided by twice the variance that `observe_error` tracks.

    A label that is d labels late was forecast with weights that have since moved d times, mostly
    the same way, so at the full rate they would overshoot and swing. Its rates are divided by
    sqrt(1 + d), as in delayed gradient descent, and the fixed shares by 1 + d. A filter that
    assumes a drift of q expects that to add d q to a forecast's variance, in units of the noise's,
    so its prior weight is divided by 1 + d q, for the usual d.

    References
    ----------
    Orseau, Lattimore and Legg (2017). Soft-Bayes: Prod for mixtures of experts with log-loss.
    """

    views = 1 + COPIES

    shares: PerSlot[Matrix]
    prior: PerSlot[Vector]
    top: Vector
    rounds: int
    nats: float
    """For each unit of loss."""
    variance: float
    errors: int
    quiet: int
    usual_delay: float
    """One less than a running geometric mean of 1 + d, which one straggler hardly moves."""
    delay: Scratch[float]

    def __init__(self) -> None:
        self.shares, self.top = np.ones((COPIES, 1)), np.full(COPIES, 1 / COPIES)
        self.prior, self.nats = np.ones(1), 1.0

    @kernel
    def observe_delay(self, delay: float, drifts: Vector) -> None:
        """Take how late a label is, before `update`. `drifts` are those of the first slots."""
        self.delay = delay
        if delay != self.usual_delay:
            span = 1 + self.usual_delay
            self.usual_delay = span * ((1 + delay) / span) ** (1 / DELAY_MEMORY) - 1
            for i in range(drifts.size):
                self.prior[i] = 1 / (1 + self.usual_delay * drifts[i])

    @kernel
    def observe_error(self, square: float) -> None:
        self.quiet = self.quiet + 1 if square < 1e-3 * self.variance else 0
        if self.quiet == PATIENCE or self.rounds == 1 or self.variance == 0:
            # The variance came from an absurd label, or from the guess made before any label.
            self.variance, self.errors, self.quiet = square, 0, 0
        self.errors = min(self.errors + 1, MEMORY)
        self.variance += (min(square, MEMORY * self.variance) - self.variance) / self.errors
        self.nats = 0.5 / (max(self.variance, square / MEMORY) + 1e-300)

    @kernel
    def weigh(self, present: Vector, weights: Matrix) -> None:
        for i in fours(present.size):
            weights[0][i] = 0.0
        for copy in range(COPIES):
            shares, row, mass = self.shares[copy], weights[1 + copy], 0.0
            for i in fours(present.size):
                row[i] = present[i] * self.prior[i] * shares[i]
                mass += row[i]
            inverse = 1 / total(mass)
            for i in fours(present.size):
                row[i] *= inverse
                weights[0][i] += self.top[copy] * row[i]

    @kernel
    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        self.rounds += 1
        served, mass = expected(weights[0], losses[0]), 0.0
        fading = 1 / ((self.rounds + 1) * np.sqrt(self.rounds + 1))
        sharing = 1 / (1 + self.delay)
        rate, top_share = self.nats * math.sqrt(sharing), TOP_SHARE * sharing
        for copy in range(COPIES):
            regret = served - expected(weights[1 + copy], losses[0])
            self.top[copy] *= min(max(1 + rate * regret, LEAST_FACTOR), 1e6)
            mass += self.top[copy]
            share = max(SHARES[copy] * sharing, fading)
            self._update_copy(copy, rate, share, present, weights[1 + copy], losses[1 + copy])
        for copy in range(COPIES):
            self.top[copy] = (1 - top_share) * self.top[copy] / mass + top_share / COPIES

    @kernel
    def _update_copy(
        self, copy: int, rate: float, share: float, present: Vector, weights: Vector, losses: Vector
    ) -> None:
        """Leaves the present slots' shares with a mean of 1, which is a newcomer's share."""
        shares, rate = self.shares[copy], RATES[copy] * rate
        served, mass, count = expected(weights, losses), 0.0, 0.0
        for i in fours(present.size):
            factor = minimum(maximum(1 + rate * (served - losses[i]), LEAST_FACTOR), 1e6)
            shares[i] *= where(present[i] > 0, factor, 1.0)
            mass += present[i] * shares[i]
            count += present[i]
        kept = (1 - share) * total(count) / total(mass)
        for i in fours(present.size):
            shares[i] = where(present[i] > 0, kept * shares[i] + share, shares[i])
