"""Reads well-formed CSV with Arrow, straight into arrays."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from streamregret.runtime.batches import Column
from streamregret.runtime.decode.cells import MISSING, objects

_NULLS = sorted({form for word in MISSING for form in (word, word.upper(), word.title())})
_SHORT = 1 << 16


def read_csv(
    rows: Sequence[bytes],
    names: list[str],
    delimiter: str,
    decimal: str,
    text: set[str],
    numbers: Collection[str] = (),
) -> dict[str, Column]:
    """The columns of rows that all have one cell for each name.

    A column is floats if it can be, and otherwise is left as written and added to `text`.
    Naming those that are likely to be `numbers` spares Arrow its guesses.
    """
    data = b"\n".join([b"", *rows])  # Arrow would drop a byte-order mark from the very start.
    types = dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(text, pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, null_values=_NULLS, decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        if not numbers:
            raise
        return read_csv(rows, names, delimiter, decimal, text)
    # Arrow would take 0x1F for an integer, and has its own ideas of dates and of truth.
    kept = {pa.string(), pa.float64(), pa.null()}
    if pa.int64() in table.schema.types and b"0x" not in data.lower():
        kept.add(pa.int64())
    if guessed := {field.name for field in table.schema if field.type not in kept}:
        text |= guessed
        return read_csv(rows, names, delimiter, decimal, text)
    # A class may be called "None", and a short block may have no other.
    empty = {field.name for field in table.schema if field.type == pa.null()}
    if empty and len(data) < _SHORT:
        return read_csv(rows, names, delimiter, decimal, text | empty)
    return {
        name: to_column(cells.chunk(0)) for name, cells in zip(names, table.columns, strict=True)
    }


def to_column(array: Any) -> Column:
    """Reads the buffers, since `to_numpy` spends half a second importing pandas if it is there."""
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if array.type == pa.string():
        return objects(array.to_pylist())
    valid, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    kind = np.float64 if array.type == pa.float64() else np.int64
    values = np.frombuffer(data, kind, rows.stop)[rows].astype(float)
    if array.null_count:
        values[np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows] == 0] = np.nan
    return values
