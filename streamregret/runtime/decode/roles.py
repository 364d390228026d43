"""Finds columns by name, and says where each role is looked for."""

from collections.abc import Collection, Mapping

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.decode.cells import listed, shown
from streamregret.runtime.job import Job

TIME_NAMES = ("time", "timestamp", "datetime", "date", "ts", "ds")
"""Where the time is looked for, in order, unless the job names it."""
ITEM_NAMES = ("item_id", "item.id", "item", "shown")
"""Where a log's shown item is looked for."""
SERIES, CUTOFF = "unique_id", "cutoff"
"""As Nixtla's libraries and Prophet name a cross-validation's key, and when it forecast."""


def fold(name: str) -> str:
    return name.strip().casefold()


def find(name: str, names: Collection[str]) -> list[str]:
    """The columns that go by this name, whatever their case and padding; the exact one first."""
    folded = fold(name)
    return sorted((other for other in names if fold(other) == folded), key=name.__ne__)


def among(name: str, fields: Collection[str]) -> bool:
    """Whether a column is one of the fields, or is nested in one."""
    return bool(fields) and f"{fold(name)}.".startswith(tuple(f"{fold(f)}." for f in fields))


def unclaimed(job: Job, *names: str) -> list[str]:
    named = filter(None, (job.key, job.served, job.issued, job.sample_weight, *pivot_fields(job)))
    claimed = [job.target, *job.ignore, *job.use, *named]
    return [name for name in names if not among(name, claimed)]


def pivot_fields(job: Job) -> list[str]:
    """A long table's column of names and its column of values, or nothing."""
    return [name.strip() for name in job.pivot.split("=", 1)] if job.pivot else []


def role_fields(job: Job, found: Mapping[str, str]) -> dict[str, list[str]]:
    """Where each role is looked for: as the job says, or was `found`, or in the usual fields."""

    def fields(role: str, named: str | None, *usual: str) -> list[str]:
        return [name] if (name := named or found.get(role)) else unclaimed(job, *usual)

    return {
        "label": [job.target],
        "id": fields("id", job.id, "id"),
        "key": fields("key", job.key),
        "time": fields("time", job.time, *TIME_NAMES),
        "issued": fields("issued", job.issued),
        "weight": fields("weight", job.sample_weight),
        "segment": fields("segment", job.segment),
        "pivot names": pivot_fields(job)[:1],
        "pivot values": pivot_fields(job)[1:],
    }


def item_fields(job: Job) -> list[str]:
    return [job.item] if job.item else [*ITEM_NAMES]


def claims(job: Job, role: str) -> bool:
    """Whether a role keeps its column from a built-in learner."""
    return role != "segment" or not among(job.segment or "", job.use)


def verbatim_fields(job: Job) -> list[str]:
    """The fields that must not pass through a float, which would make 007 and 7 one key."""
    roles = [
        "id",
        "key",
        "segment",
        "pivot names",
        *(["time", "issued"] * ("%" in (job.time_format or ""))),
    ]
    fields = role_fields(job, {})
    named = [name for role in roles for name in fields[role]]
    learner = find_learner(job.learner)
    items = [] if learner.predicts else item_fields(job)
    return [*named, *unclaimed(job, SERIES), *learner.verbatim, *items]


def required_fields(job: Job) -> list[tuple[str, str]]:
    """Each flag and the column that it names, if events would mean something else without it."""
    named = {"--time": job.time, "--id": job.id, "--key": job.key, "--issued": job.issued}
    named |= {"--sample-weight": job.sample_weight, "--segment": job.segment}
    named |= {"--item": job.item, "--propensity": job.propensity, "--position": job.position}
    pairs = [*named.items(), ("--served", job.served), *(("--pivot", n) for n in pivot_fields(job))]
    return [(flag, name) for flag, name in pairs if name and not among(name, job.use)]


def has_column(flag: str, name: str, names: Collection[str]) -> bool:
    nested = flag in ("--use", "--ignore") and any(among(other, [name]) for other in names)
    by_class = flag == "--served" and any(other.startswith(name) for other in names)
    return nested or by_class or bool(find(name, names))


def target_flag(job: Job) -> str:
    return "--cost" if job.cost else "--target"


def no_column(flag: str, name: str, names: list[str]) -> str:
    return f"no column is called {shown(name)} ({flag}); there are: {listed(names)}"
