"""What the contextual model keeps for each feature, and for each product of two."""

import numpy as np

from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.convex.filters.standardiser import Standardiser

PRIORS = (0.1, 0.02, 0.015, 0.015, 0.1, 0.15, 2.0, 30.0)
"""For each filter, a weight's prior variance over the noise's."""
LIVES = (1e7, 1e6, 3e4, 5e3, 4e4, 4e3, 5e3, 5e3)
"""For each filter, the rounds in which an unobserved weight halves."""
CATEGORIES = (2.0, 0.7, 2.0, 1.0, 2.0, 2.0, 2.0, 2.0)
"""For each filter, the value of a user's category. Where it is small, a category cannot overrule
what the others have taught about an arm, and so may never try it."""
FAMILIAR = 4.0
"""A category has half its value when seen this often: one that never returns is not explored."""


class Frames(KeyTable, tag="feature frames"):
    """Standardises features by key."""

    standardiser: Standardiser
    seen: PerSlot[Vector]

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.standardiser, self.seen = Standardiser(), np.zeros(1)

    def reindex(self, index: IntVector) -> None:
        super().reindex(index)
        self.standardiser.rearrange(index)

    @kernel
    def score(self, key: int, value: float, category: float) -> float:
        slot = self.find(key)
        if value == 1 and self.standardiser.scale[slot] == 0:  # A category: it is 1 or absent.
            return category * float(self.seen[slot] / (self.seen[slot] + FAMILIAR))
        return self.standardiser.score(slot, value)

    @kernel
    def learn(self, key: int, value: float) -> None:
        if self.find(key) == UNKNOWN:
            self.standardiser.start(self.claim(key), value)
        else:
            self.standardiser.learn(self.claim(key), value)
        self.seen[self.find(key)] += 1


class Filters(KeyTable, tag="diagonal filters"):
    """Diagonal Kalman filters over the same weights. Unobserved, a weight returns to its prior."""

    rounds: int
    learnt_at: PerSlot[IntVector]
    means: PerSlot[Matrix]
    certainties: PerSlot[Matrix]
    """The share of each weight's prior variance that has been removed."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.learnt_at = np.zeros(1, np.int64)
        self.means, self.certainties = np.zeros((2, len(PRIORS), 1))

    @kernel
    def belief(self, f: int, slot: int) -> tuple[float, float]:
        """A weight's mean and variance now, in filter f."""
        left = LIVES[f] / (LIVES[f] + self.rounds - self.learnt_at[slot])
        return self.means[f, slot] * left, PRIORS[f] * (1 - self.certainties[f, slot] * left**2)

    @kernel
    def predict(self, f: int, item: int, users: IntVector, values: Vector) -> tuple[float, float]:
        """The mean and variance of what one item feature is worth to this user."""
        mean = variance = 0.0
        for u in range(users.size):
            weight, spread = self.belief(f, self.find(item ^ users[u]))
            mean, variance = mean + weight * values[u], variance + spread * values[u] ** 2
        return mean, variance

    @kernel(allocates=True)
    def learn(self, f: int, slots: IntVector, x: Vector, y: float, noise: float) -> float:
        """Returns the error of filter f before it learnt. `end_round` follows the last filter."""
        weights, spreads, error, total = np.empty(slots.size), np.empty(slots.size), y, noise
        for i, slot in enumerate(slots):
            weights[i], spreads[i] = self.belief(f, slot)
            error -= weights[i] * x[i]
            total += spreads[i] * x[i] ** 2
        per_total, per_prior = 1 / total, 1 / PRIORS[f]
        for i, slot in enumerate(slots):
            gain = spreads[i] * x[i] * per_total
            self.means[f, slot] = weights[i] + gain * error
            self.certainties[f, slot] = 1 - spreads[i] * (1 - gain * x[i]) * per_prior
        return error

    @kernel
    def end_round(self, slots: IntVector) -> None:
        for slot in slots:
            self.learnt_at[slot] = self.rounds
        self.rounds += 1
