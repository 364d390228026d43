"""How much a list's order sways the rewards."""

import math

from streamregret.bandit.rewards import Rewards
from streamregret.state import Stateful

PRIOR_CLICKS = 5.0


class Positions(Stateful, tag="positions"):
    """The attention that each position of a list gets, relative to the first.

    It is measured on lists rotated at random, where position says nothing about the arm.
    """

    _stored = "counts totals"

    def __init__(self) -> None:
        self.counts: list[int] = []
        self.totals: list[float] = []

    def turning(self) -> float:
        """The share of lists to rotate: all at first, and one in twenty in the end."""
        return max(1 / math.sqrt(1 + self.counts[0] / 100), 0.05) if self.counts else 1.0

    def add(self, position: int, reward: float) -> None:
        while len(self.counts) <= position:
            self.counts.append(0)
            self.totals.append(0.0)
        self.counts[position] += 1
        self.totals[position] += reward

    def attention(self, position: int, rewards: Rewards) -> float:
        if position >= len(self.counts):
            return 1.0
        usual = rewards.unit(sum(self.totals) / sum(self.counts))

        def lift(position: int) -> float:
            count = self.counts[position]
            clicks = count * rewards.unit(self.totals[position] / max(count, 1))
            return (clicks + PRIOR_CLICKS) / (count * usual + PRIOR_CLICKS)

        return lift(position) / lift(0)
