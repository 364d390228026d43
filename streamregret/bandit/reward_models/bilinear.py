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
from streamregret.bandit.reward_models.filters import LIVES
from streamregret.bandit.reward_models.frames import CONSTANT, Frames, score
from streamregret.bandit.reward_models.priors import EVERY_ITEM, ITEM_FEATURE, ITEM_ID
from streamregret.bandit.reward_models.selector import Selector
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import Strategy
from streamregret.compiled import IntVector, Vector, kernel

HOPE, MOST_HOPE = 4.0, 4.0
"""Optimism grows by HOPE deviations for each by which a user's categories and flags earn more than
usual, up to MOST_HOPE. The arms shown to them share the credit for that, so the rest look poor."""
SHARPNESS = 2.0
"""Optimism explores already, so the evidence of a gap between scores counts this many times."""
COLUMN = np.dtype([(name, float) for name in ("centre", "scale", "category", "mean", "variance")])
"""An item feature's frame, and what a unit of it is worth to the user."""


class Bilinear(Strategy, tag="bilinear"):
    """Scores an arm a little above its mean, in the filter that has lately predicted best."""

    frames: Frames
    selector: Selector

    def __init__(self, sampler: Sampler, max_weights: int) -> None:
        super().__init__(sampler)
        self.frames, self.selector = Frames(max_weights), Selector(max_weights)

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        self._weigh(k, offer.matrix, offer.rows, *_user(context))

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        if self.rewards.dry:
            return
        frames, features = self.frames, described.item(position)
        item, user = _item(features), _user(described.context)
        frames.reserve(len(described.context) + len(features) + len(described.sample))
        if described.sample and position == 0:
            frames.learn(*_item(described.sample))
        sparse = self._observe(*item, *user)
        self.selector.filters.make_room(2 + len(features), frames.dense, sparse)
        explored = draw.explored(position)
        self._learn(reward, attention, explored, key(draw.arms[position]), *item, *user)

    def start_over(self) -> None:
        self.selector = Selector(self.selector.filters.blocks.limit)

    @kernel(allocates=True)
    def _weigh(
        self, k: int, items: Items, rows: IntVector, features: IntVector, values: Vector
    ) -> None:
        frames, sampler = self.frames, self.sampler
        filters, f = self.selector.filters, self.selector.best
        users, x = frames.user(features, values)
        of_id = filters.prior_variances(f, ITEM_ID, x, frames.dense)
        self._score_ids(users, x, of_id)
        columns = self._columns(items, rows, users, x)
        _add_features(items, rows, columns, sampler.scores, sampler.chances)
        hope, noise = self._hope(features, values), filters.priors.noise[f]
        scores, variances = sampler.scores[: sampler.size], sampler.chances[: sampler.size]
        for i in range(scores.size):
            variances[i] = max(variances[i], 0.0) * noise + 1e-300
            scores[i] += hope * math.sqrt(variances[i])
        bar = sampler.bar(k)
        for i in range(scores.size):
            sampler.chances[i] = SHARPNESS * (scores[i] - bar) ** 2 / variances[i]
        sampler.weigh(bar)
        # In an outage, it may be only the favourites that have stopped paying.
        if random := 1.0 if self.rewards.dry else self.selector.exploration():
            sampler.add_uniform(random)

    @kernel
    def _score_ids(self, users: IntVector, x: Vector, priors: Vector) -> None:
        """Leave in the sampler the mean and the variance of what each arm's id is worth."""
        sampler, unknown = self.sampler, priors.sum()
        filters, f = self.selector.filters, self.selector.best
        for i in range(sampler.size):
            mean, variance = filters.predict(f, sampler.keys[i], users, x, priors)
            sampler.scores[i], sampler.chances[i] = mean, variance + unknown

    @kernel(allocates=True)
    def _columns(self, items: Items, rows: IntVector, users: IntVector, x: Vector) -> Any:
        """Only those that the offer has are filled in, since a catalogue may have far more."""
        filters, f = self.selector.filters, self.selector.best
        priors = filters.prior_variances(f, ITEM_FEATURE, x, self.frames.dense)
        columns, unknown = np.empty(items.keys.size, COLUMN), priors.sum()
        filled, left = np.zeros(columns.size, np.bool_), columns.size
        for row in rows:
            for entry in range(items.starts[row], items.starts[row + 1]):
                at = items.columns[entry]
                if not filled[at]:
                    column = columns[at]
                    feature = items.keys[at]
                    column.centre, column.scale, column.category = self.frames.frame(feature, 1.0)
                    mean, variance = filters.predict(f, feature, users, x, priors)
                    column.mean, column.variance = mean, variance + unknown
                    filled[at], left = True, left - 1
            if left == 0:
                break
        return columns

    @kernel(allocates=True)
    def _hope(self, features: IntVector, values: Vector) -> float:
        users, x = self.frames.user(features[values == 1], values[values == 1])
        filters, f = self.selector.filters, self.selector.best
        x[0] = 0.0
        lead, _ = filters.predict(f, CONSTANT, users, x, x)
        deviation = math.sqrt(filters.priors.noise[f])
        return min(1 + HOPE * lead / deviation, MOST_HOPE) if lead > 0 else 1.0

    @kernel(allocates=True)
    def _observe(
        self, item: IntVector, item_values: Vector, features: IntVector, values: Vector
    ) -> int:
        """Learn the features' frames. Returns how many of the user's are sparse."""
        self.frames.learn(item, item_values)
        self.frames.learn_user(features, values)
        return self.frames.user(features, values)[0].size - self.frames.dense

    @kernel(allocates=True)
    def _learn(
        self,
        reward: float,
        attention: float,
        explored: bool,
        arm: int,
        item: IntVector,
        item_values: Vector,
        features: IntVector,
        values: Vector,
    ) -> None:
        frames, rewards, selector = self.frames, self.rewards, self.selector
        if rewards.revived:  # The first rounds of the outage passed for real ones.
            selector.restart()
        factors = [(CONSTANT, EVERY_ITEM, 1.0), (arm, ITEM_ID, 1.0)]
        for i, feature in enumerate(item):
            z = score(item_values[i], frames.frame(feature, 1.0))
            factors.append((feature, ITEM_FEATURE, z))
        users, x = frames.user(features, values)
        lowest, highest = rewards.range.low, rewards.range.low + rewards.range.width
        centred = reward - rewards.mean, lowest - rewards.mean, highest - rewards.mean
        errors = np.empty(len(LIVES))
        selector.filters.learn(factors, users, x, frames.dense, centred, 1 / attention, errors)
        if explored:
            selector.count_explored(attention, rewards.mean_wait)
        selector.judge(errors, reward - lowest, rewards.mean - lowest, attention)


@kernel
def _add_features(
    items: Items, rows: IntVector, columns: Any, means: Vector, variances: Vector
) -> None:
    for i, row in enumerate(rows):
        mean, variance = means[i], variances[i]
        for entry in range(items.starts[row], items.starts[row + 1]):
            column = columns[np.uint64(items.columns[np.uint64(entry)])]  # Never from the end.
            z = score(
                items.values[np.uint64(entry)], (column.centre, column.scale, column.category)
            )
            mean, variance = mean + z * column.mean, variance + z * z * column.variance
        means[i], variances[i] = mean, variance


def _item(features: Features) -> tuple[IntVector, Vector]:
    return item_keys(*features), np.array([*features.values()])


def _user(context: Features) -> tuple[IntVector, Vector]:
    return _user_keys(*context), np.array([*context.values()])


@functools.lru_cache(256)  # Takes a third off a loop with ten features.
def _user_keys(*names: Any) -> IntVector:
    return keys(f"\0user {name}" for name in names)
