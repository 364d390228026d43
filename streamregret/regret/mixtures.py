"""Users' weights over the candidates, checked and handed to the optional comparators."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamregret.compiled import Matrix
from streamregret.regret import columns
from streamregret.regret.comparators.optional import GivenPath, Mixtures
from streamregret.regret.slots import Slots

TOLERANCE = 1e-3


class Given(NamedTuple):
    names: list[Hashable]
    values: Matrix


def one(mixture: Any, what: str) -> Given | None:
    """One round's weights by name, or the name of the candidate that has them all."""
    if mixture is None:
        return None
    if isinstance(mixture, list | np.ndarray):
        mixture = dict(enumerate(mixture))
    elif not isinstance(mixture, Mapping):
        mixture = {mixture: 1.0}
    return many({name: [weight] for name, weight in mixture.items()}, 1, what)


def many(frame: Any, rows: int, what: str) -> Given | None:
    """A column of weights for each name."""
    if frame is None or not rows:
        return None
    table = columns.columns(frame)
    values = columns.matrix(table, rows)
    sums = values.sum(axis=1, keepdims=True)
    if not ((values >= 0).all() and (abs(sums - 1) <= TOLERANCE).all()):
        raise ValueError(f"{what} must be numbers of 0 or more that sum to 1 in each round")
    return Given(list(table), values / sums)


def queue(slots: Slots[Any], weights: Given | None, path: Given | None) -> None:
    """Set the served weights and the comparator's path for the coming rounds."""
    extras = slots.core.accumulator.extras
    slots.admit(dict.fromkeys(name for given in (weights, path) if given for name in given.names))
    if weights:
        _fill(extras.swaps[0].mixtures, slots, weights)
    if path:
        if not extras.paths:
            extras.paths = (GivenPath().widened(slots.core.staged.size),)
        _fill(extras.paths[0].mixtures, slots, path)


def _fill(mixtures: Mixtures, slots: Slots[Any], given: Given) -> None:
    rows = np.zeros((len(given.values), slots.core.staged.size))
    rows[:, [slots.index[name] for name in given.names]] = given.values
    mixtures.rows, mixtures.taken = rows, 0
