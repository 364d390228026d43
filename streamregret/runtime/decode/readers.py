"""What a learner gets from a column: forecasts for a blend, or anything for one that takes text.

Each reader takes a cell or a whole column, with the same result. A cell's fate depends only on the
rows up to its own, and so not on where batches end.
"""

import math
from typing import Any

import numpy as np

from streamregret.runtime.batches import Column
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, Floats, shown
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.decode.labels import Labels
from streamregret.runtime.decode.roles import among
from streamregret.state import Stateful

_SETTLED = 20
"""The lead of numbers over text, or the reverse, at which a column's kind is fixed."""


class Anything(Stateful, tag="text reader"):
    """Numbers where they can be, except in the `verbatim` fields."""

    _stored = "verbatim"

    def __init__(self, verbatim: list[str]) -> None:
        self.verbatim = verbatim

    def cell(self, name: str, cell: Any, row: int, faults: Faults) -> Any:
        if among(name, self.verbatim) or (value := cells.number(cell, truth=True)) is None:
            return _trimmed(cell)
        return value if math.isfinite(value) else None

    def column(self, name: str, column: Cells, faults: Faults) -> Column:
        if among(name, self.verbatim):
            return cells.objects(list(map(_trimmed, cells.as_list(column))))
        values, others = cells.numbers(column, truth=True)
        return cells.mixed(_finite(values), {row: _trimmed(column[row]) for row in others})


class Candidates(Stateful, tag="candidate reader"):
    """Votes, or the numbers of a column that is mostly numbers so far.

    So one dirty cell does not cost a candidate, and one all-digit code does not make one.
    """

    _stored = "labels wanted balance wordy voters"

    def __init__(self, labels: Labels, wanted: list[str]) -> None:
        self.labels = labels
        self.wanted = wanted
        self.balance: dict[str, int] = {}
        """How many more numbers than other values each column has held."""
        self.wordy: dict[str, None] = {}
        """The columns in which text has been ahead."""
        self.voters: dict[str, None] = {}
        """The columns that hold the names of classes."""

    def meet(self, name: str, column: Cells) -> str:
        """What the learner will call a column. Its first cell tells whether it holds votes."""
        if name in self.voters:
            return name
        if self.labels.classes and self.labels.dotted(name) not in self.balance:
            first = next((cell for cell in column if not cells.is_empty(cell)), None)
            if self.labels.is_vote(name, first):
                self.voters[name] = None
                return name
        return self.labels.dotted(name)

    def cell(self, name: str, cell: Any, row: int, faults: Faults) -> Any:
        if name in self.voters:
            if (vote := self.labels.named(cell)) is None and not cells.is_empty(cell):
                faults.add_cell(row, cell, f"{shown(cell)} in {shown(name)} is not a class")
            return vote
        value = cells.number(cell, self._takes_truth(name))
        if value is not None:
            return value if math.isfinite(value) and self._count(name, 1) >= 0 else None
        if row not in faults.rejected and self._count(name, -1) >= 0:
            faults.add_cell(row, cell, f"{shown(cell)} in {shown(name)} is not a number")
        return None

    def column(self, name: str, column: Cells, faults: Faults) -> Column:
        if name in self.voters:
            votes = enumerate(cells.as_list(column))
            return cells.objects([self.cell(name, cell, row, faults) for row, cell in votes])
        if self.balance.get(name) == -_SETTLED:
            return np.full(len(column), np.nan)
        values, others = cells.numbers(column, self._takes_truth(name))
        values = _finite(values)
        done = self._settle(name, column, values, others, faults)
        if self.balance.get(name) == -_SETTLED:
            values[done:] = np.nan
        else:
            for row in (row for row in others if row >= done):
                self.cell(name, column[row], row, faults)
        return values

    def _settle(
        self, name: str, column: Cells, values: Floats, others: list[int], faults: Faults
    ) -> int:
        """Go cell by cell until the column's kind is fixed, and return how far that was."""
        if self.balance.get(name) == _SETTLED:
            return 0
        given = ~np.isnan(values)
        given[others] = True
        for row in map(int, np.flatnonzero(given)):
            if abs(self.balance.get(name, 0)) == _SETTLED:
                return row
            if self.cell(name, column[row], row, faults) is None:
                values[row] = np.nan
        return len(values)

    def _count(self, name: str, step: int) -> int:
        balance = self.balance.get(name, 0)
        if abs(balance) < _SETTLED:
            self.balance[name] = balance = balance + step
            if balance < 0:
                self.wordy[name] = None
        return balance

    def _takes_truth(self, name: str) -> bool:
        """Whether true and false are forecasts, as they are of a label that is true or false."""
        return (self.labels.classifies and not self.labels.classes) or among(name, self.wanted)


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def _trimmed(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    return cell if cell == cell else None
