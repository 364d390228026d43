"""Each record's fields as they came, for a user's own model."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from streamregret.runtime.batches import Batch, Column, Events
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells
from streamregret.runtime.decode.records import Table, parse
from streamregret.runtime.decode.roles import among, fold
from streamregret.runtime.job import PAIRED, Job, imputes

TEXT, WHOLE, TRUTH, NUMBER = "text", "whole", "truth", "number"
_TRUTH = {"true": True, "false": False}
_GAPS = ("NAType", "NaTType")
"""Those of pandas."""


def cell_type(column: Column) -> str:
    """What a CSV column holds, going by those of its first cells that are not empty."""
    values, others = cells.numbers(column)
    if len(others) > len(column) / 2:
        return TRUTH if all(fold(str(column[row])) in _TRUTH for row in others) else TEXT
    return NUMBER if (values[np.isfinite(values)] % 1).any() else WHOLE


def typed(cell: Any, kind: str = WHOLE) -> Any:
    """A CSV cell as JSON would have had it, or None if it is empty.

    Examples
    --------
    >>> typed(3.0), typed("3", NUMBER), typed(3.0, TEXT), typed("NA"), typed("True")
    (3, 3.0, '3', None, True)
    """
    if kind == TEXT:
        return (cells.structured(cell) if type(cell) is str else cells.text(cell)) or None
    if (value := cells.number(cell)) is None:
        return _TRUTH.get(fold(str(cell)), cells.structured(cell))
    if not math.isfinite(value):
        return None
    return int(value) if kind != NUMBER and value.is_integer() else value


def without_gaps(row: Mapping[Any, Any], as_none: bool) -> dict[Any, Any]:
    """A row of a typed table. Its empty cells are left out, or are None for an imputer to fill."""
    filled = {name: cell for name, cell in row.items() if not _is_gap(cell)}
    return dict.fromkeys(row) | filled if as_none else filled


def _is_gap(cell: Any) -> bool:
    return cell is None or (
        cell != cell if isinstance(cell, float) else type(cell).__name__ in _GAPS
    )


class Inputs:
    """The fields that have a role are withheld, unless the job says to `use` them."""

    def __init__(self, job: Job, fields: Mapping[str, list[str]], root: str) -> None:
        roles = [fields["key"]] if job.target == PAIRED else fields.values()
        optional = [name for name in chain(*roles) if not among(name, job.use)]
        self.withheld = [*map(fold, [*fields["label"], *fields["weight"], *job.ignore, *optional])]
        self.root = root.split(".")[:-1]
        """The path of the row within a record of a change."""
        self.keeps_gaps = imputes(job)

    def read(self, batch: Batch, table: Table, types: Mapping[str, str], events: Events) -> Column:
        """A dictionary for each event that is a round, and None for one that is only a label."""
        if table.given is None and batch.columns is not None:
            records = self._from_columns(table.columns, types, len(events))
        else:
            records = self._from_records(batch, table)
            _withhold([x for x in records if type(x) is dict], self.withheld)
            for name in self.root:
                records = [x.get(name) or {} for x in records]
        labelled, linked = events.has(events.labels), events.has(events.ids)
        column = cells.objects(records)
        column[~events.featured() & (labelled == (linked | (events.issued is not None)))] = None
        return column

    def _from_records(self, batch: Batch, table: Table) -> list[Any]:
        if table.given is not None:  # They are copied, since the opening may be read again.
            return [dict(x) if type(x) is dict else x for x in table.given]
        payloads: Sequence[Any] = batch.records
        return [parse(payloads[row]) for row in table.rows.tolist()]

    def _from_columns(
        self, columns: Mapping[str, Cells], types: Mapping[str, str], count: int
    ) -> list[dict[str, Any]]:
        kept = {name.strip(): c for name, c in columns.items() if not among(name, self.withheld)}
        read = [_column(column, types.get(name, NUMBER)) for name, column in kept.items()]
        rows = zip(*read, strict=True) if read else [()] * count
        if self.keeps_gaps or not any(None in column for column in read):
            return [dict(zip(kept, row, strict=True)) for row in rows]
        return [{n: c for n, c in zip(kept, row, strict=True) if c is not None} for row in rows]


def _column(column: Cells, kind: str) -> Sequence[Any]:
    if isinstance(column, np.ndarray) and column.dtype == float and kind == NUMBER:
        return list(np.where(np.isfinite(column), column, np.array(None)).tolist())
    return [typed(cell, kind) for cell in cells.as_list(column)]


def _withhold(records: Sequence[dict[Any, Any]], fields: list[str]) -> None:
    """Remove fields by their dotted paths. What is nested is copied before it is changed."""
    for name in set[Any]().union(*records):
        prefix = f"{fold(str(name))}."
        if among(str(name), fields):
            for record in records:
                record.pop(name, None)
        elif inner := [field.removeprefix(prefix) for field in fields if field.startswith(prefix)]:
            parents = [record for record in records if type(record.get(name)) is dict]
            _withhold(children := [dict(record[name]) for record in parents], inner)
            for record, child in zip(parents, children, strict=True):
                record[name] = child
                if not child:
                    del record[name]
