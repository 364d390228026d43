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


class Table:
    def __init__(self, header: Header, job: Job, mark: str | None) -> None:
        self.names, self.delimiter = header.names(), header.delimiter
        self.mark = job.decimal or mark
        """The decimal mark, once it is known."""
        verbatim, times = verbatim_fields(job), role_fields(job)["time"]
        self._text = {name for name in self.names if among(name, verbatim)}
        self._numbers = [name for name in self.names if name not in self._text]
        self._used = [name for name in self._numbers if not among(name, job.ignore)]
        self._amounts = [name for name in self._used if not among(name, times)]

    def read(self, rows: Sequence[bytes]) -> dict[str, Column]:
        return read_csv(rows, self.names, self.delimiter, self.mark or _NO_MARK, self._text)

    def respelled(self, columns: dict[str, Column]) -> dict[str, Column]:
        mark = self.mark or "."
        return columns | {
            name: objects([decimals.respell(cell, mark) for cell in cells])
            for name, cells in _marked(columns, self._numbers).items()
        }

    def clues(self, columns: dict[str, Column]) -> Iterator[tuple[int, str, str]]:
        """Each row that bears on the mark: one of its cells, and the marks that the row allows."""
        for row, cells in enumerate(zip(*_marked(columns, self._used).values(), strict=True)):
            found = [(cell, decimals.possible_marks(cell, self.delimiter)) for cell in cells]
            # A list such as "1,2" is outvoted by the numbers beside it.
            votes = [marks for _, marks in found if len(marks) == 1]
            verdict = max(dict.fromkeys(votes), key=votes.count, default=".,")
            if cell := next((cell for cell, marks in found if marks == verdict), None):
                yield row, cell.strip(), verdict

    def has_small_integer(self, columns: dict[str, Column], rows: int) -> bool:
        """Whether the first rows have what a file that separates thousands would leave bare."""
        return any(
            any(map(decimals.BELOW_A_THOUSAND.fullmatch, decimals.shapes(cells.tolist())))
            if cells.dtype == object
            else (np.abs(cells) < 1000).any()
            for cells in (columns[name][:rows] for name in self._amounts)
        )


def _marked(columns: dict[str, Column], names: list[str]) -> dict[str, list[str]]:
    written = {name: columns[name].tolist() for name in names if columns[name].dtype == object}
    return {name: cells for name, cells in written.items() if decimals.any_marked(cells)}
