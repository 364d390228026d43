"""Some records as columns, for a survey to look through."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Batch, Column, as_objects
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells
from streamregret.runtime.decode.records import read_table


class Sample:
    def __init__(self, batches: Iterable[Batch], max_bytes: int) -> None:
        self.length = 0
        self.untyped = False
        """Whether the cells were written as text, as in CSV."""
        parts: dict[str, list[tuple[Column, Column]]] = {}
        for batch in batches:
            table, _ = read_table(batch, max_bytes, ())
            self.untyped |= batch.columns is not None and table.given is None
            everywhere = np.arange(self.length, self.length + len(table.rows))
            loose: dict[str, dict[int, Any]] = {}
            for row, record in enumerate(table.loose, self.length):
                for name, cell in record.items():
                    loose.setdefault(name, {})[row] = cell
            for name, column in table.columns.items():
                parts.setdefault(name.strip(), []).append(_filled(everywhere, column))
            for name, given in loose.items():
                rows = np.fromiter(given, int)
                parts.setdefault(name.strip(), []).append(_filled(rows, [*given.values()]))
            self.length += len(table.rows)
        self.rows = {name: np.concatenate([r for r, _ in each]) for name, each in parts.items()}
        """For each column, where it is not empty."""
        self.cells = {name: _stacked([c for _, c in each]) for name, each in parts.items()}

    def whole(self, names: Collection[str]) -> list[Any]:
        """A cell or None for each row, from the first of the columns that has one."""
        column = np.full(self.length, None)
        for name in reversed(list(names)):
            column[self.rows[name]] = self.cells[name]
        return list(column.tolist())

    def has(self, names: Collection[str]) -> NDArray[np.bool_]:
        found = np.zeros(self.length, bool)
        for name in names:
            found[self.rows[name]] = True
        return found


def _filled(rows: Column, column: Cells) -> tuple[Column, Column]:
    kept = cells.filled(column)
    return rows[kept], (column if isinstance(column, np.ndarray) else cells.objects(column))[kept]


def _stacked(parts: list[Column]) -> Column:
    alike = len({part.dtype for part in parts}) == 1
    return np.concatenate(parts if alike else [*map(as_objects, parts)])
