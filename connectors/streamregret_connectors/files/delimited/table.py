"""Turns the rows under one header into columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamregret.runtime.batches import Column
from streamregret.runtime.decode.cells import objects
from streamregret.runtime.decode.roles import among, role_fields, verbatim_fields
from streamregret.runtime.job import Job
from streamregret_connectors.files.arrow import read_csv
from streamregret_connectors.files.delimited import decimals
from streamregret_connectors.files.delimited.header import Header

_NO_MARK = "\x01"
"""As Arrow's decimal point, this leaves every number that has a mark as it was written."""


class CsvTable:
    def __init__(self, header: Header, job: Job, mark: str | None) -> None:
        self.names, self.delimiter = header.names(), header.delimiter
        self.mark = job.decimal or mark
        """The decimal mark, once it is known."""
        self._mark_given = bool(job.decimal)
        verbatim, times = verbatim_fields(job), role_fields(job, {})["time"]
        self._text = {name for name in self.names if among(name, verbatim)}
        self._were_numbers: list[str] = []
        self._numbers = [name for name in self.names if name not in self._text]
        self._used = [name for name in self._numbers if not among(name, job.ignore)]
        self._amounts = [name for name in self._used if not among(name, times)]

    def read(self, rows: Sequence[bytes]) -> dict[str, Column]:
        mark = self.mark or _NO_MARK
        columns = read_csv(rows, self.names, self.delimiter, mark, self._text, self._were_numbers)
        floats = {name: cells for name, cells in columns.items() if cells.dtype != object}
        self._were_numbers = [name for name, cells in floats.items() if cells[0] == cells[0]]
        return columns

    def respelled(self, columns: dict[str, Column]) -> dict[str, Column]:
        mark = self.mark or "."
        return columns | {
            name: objects([decimals.respell(cell, mark) for cell in cells])
            for name, cells in _written(columns, self._numbers).items()
            if (mark == "," or decimals.any_grouped(cells)) and decimals.any_marked(cells)
        }

    def clues(self, columns: dict[str, Column]) -> Iterator[tuple[int, str, str]]:
        """Each row that bears on the mark: one of its cells, and the marks that the row allows."""
        marked = filter(decimals.any_marked, _written(columns, self._used).values())
        for row, cells in enumerate(zip(*marked, strict=True)):
            found = [(cell, decimals.possible_marks(cell, self.delimiter)) for cell in cells]
            # A list such as "1,2" is outvoted by the numbers beside it.
            votes = [marks for _, marks in found if len(marks) == 1]
            verdict = max(dict.fromkeys(votes), key=votes.count, default=".,")
            if cell := next((cell for cell, marks in found if marks == verdict), None):
                yield row, cell.strip(), verdict

    def stray_point(self, columns: dict[str, Column]) -> tuple[int, str] | None:
        """The row and the cell of the first 1.234, if a decimal comma was only inferred between
        commas: that may have been a list such as "1,2", which must not make this a thousand."""
        if self._mark_given or not self.mark == self.delimiter == ",":
            return None
        cells = (
            pair for each in _written(columns, self._used).values() for pair in enumerate(each)
        )
        dotted = (pair for pair in cells if "." in pair[1])
        return min((x for x in dotted if decimals.possible_marks(x[1], ";") == ".,"), default=None)

    def has_small_integer(self, columns: dict[str, Column], rows: int) -> bool:
        """Whether the first rows have what a file that separates thousands would leave bare."""
        return any(
            any(map(decimals.BELOW_A_THOUSAND.fullmatch, decimals.shapes(cells.tolist())))
            if cells.dtype == object
            else (np.abs(cells) < 1000).any()
            for cells in (columns[name][:rows] for name in self._amounts)
        )


def _written(columns: dict[str, Column], names: list[str]) -> dict[str, list[str]]:
    return {name: columns[name].tolist() for name in names if columns[name].dtype == object}
