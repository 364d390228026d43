"""Raw features as the contextual model's inputs."""

import numpy as np

from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import IntVector, PerSlot, Vector, kernel
from streamregret.convex.filters.standardiser import Standardiser, standard_score

CONSTANT, INTERCEPT = 0, 0.7
"""The key and the value of the feature that never changes."""
FAMILIAR = 4.0
"""A category has half its value when seen this often: one that never returns is not explored."""
FARTHEST = 3.0
"""A number counts as at most this many deviations from its mean."""
PLACES = 65
"""The most dense features, with the constant."""
TRIAL = 64
"""The times that a user's number must come before it is dense, unless it came from the start."""

Frame = tuple[float, float, float]
"""A feature's centre and scale, and its score if it is a category."""


@kernel
def score(value: float, frame: Frame) -> float:
    centre, scale, as_category = frame
    if scale == 0 and value == 1:  # A category is 1 or absent.
        return as_category
    return min(max(standard_score(value, centre, scale), -FARTHEST), FARTHEST)


class Frames(KeyTable, tag="feature frames"):
    """Standardises features by key, and tells a user's dense features from the sparse.

    A dense feature is a number that varies and that most users have. It keeps its place among them
    for good. Categories, rare numbers and those that come when the places are full are sparse.
    """

    standardiser: Standardiser
    seen: PerSlot[Vector]
    first_seen: PerSlot[IntVector]
    """How many users had come before."""
    users: int
    dense: int
    dense_keys: IntVector
    category: float
    """The value of a user's category."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.standardiser, self.seen = Standardiser(), np.zeros(1)
        self.first_seen = np.zeros(1, np.int64)
        self.dense, self.dense_keys = 1, np.full(PLACES, CONSTANT)
        self.category = 2.0

    def reindex(self, index: IntVector) -> None:
        super().reindex(index)
        self.standardiser.rearrange(index)

    @kernel
    def frame(self, key: int, category: float) -> Frame:
        slot = self.find(key)
        familiarity = self.seen[slot] / (self.seen[slot] + FAMILIAR)
        return self.standardiser.centre[slot], self.standardiser.scale[slot], category * familiarity

    @kernel(allocates=True)
    def user(self, keys: IntVector, values: Vector) -> tuple[IntVector, Vector]:
        """A user's keys and scores: every dense feature, 0 if absent, then the sparse ones."""
        size = self.dense
        arranged, x = np.empty(size + keys.size, np.int64), np.zeros(size + keys.size)
        for place in range(size):
            arranged[place] = self.dense_keys[place]
        x[0] = INTERCEPT
        for i, key in enumerate(keys):
            place = self._place(key)
            if place == UNKNOWN:
                place, size = size, size + 1
            arranged[place], x[place] = key, score(values[i], self.frame(key, self.category))
        return arranged[:size], x[:size]

    @kernel
    def learn(self, keys: IntVector, values: Vector) -> None:
        for i, key in enumerate(keys):
            slot = self.claim(key)
            if self.seen[slot] == 0:
                self.standardiser.start(slot, values[i])
                self.first_seen[slot] = self.users
            else:
                self.standardiser.learn(slot, values[i])
            self.seen[slot] += 1

    @kernel
    def learn_user(self, keys: IntVector, values: Vector) -> None:
        self.learn(keys, values)
        self.users += 1
        for key in keys:
            if (
                self.dense < PLACES
                and self._is_dense(self.find(key))
                and self._place(key) == UNKNOWN
            ):
                self.dense_keys[self.dense] = key
                self.dense += 1

    @kernel
    def _is_dense(self, slot: int) -> bool:
        needed = max((self.users - self.first_seen[slot]) / 2, min(self.users, TRIAL))
        return bool(self.standardiser.scale[slot] > 0 and self.seen[slot] >= needed)

    @kernel
    def _place(self, key: int) -> int:
        for place in range(1, self.dense):
            if self.dense_keys[place] == key:
                return place
        return UNKNOWN
