"""Finds the rows below a header."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamregret.runtime.batches import Reject
from streamregret.runtime.job import Job
from streamregret_connectors.files.delimited.header import Header
from streamregret_connectors.files.delimited.later_headers import LaterHeaders
from streamregret_connectors.files.delimited.quoting import quoted, shapes, split
from streamregret_connectors.files.delimited.table import CsvTable
from streamregret_connectors.files.lines import Block
from streamregret_connectors.files.parts import Part

MAX_LINES = 100
"""How many lines a record can span, and so how far a stray quote is followed."""
_AFTER_A_HEADER = 1_000
"""How many lines are scanned at a time, so that many headers do not each rescan a whole block."""
_SPACE_OR_NOT_ASCII = bytes([*range(33), *range(128, 256)])


class _Unfinished(Exception):
    """A quoted cell goes on into the next block."""


class Rows:
    """Arrow converts the rows. A line that is not plainly one row is first rewritten or rejected,
    so that a bad row is known by its line and takes no good one with it.

    `mark` is the decimal mark that held at the line `start`, where an earlier run stopped.
    """

    def __init__(self, header: Header, job: Job, start: int, mark: str | None) -> None:
        self._job, self._start, self._mark = job, start, mark
        self._longest = job.limits.record_bytes
        self._header, self._table = header, CsvTable(header, job, mark)
        self._later = LaterHeaders(header, job)
        self._rest = Block(0, [])

    def parts(self, blocks: Iterable[Block]) -> Iterator[Part]:
        for block in blocks:
            waiting = [block]
            while waiting:
                (first, lines), held, table = waiting.pop(), self._rest.lines, self._table
                yield self._part(Block(first - len(held), held + lines), final=False)
                if self._table is not table:
                    (first, lines), self._rest = self._rest, Block(0, [])
                    for at in reversed(range(0, len(lines), _AFTER_A_HEADER)):
                        waiting.append(Block(first + at, lines[at : at + _AFTER_A_HEADER]))
        while self._rest.lines:
            yield self._part(self._rest, final=True)

    def _part(self, block: Block, final: bool) -> Part:
        """The rows up to another header or an unfinished record. The others go to `_rest`."""
        table, rows, rejects, end, reach = self._table, list(block.lines), [], 0, 0
        self._rest = Block(0, [])
        suspects = set(self._later.suspects(block))
        for at in sorted(suspects.union(self._irregular(block.lines))):
            if at < end:
                continue
            problem = None
            try:
                cells, used = self._record(block.lines, at, final)
            except _Unfinished:
                self._rest = Block(block.first + at, block.lines[at:])
                del rows[at:]
                break
            except ValueError as error:
                cells, used, problem = [], 1, str(error)
            end = at + used
            text = b"\n".join(block.lines[at:end]).decode(errors="replace")  # It may be cut short.
            doubted = at in suspects or not cells
            if doubted and (header := self._later.header_in(text, block.first + at)):
                cells, problem = [], None
                if header[1:] != self._header[1:]:
                    self._follow(header)
                    self._rest = Block(block.first + end, block.lines[end:])
                    del rows[at:]
                    break
            if problem:
                reason = "too_large" if len(block.lines[at]) > self._longest else "malformed"
                rejects.append(Reject(block.first + at, reason, problem, text))
            reach = block.first + end if cells else reach
            rows[at:end] = [table.delimiter.join(map(quoted, cells)).encode()] + [b""] * (used - 1)
        return Part(*Block(block.first, rows).filled(), rejects=rejects, reach=reach, table=table)

    def _follow(self, header: Header) -> None:
        mark = self._mark if header.line < self._start else None
        self._header, self._table = header, CsvTable(header, self._job, mark)
        self._later.follow(header)

    def _irregular(self, lines: list[bytes]) -> list[int]:
        """The lines that may be blank, too long, oddly quoted or of the wrong width."""
        delimiter = self._table.delimiter.encode()
        regular = delimiter * (len(self._table.names) - 1)
        data = b"\n".join(lines)
        text = np.frombuffer(data + b"\n", np.uint8)
        ends = np.flatnonzero(text == 10)[: len(lines)]
        sizes = np.diff(ends, prepend=-1) - 1
        odd = sizes > self._longest
        blank = delimiter + b'"' + _SPACE_OR_NOT_ASCII
        if np.isin(text[ends - sizes], [*blank]).any():
            odd |= [not line.lstrip(blank) for line in lines]
        if (found := shapes(data, delimiter)).count(regular) < len(lines):
            odd |= [shape != regular for shape in found]
        return [*np.flatnonzero(odd).tolist()]

    def _record(self, lines: list[bytes], at: int, final: bool) -> tuple[list[str], int]:
        """The cells of the record at a line, none if it is blank, and how many lines it takes."""
        if len(lines[at]) > self._longest:
            raise ValueError(f"longer than {self._longest:,} bytes (limits.record_bytes)")
        line, width, delimiter = lines[at].decode(), len(self._table.names), self._table.delimiter
        if line.count('"') % 2:
            following = self._following(lines[at : at + MAX_LINES], final)
            cells, used = split(following, delimiter, strict=True)
        else:
            cells, used = split([line], delimiter)
        if not any(map(str.strip, cells)) or (len(cells) != width and line.startswith("#")):
            return [], 1
        if len(cells) < width or any(map(str.strip, cells[width:])):
            raise ValueError(f"the header has {width:,} cells and this has {len(cells):,}")
        return cells[:width], used

    def _following(self, lines: list[bytes], final: bool) -> Iterator[str]:
        """The lines that a quoted cell may run over."""
        size = 0
        for line in lines:
            if (size := size + len(line)) > self._longest:
                return
            yield line.decode() + "\n"
        if not final and len(lines) < MAX_LINES:
            raise _Unfinished
