"""The base of the rules that have a proved bound."""

import math
from typing import ClassVar

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, total
from streamregret.experts.base import Rule, expected
from streamregret.experts.scale import Scale


class ProvedRule(Rule):
    """The base of the rules from the literature, whose proofs assume losses in [0, 1].

    It measures losses in units of B, the widest spread of one round's losses so far. A subclass
    writes the kernels `allot`, `learn` and `convert`, and the method `proved`, all in that unit. A
    lone round far wider than B is scaled down, so that it does no lasting harm, and the regret that
    this hides is added to the bounds.

    Every bound assumes that each round is learnt before the next is served, and that the losses
    never collapse to far below B.

    Attributes
    ----------
    sleeps
        Whether the bounds hold when candidates are absent. If not, they assume that the same
        candidates are present throughout.
    """

    sleeps: ClassVar[bool] = False

    scale: Scale
    rounds: int
    candidates: int
    spread_squares: float
    hidden: float
    broken: bool
    irregular: bool
    seen: PerSlot[Vector]
    current: Scratch[PerSlot[Matrix]]
    among: Scratch[PerSlot[Vector]]
    """The `present` for which `current` holds the weights, or zeros once they are out of date."""
    regrets: Scratch[PerSlot[Vector]]

    def __init__(self) -> None:
        self.scale, self.seen = Scale(), np.zeros(1)

    def _make_scratch(self) -> None:
        self.among, self.regrets = np.zeros((2, self.seen.size))
        self.current = np.zeros((1, self.seen.size))

    def allot(self, present: Vector, weights: Vector) -> None:
        """The step of `weigh` that a subclass writes: fill `weights` for the `present` slots."""
        raise NotImplementedError

    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        """The step of `update` that a subclass writes: learn from one round's `regrets`.

        They are in [-1, 1], average 0 under `weights`, and are 0 for a slot that is not `present`.
        """
        raise NotImplementedError

    def convert(self, carry: float) -> None:
        """For a subclass to write: the unit of loss has grown, so multiply sums by `carry`."""
        raise NotImplementedError

    def proved(self, switches: int) -> dict[str, float]:
        """For a subclass to write: `bounds` for so many `switches`, in the rule's unit of loss."""
        raise NotImplementedError

    def bounds(self, switches: int) -> dict[str, float]:
        if self.broken or not self.rounds or (self.irregular and not self.sleeps):
            return {}
        proved = self.proved(switches)
        return {kind: self.scale.unit * bound + self.hidden for kind, bound in proved.items()}

    @kernel
    def weigh(self, present: Vector, weights: Matrix) -> None:
        # The weights are kept for `update`, which makes `RegretMatching` 1.35 times as fast.
        changes = 0.0
        for i in fours(present.size):
            changes += abs(present[i] - self.among[i])
            self.among[i] = present[i]
        if total(changes) > 0:
            self.allot(present, self.current[0])
        for i in fours(present.size):
            weights[0][i] = self.current[0][i]

    @kernel
    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        scale, current, regrets = self.scale, self.current[0], self.regrets
        least, spread = self._take(present, losses[0])
        scale.observe(spread, spread)
        if scale.carry < 1:
            self.convert(scale.carry)
            self.spread_squares *= scale.carry**2
            self.among.fill(0.0)
        self.weigh(present, self.current)
        self._count(present)

        for i in range(present.size):
            regrets[i] = present[i] * (losses[0, i] - least)
        served, own = expected(weights[0], regrets), expected(current, regrets)
        # A new unit can move the weights. Otherwise only a late label can have.
        late = scale.carry == 1 and abs(served - own) > 1e-9 * spread
        self.broken |= late or scale.collapsed
        self.hidden += max(served - own, 0.0) + own * max(1 - scale.factor * scale.unit, 0.0)

        self.spread_squares += (scale.factor * spread) ** 2
        for i in range(present.size):
            regrets[i] = present[i] * scale.factor * (own - regrets[i])
        self.learn(present, current, regrets)
        self.among.fill(0.0)

    @kernel
    def _take(self, present: Vector, losses: Vector) -> tuple[float, float]:
        """The least loss, and how far above it the greatest is."""
        least, most = math.inf, -math.inf
        for i in range(present.size):
            if present[i]:
                least, most = min(least, losses[i]), max(most, losses[i])
        return least, most - least

    @kernel
    def _count(self, present: Vector) -> None:
        here, before = 0, self.candidates
        for i in range(present.size):
            if present[i]:
                here += 1
                self.candidates += self.seen[i] == 0
                self.seen[i] = 1
        self.irregular |= self.rounds > 0 and not here == before == self.candidates
        self.rounds += 1


@kernel
def multiply(values: Vector, factor: float) -> None:
    for i in range(values.size):
        values[i] *= factor
