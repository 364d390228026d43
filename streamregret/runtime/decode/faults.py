"""What is wrong with a batch's records, and with the input as a whole."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from streamregret.runtime.batches import GIVEN, Batch, Reject
from streamregret.runtime.decode.cells import NOT_TEXT, hint, shown
from streamregret.state import record

_LONGEST_DETAIL = 1_000
_TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|sum|average|mean):?\s*", re.IGNORECASE)


_RECENT = 1_000
"""Events."""


@record("problem")
class InputProblem(NamedTuple):
    """A reason to doubt the whole report. It stops a run over files."""

    kind: str
    """One of a few fixed words, fit for a metric's label."""
    text: str
    """The cause, and the flag that settles it."""


def heads_totals(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell))


def are_many(faults: float, events: float) -> bool:
    return (faults >= 10 and faults > events / 20) or (faults >= 4 and faults > events / 4)


@record("unreadable cells")
@dataclass
class Unreadable:
    """Of one column."""

    first: str
    count: int = 0
    recent: float = 0.0
    """A count that forgets, as it stood at the event numbered `at`."""
    at: int = 0

    def add(self, event: int) -> None:
        self.count, self.recent, self.at = self.count + 1, self._recent(event) + 1, event

    def are_many(self, events: int) -> bool:
        return are_many(self.count, events) or self._recent(events) > _RECENT / 5

    def _recent(self, event: int) -> float:
        return self.recent * math.exp((self.at - event) / _RECENT)


@dataclass
class Faults:
    """By row of a table."""

    rejected: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The first reason found for each, and its detail."""
    unreadable: list[tuple[int, str, str]] = field(default_factory=list)
    """The row and column of each cell that could not be read, and why."""

    def add(self, row: int, reason: str, detail: str) -> None:
        self.rejected.setdefault(row, (reason, detail[:_LONGEST_DETAIL]))

    def add_cell(self, row: int, name: str, cell: object, detail: str, reason: str = "") -> None:
        """Note an unreadable cell. It is taken as empty, or with a `reason` rejects its row."""
        if isinstance(cell, str) and heads_totals(cell):
            self.add(row, "total", f"a row of totals, headed {cell.strip()!r}")
        else:
            self.unreadable.append((row, name, detail[:_LONGEST_DETAIL]))
        if reason:
            self.add(row, reason, detail)

    def add_undecoded(self, row: int, name: str, cell: object) -> None:
        """Note text that is kept although some of its bytes were not in the file's encoding."""
        if isinstance(cell, str) and NOT_TEXT in cell:
            self.add_cell(row, name, cell, f"{shown(cell)} in {shown(name)}; {hint(cell)}")


def reject(batch: Batch, row: int, reason: str, detail: str) -> Reject:
    if batch.columns is None:
        record = batch.records[row]
    else:
        record = msgspec.json.encode(
            {name: cells.item(row) for name, cells in batch.columns.items() if name != GIVEN}
        )
    kept = None if record is None else record.decode(errors="backslashreplace")
    return Reject(int(batch.offsets[row]), reason, detail, kept)
