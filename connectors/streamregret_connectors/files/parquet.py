"""Reads and writes Parquet."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from streamregret.runtime.batches import Column, Rows
from streamregret.runtime.decode.cells import as_list, objects
from streamregret.runtime.decode.roles import among
from streamregret.runtime.protocols import Sink
from streamregret_connectors.files.arrow import to_column

_BATCH_BYTES = 1 << 22


def read_parquet(
    file: IO[bytes], verbatim: Collection[str]
) -> Iterator[tuple[dict[str, Column], float]]:
    """Batches of columns, each with the fraction of the file read so far."""
    layout = ParquetFile(file).metadata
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
        array = array.cast(pa.timestamp("us"), safe=False).cast(pa.string())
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
    """Spools rows, since a column's type is known only once some row has had a value for it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spool: IO[bytes] | None = None
        self._schemas: list[Any] = []

    def start(self, position: int | None) -> None:
        self._path.write_bytes(b"")
        self._spool, self._schemas = tempfile.TemporaryFile(), []  # noqa: SIM115

    def write(self, rows: Rows) -> None:
        assert self._spool is not None, "start comes first"
        columns = {name: pa.array(as_list(cells), from_pandas=True) for name, cells in rows.items()}
        table = pa.table(columns)
        self._schemas.append(table.schema)
        with pa.ipc.new_stream(self._spool, table.schema) as stream:
            stream.write_table(table)

    def flush(self) -> int:
        return 0

    def close(self) -> None:
        spool, self._spool = self._spool, None
        if spool is None or not self._schemas:
            return
        schema = pa.unify_schemas(self._schemas, promote_options="permissive")
        with spool, ParquetWriter(self._path, schema) as writer:
            spool.seek(0)
            for _ in self._schemas:
                writer.write_table(pa.ipc.open_stream(spool).read_all().cast(schema))
