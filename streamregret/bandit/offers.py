"""What a decision is asked about: the arms on offer, their features and the context."""

import collections
import functools
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamregret.bandit.keys import keys, packed
from streamregret.compiled import IntVector, Vector
from streamregret.regret.slots import MAX_CANDIDATES
from streamregret.state import Stateful

Arm = Any
"""An arm's id, usually an int or a str. 7, 7.0 and "7" are one arm."""
Arms = Collection[Arm] | Mapping[Arm, Mapping[Any, Any]]
Context = Mapping[Any, Any] | None
Features = dict[Any, float]


class Items(NamedTuple):
    """The offer's item features, as a compressed sparse matrix with a row for each arm."""

    keys: IntVector
    starts: IntVector
    columns: IntVector
    values: Vector


class Offer(Stateful, tag="offer"):
    """The arms of one decision. Reusing it while they repeat takes 35 to 50% off a loop."""

    _stored = "arms items"
    _transient = "keys matrix"

    def __init__(self, arms: Arms) -> None:
        # With packed keys, the short cuts for a list take 20 to 30% off a loop of new offers.
        self.arms = arms.copy() if type(arms) is list else _listed(arms)
        if not 0 < len(self.arms) <= MAX_CANDIDATES:
            raise ValueError(f"offer 1 to {MAX_CANDIDATES:,} arms, not {len(self.arms):,}")
        self._restore()
        self.items = None if type(arms) is list else _items(arms)
        """Each arm's features, if the offer has them."""

    def _restore(self) -> None:
        try:
            each = [*map(packed, self.arms)]
        except TypeError as error:
            raise ValueError(f"an arm's id must be text or a number: {error}") from None
        if len({*each}) < len(each):
            [(twice, _)] = collections.Counter(each).most_common(1)
            raise ValueError(f"the arm {str(self.arms[each.index(twice)])!r} is on offer twice")
        self.keys = b"".join(each)

    def repeats(self, arms: Arms) -> bool:
        if type(arms) is list:
            return self.arms == arms and self.items is None
        return self.arms == _listed(arms) and self.items == _items(arms)

    @functools.cached_property
    def matrix(self) -> Items:
        items = self.items or [{}] * len(self.arms)
        names: dict[Any, int] = {}
        columns = [names.setdefault(name, len(names)) for item in items for name in item]
        return Items(
            keys(f"\0item {name}" for name in names),
            np.cumsum([0, *map(len, items)]),
            np.array(columns, np.int64),
            np.array([value for item in items for value in item.values()], np.float64),
        )


def _listed(arms: Arms) -> list[Arm]:
    if isinstance(arms, str) or not hasattr(arms, "__len__"):
        raise ValueError(f"the arms must be a list of ids, not {arms!r}")
    # A set's order differs from process to process, and so would a seeded draw.
    return sorted(arms, key=str) if isinstance(arms, (set, frozenset)) else list(arms)


def _items(arms: Arms) -> list[Features] | None:
    return list(map(flatten, arms.values())) if isinstance(arms, Mapping) else None


def flatten(features: Context) -> Features:
    """Features as numbers. Text, or each text in a list, is a category. None and NaN are absent.

    >>> flatten({"age": 31, "city": "Oslo", "likes": ["jazz", "golf"], "income": None})
    {'age': 31.0, 'city=Oslo': 1.0, 'likes=jazz': 1.0, 'likes=golf': 1.0}
    """
    if features is None:
        return {}
    if not isinstance(features, Mapping):
        raise ValueError(f"features must be a mapping from names to values, not {features!r}")
    flat: Features = {}
    for name, value in features.items():
        if type(value) is float and math.isfinite(value):  # Takes a third off a loop.
            flat[name] = value
        elif isinstance(value, str):
            flat[f"{name}={value}"] = 1.0
        elif value is not None:
            flat |= _other(name, value)
    return flat


def _other(name: Any, value: Any) -> Features:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray):
        if all(isinstance(part, str) for part in value):
            return {f"{name}={part}": 1.0 for part in value}
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return flatten({f"{name}.{inner}": part for inner, part in value.items()})
    try:
        return {name: float(value)} if math.isfinite(value) else {}
    except (TypeError, OverflowError):
        raise ValueError(f"the feature {name!r} is not a number or text: {value!r}") from None
