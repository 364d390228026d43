"""The slots in which a model keeps what it knows about each named feature."""

import itertools
import operator
import struct
from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streamregret.compiled import IntVector
from streamregret.convex.row import UNKNOWN, RowModel
from streamregret.estimators._base.matching import equal
from streamregret.estimators._linear.encoding import as_numbers
from streamregret.state import Stateful

MAX_FEATURES = 200_000
INTERCEPT = "(intercept)"
IMMUTABLE = frozenset({float, int, bool, str, type(None)})


class FeatureTable(Stateful, tag="feature table"):
    """The slot of each feature that `model` has learnt from. It fills the model's row.

    At `limit` features, the quarter that has been absent the longest is forgotten, or if the model
    cannot forget, a row with a new feature is refused.
    """

    _stored = "model limit index free forgotten"
    _transient = "_row _names _put_slots _put_values newcomers _plain _held"

    def __init__(self, model: RowModel, limit: int) -> None:
        if limit < 1:
            raise ValueError(f"max_features must be at least 1, not {limit!r}")
        self.model, self.limit = model, limit
        self.index: dict[Hashable, int] = {}
        self.free: list[int] = []
        self.forgotten = 0
        self._restore()

    def _restore(self) -> None:
        self._row = self.model.row
        self._names: list[Hashable] = []
        self.newcomers = False
        self._held: dict[Any, Any] | None = None
        """The features in the row, if they cannot have been changed since."""
        self._plain = True
        """Whether the last row held only numbers, as the next then probably does."""
        self._resize(0)

    def stage(self, x: Mapping[Any, Any]) -> None:
        """Fill the row. Nothing is learnt about a new feature until `admit`."""
        if self._held is not None and equal(x, self._held):
            return  # Most labels follow their own prediction: with text, 1.4 times as fast.
        self._held = None
        if self._plain:  # Not trying this on rows with text makes them 1.3 times as fast.
            if (names := [*x]) != self._names:
                self._stage_names(names)
            try:
                self._put_values(*x.values())
                self._held = {**x}
                return
            except struct.error:
                pass
        numbers = as_numbers(x)
        self._stage_names([*numbers])
        self._put_values(*numbers.values())
        self._plain = numbers.keys() == x.keys()
        if IMMUTABLE.issuperset(map(type, x.values())):
            self._held = {**x}

    def _stage_names(self, names: list[Hashable]) -> None:
        try:
            # In so tight a loop the waits for memory overlap: sparse rounds are 1.4 times as fast.
            slots = operator.itemgetter(*names)(self.index) if len(names) > 1 else None
            unknown = 0
        except KeyError:
            slots = None
        if slots is None:
            slots = [*map(self.index.get, names, itertools.repeat(UNKNOWN))]
            unknown = slots.count(UNKNOWN)
            needed = len(names) if self.model.forgets else len(self.index) + unknown
            if needed > self.limit:
                raise ValueError(f"{needed:,} features; the limit is {self.limit:,}")
        if len(names) != len(self._names):
            self._resize(len(names))
        self._put_slots(*slots)
        self._names, self.newcomers, self._held = names, unknown > 0, None

    def _resize(self, size: int) -> None:
        row = self._row
        if size > row.slots.size:
            self.model.widen(2 * size)
        row.size = size
        self._put_slots = partial(struct.Struct(f"{size}q").pack_into, row.slots.data, 0)
        self._put_values = partial(struct.Struct(f"{size}d").pack_into, row.values.data, 0)

    def admit(self) -> None:
        """Give a slot to each new feature in the row."""
        names, slots = self._names, self._row.slots
        unknown = slots[: len(names)] == UNKNOWN
        # Unless the model forgets, a new slot changes it, so that waits for the first number.
        absent = np.False_ if self.model.forgets else ~np.isfinite(self._row.values[: len(names)])
        new = (unknown & ~absent).nonzero()[0].tolist()
        if (excess := len(self.index) + len(new) - self.limit) > 0:
            self._forget(max(excess, self.limit // 4), set(names))
        for n, slot in zip(new, self._enter([names[n] for n in new]), strict=True):
            slots[n] = slot
        self.newcomers = not self.model.forgets and bool((unknown & absent).any())

    def _enter(self, names: list[Hashable]) -> list[int]:
        for name in names:
            self.index[name] = self.free.pop() if self.free else len(self.index) + 1
        self.model.reserve(len(self.index) + len(self.free) + 1)
        return [self.index[name] for name in names]

    def has_room_for(self, names: list[Hashable]) -> bool:
        return len(self.index) + len(self._unknown(names)) <= self.limit

    def admit_early(self, names: list[Hashable]) -> bool:
        """Have slots for a batch's features, unless having them too soon could change the model.

        In a model that can forget, a slot that has not been learnt from is as good as `UNKNOWN`.
        """
        unknown = self._unknown(names)
        if unknown and self.model.forgets:
            self._enter(unknown)
        return self.model.forgets or not unknown

    def _unknown(self, names: list[Hashable]) -> list[Hashable]:
        return [*dict.fromkeys(itertools.filterfalse(self.index.__contains__, names))]

    def lend_row(self, names: list[Hashable], width: int) -> IntVector:
        """Let a kernel fill rows of this width. Returns the names' slots, then `UNKNOWN`."""
        self._resize(width)
        self._names, self._held = [object()] * width, None
        return np.array([*map(self.index.get, names, itertools.repeat(UNKNOWN)), UNKNOWN])

    def _forget(self, count: int, staying: Collection[Hashable]) -> None:
        names = [name for name in self.index if name not in staying]
        last_seen = self.model.last_seen()[[self.index[name] for name in names]]
        for n in np.argsort(last_seen, kind="stable")[:count].tolist():
            self.free.append(self.index.pop(names[n]))
            self.model.forget(self.free[-1])
            self.forgotten += 1
