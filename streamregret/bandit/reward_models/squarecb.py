"""SquareCB: exploration for any model that predicts the reward."""

import math
from typing import Any

import numpy as np
from river import base, compose

from streamregret.bandit.decisions import Described, Draw
from streamregret.bandit.features import Features
from streamregret.bandit.offers import Arm, Offer
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import Strategy
from streamregret.regret.slots import number

GREED = 3.0
MEMORY = 100_000
"""The rounds after which exploration stops falling, so that drift is still noticed."""


class InverseGaps(Strategy, tag="inverse gaps"):
    """An arm outside the best k has probability k / (K + gamma gap). Those k share the rest."""

    _stored = "model classifies"

    def __init__(self, sampler: Sampler, model: Any) -> None:
        super().__init__(sampler)
        self.model = model
        last = model[-1] if isinstance(model, compose.Pipeline) else model
        self.classifies = isinstance(last, base.Classifier)
        if not self.classifies and not isinstance(last, base.Regressor):
            raise TypeError(f"the model must be a river regressor or classifier, not {model!r}")

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        size, rewards = len(offer.arms), self.rewards
        rows = (_row(arm, offer.features(i), context) for i, arm in enumerate(offer.arms))
        scores = np.array([*map(self._predict, rows)])
        sound = np.isfinite(scores)
        scores[~sound] = scores[sound].min() if sound.any() else 0.0
        best = np.argsort(-scores, kind="stable")[:k]
        rounds = min(rewards.count, MEMORY)
        gamma = GREED * math.sqrt(size * rounds / rewards.variance) if rewards.variance else 0.0
        chances = k / (size + np.minimum(gamma * (scores[best[-1]] - scores).clip(0), 1e9))
        chances[best] += (k - chances.sum()) / k
        self.sampler.scores[:size], self.sampler.chances[:size] = scores, chances

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        row = _row(draw.arms[position], described.item(position), described.context)
        self.model.learn_one(row, reward > 0 if self.classifies else reward)

    def _predict(self, row: Features) -> float:
        if self.classifies:
            return number(self.model.predict_proba_one(row).get(True, 0.0))
        return number(self.model.predict_one(row))


def _row(arm: Arm, features: Features, context: Features) -> Features:
    """The user's features, the item's with its id, and their products."""
    item = {f"arm={arm}": 1.0} | {f"item.{name}": value for name, value in features.items()}
    products = {f"{a}*{b}": x * y for a, x in item.items() for b, y in context.items()}
    return context | item | products
