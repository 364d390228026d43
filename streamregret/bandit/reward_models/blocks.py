"""Where the contextual model keeps its weights: blocks of any width, in bounded memory."""

import numpy as np

from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import IntVector, PerSlot, Vector, kernel

MEAN, PRIOR, COVARIANCES = range(3)
"""A weight's row: its mean, its prior variance, then its covariances with weights up to itself."""
CELLS_A_WEIGHT = 8
"""What a weight takes in a block of 11. Those of wider blocks count for more against the limit."""


@kernel
def cells(width: int) -> int:
    """The length of a block's first `width` rows, and so where the next row starts."""
    return COVARIANCES * width + width * (width + 1) // 2


class Blocks(KeyTable, tag="weight blocks"):
    """For each key, a normal distribution over some weights in each of several filters."""

    filters: int
    widths: PerSlot[IntVector]
    starts: PerSlot[IntVector]
    learnt_at: PerSlot[IntVector]
    pool: Vector
    """The blocks end to end, each with one filter's rows after another's. The rest is zero."""
    used: int

    def __init__(self, limit: int, filters: int) -> None:
        super().__init__(limit)
        self.filters, self.pool = filters, np.zeros(0)
        self.widths, self.starts, self.learnt_at = np.zeros((3, 1), np.int64)

    def make_room(self, blocks: int, size: int) -> None:
        """Make room for so many new blocks, of `size` cells in all. The stalest may be dropped."""
        self.reserve(blocks)
        if self.used + size * self.filters <= self.pool.size:
            return
        kept = np.argsort(-self.claimed_at[: self.count])
        totals = np.append(size, self._sizes(kept)).cumsum()
        if totals[-1] > (most := self.limit * CELLS_A_WEIGHT):
            kept = kept[: np.count_nonzero(totals[1:] <= most * 0.75)]
        self.reindex(np.pad(kept, (0, self.keys.size - kept.size), constant_values=UNKNOWN))
        self.count = kept.size
        self.buckets.fill(UNKNOWN)
        self._fill_buckets()
        old, self.pool = self.pool, np.zeros(totals[kept.size] * self.filters * 5 // 4)
        self._refill(old)

    @kernel
    def start(self, f: int, slot: int) -> int:
        """Where in the pool filter f has a block's first row."""
        return int(self.starts[slot] + f * cells(self.widths[slot]))

    @kernel
    def widen(self, slot: int, width: int) -> None:
        """Add rows of zeros to a block, in room that has been made."""
        self._move(slot, self.pool, width)

    @kernel
    def absorb(self, slot: int, u: int, single: int) -> None:
        """Make the weight of a block of one the new weight u of a wider block."""
        for f in range(self.filters):
            row, source = self.pool[self.start(f, slot) + cells(u) :], self.start(f, single)
            row[MEAN], row[PRIOR] = self.pool[source + MEAN], self.pool[source + PRIOR]
            row[COVARIANCES + u] = self.pool[source + COVARIANCES]

    @kernel(allocates=True)
    def _sizes(self, slots: IntVector) -> IntVector:
        return np.array([cells(self.widths[slot]) for slot in slots])

    @kernel
    def _refill(self, old: Vector) -> None:
        self.used = 0
        for slot in range(self.count):
            self._move(slot, old, self.widths[slot])

    @kernel
    def _move(self, slot: int, pool: Vector, width: int) -> None:
        for f in range(self.filters):
            source, target = pool[self.start(f, slot) :], self.pool[self.used + f * cells(width) :]
            for cell in range(cells(self.widths[slot])):
                target[cell] = source[cell]
        self.starts[slot], self.widths[slot] = self.used, width
        self.used += self.filters * cells(width)
