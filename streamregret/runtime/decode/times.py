"""Reads the times of events, and notices when they look wrong."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import sub
from typing import Any

import numpy as np

from streamregret.regret.times import LATEST, seconds, seconds_many
from streamregret.runtime.batches import present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, Floats
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.job import Job
from streamregret.state import Stateful

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SERIAL_DATES = (30_000, 80_000)
"""The range in which a spreadsheet's numbers for days fall."""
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
_CLOCK = re.compile(
    r",? ?(?P<hour>\d\d?)(?P<rest>[:.][\d:.]+) ?(?P<half>[AP]M)?( ?UTC| ?GMT)?", re.I
)


class Times(Stateful, tag="time column"):
    _stored = "needed first last rises falls"

    def __init__(self, job: Job) -> None:
        self.needed = (
            any(not str(window).isdigit() for window in job.windows)
            or job.join.window is not None
            or job.limits.key_idle is not None
        )
        self.first: str | None = None
        """The first time as it was written, which tells whether 20240131 is a date."""
        self.last = np.nan
        self.rises = self.falls = 0
        """How often the time has gone forwards and backwards from one record to the next."""

    def read(
        self, columns: Sequence[Cells], logged: Floats | None, length: int, faults: Faults
    ) -> Floats | None:
        """Epoch seconds, from the first column that has a time or else from the log."""
        times = self._written(columns, faults) if columns else np.full(length, np.nan)
        if logged is not None:
            times = np.where(np.isnan(times), logged, times)
        absent = np.isnan(times)
        for row in np.flatnonzero(absent).tolist() if self.needed else ():
            faults.add(row, "no_time", "it has no time, which the job needs; see --time")
        if absent.all():
            return None
        known = times[~absent]
        steps, self.last = np.diff(known, prepend=self.last), float(known[-1])
        self.rises += int(np.count_nonzero(steps > 0))
        self.falls += int(np.count_nonzero(steps < 0))
        return times

    def _written(self, columns: Sequence[Cells], faults: Faults) -> Floats:
        column = columns[0]
        for other in columns[1:]:
            column = list(map(_joined, cells.as_list(column), cells.as_list(other)))
        if self.first is None:
            self.first = next((cells.text(c) for c in column if not cells.is_empty(c)), None)
        if _PACKED_DATE.fullmatch(self.first or ""):
            column = list(map(_unpacked, cells.as_list(column)))
        times, wrong = _seconds(column)
        for row, why in wrong.items():
            faults.add_cell(row, column[row], why)
            if self.needed:
                faults.add(row, "bad_time", why)
        return times

    def doubts(self) -> Iterator[str]:
        if _SERIAL_DATES[0] < (cells.number(self.first) or 0) < _SERIAL_DATES[1]:
            yield (
                f"the time {self.first} was read as seconds since 1970: "
                "if it is a date, write it as 2024-01-31"
            )
        if self.falls > 10 * (self.rises + 1):
            yield "the times run backwards, and rounds go as they come: sort the oldest first"


def _joined(time: Any, other: Any) -> Any:
    """A time of day takes its date from the other column."""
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


def _seconds(column: Cells) -> tuple[Floats, dict[int, str]]:
    """Each cell in epoch seconds, or else NaN, and what is wrong with those that are no time."""
    if not (isinstance(column, np.ndarray) and column.dtype != object):
        with suppress(TypeError, ValueError):
            return _iso_seconds(cells.as_list(column)), {}
    values, others = cells.numbers(column)
    far = abs(values) >= LATEST * 1e9
    values, wrong = seconds_many(np.where(far, np.nan, values)), {}
    for row in [*others, *np.flatnonzero(far).tolist()]:
        try:
            values[row] = seconds(_as_iso(str(column[row]).strip()))
        except ValueError as error:
            wrong[row] = str(error)
    return values, wrong


def _iso_seconds(column: Sequence[Any]) -> Floats:
    """For cells that are all ISO 8601 or absent, of which all or none have a zone.

    Reading them together takes more than half off a run.
    """
    written = cells.objects(column)
    given = present(written) & (written != "")
    first = next(iter(written[given]), "")
    if cells.number(first) is not None or _as_iso(first) != first:
        raise ValueError
    epoch = _EPOCH if datetime.fromisoformat(first).tzinfo else _EPOCH.replace(tzinfo=None)
    since = map(sub, map(datetime.fromisoformat, written[given].tolist()), repeat(epoch))
    times = np.full(len(column), np.nan)
    times[given] = np.fromiter(map(timedelta.total_seconds, since), float)
    return times


def _as_iso(time: str) -> str:
    """Respell the times that have only one reading.

    Examples
    --------
    >>> _as_iso("2024/2/1"), _as_iso("Feb 1, 2024 9:30 PM"), _as_iso("1/2/2024")
    ('2024-02-01', '2024-02-01 21:30', '1/2/2024')
    """
    if not (date := next(filter(None, (form.match(time) for form in _DATES)), None)):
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
