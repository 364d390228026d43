"""The time zone that a column's name gives, as `Time (CET)` does."""

import functools
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, Floats

_HOURS_AHEAD = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_HOURS_AHEAD |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
"""Those with one usual meaning, which CST, IST and BST lack."""
_SEASONAL = {
    "WET/WEST": "Europe/Lisbon",
    "CET/CEST": "Europe/Brussels",
    "EET/EEST": "Europe/Helsinki",
    "EST/EDT": "America/New_York",
    "CST/CDT": "America/Chicago",
    "MST/MDT": "America/Denver",
    "PST/PDT": "America/Los_Angeles",
}
_NOTE = re.compile(r".*[(\[]\s*(.+?)\s*[)\]]\s*")
_OFFSET = re.compile(r"(?:UTC|GMT) ?([+-])([01]?\d)(?::?([0-5]\d))?")
_OWN_ZONE = re.compile(r"(?i)\dZ|UTC|GMT|:\d\d(\.\d+)? ?[+-]\d\d")
_QUARTER = 900
"""Clocks change only on the quarter hour."""


@functools.lru_cache(64)
def zone_of(name: str) -> tzinfo | None:
    """The zone in a column's name, if it has one that is known.

    >>> [str(zone_of(name)) for name in ("Time (CET)", "MTU (CET/CEST)", "time [s]")]
    ['UTC+01:00', 'Europe/Brussels', 'None']
    """
    note = match[1] if (match := _NOTE.fullmatch(name)) else ""
    if (short := note.upper()) in ("UTC", "GMT"):
        return UTC
    if short in _HOURS_AHEAD:
        return timezone(timedelta(hours=_HOURS_AHEAD[short]))
    if offset := _OFFSET.fullmatch(short):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(_SEASONAL.get(short, note)) if "/" in note else None
    return None


def first_zone(names: Iterable[str]) -> tzinfo:
    return next(filter(None, map(zone_of, names)), UTC)


def in_zone(seconds: Floats, column: Cells, zone: tzinfo, numbers_are_dates: bool) -> Floats:
    """Correct times that were read as UTC. A cell's own zone stands, as do seconds since 1970."""

    def is_local(cell: object) -> bool:
        if cells.number(cell) is not None:
            return numbers_are_dates
        return not _OWN_ZONE.search(cells.text(cell) or "")

    local = np.array([*map(is_local, cells.as_list(column))], bool) & ~np.isnan(seconds)
    quarters, which = np.unique(seconds[local] // _QUARTER, return_inverse=True)
    corrected = seconds.copy()
    corrected[local] -= np.array([_ahead(zone, q * _QUARTER) for q in quarters.tolist()])[which]
    return corrected


def _ahead(zone: tzinfo, local: float) -> float:
    with suppress(OverflowError):
        offset = zone.utcoffset(datetime(1970, 1, 1) + timedelta(seconds=local))
        return offset.total_seconds() if offset else 0.0
    return 0.0
