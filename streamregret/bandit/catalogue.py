"""Items whose features are given once, so that an offer need only name them."""

import itertools
import operator
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamregret.bandit.features import Context, Features, Items, flatten, item_keys, sparse
from streamregret.bandit.keys import keys, spelling
from streamregret.compiled import IntVector, grown
from streamregret.state import Stateful, new_lock

MAX_ITEMS = 1_000_000
MAX_VALUES = 20_000_000
UNLISTED = 0
"""The row of every id that is not registered. It is empty."""


class Catalogue(Stateful, tag="catalogue"):
    """The features of up to 1,000,000 items by id, with up to 20,000,000 values in all.

    The ids 7, 7.0 and "7" are one item. Any thread may use it.

    Examples
    --------
    >>> catalogue = Catalogue()
    >>> catalogue.register({"hat": {"price": 30}, "cap": {"colour": "red"}, "scarf": {}})
    >>> catalogue.register({"hat": None})
    >>> list(catalogue), catalogue.features("cap"), catalogue.revision
    (['cap', 'scarf'], {'colour=red': 1.0}, 2)
    """

    # The matrix is only ever added to or replaced, so an offer can go on reading the one it took.
    # An item that changes gets a new row, and the dead rows go when they outweigh the live ones.
    _transient = """_lock revision names items _ids _rows _columns _arrays _row_keys _live_values
        _whole"""
    _live_values: int
    _whole: tuple[list[Any], IntVector, IntVector] | None

    def __init__(self) -> None:
        self._lock = new_lock()
        self.revision = 0
        """Rises with each change."""
        self._fill([], *sparse([]))

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.whole()[0])

    def register(self, items: Mapping[Any, Context]) -> None:
        """Add items or replace their features. None removes one. If any is refused, all are."""
        if not isinstance(items, Mapping):
            raise ValueError(f"give the items as {{id: features}}, not as {type(items).__name__}")
        changes = {spelling(id): (id, _checked(id, given)) for id, given in items.items()}
        if len(changes) < len(items):
            twice = next(id for id in items if changes[spelling(id)][0] is not id)
            raise ValueError(f"the item {spelling(twice)!r} is given twice")
        added = {id: features for id, features in changes.values() if features is not None}
        with self._lock:
            old = [self._rows[text] for text in changes if text in self._ids]
            starts = self.items.starts
            values = self._live_values - sum(int(starts[row + 1] - starts[row]) for row in old)
            _check_size(len(self) - len(old) + len(added), values + sum(map(len, added.values())))
            for text in [text for text, (_, features) in changes.items() if features is None]:
                self._ids.pop(text, None)
                for alias in _aliases(text):
                    self._rows.pop(alias, None)
            self._live_values = values
            self._append([*added], *sparse([*added.values()]))
            self.revision += bool(old or added)
            held = self.items.starts.size + self.items.values.size
            if held > 2 * (len(self) + self._live_values) + 1000:
                self._fill(*self._live())

    def features(self, id: Any) -> Features:
        """An item's features as numbers. One that is not registered has none."""
        with self._lock:
            return self.items.features(self._rows.get(spelling(id), UNLISTED), self.names)

    def find(self, ids: Sequence[Any]) -> tuple[IntVector, IntVector]:
        """Each id's key, and its row in `items`. The caller holds the lock."""
        rows = np.empty(len(ids), np.int64)
        try:  # This is the fastest way by a third, and most of what a large offer costs.
            struct.pack_into(f"{len(ids)}q", rows.data, 0, *operator.itemgetter(*ids)(self._rows))
            return self._row_keys.take(rows), rows
        except (KeyError, TypeError):
            rows[:] = [self._rows.get(id) or self._rows.get(spelling(id), UNLISTED) for id in ids]
            return keys(ids), rows

    def whole(self) -> tuple[list[Any], IntVector, IntVector]:
        """Every id in the order of registration, with its key and its row."""
        with self._lock:
            self._whole = self._whole or ([*self._ids.values()], *self.find([*self._ids]))
            return self._whole

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            ids, items, names = self._live()
            return {"revision": self.revision, "ids": ids, "names": names} | items._asdict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._lock, self.revision = new_lock(), state["revision"]
        self._fill(state["ids"], Items(*map(state.__getitem__, Items._fields)), state["names"])

    def _live(self) -> tuple[list[Any], Items, list[Any]]:
        """The ids, their rows and those rows' column names, without anything that is dead."""
        (ids, _, rows), items = self.whole(), self.items
        lengths = items.starts[rows + 1] - items.starts[rows]
        starts = np.append(0, lengths.cumsum())
        entries = np.repeat(items.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        used = np.bincount(items.columns[entries], minlength=items.keys.size) > 0
        columns = (used.cumsum() - 1)[items.columns[entries]]
        live = Items(items.keys[used], starts, columns, items.values[entries])
        return ids, live, [*itertools.compress(self.names, used)]

    def _fill(self, ids: list[Any], items: Items, names: list[Any]) -> None:
        self._ids: dict[str, Any] = {}
        """By its spelling, each id as it was given."""
        self._rows: dict[Any, int] = {}
        self._columns: dict[Any, int] = {}
        self.names: list[Any] = []
        """The name of each column of `items`."""
        self.items = self._arrays = sparse([{}])[0]
        self._row_keys, self._live_values = np.zeros(1, np.int64), 0
        self._append(ids, items, names)

    def _append(self, ids: list[Any], items: Items, names: list[Any]) -> None:
        fresh = [name for name in names if name not in self._columns]
        self._columns.update(zip(fresh, itertools.count(len(self.names))))
        self.names += fresh
        columns = np.array([self._columns[name] for name in names], np.int64)[items.columns]
        starts = items.starts[1:] + self.items.values.size
        more: tuple[Any, ...] = item_keys(*fresh), starts, columns, items.values
        sizes, first = [part.size for part in self.items], self.items.starts.size - 1
        self._arrays = Items(*map(_extended, self._arrays, sizes, more))
        parts: Any = zip(self._arrays, sizes, more, strict=True)
        self.items = Items(*(array[: size + added.size] for array, size, added in parts))
        self._row_keys = _extended(self._row_keys, first, keys(ids))
        self._live_values += items.values.size
        self._whole = None
        for row, id in enumerate(ids, first):
            self._ids[text := spelling(id)] = id
            self._rows.update(dict.fromkeys(_aliases(text), row))


def _checked(id: Any, features: Context) -> Features | None:
    try:
        return None if features is None else flatten(features)
    except ValueError as error:
        raise ValueError(f"the item {id!r}: {error}") from None


def _check_size(items: int, values: int) -> None:
    if items > MAX_ITEMS:
        raise ValueError(f"a catalogue holds up to {MAX_ITEMS:,} items, not {items:,}")
    if values > MAX_VALUES:
        raise ValueError(f"a catalogue holds up to {MAX_VALUES:,} feature values, not {values:,}")


def _aliases(text: str) -> tuple[Any, ...]:
    """An id's spelling and, if that is an integer's, the integer: both are found at once."""
    whole = len(text) < 30 and text.removeprefix("-").isdecimal() and str(int(text)) == text
    return (text, int(text)) if whole else (text,)


def _extended(array: Any, used: int, more: Any) -> Any:
    """The array with `more` after its `used` entries, copied only if it has no room to spare."""
    if used + more.size > array.size:
        array = grown(array[:used], used + more.size + used // 2)
    array[used : used + more.size] = more
    return array
