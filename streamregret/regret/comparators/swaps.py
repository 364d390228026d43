"""Internal and swap regret: what moving one candidate's weight to another would have saved."""

import numpy as np

from streamregret.compiled import Compiled, IntVector, Matrix, Vector, kernel


class Swaps(Compiled, tag="swaps"):
    """`sums[i, j]` is the sum over rounds of w(i) (l(i) - l(j))."""

    sums: Matrix

    def __init__(self) -> None:
        self.sums = np.zeros((1, 1))

    def reindex(self, index: IntVector) -> None:
        self.sums = self.sums[np.ix_(index, index)]

    @kernel
    def add(self, weights: Vector, regrets: Vector, targets: Vector) -> None:
        """Add a round. `targets` is 1 for the slots to which weight could have moved, else 0."""
        for i in range(weights.size):
            if weights[i] > 0:
                for j in range(weights.size):
                    self.sums[i, j] += targets[j] * weights[i] * (regrets[j] - regrets[i])
