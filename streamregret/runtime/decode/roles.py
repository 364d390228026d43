"""What a column's name says about its role."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.decode.cells import listed, shown
from streamregret.runtime.job import Job

_TIME_NAMES = ("time", "timestamp", "datetime", "date", "ts", "ds")
"""Where the time is looked for, in order, unless the job names it."""

_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|key|row([\W_]?(num|number|no))?|no\.?|#"
    r"|unnamed: \d+|__index_level_\d+__|level_\d+|offset|partition|seq|sequence)|.*[a-z]I[dD]"
)
_CLOCK = re.compile(r"(?i:(.*[\W_])?(timestamp|datetime|date|ts|epoch)|.*_at|time)")
_CALENDAR = re.compile(
    r"(?i:.*[\W_]time|time[\W_].*|year|quarter|month|week|weekday|day|hour|minute"
    r"|t|step|round|period|version)"
)


def fold(name: str) -> str:
    return name.strip().casefold()


def find(name: str, names: Collection[str]) -> list[str]:
    """The columns that go by this name, whatever their case and padding; the exact one first."""
    folded = fold(name)
    return sorted((other for other in names if fold(other) == folded), key=name.__ne__)


def among(name: str, fields: Collection[str]) -> bool:
    """Whether a column is one of the fields, or is nested in one."""
    return bool(fields) and f"{fold(name)}.".startswith(tuple(f"{fold(f)}." for f in fields))


def role_fields(job: Job) -> dict[str, list[str]]:
    """Where each role is looked for: in the field that the job names, or else the usual ones."""

    def unclaimed(*names: str) -> list[str]:
        claimed = [job.target, *job.ignore, *job.use, *filter(None, (job.key, job.served))]
        return [name for name in names if not among(name, claimed)]

    return {
        "label": [job.target],
        "id": [job.id] if job.id else unclaimed("id"),
        "key": [job.key] if job.key else [],
        "time": [job.time] if job.time else unclaimed(*_TIME_NAMES),
    }


def verbatim_fields(job: Job) -> list[str]:
    """The fields that must not pass through a float, which would make 007 and 7 one key."""
    fields = role_fields(job)
    return [*fields["id"], *fields["key"], *find_learner(job.learner).verbatim]


def reason_to_leave_out(name: str, forecasts_only: bool) -> str | None:
    """Why a column's name marks it as no forecast, or as no feature either.

    Examples
    --------
    >>> [reason_to_leave_out(name, True) for name in ("orderId", "hour", "hybrid")]
    ['an id or index', 'a time or counter', None]
    """
    if not name or _ID.fullmatch(name):
        return "an id or index"
    if _CLOCK.fullmatch(name) or (forecasts_only and _CALENDAR.fullmatch(name)):
        return "a time or counter"
    return None


def no_column(flag: str, name: str, names: list[str]) -> str:
    return f"no column is called {shown(name)} ({flag}); there are: {listed(names)}"


@dataclass(frozen=True)
class Summary:
    """What a run took each column as."""

    taken: Mapping[str, tuple[str, ...]]
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{role}: {listed(names)}" for role, names in self.taken.items() if names]
        return "\n".join([*lines, *self.warnings])
