"""Reads and writes Parquet."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from streamregret.runtime.batches import GIVEN, Column, Rows
from streamregret.runtime.decode.cells import as_list, objects, texts
from streamregret.runtime.decode.roles import among, verbatim_fields
from streamregret.runtime.job import MODEL, Job, imputes
from streamregret.runtime.models.inputs import without_gaps
from streamregret.runtime.protocols import Sink
from streamregret_connectors.files.arrow import to_column
from streamregret_connectors.files.draft import Draft

_BATCH_BYTES = 1 << 22


def read_parquet(file: IO[bytes], job: Job) -> Iterator[tuple[dict[str, Column], float]]:
    """Batches of columns, each with the fraction of the file read so far."""
    layout, verbatim = ParquetFile(file).metadata, verbatim_fields(job)
    groups = [layout.row_group(number) for number in range(layout.num_row_groups)]
    row_bytes = max((group.total_byte_size // (group.num_rows or 1) for group in groups), default=0)
    size, done = 1 + _BATCH_BYTES // max(row_bytes, 8 * layout.num_columns, 64), 0
    # Text that is stored once for many rows stays so, however long it is.
    chunks = [group.column(at) for group in groups[:1] for at in range(layout.num_columns)]
    text = [c for c in chunks if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page]
    shared = [c.path_in_schema for c in text if "." not in c.path_in_schema]
    parquet = ParquetFile(
        file, metadata=layout, read_dictionary=shared, buffer_size=1 << 16, pre_buffer=False
    )
    for batch in parquet.iter_batches(size, use_threads=False):
        done += len(batch)
        leaves = _leaves(batch.schema.names, batch.columns)
        columns = {name: _plain(cells, among(name, verbatim)) for name, cells in leaves}
        if job.learner == MODEL:
            gaps = imputes(job)
            columns[GIVEN] = objects([without_gaps(row, gaps) for row in batch.to_pylist()])
        yield columns, done / layout.num_rows


def _leaves(names: list[str], arrays: list[Any]) -> Iterator[tuple[str, Any]]:
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_struct(array.type):
            yield from _leaves([f"{name}.{field.name}" for field in array.type], array.flatten())
        else:
            yield name, array


def _plain(array: Any, verbatim: bool) -> Column:
    """A column of any type as the values that JSON or CSV would have given."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        used = array.indices.dictionary_encode(null_encoding="encode")
        values = _plain(array.dictionary.take(used.dictionary), verbatim)
        return values.take(to_column(used.indices.cast(pa.int64())).astype(int))
    if pa.types.is_timestamp(kind):
        # Its text must say that it is in UTC, or a zone in the column's name would move it.
        array = array.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False).cast(pa.string())
    elif pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        array = array.cast(pa.string())
    elif verbatim or not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return objects(list(map(_plain_value, array.to_pylist())))
    elif kind not in (pa.float64(), pa.int64()):
        array = array.cast(pa.float64(), safe=False)
    return to_column(array)


def _plain_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    plain = value is None or isinstance(value, str | int | float | list)
    return value if plain else str(value)


class ParquetSink(Sink):
    """Spools rows, since a column's type is known only once every row has been seen."""

    revocable = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._draft: Draft | None = None
        self._schemas: list[Any] = []

    def start(self, position: int | None) -> None:
        self.close()
        self._draft, self._schemas, self._published = Draft(self._path), [], False
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, rows: Rows) -> None:
        table = pa.table({name: _array(as_list(cells)) for name, cells in rows.items()})
        self._schemas.append(table.schema)
        with pa.ipc.new_stream(self._spool, table.schema) as stream:
            stream.write_table(table)

    def flush(self) -> int:
        return 0

    def publish(self) -> None:
        self._published = True

    def close(self) -> None:
        draft, self._draft = self._draft, None
        if draft is None:
            return
        with closing(draft), self._spool:
            if self._published:
                if self._schemas:
                    self._unspool(draft.file)
                draft.publish()

    def _unspool(self, file: IO[bytes]) -> None:
        text = {field.name for each in self._schemas for field in each if field.type == pa.string()}
        schemas = [
            pa.schema([f.with_type(pa.string()) if f.name in text else f for f in each])
            for each in dict.fromkeys(self._schemas)
        ]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        self._spool.seek(0)
        with ParquetWriter(file, schema) as writer:
            for each in self._schemas:
                table = pa.ipc.open_stream(self._spool).read_all()
                for at, field in enumerate(each):
                    if field.name in text and field.type != pa.string():
                        table = table.set_column(at, field.name, _text(table[at].to_pylist()))
                writer.write_table(table.cast(schema, safe=False))


def _array(cells: Sequence[Any]) -> Any:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # The cells have no type in common.
        return _text(cells)


def _text(cells: Sequence[Any]) -> Any:
    return pa.array(texts(cells).tolist(), pa.string())
