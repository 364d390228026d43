"""Which of a job's settings a checkpoint depends on."""

import re
from typing import Any

import msgspec

from streamregret.runtime.job import TUNABLE_OPTIONS, Job

FIXED = {"target", "time", "id", "key", "served", "learner", "loss", "classes", "group"}
FIXED |= {"pivot", "issued", "delay", "sample_weight"}
FIXED |= {"item", "propensity", "position", "cost", "replay"}
"""Under another value the state would mean something else. So it would under most `options`."""
APPLIED = {"windows", "switches", "alert", "join.default", "limits.pending", "limits.key_idle"}
APPLIED |= {"model", "challengers", "metrics", "auto_promote", "budget_scope"}
APPLIED |= {"segment", "limits.segments", "limits.keys", "interval"}
"""A change of these is applied to each stream. Any other setting is just read from the job."""


def settings(job: Job) -> dict[str, Any]:
    """Those that a checkpoint notes, by dotted name. Any at its default is left out."""
    given, usual = _flat(job), _flat(Job(source="")) | {"id": "id"}
    noted = sorted(name for name in given if name in FIXED | APPLIED or name.startswith("options."))
    return {name: given[name] for name in noted if given[name] not in (None, usual.get(name))}


def conflict(stored: dict[str, Any], job: Job) -> str | None:
    """Why the job cannot go on from state that was stored under these settings, if it cannot."""
    now = settings(job)
    sliced = {"segment"} & stored.keys()  # It may be added, and must then stay.
    for name in sorted(((now.keys() | stored.keys()) - APPLIED) | sliced):
        before, after = (found.get(name, "the default") for found in (stored, now))
        if before != after and name.removeprefix("options.") not in TUNABLE_OPTIONS:
            return f"`{name}` was {before} and is now {after}"
    return None


def _flat(job: Job) -> dict[str, Any]:
    flat: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(_named(job), enc_hook=_name))
    for table in "join", "limits", "options":
        flat |= {f"{table}.{name}": value for name, value in flat.pop(table).items()}
    return flat


def _named(job: Job) -> Job:
    """A metric may be a dataclass or a list, which would be encoded with its state."""
    return msgspec.structs.replace(job, metrics=tuple(map(_name, job.metrics)))


def _name(value: Any) -> str:
    """Of a model's recipe, a function or any other object."""
    names = (getattr(value, name, None) for name in ("fingerprint", "__qualname__"))
    return next(filter(None, names), None) or re.sub(r" at 0x\w+", "", repr(value))
