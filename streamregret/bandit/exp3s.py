"""Exp3.S: exponential weights with a fixed share, for rewards that may be adversarial."""

import math

import numpy as np

from streamregret.bandit.base import MAX_PENDING, Policy
from streamregret.bandit.decisions import Draw
from streamregret.bandit.offers import Features, Offer
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import MAX_ARMS, Strategy
from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import PerSlot, Vector, kernel
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


class Weights(KeyTable, tag="arm weights"):
    weights: PerSlot[Vector]

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.weights = np.ones(1)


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

    def learn(self, served: Draw, position: int, reward: float, attention: float) -> None:
        self.arms.reserve(len(served.offer.arms))
        self._learn(served.shown[position], reward, attention / served.chances[position])

    def start_over(self) -> None:
        self.arms = Weights(self.arms.limit)

    @kernel
    def _exploration(self, t: int) -> float:
        arms = self.sampler.size
        by_round = min(1.0, math.sqrt(arms * math.log(arms * t) / t))
        return by_round if math.isnan(self.gamma) else self.gamma

    @kernel
    def _look_up(self) -> float:
        """Find the arms on offer. Returns the known ones' mean weight, which a newcomer gets."""
        sampler, total, known = self.sampler, 0.0, 0
        for i in range(sampler.size):
            sampler.slots[i] = slot = self.arms.find(sampler.keys[i])
            if slot != UNKNOWN:
                total, known = total + self.arms.weights[slot], known + 1
        return total / known if known else 1.0

    @kernel
    def _weigh(self) -> None:
        sampler, average = self.sampler, self._look_up()
        gamma = self._exploration(self.rewards.count + 1)
        for i, slot in enumerate(sampler.slots[: sampler.size]):
            sampler.scores[i] = 1.0 if slot == UNKNOWN else self.arms.weights[slot] / average
            sampler.chances[i] = (1 - gamma) * sampler.scores[i] + gamma

    @kernel
    def _learn(self, shown: int, reward: float, importance: float) -> None:
        sampler, weights, t = self.sampler, self.arms.weights, self.rewards.count
        slots, before, after = sampler.slots[: sampler.size], self._look_up(), 0.0
        alpha = 1 / t if math.isnan(self.alpha) else self.alpha
        gain = self._exploration(t) * self.rewards.unit(reward) * importance / slots.size
        for i, slot in enumerate(slots):
            weight = before if slot == UNKNOWN else weights[slot]
            weight = weight * (math.exp(gain) if i == shown else 1.0) + math.e * alpha * before
            slots[i] = self.arms.claim(sampler.keys[i])
            weights[slots[i]] = weight
            after += weight / slots.size
        for slot in slots:  # The offer keeps its total, so the arms not on offer lose nothing.
            weights[slot] = max(weights[slot] * before / after, 1e-200)


class Exp3S(Policy, tag="exp3s"):
    """Exp3.S, which assumes nothing about the rewards. `AdaptiveBandit` usually earns more.

    Among the K arms on offer, with W their total weight and x the reward scaled to [0, 1]::

        p(i) = (1 - gamma) w(i) / W + gamma / K
        w(i) <- w(i) exp(gamma x / (K p(i)) if i was shown) + e alpha W / K

    The paper takes a fixed offer, rewards in [0, 1] and the default gamma and alpha of round T. Its
    expected regret against any sequence of S segments is then O(S sqrt(K T ln(K T))). Here the
    defaults follow the round and the rewards' range is learnt, so neither need be known.

    Parameters
    ----------
    gamma
        The share of uniform exploration, in (0, 1]. By default sqrt(K ln(K t) / t) in round t.
    alpha
        The share of weight given back to every arm, in [0, 1]. By default 1 / t.
    seed, windows, switches, alert, max_pending, max_arms
        As for `AdaptiveBandit`.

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
    ) -> None:
        if gamma is not None and not 0 < gamma <= 1:
            raise ValueError(f"gamma must be above 0 and at most 1, not {gamma!r}")
        if alpha is not None and not 0 <= alpha <= 1:
            raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}")
        self.gamma, self.alpha, self.max_arms = gamma, alpha, max_arms
        rule = SharedWeights(
            Sampler(seed), gamma or math.nan, math.nan if alpha is None else alpha, max_arms
        )
        super().__init__(rule, seed, windows, switches, alert, max_pending)
