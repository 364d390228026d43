"""The predictions that await a label, and which of them a label belongs to."""

import copy
import itertools
import warnings
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from streamregret.estimators._base import matching
from streamregret.estimators._scoring.driver import REPEATED, RESAMPLED, UNMATCHED, UNSERVED
from streamregret.estimators._scoring.served import Served
from streamregret.state import Stateful

MAX_PENDING = 100_000
MAX_BYTES = 2**28
PROOF_OF_PROMPTNESS = 10
"""Labels in a row that resemble the newest prediction, after which older ones are strays."""
COUNTS = "unmatched", "guessed", "resampled", "repeated", "expired"

Features = dict[Any, Any]


def plain(x: Any) -> Any:
    """A mapping or a pandas series as a dict. River's text models take a string instead."""
    return dict(x.items()) if hasattr(x, "items") else x


class Pending(Stateful, tag="pending"):
    """Allocates the rows of the `Served` table, and finds a label's row by its id or its features.

    Predictions wait in order. When a label's features match one, those before it move from
    `waiting` to `passed`. They can still be matched, but they will probably get no label, so they
    no longer make other labels ambiguous. The table belongs to the learner's core, and is passed to
    the methods.
    """

    _stored = """limit spare free waiting passed rows_by_id answered forgetful owed prompt counts
        twins last"""
    _transient = "_ids _keys _rows_by_key"

    def __init__(self, limit: int) -> None:
        if limit < 1:
            raise ValueError(f"max_pending must be at least 1, not {limit!r}")
        self.limit = limit
        self.spare = 0
        """A row that is always free to serve into."""
        self.free: list[int] = []
        self.waiting: OrderedDict[int, Features | None] = OrderedDict()
        """The features by row, or None where there is an id to go by."""
        self.passed: OrderedDict[int, Features | None] = OrderedDict()
        self.rows_by_id: dict[Hashable, int] = {}
        self.answered: OrderedDict[Hashable, None] = OrderedDict()
        self.forgetful = False
        """Whether an id that was served may be in neither `rows_by_id` nor `answered`."""
        self.owed = 0
        """Unmatched labels, each of which probably answered one of the waiting predictions."""
        self.prompt = 0
        self.twins: set[int] = set()
        """Waiting rows that repeat the prediction before, and so may get no label of their own."""
        self.last = UNSERVED
        """The newest row, until a label comes."""
        self.counts = dict.fromkeys(COUNTS, 0)
        self._restore()

    def _restore(self) -> None:
        self._ids = {row: id for id, row in self.rows_by_id.items()}
        self._keys: dict[int, Hashable] = {}
        self._rows_by_key: dict[Hashable, dict[int, None]] = {}
        self._index(self.passed)

    def remember(self, served: Served, x: Features, id: Hashable) -> None:
        """Keep what has just been served into the spare row."""
        if id is None:
            if matching.equal(x, self.waiting.get(self.last)):
                self.twins.add(self.spare)
            self.waiting[self.spare] = x.copy() if type(x) is dict else copy.copy(x)
        else:
            self.enter_id(self.spare, id)
        self.last, self.spare = self.spare, self.take_row(served)

    def take_row(self, served: Served) -> int:
        if not self.free:
            self.trim(served)
        if not self.free:
            rows = served.times.size
            self._grow(served, min(rows, max(self.most(served) + 1 - rows, 0) or 1 + rows // 8))
        return self.free.pop()

    def enter_id(self, row: int, id: Hashable) -> None:
        if id in self.rows_by_id or id in self.answered:  # Asked again: the later answer stands.
            self.forget(id)
        self.rows_by_id[id], self._ids[row], self.waiting[row] = row, id, None

    def forget(self, id: Hashable) -> None:
        if id in self.rows_by_id:
            self.release(self.rows_by_id[id], answered=False)
        self.answered.pop(id, None)

    def take_rows(self, served: Served, count: int) -> list[int]:
        """Rows for a batch, which may exceed the limit."""
        self.trim(served, room=count)
        if (lacking := count - len(self.free)) > 0:
            self._grow(served, lacking)
        keep = len(self.free) - count
        rows, self.free[keep:] = self.free[keep:], []
        return rows

    def most(self, served: Served) -> int:
        """The limit, or less if its rows would take too much memory."""
        allowed = max(MAX_BYTES, MAX_BYTES * self.limit // MAX_PENDING)
        return min(self.limit, max(1, allowed // served.row_bytes))

    def _grow(self, served: Served, count: int) -> None:
        rows = served.times.size
        served.resize(rows + count)
        self.free += reversed(range(rows, rows + count))

    def trim(self, served: Served, room: int = 0) -> None:
        """Let the oldest predictions expire until the limit holds."""
        held = len(self.waiting) + len(self.passed)
        for _ in range(min(held, held + room - self.most(served))):
            self.owed -= self.owed > 0 and not self.passed
            self.expire(next(iter(self.passed or self.waiting)))

    def expire(self, row: int) -> None:
        self.release(row, answered=False)
        self.counts["expired"] += 1
        self.forgetful = True

    def give_back(self, served: Served, rows: list[int]) -> None:
        """Free a batch's rows, and the memory of a batch larger than the limit."""
        self.free += rows
        if not (self.waiting or self.passed) and len(self.free) > self.most(served):
            served.resize(1)
            self.spare, self.free = 0, []

    def release(self, row: int, answered: bool = True) -> None:
        del (self.waiting if row in self.waiting else self.passed)[row]
        self.free.append(row)
        self.twins.discard(row)
        if row in self._ids:
            del self.rows_by_id[id := self._ids.pop(row)]
            if answered:
                self.answer(id, was_served=True)
        if row in self._keys:
            rows = self._rows_by_key[key := self._keys.pop(row)]
            del rows[row]
            if not rows:
                del self._rows_by_key[key]

    def answer(self, id: Hashable, was_served: bool) -> None:
        """Remember that an id has had its label, so that a repeat is known for one."""
        self.answered[id] = None
        if len(self.answered) > self.limit:
            self.answered.popitem(last=False)
            self.forgetful |= was_served

    def match(self, x: Features, id: Hashable) -> int | None:
        """The row that a label answers, or the driver's mark for want of one. None is a doubt."""
        self.last = UNSERVED
        if id is not None and (id in self.rows_by_id or id in self.answered):
            return self.rows_by_id.get(id, REPEATED)
        anonymous = len(self.waiting) + len(self.passed) > len(self.rows_by_id)
        if anonymous and (row := self._look_up(x)) is not None:
            return row
        if id is not None:
            return UNMATCHED if self.forgetful else UNSERVED
        return None if self.waiting or self.passed else UNSERVED

    def withdraw(self, x: Features) -> bool:
        """Forget the newest prediction if it was made from these features."""
        newest = next(reversed(self.waiting), None)
        if newest is None or not matching.equal(x, self.waiting[newest]):
            return False
        self.release(newest, answered=False)
        return True

    def _look_up(self, x: Features) -> int | None:
        if self.waiting:
            if matching.equal(x, features := self.waiting[oldest := next(iter(self.waiting))]):
                return oldest
            if len(self.waiting) == 1 and not self.passed and matching.differ(x, features):
                return None  # Behind a scaler, keys would double the cost of a round.
        unindexed = itertools.takewhile(lambda row: row not in self._keys, reversed(self.waiting))
        self._index({row: self.waiting[row] for row in reversed(list(unindexed))})
        rows = self._rows_by_key.get(matching.key(x), {})
        for row in rows:
            if row in self.waiting:
                self.pass_over(until=row)
                return row
        return next(iter(rows), None)

    def _index(self, entries: dict[int, Features | None]) -> None:
        for row, x in entries.items():
            self._keys[row] = key = None if x is None else matching.key(x)
            self._rows_by_key.setdefault(key, {})[row] = None

    def pass_over(self, until: int | None = None) -> None:
        while self.waiting and next(iter(self.waiting)) != until:
            row, entry = self.waiting.popitem(last=False)
            self.passed[row] = entry
            self.twins.discard(row)
        self.owed = self.prompt = 0

    def infer(self, x: Features) -> int:
        """Guess. Behind a scaler features never match, but a lone prediction is likely."""
        if not self.waiting:
            return UNSERVED
        if len(self.waiting) == 1 and not self.owed:
            return next(iter(self.waiting))
        newest, *before = itertools.islice(reversed(self.waiting), 2)
        lone = len(self.waiting) - len(self.twins) == 1 and not self.owed
        if lone and newest in self.twins:  # Its twins stay, in case they are rows of their own.
            while (oldest := next(iter(self.waiting))) in self.twins:
                self.release(oldest)
            return oldest
        if before:
            # One stray looks just like labels that are a round late, except to this test.
            near, far = (matching.distance(x, self.waiting[row]) for row in (newest, *before))
            self.prompt = 0 if far < 4 * near else self.prompt + (near < far)
            if self.prompt >= PROOF_OF_PROMPTNESS:
                self.pass_over(until=newest)
                return newest
            if lone and self.prompt:
                return newest
        self.owe(1)
        return UNMATCHED

    def owe(self, labels: int) -> None:
        """Note labels that may have answered waiting predictions, with no telling which."""
        self.owed += labels
        if self.owed >= len(self.waiting):
            self.pass_over()

    def count(self, outcome: int, id: Hashable) -> None:
        """Account for a label that had no row."""
        if outcome in (REPEATED, RESAMPLED):
            self.counts["repeated" if outcome == REPEATED else "resampled"] += 1
            return
        if id is not None:
            self.answer(id, was_served=False)
        if outcome == UNMATCHED:
            self.counts["unmatched"] += 1
        if outcome == UNMATCHED and self.counts["unmatched"] == 1:
            warnings.warn(
                "A label matches no remembered prediction, so it is learnt but left out of the "
                "regret, and counted as unmatched. Pass the same id= to predict and to learn, or "
                "put any scaler inside the learner's models. "
                f"If more than {self.limit:,} labels can be outstanding, raise max_pending.",
                stacklevel=3,
            )
