"""What is wrong with a batch's records."""

import re
from dataclasses import dataclass, field

import msgspec

from streamregret.runtime.batches import Batch, Reject

_LONGEST_DETAIL = 1_000
_TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|sum|average|mean):?\s*", re.IGNORECASE)


@dataclass
class Faults:
    """By row of a table."""

    rejected: dict[int, tuple[str, str]] = field(default_factory=dict)
    """The first reason found for each, and its detail."""
    unreadable: list[tuple[int, str]] = field(default_factory=list)
    """Cells that are taken as empty in rows that may be good otherwise."""

    def add(self, row: int, reason: str, detail: str) -> None:
        self.rejected.setdefault(row, (reason, detail[:_LONGEST_DETAIL]))

    def add_cell(self, row: int, cell: object, detail: str) -> None:
        if isinstance(cell, str) and _TOTAL.fullmatch(cell):
            self.add(row, "total", f"a row of totals, headed {cell.strip()!r}")
        else:
            self.unreadable.append((row, detail[:_LONGEST_DETAIL]))


def reject(batch: Batch, row: int, reason: str, detail: str) -> Reject:
    if batch.columns is None:
        record = batch.records[row]
    else:
        record = msgspec.json.encode(
            {name: cells.item(row) for name, cells in batch.columns.items()}
        )
    kept = None if record is None else record.decode(errors="backslashreplace")
    return Reject(int(batch.offsets[row]), reason, detail, kept)
