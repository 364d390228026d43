"""Converts users' frames to columns, and results back to frames of the same library."""

import sys
from collections.abc import Hashable, Iterator, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import IntVector, Matrix, Vector
from streamregret.regret import columns
from streamregret.regret.accumulator import NO_SEGMENT

Table = dict[Hashable, NDArray[Any]]
NO_BOUNDS = np.zeros((0, 2))


class Circumstances(NamedTuple):
    """What a batch's rounds have beside their features and labels."""

    times: Vector
    weights: Vector | None
    """None is 1 for each."""
    segments: IntVector
    """Their codes, or nothing."""
    bounds: Matrix = NO_BOUNDS
    """Where to write each round's interval, if it has rows."""

    def part(self, rows: slice) -> "Circumstances":
        times, weights, segments, bounds = self
        return Circumstances(
            times[rows],
            None if weights is None else weights[rows],
            segments[rows] if segments.size else segments,
            bounds[rows],
        )

    def each(self) -> Iterator[tuple[float, float, int]]:
        """Each round's time, weight and segment."""
        weights = repeat(1.0) if self.weights is None else self.weights.tolist()
        segments = self.segments.tolist() or repeat(NO_SEGMENT)
        return zip(self.times.tolist(), weights, segments, strict=False)


def labelled(X: Any, y: Any) -> tuple[Table, NDArray[Any]]:
    table, labels = columns.columns(X), np.asarray(y, object if isinstance(y, list) else None)
    count = columns.length(X, table) if table else labels.size
    if labels.shape != (count,):
        raise ValueError(f"there are {count} rows, but the labels have shape {labels.shape}")
    return table, labels


def id_list(id: Any, count: int) -> list[Hashable] | None:
    if id is not None and len(id) != count:
        raise ValueError(f"there are {count} rows, but {len(id)} ids")
    if hasattr(id, "to_pylist"):  # Arrow's scalars equal no plain value.
        id = id.to_pylist()
    return None if id is None else list(id)


def like(X: Any, values: NDArray[Any], names: list[Any] | None = None) -> Any:
    """A series, or with `names` a frame, of the same library as X and with its index."""
    if isinstance(X, Mapping | np.ndarray):
        return values if names is None else dict(zip(names, values.T, strict=True))
    plain = values.tolist() if values.dtype == object else values
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.DataFrame):  # Batches of 100 are 1.5 times as fast.
        if names is None:
            return pandas.Series(plain, X.index)
        return pandas.DataFrame(plain, X.index, names)
    from river.utils import dataframe

    frame = dataframe.into_frame(X)
    if names is None:
        return dataframe.to_native_series(plain, name=None, like=frame)
    return dataframe.to_native_frame(values, like=frame, columns=names)
