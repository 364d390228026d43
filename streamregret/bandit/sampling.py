"""From weights on the offered arms to a draw whose probability is known exactly."""

import math
import random
import secrets

import numpy as np

from streamregret.bandit.offers import Offer
from streamregret.compiled import Compiled, IntVector, Scratch, Vector, kernel

GREATEST_LOG_ODDS = 20.0
"""Keeps every arm's probability above zero."""
SORTED = 128
"""How many arms beyond a list's length are put in order. Sorting a large offer would be slow."""


class Sampler(Compiled, tag="sampler"):
    """A rule fills the staged offer's scores and weights, and one of the draws does the rest."""

    _transient = "offer"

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
    order: Scratch[IntVector]
    """The arms' indices, in the order in which a list takes them."""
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
        self.keys, self.slots, self.shown, self.order = np.zeros((4, size), np.int64)

    def reseed(self) -> None:
        self.counter = secrets.randbits(62)

    def stage(self, offer: Offer) -> None:
        if offer is not self.offer:  # Takes 30% off a loop over ten arms.
            if offer.keys.size > self.keys.size:
                self._allocate(offer.keys.size)
            vars(self)["offer"] = offer
            self._take(offer.keys)

    @kernel
    def _take(self, keys: IntVector) -> None:
        self.size = keys.size
        for i, key in enumerate(keys):
            self.keys[i] = key

    @kernel
    def bar(self, k: int) -> float:
        """The score that it takes to be among the best k."""
        best = self.propensities[:k]  # A heap, the lowest first.
        best[:] = -math.inf
        for score in self.scores[: self.size]:
            if score > best[0]:
                at, child = 0, 1
                while child < k:
                    child += child + 1 < k and best[child + 1] < best[child]
                    if best[child] >= score:
                        break
                    best[at], at, child = best[child], child, 2 * child + 1
                best[at] = score
        return float(best[0])

    @kernel
    def weigh(self, bar: float) -> None:
        """Make a weight of each log-likelihood ratio D that an arm's score differs from the bar.

        Maillard sampling takes exp(-D). That explores twice as much as Thompson sampling, whose
        odds fall like a normal tail: the term in sqrt(D) is that fall, steeper among more arms.
        """
        steepness = 2.6 + 0.7 * math.log(max(self.size, 10))
        scores, chances = self.scores[: self.size], self.chances[: self.size]
        for i in range(chances.size):  # Apart from the exponentials, this loop is vectorised.
            log_odds = min(chances[i] / 2 + steepness * math.sqrt(chances[i]), GREATEST_LOG_ODDS)
            chances[i] = log_odds if scores[i] > bar else -log_odds
        least = math.exp(-GREATEST_LOG_ODDS)
        for i in range(chances.size):
            chances[i] = least if chances[i] == -GREATEST_LOG_ODDS else math.exp(chances[i])

    @kernel
    def add_uniform(self, odds: float) -> None:
        """Add equal weights, for about so many random choices to each choice by the others."""
        chances, total = self.chances[: self.size], 0.0
        for weight in chances:
            total += min(weight, 1.0)
        for i in range(chances.size):
            chances[i] += odds * total / chances.size

    @kernel(reorder=True)
    def spread(self, k: int) -> None:
        """Scale the weights to add up to k, with none above 1, and mix in the exploration."""
        chances, scale = self.chances[: self.size], 0.0
        for _ in range(k):
            capped, rest = 0, 0.0
            for i in range(chances.size):
                capped += chances[i] * scale >= 1
                rest += chances[i] if chances[i] * scale < 1 else 0.0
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

    @kernel
    def draw_list(self, k: int, turning: float) -> int:
        """Draw k arms by systematic sampling.

        The chances are laid end to end, best score first, and position j takes the arm under
        u + j. With probability `turning` the list is then rotated by 0 to k - 1 places, which are
        returned; otherwise -1 is.
        """
        self.spread(k)
        self._arrange(k + SORTED)
        u, rank, end, order = self._uniform(), -1, 0.0, self.order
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
    def _arrange(self, best: int) -> None:
        """Put so many in `order` by score, and the rest after them as they were offered."""
        order, scores, ahead = self.order, self.scores[: self.size], 0
        bar = self.bar(best + 1) if best < scores.size else -math.inf
        for i, score in enumerate(scores):
            if score > bar:
                at, ahead = ahead, ahead + 1
                while at > 0 and scores[order[at - 1]] < score:
                    order[at], at = order[at - 1], at - 1
                order[at] = i
        for i, score in enumerate(scores):
            if not score > bar:
                order[ahead], ahead = i, ahead + 1

    @kernel
    def sample(self) -> int:
        """The index of an arm drawn uniformly, and independently of the latest draw."""
        return int(_mixed(-self.counter) * self.size)

    @kernel
    def _uniform(self) -> float:
        self.counter += 1
        return _mixed(self.counter)


@kernel
def _mixed(counter: int) -> float:
    """SplitMix64: a number in [0, 1) that is as good as random for each value of a counter."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
