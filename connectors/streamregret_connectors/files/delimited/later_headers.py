"""Tells a header from a row, in a file that was made by joining several."""

import re

from streamregret.runtime.decode.cells import number
from streamregret.runtime.decode.roles import fold, no_column, target_flag
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.delimited.header import (
    DELIMITERS,
    MAX_TITLE,
    Header,
    is_number,
    readings,
    wanted_names,
)
from streamregret_connectors.files.lines import Block

_PROBES = 4
"""How many of the columns' names are searched for. Lines of another width need no search."""
_AROUND = DELIMITERS.encode() + b' "#'
_FLAT = bytes.maketrans(_AROUND + b"123456789", b"," * len(_AROUND) + b"0" * 9).lower()
"""Makes the ends of cells alike, and digits too, so that few lines differ."""
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_NUMBER_CELL = re.compile(rb",-?[\d.]+(,|$)")
_TIME = re.compile(r"\d+[-/.:]\d")


class LaterHeaders:
    def __init__(self, header: Header, job: Job) -> None:
        self._target, self._wanted = (target_flag(job), job.target), set.union(*wanted_names(job))
        self._known: set[str] = set()
        self._first_number: int | None = None
        """The first line with a number. Rows of nothing but text are harder to tell from names."""
        self._opening = range(header.line + 1, header.line + MAX_TITLE)
        self.follow(header)

    def follow(self, header: Header) -> None:
        self._header = header
        self._known |= set(map(fold, header.cells))
        names = [cell.strip() for cell in header.cells if number(cell) is None]
        self._numbered = any(map(is_number, header.cells))
        names.sort(key=lambda name: fold(name) not in self._wanted)
        flat = [*dict.fromkeys(name.encode().translate(_FLAT) for name in names)][:_PROBES]
        self._letters = [name.translate(None, _NOT_LETTERS) for name in flat]
        # Starting with the name, and only then looking behind it, makes the search a fast one.
        pattern = rb"%b(?![^,\n])(?<![^,\n]%b)"
        self._probes = [re.compile(pattern % (re.escape(name), re.escape(name))) for name in flat]

    def suspects(self, block: Block) -> list[int]:
        """The lines that have the name of a column in a cell, and do not look like rows."""
        for at, line in enumerate(block.lines[:MAX_TITLE], block.first):
            if not self._first_number and at in self._opening:
                self._first_number = at if _NUMBER_CELL.search(b"," + line.translate(_FLAT)) else 0
        data = b"\n".join(block.lines)
        letters = data.translate(_FLAT, _NOT_LETTERS)  # A table of numbers has few to search.
        if not any(name in letters for name in self._letters):
            return []
        flat = data.translate(_FLAT)
        probes = [probe for probe in self._probes if probe.search(flat)]
        lines = flat.split(b"\n") if probes else []
        suspect = {
            line
            for line in set(lines)
            if (hits := sum(1 for probe in probes if probe.search(line)))
            and (hits > 1 or self._numbered or not _NUMBER_CELL.search(line))
        }
        return [at for at, line in enumerate(lines) if line in suspect] if suspect else []

    def header_in(self, text: str, line: int) -> Header | None:
        """The header that a record is, if it is one."""
        for header in readings(text.split("\n"), range(1)):
            cells = list(map(fold, header.cells))
            known = {name for name in self._known.intersection(cells) if number(name) is None}
            if not known or header.filled < 2:
                continue
            if self._is_joined_to_a_row(cells, known):
                raise JobError(
                    f"line {line} seems to be a row with a header joined to its end; "
                    "give the files one by one"
                )
            if self._is_header(cells, known, line, comment=text.startswith("#")):
                if self._wanted.isdisjoint(known):
                    lacks = no_column(*self._target, [*map(str.strip, header.cells)])
                    raise JobError(f"line {line} is another header, and {lacks}")
                return header._replace(line=line)
        return None

    def _is_joined_to_a_row(self, cells: list[str], known: set[str]) -> bool:
        """As `cat` leaves it after a file whose last line has no end."""
        width = len(self._header.cells)
        row, beyond = set(cells[:width]) - self._known, cells[width:]
        return (
            any(map(is_number, row))
            and not known.isdisjoint(beyond)
            and not any(map(is_number, beyond))
        )

    def _is_header(self, cells: list[str], known: set[str], line: int, comment: bool) -> bool:
        """A row too may have a column's name in a cell, such as y for yes or the winning model."""
        names, old = [name for name in cells if name], self._header.cells
        gaps = cells[1:].count("") > old.count("")
        all_names = not (gaps or comment) and all(map(_is_name, set(names) - self._known))
        if self._first_number and self._first_number <= line:
            mostly_known = 2 * len(known) > len(cells) or len(cells) != len(old)
            return all_names or (len(known) > 1 and mostly_known)
        unlike_a_row = len(known) > 1 or len(cells) > len(old)
        distinct = len(set(names)) == len(names)
        return all_names and unlike_a_row and distinct and not self._wanted.isdisjoint(known)


def _is_name(cell: str) -> bool:
    return number(cell) is None and any(map(str.isalpha, cell)) and not _TIME.match(cell)
