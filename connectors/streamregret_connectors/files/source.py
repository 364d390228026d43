"""A file or a pipe as a source of records."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.decode.cells import number, text
from streamregret.runtime.decode.roles import verbatim_fields
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Assignment, Source
from streamregret_connectors.files.ahead import Ahead
from streamregret_connectors.files.compression import DAMAGED, decompressed
from streamregret_connectors.files.formats import read_text
from streamregret_connectors.files.lines import blocks

_CHUNK = 1 << 21
_PIPE = 1 << 16
_UNREADABLE = (OSError, EOFError, ValueError, LookupError, NotImplementedError, *DAMAGED)


def open_file(url: str, job: Job) -> Source:
    path = Path(url.removeprefix("file://"))
    live = path.is_fifo() or path.is_char_device()
    return PipeSource(str(path), path, job) if live else FileSource(str(path), path, job)


def open_stdin(url: str, job: Job) -> Source:
    return PipeSource("standard input", 0, job)


class _Input(Source):
    """CSV, JSON Lines or Parquet, compressed or not, known by its content."""

    def __init__(self, name: str, file: Path | int, job: Job) -> None:
        self._name, self._file, self._job = name, file, job
        self._partition = Partition(Path(name).name)
        self._unit = "line"
        self._fraction: float | None = None

    def assignment(self) -> Assignment:
        return Assignment((self._partition,))

    def describe(self, partition: Partition, offset: int) -> str:
        return f"{self._name}, {self._unit} {offset}"

    def progress(self) -> float | None:
        return self._fraction

    def _batches(self) -> Generator[Batch]:
        try:
            with open(self._file, "rb", closefd=isinstance(self._file, Path)) as raw:
                stream = decompressed(raw)
                parquet = stream.peek(4).startswith(b"PAR1")
                read = self._parquet if parquet else self._text
                yield from (b for b in read(stream, raw) if len(b.offsets) or b.rejects)
        except _UNREADABLE as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise JobError(f"cannot read {self._name}: {cause}") from error

    def _text(self, stream: io.BufferedReader, raw: io.BufferedReader) -> Iterator[Batch]:
        size, spent = os.fstat(raw.fileno()).st_size if raw.seekable() else 0, False

        def chunks() -> Iterator[bytes]:
            nonlocal spent
            yield from iter(partial(stream.read, _CHUNK), b"") if size else _as_it_comes(stream)
            spent = True  # Whatever comes out from now on had no line end.

        lines = blocks(chunks(), self._job.encoding, self._job.limits.record_bytes)
        for batch in read_text(lines, self._partition, self._job):
            self._fraction = min(raw.tell() / size, 1.0) if size and not raw.closed else None
            yield replace(batch, unfinished=spent and self.replayable)

    def _parquet(self, stream: io.BufferedReader, raw: io.BufferedReader) -> Iterator[Batch]:
        from streamregret_connectors.files.parquet import read_parquet

        self._unit, row = "row", 1
        with raw if stream is raw and raw.seekable() else tempfile.TemporaryFile() as file:
            if file is not raw:  # Parquet is read from its end.
                shutil.copyfileobj(stream, file)
            for columns, fraction in read_parquet(file, verbatim_fields(self._job)):
                self._fraction = fraction
                rows = len(next(iter(columns.values())))
                yield Batch(self._partition, np.arange(row, row + rows), columns=columns)
                row += rows


class FileSource(_Input):
    is_file = True

    def __init__(self, name: str, file: Path, job: Job) -> None:
        super().__init__(name, file, job)
        self._reading = self._batches()
        self._start = self._next = 0
        try:
            file.open("rb").close()
        except OSError as error:
            raise JobError(f"cannot read {name}: {error.strerror}") from error

    def poll(self) -> Sequence[Batch]:
        batch = next(self._reading, None)
        if batch is None:
            if self._next < self._start:
                raise JobError(
                    f"{self._name} is shorter than when it was last read; give a new checkpoint"
                )
            self.finished = True
            return []
        self._next = max([*batch.offsets[-1:], *(reject.offset for reject in batch.rejects)]) + 1
        return [batch] if self._next > self._start else []

    def seek(self, partition: Partition, offset: int | None) -> None:
        self._reading.close()
        self._reading, self._start, self.finished = self._batches(), offset or 0, False
        self._next = 0

    def identity(self) -> str:
        """A digest of the first record."""
        with closing(self._batches()) as batches:
            batch = next((batch for batch in batches if len(batch.offsets)), None)
        if batch is None or batch.unfinished:
            return ""
        columns = (batch.columns or {}).items()
        first = [(name, _same_however_read(cells.item(0))) for name, cells in columns]
        return hashlib.sha256(repr(first or batch.records[0]).encode()).hexdigest()

    def close(self) -> None:
        self._reading.close()


class PipeSource(_Input):
    """A thread waits on the pipe, so that the run can stop or checkpoint while nothing comes."""

    replayable = False

    def __init__(self, name: str, file: Path | int, job: Job) -> None:
        super().__init__(name, file, job)
        self._ahead = Ahead(self._batches(), depth=1)

    def poll(self) -> Sequence[Batch]:
        batches = self._ahead.take(timeout=0.2)
        self.finished = self._ahead.finished
        return batches


def _as_it_comes(stream: io.BufferedReader) -> Iterator[bytes]:
    """A line at a time from a slow pipe. Large chunks from a fast one take a third off a run."""
    ahead = Ahead(iter(partial(stream.read1, _PIPE), b""), depth=_CHUNK // _PIPE)
    while not ahead.finished:
        yield b"".join(ahead.take(timeout=None))


def _same_however_read(cell: object) -> object:
    """A cell is 1.5 in a column of numbers, and "1.50" once the column has gained some text."""
    value = number(cell)
    return text(cell) if value is None else value
