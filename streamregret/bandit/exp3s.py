"""Exp3.S: exponential weights with a fixed share, for rewards that may be adversarial."""

import math
from typing import Any

import numpy as np

from streamregret.bandit.base import MAX_PENDING, Policy
from streamregret.bandit.decisions import Described, Draw
from streamregret.bandit.features import Features
from streamregret.bandit.keys import key
from streamregret.bandit.offers import Offer
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import MAX_ARMS, Strategy
from streamregret.bandit.table import KeyTable
from streamregret.bandit.tracking.arm_tracker import MAX_CHALLENGERS
from streamregret.compiled import PerSlot, Vector, kernel
from streamregret.docstrings import POLICY, shared
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


class Weights(KeyTable, tag="arm weights"):
    """An arm's weight is `scale * weights[slot] + shift`, so that all can change at once."""

    weights: PerSlot[Vector]
    scale: float
    shift: float

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.weights, self.scale = np.ones(1), 1.0

    @kernel
    def weight(self, slot: int) -> float:
        return float(self.scale * self.weights[slot] + self.shift)

    @kernel
    def share(self, added: float, factor: float) -> None:
        """Add to every weight, and then multiply them all."""
        self.scale, self.shift = self.scale * factor, (self.shift + added) * factor
        if self.scale < 1e-50:
            for slot in range(self.weights.size):
                self.weights[slot] = max(self.weight(slot), 1e-200)
            self.scale, self.shift = 1.0, 0.0


class SharedWeights(Strategy, tag="shared weights"):
    arms: Weights
    gamma: float
    alpha: float
    """These two are NaN to follow the round."""

    def __init__(self, sampler: Sampler, gamma: float, alpha: float, max_arms: int) -> None:
        super().__init__(sampler)
        self.arms, self.gamma, self.alpha = Weights(max_arms), gamma, alpha

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        self._weigh()

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        arm, importance = key(draw.arms[position]), attention / draw.chances[position]
        self.arms.reserve(1)
        self._learn(arm, draw.offered, reward, importance)

    def start_over(self) -> None:
        self.arms = Weights(self.arms.limit)

    @kernel
    def _exploration(self, arms: int, t: int) -> float:
        by_round = min(1.0, math.sqrt(arms * math.log(arms * t) / t))
        return by_round if math.isnan(self.gamma) else self.gamma

    @kernel
    def _weigh(self) -> None:
        sampler, total = self.sampler, 0.0
        for i in range(sampler.size):
            sampler.scores[i] = self.arms.weight(self.arms.find(sampler.keys[i]))
            total += sampler.scores[i]
        gamma = self._exploration(sampler.size, self.rewards.count + 1)
        for i in range(sampler.size):
            sampler.chances[i] = (1 - gamma) * sampler.scores[i] * sampler.size / total + gamma

    @kernel
    def _learn(self, arm: int, offered: int, reward: float, importance: float) -> None:
        """The weights are rescaled so that a fixed offer's mean, the paper's W / K, stays 1."""
        arms, slot, t = self.arms, self.arms.claim(arm), self.rewards.count
        size = offered if offered else arms.count
        known = max(size, arms.count)
        shared = math.e * (1 / t if math.isnan(self.alpha) else self.alpha) * size / known
        gain = self._exploration(size, t) * self.rewards.unit(reward) * importance / size
        # Its own draws cannot gain more than 1, but a log's propensities may be tiny.
        growth = arms.weight(slot) * math.expm1(min(gain, 1.0))
        arms.weights[slot] += growth / arms.scale
        arms.share(shared, 1 / (1 + growth / known + shared))


@shared(POLICY)
class Exp3S(Policy, tag="exp3s"):
    """Exp3.S, which assumes nothing about the rewards. `AdaptiveBandit` usually earns more.

    Among the K arms on offer, with W their total weight and x the reward scaled to [0, 1]::

        p(i) = (1 - gamma) w(i) / W + gamma / K
        w(i) <- w(i) exp(gamma x / (K p(i)) if i was shown) + e alpha W / K

    The paper takes a fixed offer, rewards in [0, 1] and the default gamma and alpha of round T. Its
    expected regret against any sequence of S segments is then O(S sqrt(K T ln(K T))). Here the
    defaults follow the round and the rewards' range is learnt, so neither need be known. When
    offers differ, the shared weight is spread over all the arms that it remembers, and a new arm is
    one that has earned nothing.

    Parameters
    ----------
    gamma
        The share of uniform exploration, in (0, 1]. None gives sqrt(K ln(K t) / t) in round t.
    alpha
        The share of weight given back to every arm, in [0, 1]. None gives 1 / t.
    {seed, windows, switches, alert, max_pending, max_arms, max_challengers}

    Examples
    --------
    >>> policy = Exp3S(seed=1)
    >>> for _ in range(1000):
    ...     arm = policy.pull(["a", "b"])
    ...     policy.update(arm, arm == "b")
    >>> policy.ranking
    ['b', 'a']

    References
    ----------
    Auer, Cesa-Bianchi, Freund and Schapire (2002). The nonstochastic multiarmed bandit problem.
    """

    def __init__(
        self,
        gamma: float | None = None,
        alpha: float | None = None,
        seed: int | None = None,
        windows: Lengths = (1000,),
        switches: int = 5,
        alert: Alert | None = None,
        max_pending: int = MAX_PENDING,
        max_arms: int = MAX_ARMS,
        max_challengers: int = MAX_CHALLENGERS,
    ) -> None:
        if gamma is not None and not 0 < gamma <= 1:
            raise ValueError(f"gamma must be above 0 and at most 1, not {gamma!r}")
        if alpha is not None and not 0 <= alpha <= 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}")
        self.gamma, self.alpha, self.max_arms = gamma, alpha, max_arms
        rule = SharedWeights(
            Sampler(seed), gamma or math.nan, math.nan if alpha is None else alpha, max_arms
        )
        super().__init__(rule, seed, windows, switches, alert, max_pending, max_challengers)

    def _adopt(self, strategy: Any) -> None:
        own: Any = self._strategy
        strategy.gamma, strategy.alpha = own.gamma, own.alpha
        super()._adopt(strategy)
        strategy.allow(self.max_arms)
