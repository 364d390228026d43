"""Reads the rows below a header into columns."""

from collections.abc import Iterable, Iterator
from itertools import chain

from streamregret.runtime.batches import Batch, Column, Partition, Reject
from streamregret.runtime.decode.cells import objects
from streamregret.runtime.decode.roles import among, verbatim_fields
from streamregret.runtime.job import Job
from streamregret_connectors.files.arrow import read_csv
from streamregret_connectors.files.decimals import find_mark, respell
from streamregret_connectors.files.header import NOT_TEXT, Header
from streamregret_connectors.files.lines import Block
from streamregret_connectors.files.quoting import shapes, split

MAX_LINES = 100
"""How many lines a record can span, and so how far a stray quote is followed."""
_SAMPLED_CELLS = 20_000
_SPACE_OR_NOT_ASCII = bytes([*range(33), *range(128, 256)])


class _Unfinished(Exception):
    """A quoted cell goes on into the next block."""


class Delimited:
    """Arrow converts the rows. A line that is not plainly one row is first rewritten or rejected,
    so that a bad row is known by its line and takes no good one with it."""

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

    def batches(self, blocks: Iterable[Block]) -> Iterator[Batch]:
        for block in blocks:
            held, self._held = self._held.lines, Block(0, [])
            yield self._batch(Block(block.first - len(held), held + block.lines), final=False)
        if self._held.lines:
            yield self._batch(self._held, final=True)

    def _batch(self, block: Block, final: bool) -> Batch:
        rows, rejects, end = list(block.lines), [], 0
        for at in self._irregular(block.lines):
            if at < end:
                continue
            try:
                cells, used = self._record(block.lines, at, final)
            except _Unfinished:
                self._held = Block(block.first + at, block.lines[at:])
                del rows[at:]
                break
            except ValueError as error:
                record = block.lines[at].decode(errors="backslashreplace")
                reason = "too_large" if len(block.lines[at]) > self._longest else "malformed"
                detail = NOT_TEXT if isinstance(error, UnicodeError) else str(error)
                rejects.append(Reject(block.first + at, reason, detail, record))
                cells, used = [], 1
            end, quoted = at + used, ['"' + cell.replace('"', '""') + '"' for cell in cells]
            rows[at:end] = [self._delimiter.join(quoted).encode()] + [b""] * (used - 1)
        offsets, rows = Block(block.first, rows).filled()
        columns = self._columns(rows) if rows else {}
        return Batch(self._partition, offsets, columns=columns, rejects=rejects)

    def _irregular(self, lines: list[bytes]) -> list[int]:
        """The lines that may be blank, too long, not text, oddly quoted or of the wrong width."""
        delimiter = self._delimiter.encode()
        regular, blank = delimiter * (len(self._names) - 1), delimiter + b'"' + _SPACE_OR_NOT_ASCII
        return [
            at
            for at, (line, shape) in enumerate(zip(lines, shapes(lines, delimiter), strict=False))
            if shape != regular
            or len(line) > self._longest
            or not line.lstrip(blank)
            or not (line.isascii() or line.decode(errors="ignore").encode() == line)
        ]

    def _record(self, lines: list[bytes], at: int, final: bool) -> tuple[list[str], int]:
        """The cells of the record at a line, none if it is blank, and how many lines it takes."""
        if len(lines[at]) > self._longest:
            raise ValueError(f"longer than {self._longest:,} bytes (limits.record_bytes)")
        line, width = lines[at].decode(), len(self._names)
        if line.count('"') % 2:
            following = self._following(lines[at : at + MAX_LINES], final)
            cells, used = split(following, self._delimiter, strict=True)
        else:
            cells, used = split([line], self._delimiter)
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

    def _columns(self, rows: list[bytes]) -> dict[str, Column]:
        self._mark = self._mark or self._find_mark(rows[: 1 + _SAMPLED_CELLS // len(self._names)])
        columns = read_csv(rows, self._names, self._delimiter, self._mark or ".", self._text)
        written = self._written(columns)
        if not self._mark and find_mark(chain(*written.values()), self._delimiter):
            self._mark = self._find_mark(rows)
        for name, cells in written.items():
            if self._mark and (self._mark == "," or "," in "".join(cells)):
                columns[name] = objects([respell(cell, self._mark) for cell in cells])
        return columns

    def _find_mark(self, rows: list[bytes]) -> str | None:
        """Goes by rows, so that one column of times such as 12:00:00.5 cannot fill the sample."""
        columns = read_csv(rows, self._names, self._delimiter, ".", text=set(self._names))
        cells = chain.from_iterable(zip(*self._written(columns).values(), strict=True))
        return find_mark(cells, self._delimiter)

    def _written(self, columns: dict[str, Column]) -> dict[str, list[str]]:
        """The columns of text that may hold numbers."""
        return {
            name: column.tolist()
            for name, column in columns.items()
            if column.dtype == object and name not in self._verbatim
        }
