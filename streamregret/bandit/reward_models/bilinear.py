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
from streamregret.bandit.reward_models.filters import LIVES, Filters
from streamregret.bandit.reward_models.frames import CONSTANT, Frames, score
from streamregret.bandit.reward_models.priors import EVERY_ITEM, ITEM_FEATURE, ITEM_ID
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import Strategy
from streamregret.compiled import IntVector, Vector, kernel

HOPE, MOST_HOPE = 4.0, 4.0
"""Optimism grows by HOPE deviations for each by which a user's categories and flags earn more than
usual, up to MOST_HOPE. The arms shown to them share the credit for that, so the rest look poor."""
SHARPNESS = 2.0
"""Optimism explores already, so the evidence of a gap between scores counts this many times."""
RECENT = 1500
"""The rounds over which filters are compared."""
PREFERENCE = 1.4
"""A filter that forgets must explain this many times as much as the first, to decide in its place.
It is judged on the arms that were shown, but knows less of the others, and explores them again."""
BURDEN = 2.0
"""After a restart the first filter must explain this many variances of the noise. If it explains
nothing, all that it shows may have stopped paying, and only exploring will tell."""
LEVEL_MEMORY = 50
"""The rounds over which the level of rewards and predictions is taken."""
SHORTFALL, ALARM = 0.15, 9.0
"""A CUSUM looks for rewards this many deviations below the prediction, up to this evidence."""
COLUMN = np.dtype([(name, float) for name in ("centre", "scale", "category", "mean", "variance")])
"""An item feature's frame, and what a unit of it is worth to the user."""


class Bilinear(Strategy, tag="bilinear"):
    """Scores an arm a little above its mean, in the filter that has lately predicted best."""

    frames: Frames
    filters: Filters
    gains: Vector
    """How much of the recent rewards' variance each filter has explained."""
    levels: Vector
    """The recent mean of each filter's predictions, and lastly of the rewards, above the lowest."""
    best: int
    disappointment: float

    def __init__(self, sampler: Sampler, max_weights: int) -> None:
        super().__init__(sampler)
        self.frames, self.filters = Frames(max_weights), Filters(max_weights)
        self.gains, self.levels = np.zeros(len(LIVES)), np.zeros(len(LIVES) + 1)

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
        self.filters.make_room(2 + len(features), frames.dense, sparse)
        self._learn(reward, attention, key(draw.arms[position]), *item, *user)

    def start_over(self) -> None:
        self.filters = Filters(self.filters.blocks.limit)
        self.gains[:] = self.levels[:] = 0

    @kernel(allocates=True)
    def _weigh(
        self, k: int, items: Items, rows: IntVector, features: IntVector, values: Vector
    ) -> None:
        frames, filters, sampler, f = self.frames, self.filters, self.sampler, self.best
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
        if self.rewards.dry:  # It may be only the favourites that have stopped paying.
            for i in range(scores.size):
                sampler.chances[i] += 1 / scores.size

    @kernel
    def _score_ids(self, users: IntVector, x: Vector, priors: Vector) -> None:
        """Leave in the sampler the mean and the variance of what each arm's id is worth."""
        sampler, unknown = self.sampler, priors.sum()
        for i in range(sampler.size):
            mean, variance = self.filters.predict(self.best, sampler.keys[i], users, x, priors)
            sampler.scores[i], sampler.chances[i] = mean, variance + unknown

    @kernel(allocates=True)
    def _columns(self, items: Items, rows: IntVector, users: IntVector, x: Vector) -> Any:
        """Only those that the offer has are filled in, since a catalogue may have far more."""
        priors = self.filters.prior_variances(self.best, ITEM_FEATURE, x, self.frames.dense)
        columns, unknown = np.empty(items.keys.size, COLUMN), priors.sum()
        filled, left = np.zeros(columns.size, np.bool_), columns.size
        for row in rows:
            for entry in range(items.starts[row], items.starts[row + 1]):
                at = items.columns[entry]
                if not filled[at]:
                    column = columns[at]
                    feature = items.keys[at]
                    column.centre, column.scale, column.category = self.frames.frame(feature, 1.0)
                    mean, variance = self.filters.predict(self.best, feature, users, x, priors)
                    column.mean, column.variance = mean, variance + unknown
                    filled[at], left = True, left - 1
            if left == 0:
                break
        return columns

    @kernel(allocates=True)
    def _hope(self, features: IntVector, values: Vector) -> float:
        users, x = self.frames.user(features[values == 1], values[values == 1])
        x[0] = 0.0
        lead, _ = self.filters.predict(self.best, CONSTANT, users, x, x)
        deviation = math.sqrt(self.filters.priors.noise[self.best])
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
        arm: int,
        item: IntVector,
        item_values: Vector,
        features: IntVector,
        values: Vector,
    ) -> None:
        frames, rewards = self.frames, self.rewards
        if rewards.revived:  # The first rounds of the outage passed for real ones.
            self._restart()
        factors = [(CONSTANT, EVERY_ITEM, 1.0), (arm, ITEM_ID, 1.0)]
        for i, feature in enumerate(item):
            z = score(item_values[i], frames.frame(feature, 1.0))
            factors.append((feature, ITEM_FEATURE, z))
        users, x = frames.user(features, values)
        lowest, highest = rewards.range.low, rewards.range.low + rewards.range.width
        centred = reward - rewards.mean, lowest - rewards.mean, highest - rewards.mean
        errors = np.empty(len(LIVES))
        self.filters.learn(factors, users, x, frames.dense, centred, 1 / attention, errors)
        self._compare(errors, reward - lowest, attention)

    @kernel
    def _compare(self, errors: Vector, earned: float, attention: float) -> None:
        """Filters are judged as if their level were right, since only the order of arms matters."""
        error, noise = errors[self.best], self.filters.priors.noise[self.best]
        gains, levels, usual = self.gains, self.levels, self.levels[-1]
        levels[-1] += (earned - usual) / LEVEL_MEMORY
        self.best, most = 0, -math.inf
        for f in range(len(LIVES)):
            predicted = earned - errors[f]
            scaled = predicted * usual / levels[f] if levels[f] > usual / 8 else predicted
            levels[f] += (predicted - levels[f]) / LEVEL_MEMORY
            gain = (earned - usual) ** 2 - (earned - scaled) ** 2
            gains[f] += attention * gain - gains[f] / RECENT
            if gains[f] > most:
                self.best, most = f, gains[f] if f else max(gains[0], PREFERENCE * gains[0])
        if noise > 0:
            short = -attention * error / math.sqrt(noise) - attention * SHORTFALL / 2
            self.disappointment = max(self.disappointment + SHORTFALL * short, 0.0)
        if self.disappointment > ALARM:
            self._restart()

    @kernel
    def _restart(self) -> None:
        """Tastes have changed, or the whole site has dipped: so the first filter is spared."""
        self.disappointment, self.best = 0.0, 0
        self.gains[:] = 0.0
        self.gains[0] = -BURDEN * self.filters.priors.noise[0]
        self.filters.restart()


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
