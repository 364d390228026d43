"""The first records of a task's partitions, from which its schema is settled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamregret.runtime.batches import Batch
from streamregret.state import Stateful

OPENING = 1_000
"""Records of each partition."""
LONG_OPENING = 20_000
"""For dates in which the day cannot yet be told from the month: two weeks of minutes."""


class Opening(Stateful, tag="opening"):
    """A live stream cannot wait for so many records, so they are played as they come, and kept.

    If they turn out to have been misread, they are played again from the start.
    """

    _stored = "batches length surveyed written"

    def __init__(self) -> None:
        self.batches: dict[int, list[Batch]] = {}
        """By place among the task's partitions."""
        self.length = OPENING
        self.surveyed = 0
        """How many records there were at the last survey."""
        self.written: set[tuple[str, int, int]] = set()
        """The output, partition and offset of each row that must not be written twice."""

    def add(self, origin: int, batch: Batch) -> None:
        kept = self.batches.setdefault(origin, [])
        joins = kept and _shape(kept[-1]) == _shape(batch) and len(batch.offsets) < OPENING
        kept.append(_joined(kept.pop(), batch) if joins else batch)

    def renumber(self) -> None:
        """Move the offsets so far below zero, out of the way of those that start again."""
        shift = 1 << 40
        self.written = {(role, origin, offset - shift) for role, origin, offset in self.written}
        for kept in self.batches.values():
            for place, batch in enumerate(kept):
                rejects = [r._replace(offset=r.offset - shift) for r in batch.rejects]
                kept[place] = replace(batch, offsets=batch.offsets - shift, rejects=rejects)

    def count(self, origin: int) -> int:
        return sum(len(batch.offsets) for batch in self.batches.get(origin, ()))

    def __len__(self) -> int:
        return sum(map(self.count, self.batches))

    def is_full(self, idle: Sequence[bool]) -> bool:
        full = [self.count(origin) >= self.length for origin in range(len(idle))]
        return any(full) and all(map(max, full, idle))

    def first(self, length: int) -> Iterator[Batch]:
        for _, batches in sorted(self.batches.items()):
            room = length
            for batch in batches:
                if count := min(room, len(batch.offsets)):
                    yield batch.take(list(range(count)))
                room -= count


def _shape(batch: Batch) -> tuple[Any, ...]:
    return batch.columns and [*batch.columns], batch.timestamps is None, not batch.keys


def _joined(a: Batch, b: Batch) -> Batch:
    columns = b.columns or {}
    return replace(
        a,
        offsets=np.append(a.offsets, b.offsets),
        records=[*a.records, *b.records],
        columns=a.columns and {n: np.append(column, columns[n]) for n, column in a.columns.items()},
        timestamps=None if a.timestamps is None else np.r_[a.timestamps, b.timestamps],
        keys=[*a.keys, *b.keys],
        metadata={name: [*a.metadata[name], *column] for name, column in b.metadata.items()},
        rejects=[*a.rejects, *b.rejects],
    )
