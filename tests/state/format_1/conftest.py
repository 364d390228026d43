import math

import numpy as np
import pytest

from streamregret.bandit.exp3s import SharedWeights
from streamregret.bandit.keys import keys
from streamregret.bandit.table import UNKNOWN
from streamregret.estimators import blend


@pytest.fixture(autouse=True)
def mixed_as_in_format_1(monkeypatch):
    """The clones and new keys in the examples went on as pure mixes, as the stored blends do."""
    for corrector in "SharedError", "Recalibration":
        monkeypatch.setattr(blend, corrector, lambda: None)


@pytest.fixture(autouse=True)
def exp3s_as_in_format_1(monkeypatch):
    """In the examples it shared weight within each offer, and gave a newcomer the offer's mean."""

    def look_up(rule, arms):
        slots = np.array([rule.arms.find(arm) for arm in keys(arms)])
        weights = np.array([rule.arms.weight(slot) for slot in slots])
        known = weights[slots != UNKNOWN]
        mean = sum(known) / known.size if known.size else 1.0
        return np.where(slots == UNKNOWN, mean, weights), mean

    def weigh(rule, offer, context, k):
        (weights, mean), size = look_up(rule, offer.arms), len(offer.arms)
        gamma = rule._exploration(size, rule.rewards.count + 1)
        rule.sampler.scores[:size] = weights
        rule.sampler.chances[:size] = (1 - gamma) * (weights / mean) + gamma

    def learn(rule, draw, position, described, reward, attention):
        offer, t = draw.challengers, rule.rewards.count
        rule.arms.reserve(len(offer))
        weights, mean = look_up(rule, offer)
        alpha = 1 / t if math.isnan(rule.alpha) else rule.alpha
        gain = rule._exploration(len(offer), t) * rule.rewards.unit(reward)
        gain = gain * (attention / draw.chances[position]) / len(offer)
        weights[offer.index(draw.arms[position])] *= math.exp(gain)
        weights += math.e * alpha * mean
        slots = [rule.arms.claim(arm) for arm in keys(offer)]
        rule.arms.weights[slots] = weights * mean / sum(weights / len(offer))

    monkeypatch.setattr(SharedWeights, "weigh", weigh)
    monkeypatch.setattr(SharedWeights, "learn", learn)
