"""The tracked arms as kernels see them: in an offer, and in a settled list."""

import math

import numpy as np

from streamregret.bandit.keys import keys
from streamregret.bandit.offers import Arm
from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import IntVector, Vector, kernel
from streamregret.offpolicy.accumulator import LogFeed

SIEVE = 4096


class TrackedArms(KeyTable):
    """Finds the tracked arms by key. Each has the slot that it has in the tracker."""

    def __init__(self, arms: list[Arm]) -> None:
        super().__init__(len(arms) + 1)
        self.reserve(len(arms))
        self._fill(keys(arms))

    @kernel
    def _fill(self, arms: IntVector) -> None:
        self.count = arms.size
        for slot, arm in enumerate(arms):
            self.keys[slot] = arm
        self._fill_buckets()

    @kernel(allocates=True)
    def among(self, offer: IntVector, spare: int) -> IntVector:
        """Where the offer has the tracked arms, and the first others for the `spare` seats."""
        found, count = np.empty(self.count + spare, np.int64), 0
        sieve = np.zeros(SIEVE, np.bool_)  # It spares nearly all arms a search: 5 times as fast.
        for arm in self.keys[: self.count]:
            sieve[arm & (SIEVE - 1)] = True
        for i, arm in enumerate(offer):
            seated = sieve[arm & (SIEVE - 1)] and self.find(arm) != UNKNOWN
            if seated or spare > 0:
                found[count], count, spare = i, count + 1, spare - (not seated)
        return found[:count]

    @kernel
    def stage(self, staged: Vector, challengers: IntVector) -> int:
        """Mark the challengers as present, with 0. Returns how many of them have no seat."""
        staged[:], unseated = math.nan, 0
        for arm in challengers:
            slot = self.find(arm)
            if slot == UNKNOWN:
                unseated += 1
            else:
                staged[slot] = 0.0
        return unseated

    @kernel
    def push_list(
        self,
        feed: LogFeed,
        shown: IntVector,
        rewards: Vector,
        chances: Vector,
        weakest: int,
        time: float,
    ) -> bool:
        """A round against the staged challengers. Returns what `feed.end_round` does.

        No list can show one arm everywhere, so challenger a is the same policy with a always on the
        list, in place of the weakest arm shown.
        """
        for position, chance in enumerate(chances):
            _fill_present(feed.staged, 0.0 if position == weakest else chance)
            for other, arm in enumerate(shown):
                slot = self.find(arm)
                if slot != UNKNOWN and not math.isnan(feed.staged[slot]):
                    feed.staged[slot] = 1.0 if other == position else chance
            feed.add_item(rewards[position], chance, math.nan)
        _fill_present(feed.staged, 0.0)
        return feed.end_round(time)


@kernel
def _fill_present(staged: Vector, value: float) -> None:
    for slot in range(staged.size):
        staged[slot] = math.nan if math.isnan(staged[slot]) else value
