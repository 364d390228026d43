"""Batches of any data frame library, as arrays."""

import math
import numbers
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector
from streamregret.regret.slots import number


def columns(frame: Any) -> dict[Hashable, NDArray[Any]]:
    """The columns of a frame, or of a mapping from names to sequences."""
    if isinstance(frame, Mapping):
        return {name: as_array(column) for name, column in frame.items()}
    if isinstance(frame, np.ndarray):
        return dict(enumerate(frame.T))
    kinds = set(getattr(frame, "dtypes", ()))
    alike = len(kinds) == 1 and not getattr(kinds.pop(), "fields", None)
    if alike and (whole := frame.to_numpy()).shape[1:] == (len(frame.columns),):
        table = dict(zip(frame.columns, whole.T, strict=True))  # Halves a loop of batches.
        if len(table) == whole.shape[1]:  # If not, a name is repeated, which narwhals refuses.
            return table
    import narwhals

    wrapped = narwhals.from_native(frame, eager_only=True)
    # As an array, a missing category would take another's value, and a dict would lose its keys.
    listed = narwhals.Categorical, narwhals.Struct
    return {
        each.name: as_array(each.to_list() if each.dtype in listed else each.to_numpy())
        for each in wrapped.iter_columns()
    }


def as_array(values: Any) -> NDArray[Any]:
    """A column. Left to NumPy, a list's numbers and NaN would become text beside any text."""
    if not isinstance(values, (list, tuple)):
        return np.asarray(values)
    plain = all(issubclass(kind, numbers.Number | np.bool_) for kind in set(map(type, values)))
    return np.asarray(values) if plain else np.fromiter(values, object)


def vector(values: Any) -> Vector:
    """A column as floats, with NaN for whatever is not a number."""
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64, order="C")
    if array.dtype.kind in "mM":
        return np.full(array.shape, math.nan)
    return np.array([number(value) for value in array.tolist()], np.float64)


def matrix(table: Mapping[Hashable, NDArray[Any]], rows: int) -> Matrix:
    """Columns of `rows` values each, as floats with one row for each round."""
    for name, column in table.items():
        if column.shape != (rows,):
            raise ValueError(f"the column {name!r} has shape {column.shape}, not {rows} rows")
    numeric = [each if each.dtype.kind in "biuf" else vector(each) for each in table.values()]
    return np.ascontiguousarray(np.array(numeric, np.float64).reshape(len(table), rows).T)


def cells(column: NDArray[Any]) -> list[Any]:
    """A column's plain values. Left as they are, nanoseconds would come out as integers."""
    kind = column.dtype.kind
    return list((column.astype(f"{kind}8[us]") if kind in "mM" else column).tolist())


def rows(table: Mapping[Hashable, NDArray[Any]], count: int) -> Iterator[dict[Hashable, Any]]:
    """The table's rows, as the dicts of plain values that river's models take."""
    values = zip(*map(cells, table.values()), strict=True) if table else [()] * count
    return (dict(zip(table, row, strict=True)) for row in values)


def length(frame: Any, table: Mapping[Hashable, NDArray[Any]]) -> int:
    """The number of rows in a frame, given its columns."""
    lengths = set(map(len, table.values())) or {len(frame)}
    if len(lengths) > 1:
        raise ValueError(f"the columns differ in length: {sorted(lengths)}")
    return lengths.pop()


def missing(column: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a column of floats has NaN, or one of objects None."""
    return np.asarray(
        np.equal(column, np.array(None)) if column.dtype == object else column != column
    )
