"""Finds where a table starts, below any title, and what separates its cells."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from streamregret.runtime.decode.cells import number, shown
from streamregret.runtime.decode.records import MAX_FIELDS
from streamregret.runtime.decode.roles import fold, role_fields
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.delimited.quoting import split

MAX_TITLE = 100
"""How many lines can come before the header."""
DELIMITERS = ",;\t|"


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
        if any("\N{REPLACEMENT CHARACTER}" in cell for cell in self.cells):
            raise JobError("its header is not UTF-8 text; name the file's encoding with --encoding")
        written = (cell.strip().replace("\n", " ") for cell in self.cells)
        names = [name or f"Unnamed: {place}" for place, name in enumerate(written)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise JobError(f"{count} columns are called {shown(name)}")
        return names


def wanted_names(job: Job) -> tuple[set[str], ...]:
    """The folded names of which a header has one; and those that will do if no line has any."""
    fields = role_fields(job, {})
    first, others = ["label", "pivot names"], []
    if job.join.labels:
        first, others = [*first, "id"], ["key", "time"]
    return tuple({fold(name) for role in some for name in fields[role]} for some in (first, others))


def find_header(lines: list[str], job: Job) -> Header | None:
    """The first line that names a wanted column and is not a mere note above a wider one.

    >>> find_header(["Target: y", "", "Time; Y; a; b; c", "1;2;3;4;5"], Job(source="-"))
    Header(line=3, delimiter=';', cells=['Time', 'Y', 'a', 'b', 'c'])
    """
    return next((header for names in wanted_names(job) for header in _headers(lines, names)), None)


def _headers(lines: list[str], wanted: set[str]) -> Iterator[Header]:
    places = [at for at, line in enumerate(lines) if any(name in fold(line) for name in wanted)]
    # A wrapped header may begin above the line that has the name.
    rows = readings(lines, range(places[-1] + 1 if places else 0))
    found = []
    for header in (row for row in rows if not wanted.isdisjoint(map(fold, row.cells))):
        found.append(header)
        below, _ = split([*lines[header.line : header.line + 1], ""], header.delimiter)
        if len(below) == len(header.cells) and sum(map(is_number, below)) > 1:
            break  # It has rows, so a wider one further down starts another table.
    widest = max((header.filled for header in found), default=0)
    return (header for header in found if 2 * header.filled > widest)


def likely_header(lines: list[str], numbers: int) -> Header | None:
    """The line above the first row with so many numbers, to say which columns there are."""
    rows = list(readings(lines, range(len(lines))))
    by_place = {(header.line, header.delimiter): header for header in rows}
    for row in rows:
        if sum(map(is_number, row.cells)) >= numbers:
            return by_place.get((row.line - 1, row.delimiter), row)
    return None


def readings(lines: list[str], starts: range) -> Iterator[Header]:
    """Each line as each delimiter would split it. A quoted name may wrap onto the next."""
    for at in starts:
        for delimiter in filter(lines[at].__contains__, DELIMITERS):
            cells, used = split((f"{text}\n" for text in [*lines[at:], ""]), delimiter)
            cells[0] = cells[0].removeprefix("# ")  # As NumPy writes a header.
            if at + used <= len(lines):
                yield Header(at + used, delimiter, cells)


def is_number(cell: str) -> bool:
    value = number(cell.replace(",", "."))
    return value is not None and value == value
