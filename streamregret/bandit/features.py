"""A user's or an item's features as numbers, and many items' as a sparse matrix."""

import functools
import math
import operator
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamregret.bandit.keys import keys
from streamregret.compiled import IntVector, Vector

Context = Mapping[Any, Any] | None
Features = dict[Any, float]
NO_FEATURES: Features = {}
WIDEST = 1000
"""The most names whose keys are cached together."""


class Items(NamedTuple):
    """Items' features as a compressed sparse matrix, with a row for each item."""

    keys: IntVector
    """For each column, its feature's key."""
    starts: IntVector
    """Row r has the entries from `starts[r]` up to `starts[r + 1]`."""
    columns: IntVector
    values: Vector

    def features(self, row: int, names: Sequence[Any]) -> Features:
        """One row, given the columns' names."""
        entries = slice(*self.starts[row : row + 2].tolist())
        named = map(names.__getitem__, self.columns[entries].tolist())
        return dict(zip(named, self.values[entries].tolist(), strict=True))


def item_keys(*names: Any) -> IntVector:
    """The keys of item features, which differ from those of arms and users of the same names."""
    return (_item_keys if len(names) <= WIDEST else _item_keys.__wrapped__)(*names)


@functools.lru_cache(256)
def _item_keys(*names: Any) -> IntVector:
    return keys(f"\0item {name}" for name in names)


def sparse(items: Sequence[Features]) -> tuple[Items, list[Any]]:
    """Flat features as a matrix, and the names of its columns."""
    names: dict[Any, int] = {}
    columns = [names.setdefault(name, len(names)) for item in items for name in item]
    values = [value for item in items for value in item.values()]
    starts = np.cumsum([0, *map(len, items)])
    entries = np.array(columns, np.int64), np.array(values, float)
    return Items(item_keys(*names), starts, *entries), [*names]


def table(items: Sequence[Any], id_field: str | None = None) -> tuple[Items, list[Any]] | None:
    """What `sparse` makes of these raw items once they are flat, five times as fast.

    It takes dicts with the same fields, each of which is text in all or a finite number in all,
    and gives None for anything else. `id_field` is not a feature.
    """
    try:
        return _by_field(items, id_field)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _by_field(items: Sequence[Any], id_field: str | None) -> tuple[Items, list[Any]] | None:
    count = len(items)
    if {*map(type, items)} != {dict} or len({*map(len, items)}) > 1:
        return None
    fields = [field for field in items[0] if id_field is None or field != id_field]
    width = len(fields)
    names: list[Any] = []
    columns, values = [0] * (count * width), [1.0] * (count * width)
    for j, field in enumerate(fields):
        cells = [*map(operator.itemgetter(field), items)]
        if type(cells[0]) is str:
            categories = {
                cell: column for column, cell in enumerate({}.fromkeys(cells), len(names))
            }
            columns[j::width] = map(categories.__getitem__, cells)
            names += map(f"{field}=".__add__, categories)
        elif isinstance(total := sum(cells), (int, float)) and math.isfinite(total):
            columns[j::width], values[j::width] = [len(names)] * count, cells
            names.append(field)
        else:
            return None
    if len({*names}) < len(names):
        return None
    entries = np.empty(len(values), np.int64), np.empty(len(values))
    struct.pack_into(f"{len(values)}q", entries[0].data, 0, *columns)
    struct.pack_into(f"{len(values)}d", entries[1].data, 0, *values)
    return Items(item_keys(*names), _starts(count, width), *entries), names


@functools.lru_cache(16)
def _starts(rows: int, width: int) -> IntVector:
    return np.arange(rows + 1) * width


def flatten(features: Context) -> Features:
    """Features as numbers. Text, or each text in a list, is a category. None and NaN are absent.

    >>> flatten({"age": 31, "city": "Oslo", "likes": ["jazz", "golf"], "income": None})
    {'age': 31.0, 'city=Oslo': 1.0, 'likes=jazz': 1.0, 'likes=golf': 1.0}
    """
    if features is None:
        return {}
    if type(features) is not dict and not isinstance(features, Mapping):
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
