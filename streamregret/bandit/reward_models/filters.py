"""Kalman filters over the weights of the products of an item's features and a user's."""

import numpy as np

from streamregret.bandit.reward_models.blocks import COVARIANCES, MEAN, PRIOR, Blocks, cells
from streamregret.bandit.reward_models.priors import (
    DENSE_FEATURE,
    EVERY_USER,
    FIRST,
    SPARSE_FEATURE,
    Priors,
)
from streamregret.bandit.table import UNKNOWN
from streamregret.compiled import Compiled, IntVector, Vector, kernel

LIVES = (1e7, 3e4, 4e3)
"""For each filter, the rounds in which an unobserved weight halves."""
OUTDATED = 1.5
"""A weight takes its group's prior variance once its own is off by this factor."""


class Filters(Compiled, tag="block filters"):
    """Filters that forget at different rates: unobserved, a weight returns to its prior.

    The weights of one item factor (an id, a feature or the constant) with the user's dense features
    are a block with a full covariance, under the factor's key. Its weight with a sparse feature is
    a block of one, under the xor of their keys. Blocks are taken to be independent, and variances
    are in units of the noise's.
    """

    blocks: Blocks
    priors: Priors
    rounds: int
    restarted_at: int

    def __init__(self, limit: int) -> None:
        self.blocks, self.priors = Blocks(limit, len(LIVES)), Priors(len(LIVES))

    def make_room(self, factors: int, dense: int, sparse: int) -> None:
        """Make room to learn from an item of so many factors, and a user of so many features."""
        size = cells(dense) + sparse * cells(1)
        self.blocks.make_room(factors * (1 + sparse), factors * size)

    @kernel
    def restart(self) -> None:
        """Make every filter but the steadiest forget its weights."""
        self.restarted_at = self.rounds

    @kernel
    def renew_first(self) -> None:
        """Give the first filter the second's priors, and the blocks learnt since its restart."""
        blocks = self.blocks
        for slot in range(blocks.count):
            if blocks.learnt_at[slot] >= self.restarted_at:
                first, second = blocks.start(0, slot), blocks.start(1, slot)
                for cell in range(second - first):
                    blocks.pool[first + cell] = blocks.pool[second + cell]
        self.priors.copy(1, 0)

    @kernel(allocates=True)
    def prior_variances(self, f: int, kind: int, x: Vector, dense: int) -> Vector:
        """What each of a user's features adds to the variance of an unknown factor's worth."""
        variances = np.empty(x.size)
        for u in range(x.size):
            variances[u] = self.priors.variances[f, _group(kind, u, dense)] * x[u] ** 2
        return variances

    @kernel
    def predict(
        self, f: int, factor: int, users: IntVector, x: Vector, priors: Vector
    ) -> tuple[float, float]:
        """The mean of an item factor's worth to a user, and its variance less `priors`' sum."""
        slot = self.blocks.find(factor)
        if slot == UNKNOWN:
            return 0.0, 0.0
        width = self.blocks.widths[slot]
        mean, variance = self._belief(f, slot, x[:width], priors)
        for u in range(width, x.size):
            single = self.blocks.find(factor ^ users[u])
            if single != UNKNOWN:
                more = self._belief(f, single, x[u : u + 1], priors[u:])
                mean, variance = mean + more[0], variance + more[1]
        return mean, variance

    @kernel(allocates=True)
    def learn(
        self,
        factors: list[tuple[int, int, float]],
        users: IntVector,
        x: Vector,
        dense: int,
        reward: tuple[float, float, float],
        noise: float,
        errors: Vector,
    ) -> None:
        """Learn from one reward, and leave in `errors` how far off each filter was.

        Each of `factors` is a key, a kind and a value. `reward` comes with its lowest and highest.
        """
        size = len(factors) * x.size
        products, groups = np.empty(size), np.empty(size, np.int64)
        spans = []
        for i, (factor, kind, z) in enumerate(factors):
            at = i * x.size
            for u in range(x.size):
                products[at + u], groups[at + u] = z * x[u], _group(kind, u, dense)
            spans.append((self._claim(factor, users[:dense], groups[at:]), at, at + dense))
            for u in range(dense, x.size):
                slot = self._claim(factor ^ users[u], users[:1], groups[at + u :])
                spans.append((slot, at + u, at + u + 1))
        for f in range(len(LIVES)):
            errors[f] = self._learn(f, spans, products, groups, reward, noise)
        self.rounds += 1

    @kernel(allocates=True)
    def _learn(
        self,
        f: int,
        spans: list[tuple[int, int, int]],
        x: Vector,
        groups: IntVector,
        reward: tuple[float, float, float],
        noise: float,
    ) -> float:
        gain, slopes, mean, spread = np.zeros(x.size), np.zeros(len(FIRST)), 0.0, noise
        for slot, start, end in spans:
            block = self.blocks.pool[self.blocks.start(f, slot) :]
            _multiply(block, x[start:end], gain[start:end])
            for at in range(start, end):
                row = cells(at - start)
                mean, spread = mean + block[row + MEAN] * x[at], spread + gain[at] * x[at]
                slopes[groups[at]] += gain[at] * block[row + MEAN] / block[row + PRIOR]
        y, lowest, highest = reward
        error = y - min(max(mean, lowest), highest)
        self.priors.learn(f, error, spread, slopes, self.rounds)
        # A sure win says nothing about where wins end. A sure loss must count, to end its trials.
        if not (error == 0 and y > lowest and mean > highest):
            for slot, start, end in spans:
                block = self.blocks.pool[self.blocks.start(f, slot) :]
                _condition(block, gain[start:end], error, 1 / spread)
        return error

    @kernel
    def _left(self, f: int, slot: int) -> float:
        """The share of a block's means that filter f has not forgotten since it learnt them."""
        learnt_at = self.blocks.learnt_at[slot]
        if f > 0 and learnt_at < self.restarted_at:
            return 0.0
        return float(LIVES[f] / (LIVES[f] + self.rounds - learnt_at))

    @kernel(reorder=True)
    def _belief(self, f: int, slot: int, x: Vector, priors: Vector) -> tuple[float, float]:
        block, mean, variance = self.blocks.pool[self.blocks.start(f, slot) :], 0.0, 0.0
        for u in range(x.size):
            row = block[cells(u) :]
            covariances, across = row[COVARIANCES:], 0.0
            for v in range(u):
                across += covariances[v] * x[v]
            mean += row[MEAN] * x[u]
            variance += (2 * across + covariances[u] * x[u]) * x[u] - priors[u]
        left = self._left(f, slot)
        return left * mean, left**2 * variance

    @kernel(allocates=True)
    def _claim(self, key: int, users: IntVector, groups: IntVector) -> int:
        """The slot of a block that is up to date and has a weight for each of `users`."""
        blocks = self.blocks
        slot = blocks.claim(key)
        width = blocks.widths[slot]
        if width < users.size:
            blocks.widen(slot, users.size)
        self._update(slot, groups[: users.size])
        for u in range(max(width, 1), users.size):  # These were sparse when it last learnt.
            single = blocks.find(key ^ users[u])
            if single != UNKNOWN:
                self._update(single, groups[u : u + 1])
                blocks.absorb(slot, u, single)
        return slot

    @kernel(allocates=True)
    def _update(self, slot: int, groups: IntVector) -> None:
        """Apply the forgetting and the changes of prior since a block last learnt."""
        for f in range(len(LIVES)):
            block, priors = self.blocks.pool[self.blocks.start(f, slot) :], self.priors.variances[f]
            _forget(block, self._left(f, slot), priors, groups)
            for u, group in enumerate(groups):
                if not 1 / OUTDATED < block[cells(u) + PRIOR] / priors[group] < OUTDATED:
                    _change_prior(block, groups.size, u, priors[group])
        self.blocks.learnt_at[slot] = self.rounds


@kernel
def _group(kind: int, u: int, dense: int) -> int:
    return kind + (EVERY_USER if u == 0 else DENSE_FEATURE if u < dense else SPARSE_FEATURE)


@kernel(reorder=True)
def _multiply(block: Vector, x: Vector, product: Vector) -> None:
    """Set `product` to the block's covariance matrix times x."""
    for u in range(x.size):
        covariances, own, across = block[cells(u) + COVARIANCES :], x[u], 0.0
        for v in range(u):
            across += covariances[v] * x[v]
            product[v] += covariances[v] * own
        product[u] = across + covariances[u] * own


@kernel
def _condition(block: Vector, gain: Vector, error: float, precision: float) -> None:
    """Kalman's update, for an observation whose covariance with each weight is in `gain`."""
    for u in range(gain.size):
        row, step = block[cells(u) :], gain[u] * precision
        row[MEAN] += step * error
        covariances = row[COVARIANCES:]
        for v in range(u + 1):
            covariances[v] -= step * gain[v]


@kernel
def _forget(block: Vector, left: float, priors: Vector, groups: IntVector) -> None:
    """Move a block towards the prior, until the share `left` of its means remains."""
    for u, group in enumerate(groups):
        row = block[cells(u) :]
        kept = left**2 if row[PRIOR] > 0 else 0.0  # A new row is all zeros.
        row[MEAN] *= left
        for cell in range(PRIOR, COVARIANCES + u + 1):
            row[cell] *= kept
        row[PRIOR] += (1 - kept) * priors[group]
        row[COVARIANCES + u] += (1 - kept) * priors[group]


@kernel(allocates=True)
def _change_prior(block: Vector, width: int, u: int, prior: float) -> None:
    """Give weight u another prior, as an observation that it is 0, of any sign of precision."""
    row, column = block[cells(u) :], np.empty(width)
    for v in range(width):
        column[v] = block[cells(max(u, v)) + COVARIANCES + min(u, v)]
    added, row[PRIOR] = 1 / prior - 1 / row[PRIOR], prior
    _condition(block, column, -row[MEAN], added / (1 + added * column[u]))
