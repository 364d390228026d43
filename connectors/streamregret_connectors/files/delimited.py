"""Reads the rows below a header into columns."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from streamregret.runtime.batches import Batch, Column, Partition, Reject
from streamregret.runtime.decode.cells import objects
from streamregret.runtime.decode.roles import among, verbatim_fields
from streamregret.runtime.job import Job
from streamregret_connectors.files.decimals import find_mark, respell
from streamregret_connectors.files.header import Header
from streamregret_connectors.files.lines import Block

MAX_LINES = 100
"""How many lines a record can span, and so how far a stray quote is followed."""
NOT_TEXT = "not UTF-8 text; name the file's encoding with --encoding"
_WORTH_ARROW = 1 << 16
"""Bytes in a block. Importing Arrow takes as long as reading eight such blocks without it."""
_SAMPLED_ROWS = 20


class _Unfinished(Exception):
    """A quoted cell goes on into the next block."""


class Delimited:
    """Arrow reads a large block in which each line is a row. Any other goes line by line through
    `csv`, so that a bad row is known by its line and takes no good one with it."""

    def __init__(self, partition: Partition, header: Header, job: Job) -> None:
        self._partition = partition
        self._names = header.names()
        self._delimiter = header.delimiter
        self._mark: str | None = job.decimal
        self._longest = job.limits.record_bytes
        verbatim = verbatim_fields(job)
        self._verbatim = {name for name in self._names if among(name, verbatim)}
        self._text = set(self._verbatim)
        self._held = Block(0, [])
        self._bytes = 0

    def batches(self, blocks: Iterable[Block]) -> Iterator[Batch]:
        for block in blocks:
            if self._held.lines:
                block = Block(self._held.first, self._held.lines + block.lines)
                self._held = Block(0, [])
            yield self._regular(block) or self._mostly_regular(block) or self._line_by_line(block)
        if self._held.lines:
            yield self._line_by_line(self._held, final=True)

    def _regular(self, block: Block) -> Batch | None:
        """The batch, if each line is one row that Arrow reads as `csv` would."""
        offsets, lines = block.filled()
        delimiter, data = self._delimiter.encode(), b"\n".join(lines)
        self._bytes += len(data)
        if min(len(data), self._bytes / 8) <= _WORTH_ARROW or max(map(len, lines)) > self._longest:
            return None
        if b'"' in data and (lines[-1].count(b'"') % 2 or delimiter + b' "' in data):
            return None
        if delimiter * (len(self._names) - 1) in lines:
            return None
        from streamregret_connectors.files.arrow import read_csv

        if self._mark is None:
            self._line_by_line(Block(0, lines[:_SAMPLED_ROWS]), final=True)  # Finds the mark.
        columns = read_csv(data, self._names, self._delimiter, self._mark or ".", self._text)
        if not columns or len(columns[self._names[0]]) != len(lines):
            return None
        return self._batch(offsets, columns, [])

    def _mostly_regular(self, block: Block) -> Batch | None:
        """Spare a block the slow way if all that is wrong is some lines that are cut short."""
        delimiter, separators = self._delimiter.encode(), len(self._names) - 1
        lines, rejects = list(block.lines), list[Reject]()
        short = [at for at, line in enumerate(lines) if line and line.count(delimiter) < separators]
        if not short or b'"' in b"".join(lines):
            return None
        for at in short:
            rejects += self._line_by_line(Block(block.first + at, [lines[at]])).rejects
            lines[at] = b""
        batch = self._regular(Block(block.first, lines))
        return batch and replace(batch, rejects=rejects)

    def _line_by_line(self, block: Block, final: bool = False) -> Batch:
        numbers, rows, rejects = [], [], []
        at, width = 0, len(self._names)
        while at < len(block.lines):
            line, used = block.lines[at], 1
            try:
                row, used = self._row(block.lines, at, final)
            except _Unfinished:
                self._held = Block(block.first + at, block.lines[at:])
                break
            except ValueError as error:
                record = line.decode(errors="backslashreplace")
                reason = "too_large" if len(line) > self._longest else "malformed"
                detail = NOT_TEXT if isinstance(error, UnicodeError) else str(error)
                rejects.append(Reject(block.first + at, reason, detail, record))
            else:
                if row:
                    numbers.append(block.first + at)
                    rows.append(row[:width])
            at += used
        columns = dict(zip(self._names, map(objects, zip(*rows, strict=True)), strict=False))
        return self._batch(np.array(numbers, np.int64), columns, rejects)

    def _row(self, lines: list[bytes], at: int, final: bool) -> tuple[list[str], int]:
        """The cells of the record at a line, none if it is blank, and how many lines it takes."""
        if len(lines[at]) > self._longest:
            raise ValueError(f"longer than {self._longest:,} bytes (limits.record_bytes)")
        line, used, width = lines[at].decode(), 1, len(self._names)
        if line.count('"') % 2:
            row, used = self._quoted(lines[at : at + MAX_LINES], final)
        elif '"' in line:
            row = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))
        else:
            row = line.split(self._delimiter)
        if not any(map(str.strip, row)) or (len(row) != width and line.startswith("#")):
            return [], 1
        if len(row) < width or any(map(str.strip, row[width:])):
            raise ValueError(f"the header has {width:,} cells and this has {len(row):,}")
        return row, used

    def _quoted(self, lines: list[bytes], final: bool) -> tuple[list[str], int]:
        def text() -> Iterator[str]:
            size = 0
            for line in lines:
                if (size := size + len(line)) > self._longest:
                    return
                yield line.decode() + "\n"
            if not final and len(lines) < MAX_LINES:
                raise _Unfinished

        reader = csv.reader(text(), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except (csv.Error, UnicodeError):
            raise ValueError("a quote is not closed") from None

    def _batch(self, offsets: Column, columns: dict[str, Column], rejects: list[Reject]) -> Batch:
        written = {
            name: column.tolist()
            for name, column in columns.items()
            if column.dtype == object and name not in self._verbatim
        }
        if self._mark is None:
            self._mark = find_mark(chain.from_iterable(written.values()), self._delimiter)
        for name, cells in written.items():
            if self._mark and (self._mark == "," or "," in "".join(cells)):
                columns[name] = objects([respell(cell, self._mark) for cell in cells])
        return Batch(self._partition, offsets, columns=columns, rejects=rejects)
