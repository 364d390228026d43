"""What a log says about many shown items, as columns."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector, kernel
from streamregret.offpolicy import impression
from streamregret.offpolicy.impression import checked_chance, checked_reward, fit, shown
from streamregret.regret import columns


class LogColumns(NamedTuple):
    """Checked, with a row for each item."""

    rewards: Vector
    propensities: Vector
    names: list[Hashable]
    probabilities: Matrix
    """A column for each of the `names`."""


def batch(
    rewards: Any, propensities: Any, probabilities: Any, items: Any, choices: Any
) -> LogColumns:
    """Check a log's columns. See `OffPolicyTracker.update_many`."""
    if propensities is None:
        raise ValueError(impression.NO_PROPENSITY)
    earned, logged = columns.vector(rewards), columns.vector(propensities)
    if logged.shape != earned.shape:
        raise ValueError(f"there are {earned.size} rewards, but {logged.size} propensities")
    table = {} if probabilities is None else columns.columns(probabilities)
    for name, column in table.items():
        if column.dtype.kind in "OU":  # Text would otherwise pass for an absent challenger.
            table[name] = np.array([checked_chance(name, value) for value in column.tolist()])
    if choices is not None:
        table |= _matches(items, columns.columns(choices))
    chances = columns.matrix(table, earned.size)
    if (row := _first_unfit(earned, logged, chances)) >= 0:  # Then one of these says why.
        checked_reward(earned.item(row))
        shown(logged.item(row), dict(zip(table, chances[row].tolist(), strict=True)))
    return LogColumns(earned, logged, [*table], chances)


def _matches(items: Any, choices: dict[Hashable, NDArray[Any]]) -> dict[Hashable, NDArray[Any]]:
    """1 where a challenger chose the shown item, 0 for another, and NaN for no choice."""
    if items is None:
        raise ValueError(impression.NO_ITEM)
    same = {name: chosen == columns.as_array(items) for name, chosen in choices.items()}
    absent = {name: (chosen != chosen) | (chosen == [None]) for name, chosen in choices.items()}
    return {name: np.where(absent[name], math.nan, same[name]) for name in choices}


@kernel
def _first_unfit(rewards: Vector, propensities: Vector, probabilities: Matrix) -> int:
    for t in range(rewards.size):
        if not fit(rewards[t], propensities[t], probabilities[t]):
            return t
    return -1
