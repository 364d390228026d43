"""What a verdict needs to know of a log of rewards, beyond its regrets."""

from typing import NamedTuple

import numpy as np

from streamregret.compiled import Vector
from streamregret.regret.report.regrets import Estimate
from streamregret.regret.verdict.support import as_supported, lacks_support

FAILED = "the log fails its audit"
UNMATCHED = "no support: nothing that it would show has been shown"


class LoggedSums(NamedTuple):
    """By slot, over the items shown while it was present, for reward r and importance weight w."""

    items: Vector
    served: Vector
    weight: Vector
    weighted: Vector
    robust: Vector
    spread: Vector
    """The sum of (w - 1)^2."""


class LoggedRewards(NamedTuple):
    sums: LoggedSums
    size: float
    """The sum of |r|."""
    energy: float
    """The sum of r^2, with r measured from the lowest."""
    lowest: float
    refusals: dict[int, str]
    """By slot, why the log cannot speak for it however many rounds there are."""
    failure: str | None
    """Why it can speak for none."""

    @property
    def typical(self) -> float:
        return self.energy / self.size if self.size else 0.0

    def estimates(self) -> dict[int, Estimate]:
        found = {}
        for slot, (items, served, weight, *rest, spread) in enumerate(
            np.array(self.sums).T.tolist()
        ):
            why = FAILED if self.failure else self.refusals.get(slot, None if weight else UNMATCHED)
            if items:
                whole = estimate(why, items, served, weight, *rest)
                found[slot] = as_supported(whole, weight, spread, self.lowest)
        return found

    def lacking(self) -> list[bool]:
        """By slot, whether it lacks support, so that its reward has no upper bound."""
        sums = self.sums
        return [
            *map(lacks_support, sums.items.tolist(), sums.weight.tolist(), sums.spread.tolist())
        ]

    def jumps(self) -> Vector:
        """What one reward for an item of its own adds to each slot's regret. NaN if refused."""
        sums = self.sums
        jumps = self.typical * np.maximum(sums.spread / np.maximum(sums.items, 1), 1)
        jumps[(sums.weight == 0) | bool(self.failure)] = np.nan
        jumps[[*self.refusals]] = np.nan
        return np.asarray(jumps)


def estimate(
    refusal: str | None, items: float, served: float, weight: float, weighted: float, robust: float
) -> Estimate:
    """From one slot's sums."""
    if refusal:
        return Estimate(int(items), served / items, refusal=refusal)
    normalised = weighted / weight if weight else None
    return Estimate(int(items), served / items, weighted / items, normalised, robust / items)
