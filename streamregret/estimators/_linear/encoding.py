"""Raw features, of any kind, as numbers under names: a row at a time, or a whole table."""

import datetime
import itertools
import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import IntMatrix, Matrix
from streamregret.regret import columns, times

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
ABSENT = -1


def as_numbers(x: Mapping[Any, Any]) -> dict[Hashable, float]:
    """Text becomes a feature named (name, text), and so does each item of a collection.

    >>> as_numbers({"age": 7, "city": "Oslo", "tags": ["new"], "size": None})
    {'age': 7.0, ('city', 'Oslo'): 1.0, ('tags', 'new'): 1.0}
    """
    numbers: dict[Hashable, float] = {}
    for name, value in x.items():
        try:
            if isinstance(value, (float, int)):
                numbers[name] = float(value)
            elif isinstance(value, (str, bytes)):
                numbers[name, value] = 1.0
            elif isinstance(value, COLLECTIONS):
                numbers.update(_items(name, value))
            elif isinstance(value, datetime.date | np.datetime64):
                numbers[name] = times.seconds(value)
            elif isinstance(value, datetime.timedelta | np.timedelta64):
                numbers[name] = float(value / np.timedelta64(1, "s"))
            elif not times.is_missing(value):
                numbers[name] = float(value)
        except OverflowError:
            numbers[name] = math.nan
        except (TypeError, ValueError):
            kinds = "a number, text, a time, a list of those, or None"
            raise ValueError(f"the feature {name!r} must be {kinds}, not {value!r}") from None
    return numbers


def _items(name: Hashable, value: Any) -> dict[Hashable, float]:
    """Floats are a vector's coordinates. Anything else is a tag, whose place means nothing."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(items, set | frozenset):
        items = sorted(items, key=repr)  # A set's order changes from one process to the next.
    elif any(isinstance(item, float) for item in items):
        return {
            (name, n): math.nan if item is None else float(item) for n, item in enumerate(items)
        }
    return dict.fromkeys(zip(itertools.repeat(name), items), 1.0)


class Encoded(NamedTuple):
    """`as_numbers` for each row of a table."""

    names: list[Hashable]
    first_rows: list[int]
    """The row that brings each name."""
    codes: IntMatrix
    """By column and row: a position in `names`, or `ABSENT`."""
    values: Matrix

    def in_order(self) -> list[Hashable]:
        """The names as the rows bring them."""
        return [self.names[n] for n in np.argsort(self.first_rows, kind="stable").tolist()]


def encode(table: Mapping[Hashable, NDArray[Any]], count: int) -> Encoded | None:
    """None if a cell holds a collection. Each distinct cell of a column is converted once."""
    codes, values = np.empty((len(table), count), np.int64), np.empty((len(table), count))
    names: list[Hashable] = []
    first_rows: list[int] = []
    for j, (name, column) in enumerate(table.items()):
        if column.dtype.kind in "biuf" and column.ndim == 1:
            codes[j], values[j] = len(names), column
            names.append(name)
            first_rows.append(0)
            continue
        cells = columns.cells(column)
        kinds = {*map(type, cells)}
        if any(issubclass(kind, COLLECTIONS) or not issubclass(kind, Hashable) for kind in kinds):
            return None
        first_row: dict[Any, int] = {}
        sources = np.fromiter(map(first_row.setdefault, cells, itertools.count()), np.int64, count)
        codes[j], values[j] = ABSENT, math.nan
        for cell, row in first_row.items():
            for feature, value in as_numbers({name: cell}).items():
                codes[j, row], values[j, row] = len(names), value
                names.append(feature)
                first_rows.append(row)
        codes[j], values[j] = codes[j, sources], values[j, sources]
    return Encoded(names, first_rows, codes, values)
