"""Finds where a table starts, below any title, and what separates its cells."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from streamregret.runtime.decode.cells import number, shown
from streamregret.runtime.decode.records import MAX_FIELDS
from streamregret.runtime.decode.roles import fold
from streamregret.runtime.errors import JobError
from streamregret_connectors.files.quoting import split

NOT_TEXT = "not UTF-8 text; name the file's encoding with --encoding"
_DELIMITERS = ",;\t|"


class Header(NamedTuple):
    line: int
    """The number of the line on which it ends."""
    delimiter: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    def names(self) -> list[str]:
        if len(self.cells) > MAX_FIELDS:
            raise JobError(f"it has more than {MAX_FIELDS:,} columns")
        written = (cell.strip().replace("\n", " ") for cell in self.cells)
        names = [name or f"Unnamed: {place}" for place, name in enumerate(written)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise JobError(f"{count} columns are called {shown(name)}")
        return names


def find_header(lines: list[str], wanted: Collection[str]) -> Header | None:
    """The first line that names a wanted column and is not a mere note above a wider one.

    >>> find_header(["Target: y", "", "Time; Y; a; b; c", "1;2;3;4;5"], ["y"])
    Header(line=3, delimiter=';', cells=['Time', 'Y', 'a', 'b', 'c'])
    """
    places = [at for at, line in enumerate(lines) if any(name in fold(line) for name in wanted)]
    # A wrapped header may begin above the line that has the name.
    readings = _readings(lines, range(places[-1] + 1 if places else 0))
    found = [row for row in readings if not {*wanted}.isdisjoint(map(fold, row.cells))]
    widest = max((header.filled for header in found), default=0)
    return next((header for header in found if 2 * header.filled > widest), None)


def likely_header(lines: list[str], numbers: int) -> Header | None:
    """The line above the first row with so many numbers, to say which columns there are."""
    readings = list(_readings(lines, range(len(lines))))
    by_place = {(header.line, header.delimiter): header for header in readings}
    for row in readings:
        if sum(map(_is_number, row.cells)) >= numbers:
            return by_place.get((row.line - 1, row.delimiter), row)
    return None


def _readings(lines: list[str], starts: range) -> Iterator[Header]:
    """Each line as each delimiter would split it. A quoted name may wrap onto the next."""
    for at in starts:
        for delimiter in filter(lines[at].__contains__, _DELIMITERS):
            cells, used = split((f"{text}\n" for text in [*lines[at:], ""]), delimiter)
            cells[0] = cells[0].removeprefix("# ")  # As NumPy writes a header.
            if at + used <= len(lines):
                yield Header(at + used, delimiter, cells)


def _is_number(cell: str) -> bool:
    value = number(cell.replace(",", "."))
    return value is not None and value == value
