"""The contextual policy's own model: linear in every product of a user's and an item's features.

It scores a whole offer in one kernel and gives each score's uncertainty, which a river regressor
does not.
"""

import functools
import math
from typing import Any

import numpy as np

from streamregret.bandit.decisions import Described, Draw
from streamregret.bandit.features import Features, Items, item_keys
from streamregret.bandit.keys import key, keys
from streamregret.bandit.offers import Offer
from streamregret.bandit.reward_models.filters import CATEGORIES, PRIORS, Filters, Frames
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import Strategy
from streamregret.compiled import IntVector, Scratch, Vector, kernel

HOPE, MOST_HOPE = 4.0, 4.0
"""Optimism grows by HOPE deviations for each by which a user's categories and flags earn more than
usual, up to MOST_HOPE. The arms shown to them share the credit for that, so the rest look poor."""
RECENT = 1500
"""The rounds over which filters are compared."""
SHORTFALL, ALARM = 0.15, 9.0
"""A CUSUM looks for rewards this many deviations below the prediction, up to this evidence."""
NOISE_MEMORY = 2000
INTERCEPT = 0.7
CONSTANT = 0
"""The key of the feature that never changes. A product's key is the xor of its factors'."""


class Bilinear(Strategy, tag="bilinear"):
    """Scores an arm a little above its mean, in the filter that has lately predicted best."""

    frames: Frames
    filters: Filters
    errors: Scratch[Vector]
    losses: Vector
    best: int
    noise: float
    disappointment: float

    def __init__(self, sampler: Sampler, max_weights: int) -> None:
        super().__init__(sampler)
        self.frames, self.filters = Frames(max_weights), Filters(max_weights)
        self.losses = np.zeros(len(PRIORS))
        self._make_scratch()

    def _make_scratch(self) -> None:
        self.errors = np.zeros_like(self.losses)

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        self._weigh(k, offer.matrix, offer.rows, *_user(context))

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        if self.rewards.dry:
            return
        item, size = described.item(position), len(described.context) + 1
        self.frames.reserve(size + len(item) + len(described.sample))
        self.filters.reserve(size * (2 + len(item)))
        if described.sample and position == 0:
            self._observe(*_item(described.sample))
        arm = key(draw.arms[position])
        self._learn(reward, attention, arm, *_item(item), *_user(described.context))

    def start_over(self) -> None:
        self.filters, self.noise = Filters(self.filters.limit), 0.0
        self.losses.fill(0)

    @kernel(allocates=True)
    def _standardised(self, f: int, users: IntVector, values: Vector) -> Vector:
        x = np.full(users.size, INTERCEPT)
        for u in range(1, users.size):
            x[u] = self.frames.score(users[u], values[u], CATEGORIES[f])
        return x

    @kernel
    def _hope(self, users: IntVector, values: Vector, x: Vector) -> float:
        lead = 0.0
        for u in range(1, users.size):
            if values[u] == 1:
                lead += x[u] * self.filters.belief(self.best, self.filters.find(users[u]))[0]
        return min(1 + HOPE * lead / math.sqrt(self.noise), MOST_HOPE) if lead > 0 else 1.0

    @kernel(allocates=True)
    def _weigh(
        self, k: int, items: Items, rows: IntVector, users: IntVector, values: Vector
    ) -> None:
        filters, sampler, f = self.filters, self.sampler, self.best
        arms, x = sampler.keys[: sampler.size], self._standardised(f, users, values)
        hope, shared = self._hope(users, values, x), np.empty((items.keys.size, 2))
        known = np.zeros(items.keys.size, np.bool_)  # A catalogue has columns that the offer lacks.
        for i, arm in enumerate(arms):
            mean, variance = filters.predict(f, arm, users, x)
            for entry in range(items.starts[rows[i]], items.starts[rows[i] + 1]):
                column = items.columns[entry]
                if not known[column]:
                    worth = filters.predict(f, items.keys[column], users, x)
                    shared[column, 0], shared[column, 1], known[column] = worth[0], worth[1], True
                z = self.frames.score(items.keys[column], items.values[entry], 1.0)
                mean, variance = mean + z * shared[column, 0], variance + z * z * shared[column, 1]
            variance = variance * self.noise + 1e-300
            sampler.scores[i], sampler.chances[i] = mean + hope * math.sqrt(variance), variance
        bar = sampler.bar(k)
        for i in range(arms.size):
            # The optimism explores already, so the draw is made twice as sharp in the gap.
            sampler.chances[i] = 2 * (sampler.scores[i] - bar) ** 2 / sampler.chances[i]
        sampler.weigh(bar)
        if self.rewards.dry:  # It may be only the favourites that have stopped paying.
            for i in range(arms.size):
                sampler.chances[i] += 1 / arms.size

    @kernel
    def _observe(self, features: IntVector, values: Vector) -> None:
        for i, feature in enumerate(features):
            self.frames.learn(feature, values[i])

    @kernel(allocates=True)
    def _learn(
        self,
        reward: float,
        attention: float,
        arm: int,
        items: IntVector,
        values: Vector,
        users: IntVector,
        x: Vector,
    ) -> None:
        if self.rewards.revived:  # The first rounds of the outage passed for real ones.
            self.best = 0
            self._restart()
        self._observe(users[1:], x[1:])
        self._observe(items, values)
        factors = [(CONSTANT, 1.0), (arm, 1.0)]
        for i, item in enumerate(items):
            factors.append((item, self.frames.score(item, values[i], 1.0)))
        slots = np.array([self.filters.claim(item ^ user) for item, _ in factors for user in users])
        y, products = reward - self.rewards.mean, np.empty((len(factors), users.size))
        for f in range(len(PRIORS)):
            for u, value in enumerate(self._standardised(f, users, x)):
                for i, (_, z) in enumerate(factors):
                    products[i, u] = z * value
            self.errors[f] = self.filters.learn(f, slots, products.ravel(), y, 1 / attention)
        self.filters.end_round(slots)
        self._compare(attention)

    @kernel
    def _compare(self, attention: float) -> None:
        error = self.errors[self.best]
        self.noise += (attention * error**2 - self.noise) / min(self.filters.rounds, NOISE_MEMORY)
        for f in range(len(PRIORS)):
            self.losses[f] += attention * self.errors[f] ** 2 - self.losses[f] / RECENT
        for f in range(len(PRIORS)):
            if self.losses[f] < self.losses[self.best]:
                self.best = f
        if self.noise > 0:
            short = -attention * error / math.sqrt(self.noise) - attention * SHORTFALL / 2
            self.disappointment = max(self.disappointment + SHORTFALL * short, 0.0)
        if self.disappointment > ALARM:
            self._restart()

    @kernel
    def _restart(self) -> None:
        """Tastes have changed, or the whole site has dipped: so the first filter is spared."""
        self.disappointment = 0.0
        for f in range(1, len(PRIORS)):
            self.losses[f] = self.losses[self.best]
            self.filters.means[f] = self.filters.certainties[f] = 0.0


def _item(features: Features) -> tuple[IntVector, Vector]:
    return item_keys(*features), np.array([*features.values()])


def _user(context: Features) -> tuple[IntVector, Vector]:
    return _user_keys(*context), np.array([1.0, *context.values()])


@functools.lru_cache(256)  # Takes a third off a loop with ten features.
def _user_keys(*names: Any) -> IntVector:
    return np.append(CONSTANT, keys(f"\0user {name}" for name in names))
