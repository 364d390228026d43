"""Telling from features alone whether a label belongs to a prediction."""

import inspect
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.regret import columns
from streamregret.regret.slots import number

RESAMPLERS = "river.imblearn.", "river.ensemble."


def equal(a: object, b: object) -> bool:
    """A quick test that catches most equal features."""
    try:
        return a == b
    except (TypeError, ValueError):  # Arrays and pandas' NA will not say.
        return False


def differ(a: Any, b: Any) -> bool:
    """A quick test that catches most features whose keys differ."""
    for name, value in a.items() if type(a) is type(b) is dict else ():
        if type(value) is type(b.get(name)) is float and abs(value - b[name]) > 0:
            return True
    return False


def key(x: Any) -> Hashable:
    """Equal for equal features, in any order, and whether a missing one is left out or NaN.

    They need not be a mapping: river's text models take a string.
    """
    if isinstance(x, Mapping):
        return frozenset((name, key(value)) for name, value in x.items() if not _missing(value))
    if isinstance(x, list | tuple | np.ndarray):
        return tuple(map(key, x))
    return x if isinstance(x, Hashable) else repr(x)


def _missing(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def distance(a: Any, b: Any) -> float:
    """How far apart the numbers are that two sets of features share."""
    if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
        return 0.0
    gaps = (abs(number(value) - number(b.get(name))) for name, value in a.items())
    return sum(filter(math.isfinite, gaps))


def is_copy(x: Any, learnt: Any, predicted: Any) -> bool:
    """Whether `x` is the row just learnt, moved by a scaler about as far as it was last time."""
    return equal(x, learnt) or 0 < distance(x, learnt) <= 2 * distance(learnt, predicted)


def is_resampling() -> bool:
    """Whether the call comes through one of river's samplers or ensembles.

    Their copies of an event have its id, features and label, just as a second delivery has, so
    only the caller tells the two apart.
    """
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(RESAMPLERS):
        frame = frame.f_back
    return frame is not None


def same_rows(
    predicted: Mapping[Hashable, NDArray[Any]],
    learnt: Mapping[Hashable, NDArray[Any]],
    scaled: bool = True,
) -> bool:
    """Whether two batches of one length hold the same rows, perhaps `scaled` differently."""
    return predicted.keys() == learnt.keys() and all(
        _identical(predicted[name], column) or (scaled and _in_step(predicted[name], column))
        for name, column in learnt.items()
    )


def _identical(a: NDArray[Any], b: NDArray[Any]) -> bool:
    if "O" in (a.dtype.kind, b.dtype.kind):
        return key(dict(enumerate(a))) == key(dict(enumerate(b)))
    if a.dtype == b.dtype and a.tobytes() == b.tobytes():  # Batches are 1.2 times as fast.
        return True
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")


def _in_step(before: NDArray[Any], after: NDArray[Any]) -> bool:
    """Whether a scaler could have turned the same column into both."""
    a, b = columns.vector(before), columns.vector(after)
    known = np.isfinite(a) & np.isfinite(b)
    order = np.lexsort((a[known], b[known]))
    return bool(known.any() and (np.diff(a[known][order]) >= 0).all())
