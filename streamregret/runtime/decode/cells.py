"""What a cell means, whether it was a CSV field, a JSON value or a Parquet value."""

import math
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Column

Cells = Sequence[Any] | Column
Floats = NDArray[np.float64]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "\\n"})
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

_LONGEST_NUMBER = 400


def number(cell: Any, truth: bool = False) -> float | None:
    """The number in a cell, NaN if it is empty, or None if it holds something else.

    Examples
    --------
    >>> number(" 1e3 "), number("NA"), number("soon"), number("Yes", truth=True)
    (1000.0, nan, None, 1.0)
    """
    if type(cell) is float:
        return cell
    if isinstance(cell, str):
        if len(cell) > _LONGEST_NUMBER:
            return None
        cell = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        if truth and cell in TRUTH:
            return TRUTH[cell]
        if cell in MISSING:
            return math.nan
        if "_" in cell:  # Python would read the id 2024_01 as a number.
            return None
    elif cell is None:
        return math.nan
    elif isinstance(cell, bool) and not truth:
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None


def is_empty(cell: Any) -> bool:
    return math.isnan(number(cell) or 0)


def numbers(cells: Cells, truth: bool = False) -> tuple[Floats, list[int]]:
    """Each cell's `number`, or else NaN, and the rows of those that hold something else."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return cells, []
    cells = as_list(cells)
    # Converting the column at once takes a fifth off a run on JSON with 100 candidates.
    with suppress(msgspec.ValidationError):
        floats = msgspec.convert(cells, list[float | None], strict=False)
        return np.fromiter(floats, float, len(floats)), []
    read = [number(cell, truth) for cell in cells]
    return np.array(read, float), [row for row, value in enumerate(read) if value is None]


def text(cell: Any) -> str | None:
    """A cell as an id, a key or a class, so that 7, 7.0 and "7" are the same one.

    Examples
    --------
    >>> text(7.0), text(" 007"), text(True), text(""), text([7])
    ('7', '007', 'true', None, None)
    """
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip()) or None
    if isinstance(cell, int | float) and cell == cell:
        return str(cell).lower().removesuffix(".0")
    return None


def texts(cells: Cells) -> Column:
    cells = as_list(cells)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int}:
        return objects([cell if cell is None else f"{cell}" for cell in cells])
    if kinds == {str} and "".join(filter(None, cells)).isascii():
        return objects([(cell and cell.strip()) or None for cell in cells])
    return objects(list(map(text, cells)))


def merged(first: Cells | None, second: Cells) -> Cells:
    """One column from two that records spell differently, the first where both have a value."""
    if first is None:
        return second
    pairs = zip(as_list(first), as_list(second), strict=True)
    return [b if b is not None and is_empty(a) else a for a, b in pairs]


def as_list(cells: Cells) -> Sequence[Any]:
    return cells.tolist() if isinstance(cells, np.ndarray) else cells


def objects(cells: Sequence[Any]) -> Column:
    """A flat array of the cells, even if they are lists."""
    return np.fromiter(cells, object, len(cells))


def mixed(values: Floats, others: dict[int, Any]) -> Column:
    """The numbers, with other values in the given rows."""
    if not others:
        return values
    column: Column = np.where(np.isnan(values), np.array(None), values)
    column[list(others)] = objects(list(others.values()))
    return column


def shown(cell: Any) -> str:
    """A cell or a name as a short quotation, safe for a terminal."""
    quoted = repr(cell.item() if isinstance(cell, np.generic) else cell)
    return quoted if len(quoted) <= 60 else f"{quoted[:57]}..."


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more
