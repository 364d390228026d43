"""Maps candidates' names to slots: their columns in every array that has one for each candidate."""

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from streamregret.compiled import IntVector, Matrix
from streamregret.compiled.lanes import WIDTH
from streamregret.regret.accumulator import Core
from streamregret.regret.verdict.silence import DEPARTED_AFTER
from streamregret.state import Stateful

MAX_CANDIDATES = 2000
KEPT_REGARDLESS = 64
"""Up to this many candidates, none is evicted however long ago it left."""
LOOKAHEAD = 1024

Root = TypeVar("Root", bound=Core)


def number(value: Any) -> float:
    """The value as a float, or NaN if it is not a number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


@functools.lru_cache(16)
def _lookups(*names: Hashable) -> tuple[Mapping[Hashable, int], Any, Callable[..., None]]:
    """Shared, since a run's keys mostly have the same candidates."""
    index = {name: slot for slot, name in enumerate(names)}
    return index, _getter(names), struct.Struct(f"{len(names)}d").pack_into


def _getter(names: tuple[Hashable, ...]) -> Callable[[Any], tuple[Any, ...]]:
    """As `itemgetter`, which gives a tuple only for two names or more."""
    if len(names) > 1:
        return operator.itemgetter(*names)
    return (lambda x: (x[names[0]],)) if names else lambda x: ()


class Slots(Stateful, Generic[Root]):
    """Names in the order they joined. Keeps every per-slot array under `core` in step."""

    _stored = "core limit names silent evicted last_evicted_round"
    _transient = "index get pack buffer"

    limit: int

    def __init__(self, core: Root) -> None:
        self.core = core
        self.names: list[Hashable] = []
        self.silent: dict[Hashable, None] = {}
        self.evicted = 0
        self.last_evicted_round = 0
        """The latest round in which a candidate that has since been evicted was present."""

    def _index_names(self) -> None:
        self.index, self.get, self.pack = _lookups(*self.names)
        self.buffer = self.core.staged.data

    def name(self, slot: int) -> Hashable:
        return self.names[slot] if 0 <= slot < len(self.names) else None

    def try_stage(self, values: Mapping[Any, Any], others: int = 0) -> bool:
        """Stage a round in which every value is a number, and all but `others` names are known."""
        try:  # This takes 60% off a loop, and with 200 candidates packing takes a quarter more.
            if len(values) - others == len(self.names) and type(values) is dict:
                self.pack(self.buffer, 0, *self.get(values))
                return True
            if not others:
                self.core.staged.fill(math.nan)
                for name, value in values.items():
                    self.buffer[self.index[name]] = value
                return True
        except (AttributeError, KeyError, TypeError, ValueError, struct.error):
            pass
        return False

    def stage(self, values: Mapping[Any, Any]) -> None:
        """Stage any round. A value that is not a number is absent."""
        if not hasattr(values, "items"):
            raise TypeError(f"give the candidates' values by name, not as {type(values).__name__}")
        usable = {name: n for name, value in values.items() if math.isfinite(n := number(value))}
        slots = self.admit(usable)
        self.note(values.keys())
        self.core.staged.fill(math.nan)
        self.core.staged[slots] = list(usable.values())

    def check_width(self, values: Matrix) -> None:
        """Refuse a batch with a round of too many candidates, before any of it is played."""
        if values.shape[1] > self.limit:
            self._check_count(int(np.isfinite(values).sum(axis=1).max(initial=0)))

    def _check_count(self, count: int) -> None:
        if count > self.limit:
            raise ValueError(f"{count:,} candidates at once; the limit is {self.limit:,}")

    def reserve(self, count: int) -> None:
        """Before the first round, make the room that so many candidates would."""
        if not self.names and self.core.staged.size <= count <= self.limit:
            self._make_room((), count)
            self._index_names()

    def stretches(self, names: list[Hashable], values: Matrix) -> Iterator[tuple[slice, IntVector]]:
        """Cut a batch where candidates join, and give each stretch's slot for each column.

        Candidates then join and leave just as they would round by round. A column that has had no
        number yet is sent to a free slot.
        """
        start = 0
        while start < len(values):
            stop = len(values)
            if not all(map(self.index.__contains__, names)):
                self.admit(list(itertools.compress(names, np.isfinite(values[start]).tolist())))
                if unknown := [j for j, name in enumerate(names) if name not in self.index]:
                    joining = np.isfinite(values[start : start + LOOKAHEAD, unknown]).any(axis=1)
                    stop = start + int(joining.argmax() if joining.any() else joining.size)
            free = itertools.repeat(len(self.names))
            yield slice(start, stop), np.array(list(map(self.index.get, names, free)), np.int64)
            start = stop
        self.note(names)

    def note(self, names: Iterable[Hashable]) -> None:
        """Remember a few names that came with no number, so that the report can show them."""
        for name in itertools.filterfalse(self.index.__contains__, names):
            if len(self.silent) < KEPT_REGARDLESS and not self.evicted:
                self.silent[name] = None

    def admit(self, names: Collection[Hashable]) -> IntVector:
        """The slot of each name, with room made for newcomers."""
        if newcomers := [name for name in names if name not in self.index]:
            self._check_count(len(names))
            count = len(self.names) + len(newcomers)
            if count >= self.core.staged.size or count > self.limit:
                self._make_room(names, len(newcomers))
            joining = slice(len(self.names), len(self.names) + len(newcomers))
            self.core.accumulator.last_seen[joining] = self.core.accumulator.rounds
            self.names += newcomers
            self.silent = dict.fromkeys(name for name in self.silent if name not in names)
            self._index_names()
        return np.array([self.index[name] for name in names], np.int64)

    def _make_room(self, staying: Collection[Hashable], newcomers: int) -> None:
        leaving = self._leaving(staying, newcomers)
        if leaving.size:
            self.evicted += leaving.size
            last_seen = int(self.core.accumulator.last_seen[leaving].max())
            self.last_evicted_round = max(self.last_evicted_round, last_seen)
        kept = np.delete(np.arange(len(self.names)), leaving)
        count = kept.size + newcomers
        # Spare slots make a steady trickle of newcomers cheap.
        width = min(count + kept.size // 4, self.limit) // WIDTH * WIDTH + WIDTH
        never_present = len(self.names)
        self.core.reindex(np.pad(kept, (0, width - kept.size), constant_values=never_present))
        self.names = [self.names[slot] for slot in kept]

    def _leaving(self, staying: Collection[Hashable], newcomers: int) -> IntVector:
        """The departed, and at the limit the longest absent. Those the report names go last."""
        accumulator, count = self.core.accumulator, len(self.names)
        if count + newcomers <= min(KEPT_REGARDLESS, self.limit):
            return np.empty(0, np.int64)
        priority = accumulator.last_seen[:count].astype(float)
        priority[[slot for slot in self._named() if 0 <= slot < count]] = accumulator.rounds + 1
        priority[[self.index[name] for name in staying if name in self.index]] = math.inf

        cutoff = accumulator.rounds - max(DEPARTED_AFTER, accumulator.ring.length)
        departed = (priority <= cutoff).sum()
        excess = count + newcomers - self.limit
        in_bulk = min(excess + self.limit // 4, (priority < accumulator.rounds).sum())
        leaving = max(departed, excess, in_bulk) if excess > 0 else departed
        return np.argsort(priority, kind="stable")[:leaving]

    def _named(self) -> list[int]:
        lifetime = self.core.accumulator.lifetime
        switching = lifetime.switching
        passed = switching.left_slot[switching.path(len(switching.leaders) - 1)]
        return [*switching.leaders, *passed, lifetime.summary.worst_slot[0]]
