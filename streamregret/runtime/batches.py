"""What passes along a run: raw records in a `Batch`, then checked `Events` and `Reject`s."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamregret.state import record

Column = NDArray[Any]
"""Floats, where NaN is absent, or Python objects, where None is."""

Rows = Mapping[str, Sequence[Any] | Column]
"""Output, as columns of one length."""

DEFAULT = "default"
"""The name of the stream of events that have no key."""

LOOSE = ""
"""The feature whose cells are whole dicts of features that are too sparse for columns."""

GIVEN = "\0given"
"""The column of each record's features as Python objects, if the source has them for a model."""

PARSED = "\0parsed"
"""The feature whose cells are each all that the learner takes of an event."""

NOTICE = "\0notice"
"""The feature of a record that is about the service and no round: a tick, or new items."""

LOGGED = "\0logged"
"""The feature that holds the prediction that a replica gave for the event."""


@record("partition")
class Partition(NamedTuple):
    """One ordered log of records. A file is partition 0 of a topic named after it."""

    topic: str
    number: int = 0


@record("batch")
@dataclass(frozen=True)
class Batch:
    """Consecutive records of one partition, either still encoded or already in columns."""

    partition: Partition
    offsets: NDArray[np.int64]
    """Where each record is: a line, a row or a Kafka offset. They rise, and may have gaps."""
    records: Sequence[bytes | None] = ()
    """One encoded event each; None is a tombstone. Empty if `columns` is given."""
    columns: Mapping[str, Column] | None = None
    timestamps: NDArray[np.float64] | None = None
    """When each record was logged, in epoch seconds, for events with no time of their own."""
    keys: Sequence[bytes | None] = ()
    """What each record was partitioned by, if the source knows."""
    metadata: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The fields that the job names and that are beside the records: `@key` and `@header.NAME`."""
    rejects: Sequence["Reject"] = ()
    """Records that the source itself could not read. They are not among `offsets`."""
    end: int = 0
    """Where to go on from, if that is further than just after the last record."""
    unfinished: bool = False
    """Whether it may still be being written, so that no checkpoint may count it as read."""

    def take(self, rows: list[int]) -> Self:
        """The batch with only some of its records."""
        return replace(
            self,
            offsets=self.offsets[rows],
            records=self.records and [self.records[row] for row in rows],
            columns=self.columns and {name: cells[rows] for name, cells in self.columns.items()},
            timestamps=None if self.timestamps is None else self.timestamps[rows],
            keys=self.keys and [self.keys[row] for row in rows],
            metadata={name: [cells[row] for row in rows] for name, cells in self.metadata.items()},
        )


@record("reject")
class Reject(NamedTuple):
    """A record that was passed over."""

    offset: int
    reason: str
    """One of a few fixed words, fit for a metric's label."""
    detail: str = ""
    record: str | None = None
    """The record as text, for the dead-letter output."""
    where: str = ""
    """Its position in words, which the runner fills in from the source."""


@record("events")
@dataclass
class Events:
    """Checked events, as columns of one length. A role that no event has is None."""

    offsets: NDArray[np.int64]
    features: dict[str, Column] = field(default_factory=dict)
    labels: Column | None = None
    times: NDArray[np.float64] | None = None
    """Epoch seconds."""
    ids: Column | None = None
    """Text, or None."""
    keys: Column | None = None
    """Text, or None for an event that is only a label."""
    origins: Column | None = None
    """Which partition each came from, as numbered by the runner."""
    issued: NDArray[np.float64] | None = None
    """When each became known, if its time is that which a forecast aims at."""
    stamps: Column | None = None
    """The times as they were written, if there is an output to repeat them in."""
    weights: NDArray[np.float64] | None = None
    segments: Column | None = None
    """Text, or None."""

    @property
    def roles(self) -> tuple[Column | None, ...]:
        first = self.labels, self.times, self.ids, self.keys
        return *first, self.origins, self.issued, self.stamps, self.weights, self.segments

    @property
    def clock(self) -> NDArray[np.float64] | None:
        """The times by which events are put in order."""
        return self.times if self.issued is None else self.issued

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice | Column) -> Self:
        features = {name: column[rows] for name, column in self.features.items()}
        roles = [None if column is None else column[rows] for column in self.roles]
        return type(self)(self.offsets[rows], features, *roles)

    def split(self, starts: Sequence[int]) -> Iterator[Self]:
        """The stretches that begin at `starts`, each with only the features that it has."""
        has = [
            (name, cells, np.logical_or.reduceat(present(cells), starts).tolist())
            for name, cells in self.features.items()
        ]
        roles = self.roles
        for i, rows in enumerate(map(slice, starts, [*starts[1:], None])):
            features = {name: cells[rows] for name, cells, found in has if found[i]}
            parts = [None if column is None else column[rows] for column in roles]
            yield type(self)(self.offsets[rows], features, *parts)

    def compact(self) -> Self:
        """The same events without the features that none of them has."""
        return next(self.split([0]))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]

        def role(columns: Sequence[Column | None]) -> Column | None:
            return None if all(column is None for column in columns) else _stack(columns, parts)

        names = dict.fromkeys(name for part in parts for name in part.features)
        return cls(
            np.concatenate([part.offsets for part in parts]),
            {name: _stack([part.features.get(name) for part in parts], parts) for name in names},
            *map(role, zip(*(part.roles for part in parts), strict=True)),
        )

    def values(self, column: Column | None) -> list[Any]:
        """One of the columns as plain values, with None for what is absent."""
        if column is None:
            return [None] * len(self)
        gaps = column.dtype == float and not present(column).all()
        values: list[Any] = (as_objects(column) if gaps else column).tolist()
        return values

    def has(self, column: Column | None) -> NDArray[np.bool_]:
        """Which events have a value in one of the columns."""
        return np.zeros(len(self), bool) if column is None else present(column)

    def featured(self) -> NDArray[np.bool_]:
        """Which events have any feature."""
        found = np.zeros(len(self), bool)
        for column in self.features.values():
            if (found := found | present(column)).all():
                break
        return found

    def rows(self) -> Iterator[dict[str, Any]]:
        """The features that each event has."""
        names, columns = [*self.features], self.features.values()
        cells = zip(*map(self.values, columns), strict=True) if names else repeat((), len(self))
        pairs = map(zip, repeat(names), cells)
        rows: Iterator[dict[str, Any]] = map(dict, pairs)
        if not all(present(column).all() for column in columns):
            rows = ({name: value for name, value in row if value is not None} for row in pairs)
        if LOOSE in self.features:
            return (dict(sorted((x.pop(LOOSE, {}) | x).items())) for x in rows)
        return rows


def present(column: Column) -> NDArray[np.bool_]:
    if column.dtype == object:
        return np.fromiter(map(operator.is_not, column.tolist(), repeat(None)), bool, len(column))
    found: NDArray[np.bool_] = column == column
    return found


def as_objects(column: Column) -> Column:
    if column.dtype != object:
        absent, column = ~present(column), column.astype(object)
        column[absent] = None
    return column


def _stack(columns: Sequence[Column | None], parts: Sequence[Events]) -> Column:
    whole = [
        np.full(len(part), np.nan) if column is None else column
        for column, part in zip(columns, parts, strict=True)
    ]
    if any(column.dtype == object for column in whole):
        whole = [as_objects(column) for column in whole]
    return np.concatenate(whole)
