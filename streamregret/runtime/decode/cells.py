"""What a cell means, whether it was a CSV field, a JSON value or a Parquet value."""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamregret.runtime.batches import Column, as_objects

Cells = Sequence[Any] | Column
Floats = NDArray[np.float64]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?", "\\n"})
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

NOT_TEXT = "\N{REPLACEMENT CHARACTER}"
BASE64 = re.compile(r"(?![A-Z]?[a-z]+\Z)([\w+/]{4}){0,2}[\w+/]{2}[\w+/=]{2}", re.ASCII)
_LONGEST_NUMBER = 400
_CURRENCY = re.compile(r"(?<![\d.])[$€£¥₹] ?| ?[$€£¥₹](?![\d.])| (?=%)")
_DRESSED = re.compile(r"\(([\d.]+%?)\)|([\d.]+%?)-|([-+]?[\d.]+%?)")
_WHOLE = re.compile(r"\A(-?(?:0|[1-9]\d*))\.0+\Z")


def number(cell: Any, truth: bool = False) -> float | None:
    """The number in a cell, NaN if it is empty, or None if it holds something else.

    Examples
    --------
    >>> number(" 1e3 "), number("NA"), number("soon"), number("Yes", truth=True)
    (1000.0, nan, None, 1.0)
    >>> number("(462.74)"), number("-$5"), number("1.5 €"), number("12%"), number("2.5-")
    (-462.74, -5.0, 1.5, 0.12, -2.5)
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
        return _undressed(cell) if isinstance(cell, str) else None


def _undressed(cell: str) -> float | None:
    """A number as a spreadsheet shows money, a debit or a percentage."""
    parts = _DRESSED.fullmatch(_CURRENCY.sub("", unicodedata.normalize("NFKC", cell)))
    if parts is None:
        return None
    try:
        return float((parts[3] or f"-{parts[1] or parts[2]}").replace("%", "e-2"))
    except ValueError:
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
    of_text = {text: number(text, truth) for text in {c for c in cells if type(c) is str}}
    read = [of_text[cell] if type(cell) is str else number(cell, truth) for cell in cells]
    return np.array(read, float), [row for row, value in enumerate(read) if value is None]


def filled(cells: Cells) -> NDArray[np.intp]:
    """The rows whose cells are not empty."""
    values, others = numbers(cells)
    given = ~np.isnan(values)
    given[others] = True
    return np.flatnonzero(given)


def structured(cell: Any) -> Any:
    """A cell without its padding, or the list that it spells, as CSV has to.

    Examples
    --------
    >>> structured("[3, 25]"), structured("['a', 'b']"), structured("[3 25]"), structured(" [a] ")
    ([3, 25], ['a', 'b'], [3, 25], '[a]')
    """
    if not isinstance(cell, str):
        return cell if cell == cell else None
    if (cell := cell.strip()).startswith("[") and cell.endswith("]") and cell.count("[") < 32:
        with suppress(ValueError):
            return msgspec.json.decode(cell)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            items = cell if "," in cell else re.sub(r"(?<=[\d.'])\s+(?=[-\d'])", ",", cell)
            return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(items)))
    return cell or None


def text(cell: Any) -> str | None:
    """A cell as an id, a key or a class, so that 7, 7.0, "7" and "7.0" are the same one.

    Examples
    --------
    >>> text(7.0), text(" 007"), text(True), text(""), text([7])
    ('7', '007', 'true', None, None)
    """
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFC", cell.strip())
        return (_WHOLE.sub(r"\1", cell) if ".0" in cell else cell) or None
    if isinstance(cell, int | float) and cell == cell:
        return str(cell).lower().removesuffix(".0")
    return None


def texts(cells: Cells) -> Column:
    cells = as_list(cells)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int}:
        return objects([cell if cell is None else f"{cell}" for cell in cells])
    if kinds == {str} and (joined := "".join(filter(None, cells))).isascii() and ".0" not in joined:
        return objects([(cell and cell.strip()) or None for cell in cells])
    return objects(list(map(text, cells)))


def as_written(cells: Cells) -> Column:
    """For an output to repeat. A whole number that was read into a float is whole again."""
    if not isinstance(cells, np.ndarray) or cells.dtype == object:
        return objects([cell if cell == cell != "" else None for cell in as_list(cells)])
    whole, column = (cells % 1 == 0) & (abs(cells) < 2**63), as_objects(cells)
    column[whole] = cells[whole].astype(np.int64)
    return column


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


def hint(cell: Any) -> str:
    """How a number may have come to be unreadable, if the cell shows that."""
    if isinstance(cell, str) and NOT_TEXT in cell:
        return "the text is not UTF-8: name its encoding with --encoding"
    if isinstance(cell, str) and BASE64.fullmatch(cell):
        return "if it is a decimal in base64, give Kafka Connect decimal.handling.mode=double"
    return ""


def shown(cell: Any) -> str:
    """A cell or a name as a short quotation, safe for a terminal."""
    quoted = repr(cell.item() if isinstance(cell, np.generic) else cell)
    return quoted if len(quoted) <= 60 else f"{quoted[:57]}..."


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more
