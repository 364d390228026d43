"""Withholds absurd gradients from a convex method, whose learning rate they would cut for good."""

import numpy as np

from streamregret.compiled import Compiled, Matrix, kernel

TRIAL = 32
"""The rounds that are taken on trust, having too few before them to be judged by."""
LEAP = 4.0
LARGEST = 1e290


class GradientFilter(Compiled, tag="gradient filter"):
    """Judges a gradient by those before it, and the first rounds by each other, in hindsight."""

    rounds: int
    allowance: float
    """It grows with each refusal, so that large gradients are believed if they keep coming."""
    records: Matrix
    """For the features' squared norm and for the label, the two greatest sizes in the trial."""

    def __init__(self) -> None:
        self.records = np.zeros((2, 2))

    @kernel
    def admits(self, square: float, squares: float, steps: int) -> bool:
        """Whether a gradient's squared norm is credible, given their sum over so many steps."""
        limit = max(squares, self.allowance)
        if steps < TRIAL or limit == 0 or square <= limit:
            return square < LARGEST
        self.allowance = LEAP**2 * limit
        return False

    @kernel
    def was_misled(self, features: float, label: float) -> bool:
        """Take a round's sizes. True once, after a trial in which one round dwarfed the rest."""
        self.rounds += 1
        misled = False
        for kind, size in enumerate((features, label)):
            first, second = self.records[kind, 0], self.records[kind, 1]
            misled |= first > LEAP * second
            self.records[kind, 0] = max(first, size)
            self.records[kind, 1] = max(second, min(first, size))
        return misled and self.rounds == TRIAL + 1
