"""Settles each table's decimal mark, in a way that does not depend on where parts end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from streamregret.runtime.errors import JobError
from streamregret_connectors.files.parts import Part

if TYPE_CHECKING:
    from streamregret_connectors.files.delimited.table import CsvTable

PATIENCE = 1_000
"""How many rows, from the first doubtful one, can wait for one that shows the mark."""
_GLANCE = 3
"""Most tables show their mark in so few rows, which spares reading a whole part as text."""


class Settling:
    """Gives the parts of tables their columns, and holds rows back while their mark is in doubt.

    `earlier` has the last mark that was seen with each delimiter. It serves a table whose own
    numbers do not tell.
    """

    def __init__(self, names: Sequence[str], earlier: dict[str, str]) -> None:
        self._names, self._earlier = names, earlier
        self._held: list[tuple[Part, CsvTable]] = []
        self._waited = 0
        self._doubt = ""
        """The first doubtful cell of the rows that are held."""
        self._small_integers = False

    def settled(self, parts: Iterable[Part]) -> Iterator[Part]:
        glanced = None
        for part in parts:
            table = part.table
            if self._held and not self._can_tell(table):
                yield from self._release(self._last_resort())
            if table is None:
                yield part
                continue
            if not (table.mark or self._held or table is glanced) and part.records:
                glanced = table
                clues = table.clues(table.read(part.records[:_GLANCE]))
                table.mark = next((marks for _, _, marks in clues if len(marks) == 1), None)
            if table.mark:
                self._earlier[table.delimiter] = table.mark
                yield self._converted(part, table)
            else:
                yield from self._weigh(part, table)
        if self._held:
            yield from self._release(self._last_resort())

    def _can_tell(self, table: "CsvTable | None") -> bool:
        """Whether this table's numbers are to settle the mark of the rows that are held."""
        last = self._held[-1][1]
        if table is None or table.mark or table.delimiter != last.delimiter:
            return False
        return table is last or table.delimiter not in self._earlier

    def _weigh(self, part: Part, table: "CsvTable") -> Iterator[Part]:
        columns = table.read(part.records) if part.records else {}
        part, mark = replace(part, columns=columns), None
        first = -self._waited if self._held else None
        for row, cell, marks in table.clues(columns) if columns else ():
            if first is not None and row - first >= PATIENCE:
                break
            if len(marks) == 1:
                mark = marks
                break
            if first is None:
                first, self._doubt = row, cell
        rows = len(part.records)
        if table.delimiter in "\t|" and rows and not self._small_integers:
            within = rows if first is None else first + PATIENCE
            self._small_integers = table.has_small_integer(columns, within)
        if first is None and not mark:
            yield self._converted(part, table)
            return
        if first and not self._held:
            clear, part = part.cut(int(part.lines[first]))
            yield self._converted(clear, table)
        self._held.append((part, table))
        self._waited = rows - (first or 0)
        if mark or self._waited >= PATIENCE:
            yield from self._release(mark or self._last_resort())

    def _last_resort(self) -> str:
        part, table = self._held[0]
        if table.delimiter in self._earlier:
            return self._earlier[table.delimiter]
        # Programs write tabs and bars, and numbers to three places, far more than thousands.
        if table.delimiter in "\t|" and "." in self._doubt and not self._small_integers:
            return "."
        raise self._question(part, 0, self._doubt)

    def _question(self, part: Part, row: int, cell: str) -> JobError:
        return JobError(
            f"cannot read {self._names[part.file]}: the {'point' if '.' in cell else 'comma'} in "
            f"{cell}, on line {part.lines[row]}, could mark decimals or thousands; "
            "pass --decimal , or --decimal ."
        )

    def _release(self, mark: str) -> Iterator[Part]:
        held, self._held = self._held, []
        for part, table in held:
            table.mark = self._earlier[table.delimiter] = mark
            yield self._converted(replace(part, columns=None), table)

    def _converted(self, part: Part, table: "CsvTable") -> Part:
        if not part.records:
            return replace(part, columns={})
        columns = part.columns or table.read(part.records)
        if stray := table.stray_point(columns):
            raise self._question(part, *stray)
        return replace(part, records=(), columns=table.respelled(columns))
