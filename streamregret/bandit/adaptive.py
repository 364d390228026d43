"""The default policy for rewards that drift."""

import math
from typing import Any

import numpy as np

from streamregret.bandit.base import MAX_PENDING, Policy
from streamregret.bandit.decisions import Described, Draw
from streamregret.bandit.features import Features
from streamregret.bandit.keys import key
from streamregret.bandit.offers import Offer
from streamregret.bandit.rewards import moved
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.strategy import MAX_ARMS, Strategy
from streamregret.bandit.table import KeyTable
from streamregret.bandit.tracking.arm_tracker import MAX_CHALLENGERS
from streamregret.compiled import IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.docstrings import POLICY, shared
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

SPANS = tuple(8.0 * 2**j for j in range(10))
"""The numbers of pulls over which an arm's recent means are taken."""
PRIOR_CLICKS = 2.0
KEPT_AFTER_CHANGE = 0.15
"""The share of the other arms' evidence that survives a change in one."""
KEPT_AFTER_OUTAGE = 0.002
"""While nothing pays, as when click tracking is down, every arm comes to look worthless."""
MOST_AGAINST = 2.0
"""When an arm falls, the most evidence that survives that another is worse than it was. Logs and
late rewards give far more than the policy would gather, enough to keep the others out for good."""
REVIVAL = 10.0
"""An arm that rises by this factor has come out of an outage that let a few rewards through."""
MEMORY = 1e6
"""The rounds over which the rate of changes is estimated."""


class ArmMeans(KeyTable, tag="arm means"):
    """Each arm's rewards since its last change. Counts fade by exp(-age) as `age` advances."""

    age: float
    aged_at: PerSlot[Vector]
    pulls: PerSlot[Vector]
    mean: PerSlot[Vector]
    variance: PerSlot[Vector]
    recent_pulls: PerSlot[Matrix]
    recent_mean: PerSlot[Matrix]

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.aged_at, self.pulls, self.mean, self.variance = np.zeros((4, 1))
        self.recent_pulls, self.recent_mean = np.zeros((2, len(SPANS), 1))

    @kernel
    def left(self, slot: int) -> float:
        return math.exp(self.aged_at[slot] - self.age)

    @kernel
    def add(self, slot: int, reward: float, pulls: float) -> None:
        left, self.aged_at[slot] = self.left(slot), self.age
        self.pulls[slot] = self.pulls[slot] * left + pulls
        self.mean[slot], self.variance[slot] = moved(
            self.mean[slot], self.variance[slot], reward, pulls / self.pulls[slot]
        )
        for j, span in enumerate(SPANS):
            count = self.recent_pulls[j, slot] * left * (1 - 1 / span) + pulls
            self.recent_pulls[j, slot] = count
            self.recent_mean[j, slot] += (reward - self.recent_mean[j, slot]) * pulls / count

    @kernel
    def restart(self, slot: int, j: int) -> None:
        """Keep the arm's recent mean j, at half its count because it holds older rewards too."""
        self.aged_at[slot] = self.age
        self.pulls[slot] = self.recent_pulls[j, slot] / 2
        self.mean[slot] = self.recent_mean[j, slot]
        for i in range(len(SPANS)):
            self.recent_pulls[i, slot] = min(self.recent_pulls[i, slot], self.pulls[slot])
            self.recent_mean[i, slot] = self.mean[slot]


class RestartedMeans(Strategy, tag="restarted means"):
    arms: ArmMeans
    rounds: float
    changes: float
    """The changes found in the last `rounds` rounds."""

    def __init__(self, sampler: Sampler, max_arms: int) -> None:
        super().__init__(sampler)
        self.arms, self.rounds = ArmMeans(max_arms), 1000.0

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        self._weigh(k)

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        self.arms.reserve(1)
        self._learn(key(draw.arms[position]), reward, attention)

    def start_over(self) -> None:
        self.arms = ArmMeans(self.arms.limit)

    @kernel
    def _prior(self, slots: IntVector, pulls: Vector) -> tuple[float, float, float]:
        """A typical offered arm's mean and variance, and the pulls that they are worth."""
        rewards = self.rewards
        mean, variance = rewards.unit(rewards.mean), rewards.unit_variance(rewards.variance)
        enough, total = 1.5 * _prior_pulls(mean, variance), 1.0
        for i, slot in enumerate(slots):
            weight = enough * pulls[i] / (enough + pulls[i])  # The favourite is one among many.
            total += weight
            mean, variance = self._pooled(mean, variance, slot, weight / total)
        return mean, variance, _prior_pulls(mean, variance)

    @kernel
    def _pooled(self, mean: float, variance: float, slot: int, share: float) -> tuple[float, float]:
        """The moments once an arm's rewards make up `share` of the whole."""
        mean, variance = moved(mean, variance, self.rewards.unit(self.arms.mean[slot]), share)
        return mean, variance + share * self.rewards.unit_variance(self.arms.variance[slot])

    @kernel
    def _weigh(self, k: int) -> None:
        arms, sampler = self.arms, self.sampler
        slots, pulls = sampler.slots[: sampler.size], sampler.chances
        for i in range(slots.size):
            slots[i] = arms.find(sampler.keys[i])
            pulls[i] = arms.pulls[slots[i]] * arms.left(slots[i])
        prior_mean, prior_variance, prior_pulls = self._prior(slots, pulls)
        for i, slot in enumerate(slots):
            total = pulls[i] + prior_pulls
            mean, variance = self._pooled(prior_mean, prior_variance, slot, pulls[i] / total)
            sampler.scores[i], sampler.chances[i] = mean, total / _dispersion(mean, variance)
        bar = sampler.bar(k)
        best = bar if k == 1 else sampler.bar(1)
        contentment = min(best / self.rewards.unit(self.rewards.mean), 1.0)
        for i in range(slots.size):
            sampler.chances[i] *= contentment * _divergence(sampler.scores[i], bar)
        sampler.weigh(bar)

    @kernel
    def _learn(self, arm: int, reward: float, attention: float) -> None:
        arms, slot = self.arms, self.arms.claim(arm)
        self.rounds += 1 - self.rounds / MEMORY
        self.changes -= self.changes / MEMORY
        rate = (self.changes + 0.3) / self.rounds  # A change is possible though none was seen.
        arms.age += 1.25 * rate
        if self.rewards.revived:
            arms.age -= math.log(KEPT_AFTER_OUTAGE)
        arms.add(slot, reward, attention)
        j = self._changed(slot, 2.0 - math.log(rate))
        if j >= 0:
            self.changes += 1
            before = self.rewards.unit(arms.mean[slot])
            after = self.rewards.unit(arms.recent_mean[j, slot])
            if after < before:  # A modest rise is no reason to look elsewhere.
                arms.age -= math.log(KEPT_AFTER_CHANGE)
                self._reopen(before)
            elif after > REVIVAL * before:
                arms.age -= math.log(KEPT_AFTER_OUTAGE)
            arms.restart(slot, j)

    @kernel
    def _reopen(self, fallen: float) -> None:
        """Limit the evidence against the arms that were below a mean which no longer holds."""
        arms, rewards = self.arms, self.rewards
        for slot in range(arms.count):
            mean = rewards.unit(arms.mean[slot])
            dispersion = _dispersion(mean, rewards.unit_variance(arms.variance[slot]))
            evidence = arms.pulls[slot] * arms.left(slot) * _divergence(mean, fallen) / dispersion
            if mean < fallen and evidence > MOST_AGAINST:
                arms.aged_at[slot] += math.log(MOST_AGAINST / evidence)

    @kernel
    def _changed(self, slot: int, threshold: float) -> int:
        """The recent mean that differs most from the arm's, if by more than `threshold`; or -1."""
        arms, rewards, found = self.arms, self.rewards, -1
        mean, variance = rewards.unit(arms.mean[slot]), rewards.unit_variance(arms.variance[slot])
        for j in range(len(SPANS)):
            share = arms.recent_pulls[j, slot] / arms.pulls[slot]
            if share < 0.4:
                recent = rewards.unit(arms.recent_mean[j, slot])
                # An exponential window is worth twice its count, less what the mean shares with it.
                pulls = 2 * arms.recent_pulls[j, slot] / (1 - 1.5 * share)
                # Bernstein's term keeps one odd reward of a steady arm from being a change.
                dispersion = _dispersion(mean, variance + abs(recent - mean) / 3)
                evidence = pulls * _divergence(recent, mean) / dispersion
                if evidence > threshold:
                    threshold, found = evidence, j
        return found


@kernel
def _divergence(p: float, q: float) -> float:
    return max(p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)), 0.0)


@kernel
def _dispersion(mean: float, variance: float) -> float:
    """The variance over the most that rewards in [0, 1] with this mean can have. 1 for clicks."""
    return min((variance + 1e-12) / (mean * (1 - mean)), 1.0)


@kernel
def _prior_pulls(mean: float, variance: float) -> float:
    return PRIOR_CLICKS * max(_dispersion(mean, variance) / mean, 1.0)


@shared(POLICY)
class AdaptiveBandit(Policy, tag="adaptive bandit"):
    """A multi-armed bandit for rewards that drift, in any units, with nothing to tune.

    It draws by KL Maillard sampling. An arm's probability falls with n kl(its mean, the best mean),
    where n counts its pulls, and the means are shrunk toward the average arm on offer. This behaves
    much like Thompson sampling, but the probability is known exactly, so the log of its decisions
    can be used to evaluate other policies.

    To follow drift, it watches each arm's recent mean. When that departs from the arm's overall
    mean, the arm starts again and the others lose most of their evidence. Evidence also fades at
    the rate at which changes have been found, counts for less while the best arm pays less than
    usual, and is dropped after a spell in which nothing paid. It has no proved bound, unlike
    `Exp3S`.

    Parameters
    ----------
    {seed, windows, switches, alert, max_pending, max_arms, exploration, max_challengers}

    Examples
    --------
    >>> policy = AdaptiveBandit(seed=1)
    >>> for best in ["a"] * 500 + ["c"] * 500:
    ...     decision = policy.decide(["a", "b", "c"])
    ...     policy.reward(decision.id, decision.arm == best)
    >>> decision.arm, round(decision.propensity, 1)
    ('c', 1.0)

    References
    ----------
    Qin, Jun and Zhang (2023). Kullback-Leibler Maillard sampling for multi-armed bandits with
    bounded rewards.
    """

    def __init__(
        self,
        seed: int | None = None,
        windows: Lengths = (1000,),
        switches: int = 5,
        alert: Alert | None = None,
        max_pending: int = MAX_PENDING,
        max_arms: int = MAX_ARMS,
        exploration: float = 0.0,
        max_challengers: int = MAX_CHALLENGERS,
    ) -> None:
        self.max_arms, self.exploration = max_arms, exploration
        rule = RestartedMeans(Sampler(seed, exploration), max_arms)
        super().__init__(rule, seed, windows, switches, alert, max_pending, max_challengers)

    def _adopt(self, strategy: Any) -> None:
        super()._adopt(strategy)
        strategy.allow(self.max_arms)
