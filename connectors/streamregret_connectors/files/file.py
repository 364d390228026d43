"""One file or pipe, in any format, compressed or not, known by its content."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret_connectors.files.ahead import Ahead
from streamregret_connectors.files.compression import DAMAGED, ZIP, decompressed
from streamregret_connectors.files.documents import array_as_lines, sheet_as_lines
from streamregret_connectors.files.formats import read_text
from streamregret_connectors.files.lines import blocks, recoded
from streamregret_connectors.files.parts import Part
from streamregret_connectors.files.resuming.digest import Digest, Piece

_CHUNK = 1 << 21
_PIPE = 1 << 16
_UNREADABLE = (
    *(OSError, EOFError, ValueError, LookupError, NotImplementedError, RecursionError),
    *DAMAGED,
)


class File:
    """With no path, it is standard input."""

    def __init__(self, path: Path | None, job: Job, sheet: str | None = None) -> None:
        self.path, self._job, self._sheet = path, job, sheet
        suffix = "" if sheet is None else f"#{sheet}"
        self.name = _printable(f"{path or 'standard input'}{suffix}")
        self.address = _printable(f"{os.path.realpath(path or '')}{suffix}")
        """The same from any folder, and through any link."""
        with self._naming():
            self.size = path.stat().st_size if path else 0
            self.live = not path or not path.is_file()
            if path and not self.live:
                path.open("rb").close()
        self.unit = "line"
        self.fraction = 0.0
        self._spent = False
        """Whether the text has ended, so that any record still to come had no line end."""

    def parts(
        self, start: int = 1, mark: str | None = None, digest: Digest | None = None
    ) -> Generator[Part]:
        """The records from a line on. `mark` is the decimal mark of those before it."""
        with self.content() as content:
            pieces: Iterator[Any] = map(partial(_noted, digest), content) if digest else content
            first = next(pieces, b"")
            pieces = chain([first], pieces)
            if isinstance(first, bytes):
                lines = blocks(pieces, self._job.limits.record_bytes)
                parts = read_text(lines, self._job, start, mark)
            else:
                parts = _numbered(pieces)
            for part in parts:
                if (part := part.cut(start)[1] if start > 1 else part).end:
                    yield replace(part, unfinished=self._spent)

    @contextlib.contextmanager
    def content(self) -> Iterator[Iterator[Piece]]:
        with self._naming(), contextlib.closing(self._pieces()) as pieces:
            yield pieces

    def _pieces(self) -> Generator[Piece]:
        self._spent = False
        with open(self.path or 0, "rb", closefd=bool(self.path)) as raw:
            stream = decompressed(raw)
            signature = stream.peek(4)[:4]
            if signature not in (b"PAR1", ZIP):
                yield from self._text(stream, raw)
                return
            self.unit = "row"
            with raw if stream is raw and raw.seekable() else tempfile.TemporaryFile() as file:
                if file is not raw:  # Both formats are read from their end.
                    shutil.copyfileobj(stream, file)
                if signature == ZIP:
                    yield from sheet_as_lines(file, self._sheet, self._job)
                    return
                from streamregret_connectors.files.parquet import read_parquet

                for columns, fraction in read_parquet(file, self._job):
                    self.fraction = fraction
                    yield columns

    def _text(self, stream: io.BufferedReader, raw: io.BufferedReader) -> Iterator[bytes]:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        chunks = iter(partial(stream.read, _CHUNK), b"") if size else _as_it_comes(stream)
        is_array, chunks = array_as_lines(recoded(chunks, self._job.encoding))
        self.unit, last = "item" if is_array else "line", b"\n"
        for last in filter(None, chunks):
            self.fraction = min(raw.tell() / size, 1.0) if size and not raw.closed else 0.0
            yield last
        self._spent = True
        if not last.endswith(b"\n"):
            yield b"\n"

    @contextlib.contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise JobError(f"cannot read {self.name}: {cause}") from error


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _noted(digest: Digest, piece: Piece) -> Piece:
    digest.add(piece)
    return piece


def _numbered(pieces: Iterator[Any]) -> Iterator[Part]:
    row = 1
    for columns in pieces:
        rows = len(next(iter(columns.values())))
        yield Part(np.arange(row, row + rows), columns=columns)
        row += rows


def _as_it_comes(stream: io.BufferedReader) -> Iterator[bytes]:
    """A line at a time from a slow pipe. Large chunks from a fast one take a third off a run."""
    ahead = Ahead(iter(partial(stream.read1, _PIPE), b""), depth=_CHUNK // _PIPE)
    while not ahead.finished:
        yield b"".join(ahead.take(timeout=None))
