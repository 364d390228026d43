"""A running check that a log's propensities are what they claim to be."""

import numpy as np

from streamregret.compiled import Compiled, PerSlot, Vector, kernel
from streamregret.offpolicy.impression import Impression
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.evidence import Evidence

CEILING = 3.0
"""The most that a bet can win, so that no single huge weight decides."""
STAKE = 0.9
"""The most of its money that a bet can lose."""
FIRST_ROUNDS = 1000
"""The rounds it takes to see how small the propensities get."""
LONGEST_WAIT = 32


class Check(Compiled, tag="audit check"):
    """A one-sided test of the mean weight. Small deviations are summed before they are tested."""

    evidence: Evidence
    outcome: PerSlot[Vector]
    surplus: PerSlot[Vector]
    rounds: PerSlot[Vector]

    def __init__(self) -> None:
        self.evidence = Evidence(CEILING)
        self.outcome, self.surplus, self.rounds = np.zeros((3, 1))

    @kernel
    def add(self, i: int, outcome: float, surplus: float) -> None:
        self.outcome[i] += outcome
        self.surplus[i] += surplus
        self.rounds[i] += 1
        if abs(self.outcome[i]) >= 1 - STAKE or self.rounds[i] >= LONGEST_WAIT:
            self.evidence.bet(i, self.outcome[i], self.surplus[i], self.rounds[i])
            self.outcome[i] = self.surplus[i] = self.rounds[i] = 0.0

    def failures(self) -> dict[int, float]:
        """The slots that fail, each with its mean weight since it began to."""
        regret, size = self.evidence.regret, self.evidence.size
        return {i: float(1 + regret[b, i] / size[b, i]) for i, b in self.evidence.alarms().items()}


class Audit(Compiled, tag="audit"):
    """A sequential test that the importance weights have a mean of 1, as true propensities give.

    A mean above 1 overstates a challenger's reward: the propensities are logged too low. A mean
    below 1 understates it: they are too high, or the logging policy never shows some of what it
    would choose.
    """

    margin: float
    decay: float
    reach: float
    """The largest weight that lately was possible."""
    high: Check
    low: Check
    unsupported: PerSlot[Vector]
    """The probability that a challenger put elsewhere when the shown item was certain."""

    def __init__(self) -> None:
        self.reach, self.high, self.low, self.unsupported = 1.0, Check(), Check(), np.zeros(1)

    def configure(self, alert: Alert) -> None:
        self.margin, self.decay = alert.margin, 1 - 1 / alert.memory
        self.high.evidence.configure(alert)
        self.low.evidence.configure(alert)

    @kernel
    def push(self, impression: Impression, variance: Vector, candidates: int, time: float) -> None:
        for evidence in (self.high.evidence, self.low.evidence):
            evidence.tick(time)
            evidence.open(candidates)
        items, margin = impression.items, self.margin
        for i in range(variance.size):
            surplus = impression.weight[i] / items - 1
            if surplus != surplus:
                self.high.evidence.skip(i)
                self.low.evidence.skip(i)
                continue
            unit = max(variance[i] / items, (1 + margin) / STAKE)
            self.high.add(i, (surplus - margin) / unit, surplus)
            if self.low.evidence.rounds > FIRST_ROUNDS:
                self.low.add(i, (-surplus - margin) * STAKE / self.reach, surplus)
            if impression.least_propensity == 1:
                self.unsupported[i] -= surplus * items
        self.reach = max(self.reach * self.decay, 1 / impression.least_propensity)
