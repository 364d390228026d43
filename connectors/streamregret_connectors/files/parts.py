"""Consecutive records of one file, numbered by its own lines or rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Column, Reject

if TYPE_CHECKING:
    from streamregret_connectors.files.delimited.table import CsvTable


@dataclass(frozen=True)
class Part:
    lines: NDArray[np.int64]
    records: Sequence[bytes] = ()
    """JSON objects, or the rows of `table` until they have become columns."""
    columns: dict[str, Column] | None = None
    rejects: Sequence[Reject] = ()
    reach: int = 0
    """The line after a record that takes several."""
    table: "CsvTable | None" = None
    unfinished: bool = False
    file: int = 0
    """Its file's place among those being read."""

    @property
    def end(self) -> int:
        """The line after its last record, or 0 if it has none."""
        starts = [*self.lines[-1:].tolist(), *(reject.offset for reject in self.rejects[-1:])]
        return max(max(starts) + 1, self.reach) if starts else 0

    def cut(self, line: int) -> tuple[Self, Self]:
        """The records before a line, and the rest."""
        row = int(self.lines.searchsorted(line))
        reject = sum(each.offset < line for each in self.rejects)
        before = self._take(slice(row), self.rejects[:reject])
        return replace(before, reach=line), self._take(slice(row, None), self.rejects[reject:])

    def _take(self, rows: slice, rejects: Sequence[Reject]) -> Self:
        columns = self.columns and {name: cells[rows] for name, cells in self.columns.items()}
        lines, records = self.lines[rows], self.records[rows]
        return replace(self, lines=lines, records=records, columns=columns, rejects=rejects)
