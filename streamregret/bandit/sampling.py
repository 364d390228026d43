"""From weights on the offered arms to a draw whose probability is known exactly."""

import math
import random

import numpy as np

from streamregret.bandit.offers import Offer
from streamregret.compiled import Compiled, IntVector, Scratch, Vector, kernel

GREATEST_LOG_ODDS = 20.0
"""Keeps every arm's probability above zero."""


class Sampler(Compiled, tag="sampler"):
    """A rule fills the staged offer's scores and weights, and one of the draws does the rest."""

    _transient = "_bytes offer"

    size: Scratch[int]
    keys: Scratch[IntVector]
    slots: Scratch[IntVector]
    """Room for a rule to note where it keeps each arm."""
    scores: Scratch[Vector]
    """How good each arm looks. A list is in this order."""
    chances: Scratch[Vector]
    """Evidence, until `weigh` makes it weights, and `spread` each arm's chance of being shown."""
    shown: Scratch[IntVector]
    propensities: Scratch[Vector]
    """Each shown arm's probability of being in its position."""
    exploration: float
    counter: int

    def __init__(self, seed: int | None, exploration: float = 0.0) -> None:
        if not 0 <= exploration <= 1:
            raise ValueError(f"exploration is a share from 0 to 1, not {exploration!r}")
        self.exploration = exploration
        self.counter = random.Random(seed).getrandbits(62)
        self._restore()

    def _restore(self) -> None:
        self.offer: Offer | None = None
        self._allocate(0)

    def _allocate(self, size: int) -> None:
        self.scores, self.chances, self.propensities = np.zeros((3, size))
        self.keys, self.slots, self.shown = np.zeros((3, size), np.int64)
        self._bytes = self.keys.view(np.uint8).data

    def stage(self, offer: Offer) -> None:
        if offer is not self.offer:  # Takes 30% off a loop over ten arms.
            self.offer, self.size = offer, len(offer.arms)
            if len(offer.keys) > len(self._bytes):
                self._allocate(self.size)
            self._bytes[: len(offer.keys)] = offer.keys

    @kernel
    def bar(self, k: int) -> float:
        """The score that it takes to be among the best k."""
        bar = math.inf
        for _ in range(k):
            reached, below = 0, -math.inf
            for score in self.scores[: self.size]:
                reached += score >= bar
                below = max(below, score if score < bar else -math.inf)
            bar = below if reached < k else bar
        return bar

    @kernel
    def weigh(self, bar: float) -> None:
        """Make a weight of each log-likelihood ratio D that an arm's score differs from the bar.

        Maillard sampling takes exp(-D). That explores twice as much as Thompson sampling, whose
        odds fall like a normal tail: the term in sqrt(D) is that fall, steeper among more arms.
        """
        steepness = 2.6 + 0.7 * math.log(max(self.size, 10))
        for i, evidence in enumerate(self.chances[: self.size]):
            log_odds = min(evidence / 2 + steepness * math.sqrt(evidence), GREATEST_LOG_ODDS)
            self.chances[i] = math.exp(log_odds if self.scores[i] > bar else -log_odds)

    @kernel
    def spread(self, k: int) -> None:
        """Scale the weights to add up to k, with none above 1, and mix in the exploration."""
        chances, scale = self.chances[: self.size], 0.0
        for _ in range(k):
            capped, rest = 0, 0.0
            for weight in chances:
                capped += weight * scale >= 1
                rest += weight if weight * scale < 1 else 0.0
            if rest == 0 or (k - capped) / rest <= scale:
                break
            scale = (k - capped) / rest
        for i in range(chances.size):
            chance = min(chances[i] * scale, 1.0)
            chances[i] = chance + self.exploration * (k / chances.size - chance)

    @kernel
    def draw(self) -> tuple[int, float]:
        """One arm's index, and its probability."""
        self.spread(1)
        i, left = 0, self._uniform()
        while left >= self.chances[i] and i < self.size - 1:
            left -= self.chances[i]
            i += 1
        return i, self.chances[i]

    def draw_list(self, k: int, turning: float) -> int:
        """Draw k arms by systematic sampling.

        The chances are laid end to end, best score first, and position j takes the arm under
        u + j. With probability `turning` the list is then rotated by 0 to k - 1 places, which are
        returned; otherwise -1 is.
        """
        self.spread(k)
        return self._draw_list(k, turning, (-self.scores[: self.size]).argsort(kind="stable"))

    @kernel
    def _draw_list(self, k: int, turning: float, order: IntVector) -> int:
        u, rank, end = self._uniform(), -1, 0.0
        turn = int(self._uniform() * k) if self._uniform() < turning else -1
        for j in range(k):
            first = rank + 1  # The limits on the rank guard against rounding.
            while rank < first or (end <= u + j and rank < self.size - k + j):
                rank += 1
                end += self.chances[order[rank]]
            position, chance = (j + max(turn, 0)) % k, self.chances[order[rank]]
            overlap = min(end, position + 1) - max(end - chance, position)
            self.shown[position] = order[rank]
            self.propensities[position] = (1 - turning) * max(overlap, 0) + turning * chance / k
        return turn

    @kernel
    def _uniform(self) -> float:
        """SplitMix64, whose whole state is the counter."""
        self.counter += 1
        z = np.uint64(self.counter) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
