"""The default rule: copies that forget at different speeds, and one more rule over them."""

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, maximum, minimum, smallest, total, where
from streamregret.experts.base import Rule, expected, normalise
from streamregret.experts.scale import BLOCK, Scale

MEMORIES = np.array([2.0, 4.0, 8.0, 32.0, 128.0, 1024.0, 16384.0])
COPIES = len(MEMORIES)
DISCOUNTS = 1 - 1 / MEMORIES
TOP_DISCOUNT = 1 - 1 / 4096
UNIT_MEMORY = 8192
"""Long, so that events as rare as one in thousands are not outliers each time they come."""

# These two keep one round from swinging a copy's weights. Without them the short memories are
# chaotic: a difference in the last digit of the data grows until the weights are unrelated.
RETENTION = 0.4 * DISCOUNTS
DAMPING = 0.15 / MEMORIES

SHARPNESS = np.minimum(MEMORIES, 32) / 320
"""Without it, the many whose regret is noise together outweigh the one whose regret is not."""

TOP_DAMPING = 0.005
TOP_FLOOR = 0.5
"""Each copy keeps this share of the round's largest regret, so none is ever shut out."""
PARDON = 0.25
"""What is left of a penalty after a round."""
ROUNDING = 1e-12
TRACE = 1e-9
"""Far above rounding error and far below the unit. It settles ties and keeps sums normal."""


class MultiScale(Rule, tag="multi scale"):
    """The default rule. It follows both fast and slow changes, and has nothing to tune.

    It runs seven variants of ML-Poly that forget over 2 to 16,384 rounds, and an eighth that
    weights those seven by how well they predict. Let r be a candidate's regret in a round, which is
    the loss of the weighted average minus its own. A variant with discount d keeps R = max(d R + r,
    0.4 d R) and V = d V + r^2, and weights the candidate by (R / V) (1 + c R^2 / V)^4, with c at
    most 0.1.

    Losses may have any scale, and candidates may be absent in any round. A round whose losses are
    far larger than those before it is ignored, unless more like it follow. The rule has no proved
    bound: docs/theory.md measures it against the rules that do. With N candidates a round costs
    O(N).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(MultiScale())
    >>> for a, b in [(0, 1)] * 1000 + [(1, 0)] * 10:
    ...     loss = allocator.update({"a": a, "b": b})
    >>> allocator.weights()["b"] > 0.9
    True

    References
    ----------
    Gaillard, Stoltz and van Erven (2014). A second-order bound with excess losses.
    """

    views = 1 + COPIES
    caution = 0.1  # It can give one candidate all the weight, and a sure miss costs 34.5 nats.

    regret: PerSlot[Matrix]
    squares: PerSlot[Matrix]
    penalty: PerSlot[Vector]
    peak_squares: Vector
    top_regret: Vector
    top_squares: Vector
    top_peak_squares: float
    scale: Scale
    # Of the round in hand: each view's loss and largest regret, and the regret against each copy.
    served: Scratch[Vector]
    peaks: Scratch[Vector]
    gains: Scratch[Vector]

    def __init__(self) -> None:
        self.regret, self.squares = np.zeros((COPIES, 1)), np.zeros((COPIES, 1))
        self.penalty = np.zeros(1)
        self.peak_squares = np.zeros(COPIES)
        self.top_regret, self.top_squares = np.zeros(COPIES), np.zeros(COPIES)
        self.scale = Scale(UNIT_MEMORY)

    def _make_scratch(self) -> None:
        self.served, self.peaks = np.zeros(self.views), np.zeros(self.views)
        self.gains = np.zeros(COPIES)

    @kernel
    def weigh(self, present: Vector, weights: Matrix) -> None:
        blend = weights[0]
        for copy in range(COPIES):
            row, share = weights[1 + copy], self._share(copy)
            inverse = 1 / self._score(copy, present, row)
            for i in fours(present.size):
                row[i] *= inverse
                blend[i] = share * row[i] + (blend[i] if copy else 0.0)
        normalise(blend, present)

    @kernel
    def _share(self, copy: int) -> float:
        damping = TOP_DAMPING * self.top_peak_squares + TRACE**2
        return float((self.top_regret[copy] + TRACE) / (self.top_squares[copy] + damping))

    @kernel
    def _score(self, copy: int, present: Vector, scores: Vector) -> float:
        """Fill in one copy's weights before they are normalised, and return their sum."""
        regret, squares, sums = self.regret[copy], self.squares[copy], 0.0
        damping, sharpness = DAMPING[copy] * self.peak_squares[copy] + TRACE**2, SHARPNESS[copy]
        for i in fours(present.size):
            score = present[i] * regret[i] / (squares[i] + self.penalty[i] + damping)
            boost = 1 + sharpness * score * regret[i]
            scores[i] = score * (boost * boost) * (boost * boost)
            sums += scores[i]
        if total(sums) < 1e-290:  # Its favourites are away. Equal weights would let in the awful.
            for i in fours(present.size):
                scores[i] = present[i] / (1 + self.penalty[i])
                sums += scores[i]
        return total(sums)

    @kernel
    def update(self, present: Vector, weights: Matrix, losses: Matrix) -> None:
        size = self._measure(present, weights, losses)
        self.scale.observe(size, _lead(present, losses[0]))
        if self.scale.unit == 0:
            return
        if self.scale.carry != 1:
            self._convert(self.scale.carry, BLOCK if self.scale.collapsed else np.inf)
        self._update_copies(present, losses)
        self._update_top(weights, losses[0])
        self._update_penalties(present, losses[0], size)

    @kernel
    def _measure(self, present: Vector, weights: Matrix, losses: Matrix) -> float:
        """The round's largest regret. Negative ones are left out: an awful candidate sets those."""
        size = 0.0
        for view in range(1 + COPIES):
            served, lows = expected(weights[view], losses[view]), np.inf
            for i in fours(present.size):
                lows = minimum(lows, where(present[i] > 0, losses[view][i], np.inf))
            peak = served - smallest(lows)
            self.served[view] = served
            self.peaks[view] = peak if peak > ROUNDING * abs(served) else 0.0
            size = max(size, self.peaks[view])
        return size

    @kernel
    def _convert(self, carry: float, most: float) -> None:
        """Put every sum in the new unit, and cut it to the worth of `most` rounds."""
        for copy in range(COPIES):
            for i in range(self.penalty.size):
                self.regret[copy, i] = min(carry * self.regret[copy, i], most / BLOCK)
                self.squares[copy, i] = min(carry**2 * self.squares[copy, i], most)
            self.peak_squares[copy] = min(carry**2 * self.peak_squares[copy], most)
            self.top_regret[copy] = min(carry * self.top_regret[copy], most / BLOCK)
            self.top_squares[copy] = min(carry**2 * self.top_squares[copy], most / BLOCK)
        for i in range(self.penalty.size):
            self.penalty[i] *= min(carry, 1.0) ** 2
        self.top_peak_squares = min(carry**2 * self.top_peak_squares, most / BLOCK)

    @kernel
    def _update_copies(self, present: Vector, losses: Matrix) -> None:
        factor = self.scale.factor
        for copy in range(COPIES):
            discount, retention, served = DISCOUNTS[copy], RETENTION[copy], self.served[1 + copy]
            regret, squares = self.regret[copy], self.squares[copy]
            for i in fours(present.size):
                gain = maximum(factor * (served - losses[1 + copy][i]), -1.0)
                kept = maximum(retention * regret[i] - TRACE, 0.0)
                moved = maximum(discount * regret[i] + gain + TRACE, kept)
                # Started from 0, a newcomer's sum would let one lucky round outweigh the rest.
                before = where(squares[i] > 0, squares[i], self.peak_squares[copy])
                grown = discount * before + gain * gain + TRACE**2
                regret[i] = where(present[i] > 0, moved, regret[i])
                squares[i] = where(present[i] > 0, grown, squares[i])
            peak = factor * self.peaks[1 + copy]
            self.peak_squares[copy] = discount * self.peak_squares[copy] + peak**2 + TRACE**2

    @kernel
    def _update_top(self, weights: Matrix, losses: Vector) -> None:
        factor, served, peak = self.scale.factor, self.served[0], 0.0
        for copy in range(COPIES):
            self.gains[copy] = max(factor * (served - expected(weights[1 + copy], losses)), -1.0)
            peak = max(peak, self.gains[copy])
        floor = max(TOP_FLOOR * peak, TRACE**2)
        for copy in range(COPIES):
            gain = self.gains[copy]
            self.top_regret[copy] = max(TOP_DISCOUNT * self.top_regret[copy] + gain, floor)
            self.top_squares[copy] = TOP_DISCOUNT * self.top_squares[copy] + gain**2 + TRACE**2
        self.top_peak_squares = TOP_DISCOUNT * self.top_peak_squares + peak**2 + TRACE**2

    @kernel
    def _update_penalties(self, present: Vector, losses: Vector, size: float) -> None:
        """Hold down, for a while, a candidate that fell short by more than the unit.

        The sums count no shortfall as more than one unit, so that they can forget it. With only
        them, an awful candidate would gain weight whenever it happened to land near the label.
        """
        inverse, served, penalty = 1 / max(self.scale.unit, size), self.served[0], self.penalty
        for i in fours(present.size):
            shortfall = minimum(maximum(inverse * (losses[i] - served) - 1, 0.0), 1e60)
            held = maximum(PARDON * penalty[i] - TRACE**2, shortfall * shortfall)
            penalty[i] = where(present[i] > 0, held, penalty[i])


@kernel
def _lead(present: Vector, losses: Vector) -> float:
    """How far the least loss is below the next. It stays when the leader has all the weight."""
    firsts = seconds = np.inf
    for i in fours(present.size):
        firsts = minimum(firsts, where(present[i] > 0, losses[i], np.inf))
    first = smallest(firsts)
    tied = first + 1e-6 * abs(first)
    for i in fours(present.size):
        seconds = minimum(seconds, where((present[i] > 0) & (losses[i] > tied), losses[i], np.inf))
    return smallest(seconds) - first if smallest(seconds) < np.inf else 0.0


def fresh(rule: Rule | None) -> Rule:
    """An untrained copy of a user's rule, or the default."""
    if rule is not None and not isinstance(rule, Rule):
        raise TypeError(f"rule must be one of streamregret.experts, not {rule!r}")
    return MultiScale() if rule is None else rule.clone()
