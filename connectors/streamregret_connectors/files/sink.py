"""A file or standard output as a sink of rows."""

import bz2
import csv
import gzip
import io
import lzma
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

from streamregret.runtime.batches import Rows
from streamregret.runtime.decode.cells import Cells, as_list, number
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.output.lines import ENCODER, json_lines
from streamregret.runtime.output.paths import output_path
from streamregret.runtime.protocols import Sink
from streamregret_connectors.files.draft import Draft

Encode = Callable[[Rows, bool], bytes]
"""Rows as bytes, given whether they are the first."""
Compress = Callable[[IO[bytes]], Any]

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def open_file(url: str, job: Job) -> Sink:
    path = output_path(url, job)
    suffixes = [suffix.lower() for suffix in path.suffixes]
    compress = _COMPRESSORS.get(path.suffix.lower())
    suffix = "".join(suffixes[-2:-1] if compress else suffixes[-1:])
    if job.checkpoint and (compress or suffix == ".parquet"):
        raise JobError(f"{path} could not be resumed from a checkpoint; use .csv or .jsonl")
    if suffix == ".parquet" and not compress:
        from streamregret_connectors.files.parquet import ParquetSink

        return ParquetSink(path)
    if suffix not in _ENCODERS:
        raise JobError(
            f"cannot tell what to write to {path}; end its name with .csv, .tsv, .jsonl "
            "(each may add .gz, .bz2 or .xz) or .parquet"
        )
    return FileSink(path, _ENCODERS[suffix], compress)


def open_stdout(url: str, job: Job) -> Sink:
    return StdoutSink()


class FileSink(Sink):
    revocable = True

    def __init__(self, path: Path, encode: Encode, compress: Compress | None) -> None:
        self._path, self._encode, self._compress = path, encode, compress
        self._draft: Draft | None = None

    def start(self, position: int | None) -> None:
        self.close()
        self._size, self._published = position or 0, False
        self._draft = Draft(self._path, keep=self._size)
        self._file = self._compress(self._draft.file) if self._compress else self._draft.file

    def write(self, rows: Rows) -> None:
        self._size += self._file.write(self._encode(rows, not self._size))
        self._file.flush()

    def flush(self) -> int:
        if self._draft:
            self._draft.sync()
        return self._size

    def publish(self) -> None:
        self._published = True
        if self._draft and not self._compress:  # A compressed file is whole only once closed.
            self._draft.publish()

    def close(self) -> None:
        draft, self._draft = self._draft, None
        if draft is None:
            return
        with closing(draft):
            if self._compress:
                self._file.close()
            if self._published:
                draft.publish()


class StdoutSink(Sink):
    def write(self, rows: Rows) -> None:
        sys.stdout.buffer.write(json_lines(rows))
        sys.stdout.buffer.flush()

    def flush(self) -> int:
        return 0


def _delimited(delimiter: str, rows: Rows, first: bool) -> bytes:
    """Encoding by columns, and by `csv` only to quote, takes a fifth to a third off a run."""
    columns = [_fields(column) for column in rows.values()]
    lines = [[*map(_field, rows)]] * first + [*zip(*columns, strict=True)]
    joined = "".join([f"{line}\r\n" for line in map(delimiter.join, lines)])
    marks = sum(map(joined.count, (delimiter, "\r", "\n", '"')))
    if marks == len(lines) * (len(columns) + 1):  # No cell needs quotes.
        return joined.encode()
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(lines)
    return text.getvalue().encode()


def _fields(column: Cells) -> Sequence[str]:
    values = as_list(column)
    kinds = {*map(type, values)} - {type(None)}
    if kinds <= {str}:
        return list(map({value: _field(value) for value in set(values)}.__getitem__, values))
    if kinds <= {float, int, bool}:
        return ENCODER.encode(values).decode()[1:-1].replace("null", "").split(",")
    return list(map(_field, values))


def _field(value: Any) -> str:
    if not isinstance(value, str):
        return ENCODER.encode(value).decode().removeprefix("null")
    # A spreadsheet would run it as a formula.
    return f"'{value}" if value.startswith(_FORMULA) and number(value) is None else value


_COMPRESSORS: dict[str, Compress] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file),  # Or it notes the draft's name.
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}
_ENCODERS: dict[str, Encode] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json", ""), lambda rows, _: json_lines(rows)),
}
