"""The covariance of linear models' weights: full among frequent inputs, diagonal elsewhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Compiled, Cube, IntMatrix, IntVector, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours

FREQUENT = 16
"""An input is frequent once it has come this many times running, at most this far apart."""
STALE = 128
"""Rounds of absence after which it may lose its place."""
PLACE, LAST_SEEN, STREAK = range(3)


class Covariance(Compiled, tag="covariance"):
    """A matrix P for each output and filter. The filter is the last axis of every array."""

    prior: Vector
    variance: Cube
    """By input and output, for the inputs that have no place in `triangle`."""
    triangle: Cube
    """By output, and by `cell` of two places."""
    places: int
    joined: int
    member: IntVector
    """The input at each place."""
    standing: IntMatrix
    """Each input's `PLACE` or -1, `LAST_SEEN` and `STREAK`."""
    rounds: int
    x: Scratch[Vector]
    """The last row, by place."""
    gain: Scratch[Cube]
    """P x, by output and place."""

    def __init__(self, prior: Vector, places: int) -> None:
        self.prior, self.places = prior, places
        self.variance, self.triangle = np.zeros((2, 0, 0, 0))
        self.member, self.standing = np.zeros(0, np.int64), np.zeros((0, 3), np.int64)

    def _make_scratch(self) -> None:
        outputs, _, filters = self.triangle.shape
        self.x = np.zeros(self.member.size)
        self.gain = np.zeros((outputs, self.member.size, filters))

    def reserve(self, inputs: int, outputs: int) -> None:
        filters, places = self.prior.size, min(self.places, inputs)
        variance = np.tile(self.prior, (inputs, outputs, 1))
        variance[0] = np.maximum(self.prior, 1.0)  # No filter takes the intercept to be zero.
        triangle = np.zeros((outputs, places * (places + 1) // 2, filters))
        for at, i in enumerate(self.member[: self.joined]):
            triangle[:, cell(at, at)] = variance[i]
        self.variance = overlaid(variance, self.variance)
        self.triangle = overlaid(triangle, self.triangle)
        self.standing = overlaid(np.tile([-1, 0, 0], (inputs, 1)), self.standing)
        self.member = overlaid(np.zeros(places, np.int64), self.member)
        self._make_scratch()

    @kernel
    def place(self, i: int) -> int:
        return int(self.standing[i, PLACE])

    @kernel
    def gather(self, inputs: IntVector, values: Vector) -> None:
        self.x[: self.joined] = 0.0
        for n in range(inputs.size):
            at = self.place(inputs[n])
            if at >= 0:
                self.x[at] = values[n]

    @kernel
    def multiply(self, output: int, quadratic: Vector) -> None:
        """Set `gain` to P x and `quadratic` to x' P x, over the inputs that have a place."""
        triangle, gain, x = self.triangle[output], self.gain[output], self.x
        for a in range(self.joined):
            row, own = triangle[cell(a, 0) :], x[a]
            for k in fours(quadratic.size):
                # Two sums in turn, so that no addition waits for the one before.
                one, other = row[a][k] * own, 0.0
                for b in range(a):
                    entry = row[b][k]
                    one, other = other + entry * x[b], one
                    gain[b][k] += entry * own
                gain[a][k] = one + other
        for k in fours(quadratic.size):
            total = 0.0
            for a in range(self.joined):
                total += gain[a][k] * x[a]
            quadratic[k] = total

    @kernel
    def deflate(self, output: int, shrink: Vector) -> None:
        """P -= shrink gain gain'."""
        triangle, gain = self.triangle[output], self.gain[output]
        for a in range(self.joined):
            row = triangle[cell(a, 0) :]
            for k in fours(shrink.size):
                scaled = shrink[k] * gain[a][k]
                for b in range(a + 1):
                    row[b][k] -= scaled * gain[b][k]

    @kernel
    def rescale(self, i: int, output: int, ratio: float) -> None:
        """Follow a weight that has been multiplied by `ratio`."""
        at = self.place(i)
        variance = self.variance[i, output] if at < 0 else self.triangle[output, cell(at, at)]
        for k in fours(self.prior.size):
            for other in range(self.joined if at >= 0 else 0):
                if other != at:
                    self.triangle[output, cell(at, other)][k] *= ratio
            # The prior was set for the old scale, and is too tight for a smaller one.
            variance[k] = variance[k] * ratio**2 + self.prior[k] * max(1 - ratio**2, 0.0)

    @kernel
    def regroup(self, inputs: IntVector) -> None:
        """Count a round, give places to frequent inputs, and take them from stale ones."""
        self.rounds += 1
        for i in inputs:
            own = self.standing[i]
            own[STREAK] = own[STREAK] + 1 if self.rounds - own[LAST_SEEN] <= FREQUENT else 1
            own[LAST_SEEN] = self.rounds
            frequent = own[STREAK] >= min(FREQUENT, self.rounds - 1)
            if frequent and own[PLACE] < 0 and self.joined < self.member.size:
                self._join(i)
        if self.rounds % STALE == 0:
            for at in range(self.joined - 1, -1, -1):
                if self.rounds - self.standing[self.member[at], LAST_SEEN] > STALE:
                    self._leave(self.member[at])

    @kernel
    def forget(self, i: int) -> None:
        if self.place(i) >= 0:
            self._leave(i)
        self.standing[i, STREAK] = self.standing[i, LAST_SEEN] = 0
        for output in range(len(self.triangle)):
            for k in range(self.prior.size):
                self.variance[i, output, k] = max(self.prior[k], 1.0 if i == 0 else 0.0)

    @kernel
    def _join(self, i: int) -> None:
        at = self.joined
        self.member[at], self.standing[i, PLACE] = i, at
        self.joined += 1
        for output in range(len(self.triangle)):
            for k in fours(self.prior.size):
                for other in range(at):
                    self.triangle[output, cell(at, other)][k] = 0.0
                self.triangle[output, cell(at, at)][k] = self.variance[i, output][k]

    @kernel
    def _leave(self, i: int) -> None:
        """Keep the input's variance, and move the last member into its place."""
        self.joined -= 1
        at, last = self.place(i), self.joined
        for output in range(len(self.triangle)):
            triangle = self.triangle[output]
            for k in fours(self.prior.size):
                self.variance[i, output][k] = triangle[cell(at, at)][k]
                for other in range(last):
                    source = cell(last, last if other == at else other)
                    triangle[cell(at, other)][k] = triangle[source][k]
        self.member[at] = self.member[last]
        self.standing[self.member[at], PLACE] = at
        self.standing[i, PLACE] = -1


@kernel
def cell(a: int, b: int) -> int:
    """Where a symmetric matrix, packed by rows of its lower triangle, keeps entry (a, b)."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


def overlaid(fresh: NDArray[Any], old: NDArray[Any]) -> NDArray[Any]:
    fresh[tuple(map(slice, old.shape))] = old
    return fresh
