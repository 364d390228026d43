"""The best sequence of candidates with at most k switches, for each k."""

import math

import numpy as np

from streamregret.compiled import Compiled, IntMatrix, IntVector, Matrix, Vector, capacity, kernel
from streamregret.compiled.fields import PerSlot, Scratch
from streamregret.compiled.lanes import fours, largest, maximum, where
from streamregret.regret.comparators.round import leader, moved

NO_SWITCH = -1


class SwitchingComparator(Compiled, tag="switching comparator"):
    """The recursion D[k, i] = max(D[k, i], max_j D[k - 1, j]) + r(i), with its paths.

    D[k, i] is the greatest regret against a sequence that ends on slot i after at most k
    switches. Each cell points to its latest switch in a log, and each switch to the one before,
    so a path is never copied. Switches that no cell can reach are swept out when the log fills.
    """

    best: PerSlot[Matrix]
    leaders: IntVector
    latest: PerSlot[IntMatrix]
    steps: int
    time: float

    traced: bool
    logged: int
    earlier: IntVector
    left_slot: IntVector
    left_time: Vector
    regret_before: Vector
    start: IntVector
    start_time: Vector
    swept_to: Scratch[IntVector]

    LOG = ("earlier", "left_slot", "left_time", "regret_before", "start", "start_time", "swept_to")

    def __init__(self, switches: int) -> None:
        self.best = np.zeros((switches + 1, 1))
        self.latest = np.full((switches + 1, 1), NO_SWITCH)
        self.leaders = np.zeros(switches + 1, np.int64)
        for name in self.LOG:
            setattr(self, name, np.zeros(8 * (switches + 1)))

    def _make_scratch(self) -> None:
        self.swept_to = np.zeros_like(self.earlier)

    def allow(self, switches: int) -> None:
        """Change the limit. A higher one starts from the best sequences under the old."""
        rows = np.minimum(np.arange(switches + 1), self.leaders.size - 1)
        self.best, self.latest = self.best[rows], self.latest[rows]
        self.leaders = self.leaders[rows]
        self.make_room()

    def reindex(self, index: IntVector) -> None:
        super().reindex(index)
        self.left_slot = moved(self.left_slot, index)
        leaders = moved(self.leaders, index)
        self.leaders = np.where(leaders >= 0, leaders, self.best.argmax(axis=1))

    def path(self, k: int) -> list[int]:
        """The log's entries for the best sequence with at most k switches, in order."""
        entries = []
        entry = int(self.latest[k, self.leaders[k]])
        while entry != NO_SWITCH:
            entries.append(entry)
            entry = int(self.earlier[entry])
        return entries[::-1]

    def make_room(self, steps: int = 1) -> None:
        if (rows := capacity(self.steps + steps, 64) * self.leaders.size) > self.earlier.size:
            self.lengthen(rows, self.LOG)
        while self.full():
            self.lengthen(2 * self.earlier.size, self.LOG)

    @kernel
    def full(self) -> bool:
        """Whether the log must grow before the next step. Sweeps it if that is enough."""
        if self.logged + self.leaders.size <= self.earlier.size:
            return False
        self.sweep()
        return 4 * self.logged + self.best.size > self.earlier.size

    @kernel
    def clear(self, traced: bool) -> None:
        self.traced = traced
        self.steps = self.logged = 0
        self.best.fill(0.0)
        self.latest.fill(NO_SWITCH)

    @kernel
    def add(self, regrets: Vector, present: Vector, start: int, since: float, until: float) -> None:
        """Take a step, which is a round or a bucket of them, with no switch inside it."""
        for k in range(self.leaders.size - 1, -1, -1):
            offer = self.best[k - 1, self.leaders[k - 1]] if k else -math.inf
            entry = self._log(k - 1, offer, start, since) if k and self.traced else NO_SWITCH
            best, latest, top = self.best[k], self.latest[k], -math.inf
            for i in fours(regrets.size):
                latest[i] = where(offer > best[i], entry, latest[i])
                best[i] = value = maximum(offer, best[i]) + regrets[i]
                top = maximum(top, value)
            if largest(top) > best[self.leaders[k]] or self.steps == 0:
                self.leaders[k] = leader(best, present)
        self.steps += 1
        self.time = until

    @kernel
    def _log(self, k: int, regret: float, start: int, time: float) -> int:
        """Record a switch away from the best sequence with at most k switches."""
        entry, slot = np.uint64(self.logged), self.leaders[k]  # Unsigned indexing is quicker.
        self.logged += 1
        self.earlier[entry] = self.latest[k, slot]
        self.left_slot[entry], self.left_time[entry] = slot, self.time
        self.regret_before[entry] = regret
        self.start[entry], self.start_time[entry] = start, time
        return self.logged - 1

    @kernel
    def sweep(self) -> None:
        """Keep the entries that some cell can reach, and zero the rest."""
        to = self.swept_to
        to[: self.logged] = NO_SWITCH
        for latest in self.latest.flat:
            entry = int(latest)
            while entry != NO_SWITCH and to[entry] == NO_SWITCH:
                to[entry], entry = 0, self.earlier[entry]

        kept = 0
        for entry in range(self.logged):
            if to[entry] != NO_SWITCH:
                to[entry], earlier = kept, self.earlier[entry]
                self.earlier[kept] = NO_SWITCH if earlier == NO_SWITCH else to[earlier]
                self.left_slot[kept] = self.left_slot[entry]
                self.left_time[kept] = self.left_time[entry]
                self.regret_before[kept] = self.regret_before[entry]
                self.start[kept], self.start_time[kept] = self.start[entry], self.start_time[entry]
                kept += 1
        for entry in range(kept, self.logged):
            self.earlier[entry] = self.left_slot[entry] = self.start[entry] = 0
            self.left_time[entry] = self.regret_before[entry] = self.start_time[entry] = 0.0
        self.logged = kept

        for k in range(self.latest.shape[0]):
            for i in range(self.latest.shape[1]):
                if self.latest[k, i] != NO_SWITCH:
                    self.latest[k, i] = to[self.latest[k, i]]
