"""Reads the times of events."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import sub
from typing import Annotated, Any

import msgspec
import numpy as np

from streamregret.regret.times import LATEST, seconds, seconds_many
from streamregret.runtime.batches import present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, Floats, shown

PACKED, DAY_FIRST, MONTH_FIRST, EITHER_FIRST = "packed", "day first", "month first", "either first"
"""The formats that cells can show. Any other comes from --time-format."""
DAY_ZERO = {"days": 0, "excel": -25_569}
"""For the formats that count days, which one they start from."""
NAMED_FORMATS = (*DAY_ZERO, "seconds")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WITHOUT_ZONES = list[Annotated[datetime, msgspec.Meta(tz=False)]]
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_SMALL = 240_000
"""Beside a date, a smaller number is some kind of time of day."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?i:{'|'.join(_MONTHS)}))[a-z]*"
_DATES = (
    re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d?)([-/](?P<day>\d\d?)|\Z)"),
    re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})"),
    re.compile(rf"(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}})"),
    re.compile(rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})"),
)
_ORDERED = {
    DAY_FIRST: re.compile(r"\s*(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4})"),
    MONTH_FIRST: re.compile(r"\s*(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})"),
}
_CLOCK = re.compile(
    r",? ?(?P<hour>\d\d?)(?P<rest>[:.][\d:.]+) ?(?P<half>[AP]M)?( ?UTC| ?GMT)?", re.I
)
_INTERVAL = re.compile(r"(.*:\d\dZ?|\S+(?=.{3}\S{8}))( [-\u2013] |/(?=\d{4}-))\d.*")


def find_format(column: Cells) -> str | None:
    """What the first cell shows, or for 01/02/2024 the first with a day past the twelfth."""
    written = (cells.text(cell) or "" for cell in cells.as_list(column) if not cells.is_empty(cell))
    found = None
    for time in written:
        if date := _ORDERED[DAY_FIRST].match(time):
            first, second = int(date["day"]) > 12, int(date["month"]) > 12
            if first != second:
                return DAY_FIRST if first else MONTH_FIRST
            found = EITHER_FIRST
        elif not found:
            return PACKED if _PACKED_DATE.fullmatch(time) else None
    return found


def counted_days(low: float, high: float, dated: bool) -> str | None:
    """The format in which such numbers are dates of our own time, and not a morning of 1970.

    `dated` says that their column is named like a date.

    >>> counted_days(45_301, 45_400, False), counted_days(19_723, 19_800, True)
    ('excel', 'days')
    """
    if 30_000 <= low <= high < 60_000:  # From 1982 to 2064.
        return "excel"
    return "days" if dated and 10_000 <= low <= high < 30_000 else None


def joined(columns: Sequence[Cells]) -> Cells:
    """The first of each row's times. A time of day takes its date from a later column."""
    column = columns[0]
    for other in columns[1:]:
        column = list(map(_joined, cells.as_list(column), cells.as_list(other)))
    return column


def _joined(time: Any, other: Any) -> Any:
    if cells.is_empty(time):
        return _unpacked(other)
    if (number := cells.number(time)) is not None:
        dated = 0 <= number < _SMALL and cells.number(_unpacked(other)) is None
        return f"{cells.text(time)} on {_unpacked(other)}" if dated else time
    if isinstance(time, str) and other and _CLOCK.fullmatch(time):
        return f"{_unpacked(other)} {time.strip()}"
    return time


def _unpacked(cell: Any) -> Any:
    date = cells.text(cell) or ""
    if not _PACKED_DATE.fullmatch(date):
        return cell
    return f"{date[:4]}-{date[4:6]}-{date[6:8]}T{date[8:]}".removesuffix("T")


def read_times(column: Cells, format: str | None) -> tuple[Floats, dict[int, str]]:
    """Each cell in epoch seconds, or else NaN, and what is wrong with those that are no time.

    Examples
    --------
    >>> read_times(["02/01/1970 00:00 - 02/01/1970 00:15", None], DAY_FIRST)
    (array([86400.,    nan]), {})
    """
    if format == PACKED:
        column = list(map(_unpacked, cells.as_list(column)))
    if format and "%" in format:
        values, others = np.full(len(column), np.nan), cells.filled(column).tolist()
    else:
        if not (isinstance(column, np.ndarray) and column.dtype != object):
            with suppress(TypeError, ValueError):
                return _iso_seconds(cells.as_list(column)), {}
        values, others = cells.numbers(column)
        far = abs(values) >= (LATEST / 86_400 if format in DAY_ZERO else LATEST * 1e9)
        values, others = np.where(far, np.nan, values), [*others, *np.flatnonzero(far).tolist()]
        if format in DAY_ZERO:  # Rounded, since a fraction of a day is seldom exact.
            values = np.round((values + DAY_ZERO[format]) * 86_400, 3)
        values = seconds_many(values)
    known: dict[str, float] = {}
    wrong = {}
    for row in others:
        time = (
            column[row].strip() if isinstance(column[row], str) else cells.text(column[row]) or ""
        )
        try:
            values[row] = known[time] = known[time] if time in known else _parse(time, format)
        except ValueError:
            wrong[row] = _why(column[row], format)
    return values, wrong


def _parse(time: str, format: str | None) -> float:
    start = interval[1] if (interval := _INTERVAL.fullmatch(time)) else time
    if format and "%" in format:
        with suppress(ValueError):
            return seconds(datetime.strptime(time, format))
        return seconds(datetime.strptime(start, format))
    if cells.number(time) is not None:  # It was too far from the present.
        raise ValueError(time)
    return seconds(datetime.fromisoformat(_as_iso(start, format)))


def _why(cell: Any, format: str | None) -> str:
    if format == EITHER_FIRST and _ORDERED[DAY_FIRST].match(str(cell)):
        return f"the time {shown(cell)} is ambiguous: give --time-format, such as %d/%m/%Y"
    if format and "%" in format:
        return f"the time {shown(cell)} does not match {shown(format)} (--time-format)"
    return f"the time {shown(cell)} is ambiguous or not a time: give --time-format"


def _iso_seconds(column: Sequence[Any]) -> Floats:
    """For cells that are all ISO 8601 or absent, of which all or none have a zone.

    Reading them together takes more than half off a run.
    """
    written, times = cells.objects(column), np.full(len(column), np.nan)
    given = present(written) & (written != "")
    times[given] = _since_1970(written[given].tolist())
    return times


def _since_1970(written: list[Any]) -> Floats:
    with suppress(ValueError):  # NumPy is the quickest, but would also read "now" or a bare year.
        msgspec.convert(written, _WITHOUT_ZONES)
        return seconds_many(np.array(written, "datetime64[us]"))
    if cells.number(first := written[0]) is not None or _as_iso(first, None) != first:
        raise ValueError
    epoch = _EPOCH if datetime.fromisoformat(first).tzinfo else _EPOCH.replace(tzinfo=None)
    since = map(sub, map(datetime.fromisoformat, written), repeat(epoch))
    return np.fromiter(map(timedelta.total_seconds, since), float)


def _as_iso(time: str, format: str | None) -> str:
    """Respell the times that have only one reading.

    Examples
    --------
    >>> _as_iso("Feb 1, 2024 9:30 PM", None), _as_iso("1/2/2024", DAY_FIRST)
    ('2024-02-01 21:30', '2024-02-01')
    """
    forms = (_ORDERED[format], *_DATES) if format in _ORDERED else _DATES
    if not (date := next(filter(None, (form.match(time) for form in forms)), None)):
        return time
    month, rest = date["month"].lower(), time[date.end() :]
    if clock := _CLOCK.fullmatch(rest):
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
        minutes = clock["rest"] if ":" in clock["rest"] else clock["rest"].replace(".", ":")
        rest = f" {hour:02}{minutes}"
    number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
    return f"{date['year']}-{number:02}-{date['day'] or 1:0>2}{rest}"
