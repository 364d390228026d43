"""Bounded memory that kernels look up by key.

A tracker's table of candidates follows the rounds of its windows. A catalogue outlives those, and
a decision must be able to read it without changing it.
"""

import numpy as np

from streamregret.compiled import Compiled, IntVector, PerSlot, kernel

UNKNOWN = -1
"""The slot of a key that is not in the table: the last, which holds the starting state."""


class KeyTable(Compiled):
    """Gives keys their slots in a subclass's `PerSlot` arrays, and at `limit` drops the stalest."""

    limit: int
    keys: PerSlot[IntVector]
    claimed_at: PerSlot[IntVector]
    buckets: IntVector
    count: int
    claims: int

    def __init__(self, limit: int) -> None:
        self.allow(limit)
        self.keys, self.claimed_at = np.zeros((2, 1), np.int64)
        self.buckets = np.full(1, UNKNOWN)

    def allow(self, limit: int) -> None:
        if limit < 1:
            raise ValueError(f"a policy's memory must hold at least 1 entry, not {limit!r}")
        self.limit = int(min(limit, 2**62))

    def reserve(self, newcomers: int) -> None:
        """Make room to claim this many new keys."""
        if self.has_room(newcomers):
            return
        kept = np.arange(self.count)
        if kept.size + newcomers > self.limit:
            # A quarter goes at once, so that a steady trickle of newcomers is cheap.
            staying = max(self.limit * 3 // 4 - newcomers, 0)
            kept = np.argsort(-self.claimed_at[kept])[:staying]
        needed = kept.size + newcomers
        width = max(needed, min(2 * needed + 32, self.limit)) + 1
        self.reindex(np.pad(kept, (0, width - kept.size), constant_values=UNKNOWN))
        self.count = kept.size
        self.buckets = np.full(2 << width.bit_length(), UNKNOWN)
        self._fill_buckets()

    @kernel
    def find(self, key: int) -> int:
        return int(self.buckets[self._bucket(key)])

    @kernel
    def has_room(self, newcomers: int) -> bool:
        return self.count + newcomers < self.keys.size

    @kernel
    def claim(self, key: int) -> int:
        """The key's slot, which is a reserved one if the key is new."""
        bucket = self._bucket(key)
        if self.buckets[bucket] == UNKNOWN:
            self.buckets[bucket], self.keys[self.count] = self.count, key
            self.count += 1
        slot = int(self.buckets[bucket])
        self.claims += 1
        self.claimed_at[slot] = self.claims
        return slot

    @kernel
    def _bucket(self, key: int) -> int:
        mask = self.buckets.size - 1
        bucket = key & mask
        while self.buckets[bucket] != UNKNOWN and self.keys[self.buckets[bucket]] != key:
            bucket = (bucket + 1) & mask
        return bucket

    @kernel
    def _fill_buckets(self) -> None:
        for slot in range(self.count):
            self.buckets[self._bucket(self.keys[slot])] = slot
