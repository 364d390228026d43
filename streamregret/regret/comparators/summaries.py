"""What static, interval and dynamic regret need to know of a stretch of rounds."""

import math

from streamregret.compiled import Compiled, IntMatrix, IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours, largest, maximum, where
from streamregret.regret.comparators.round import NOBODY, Round, leader, moved


class Summaries(Compiled, tag="summaries"):
    """A table with one row for each stretch of rounds. Rows of adjacent stretches merge.

    The worst interval is a maximum subarray. It lies within one of two merged stretches, or it is
    a suffix of the first followed by a prefix of the second, so each row keeps all three.
    """

    rounds: IntVector
    first: IntVector
    first_time: Vector
    last_time: Vector
    loss: Vector

    dynamic: Vector
    variation: Vector
    switches: IntVector
    # The step into a stretch counts only once the stretch before it is merged in.
    entry_variation: Vector
    entry_switch: IntVector

    total: PerSlot[Matrix]
    present: PerSlot[Matrix]
    total_present: PerSlot[Matrix]

    prefix: PerSlot[Matrix]
    prefix_end: PerSlot[IntMatrix]
    prefix_time: PerSlot[Matrix]
    suffix: PerSlot[Matrix]
    suffix_start: PerSlot[IntMatrix]
    suffix_time: PerSlot[Matrix]

    worst: Vector
    worst_slot: IntVector
    worst_start: IntVector
    worst_end: IntVector
    worst_start_time: Vector
    worst_end_time: Vector

    def __init__(self) -> None:
        self._start_arrays()
        self.worst_slot[0] = NOBODY

    def reindex(self, index: IntVector) -> None:
        super().reindex(index)
        self.worst_slot = moved(self.worst_slot, index)

    @kernel
    def clear(self, row: int) -> None:
        self.rounds[row] = self.switches[row] = 0
        self.loss[row] = self.dynamic[row] = self.variation[row] = 0.0
        self.worst[row] = -math.inf
        self.total[row] = self.present[row] = self.total_present[row] = 0.0
        self.prefix[row] = self.suffix[row] = -math.inf

    @kernel
    def add(self, row: int, round: Round) -> None:
        """Extend a row by one round."""
        number, time, regrets = round.number, round.time, round.regrets
        self._enter(row, number, time, round.variation, round.switched)
        self._count(row, 1, time, round.served, round.greatest_regret)

        total, total_present, present = self.total[row], self.total_present[row], self.present[row]
        prefix, end, until = self.prefix[row], self.prefix_end[row], self.prefix_time[row]
        suffix, start, since = self.suffix[row], self.suffix_start[row], self.suffix_time[row]
        top = -math.inf
        for i in fours(regrets.size):
            total[i] += regrets[i]
            total_present[i] += regrets[i] * round.present[i]
            present[i] += round.present[i]

            longer = total[i] > prefix[i]
            end[i], until[i] = where(longer, number, end[i]), where(longer, time, until[i])
            prefix[i] = maximum(total[i], prefix[i])

            afresh = suffix[i] <= 0
            start[i], since[i] = where(afresh, number, start[i]), where(afresh, time, since[i])
            suffix[i] = maximum(suffix[i], 0.0) + regrets[i]
            top = maximum(top, suffix[i])

        if largest(top) > self.worst[row]:
            slot = leader(suffix, round.present)
            self._offer(row, suffix[slot], slot, start[slot], number, since[slot], time)

    @kernel
    def merge(self, row: int, later: "Summaries", j: int) -> None:
        """Extend a row by row j of `later`, whose rounds come next."""
        first, first_time = later.first[j], later.first_time[j]
        self._enter(row, first, first_time, later.entry_variation[j], later.entry_switch[j])
        self._count(row, later.rounds[j], later.last_time[j], later.loss[j], later.dynamic[j])
        self.variation[row] += later.variation[j]
        self.switches[row] += later.switches[j]

        start, end = later.worst_start[j], later.worst_end[j]
        start_time, end_time = later.worst_start_time[j], later.worst_end_time[j]
        self._offer(row, later.worst[j], later.worst_slot[j], start, end, start_time, end_time)
        for i in range(self.total.shape[1]):
            across = self.suffix[row, i] + later.prefix[j, i]
            start, end = self.suffix_start[row, i], later.prefix_end[j, i]
            start_time, end_time = self.suffix_time[row, i], later.prefix_time[j, i]
            self._offer(row, across, i, start, end, start_time, end_time)

            if self.total[row, i] + later.prefix[j, i] > self.prefix[row, i]:
                self.prefix[row, i] = self.total[row, i] + later.prefix[j, i]
                self.prefix_end[row, i], self.prefix_time[row, i] = end, end_time
            self.suffix[row, i] += later.total[j, i]
            if later.suffix[j, i] >= self.suffix[row, i]:
                self.suffix[row, i] = later.suffix[j, i]
                self.suffix_start[row, i] = later.suffix_start[j, i]
                self.suffix_time[row, i] = later.suffix_time[j, i]

            self.total[row, i] += later.total[j, i]
            self.present[row, i] += later.present[j, i]
            self.total_present[row, i] += later.total_present[j, i]

    @kernel
    def _enter(self, row: int, number: int, time: float, variation: float, switch: int) -> None:
        if self.rounds[row] == 0:
            self.first[row], self.first_time[row] = number, time
            self.entry_variation[row], self.entry_switch[row] = variation, switch
        else:
            self.variation[row] += variation
            self.switches[row] += switch

    @kernel
    def _count(self, row: int, rounds: int, time: float, loss: float, dynamic: float) -> None:
        self.rounds[row] += rounds
        self.last_time[row] = time
        self.loss[row] += loss
        self.dynamic[row] += dynamic

    @kernel
    def _offer(
        self, row: int, regret: float, slot: int, start: int, end: int, since: float, until: float
    ) -> None:
        if regret > self.worst[row]:
            self.worst[row], self.worst_slot[row] = regret, slot
            self.worst_start[row], self.worst_end[row] = start, end
            self.worst_start_time[row], self.worst_end_time[row] = since, until
