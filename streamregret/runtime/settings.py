"""Which of a job's settings a checkpoint depends on."""

import inspect
import re
from typing import Any

import msgspec

from streamregret.runtime.adapters.registry import build_adapter, cold, find_learner, part_class
from streamregret.runtime.decode.roles import ITEM_NAMES, TIME_NAMES, fold
from streamregret.runtime.decode.schema import Schema
from streamregret.runtime.job import TUNABLE_OPTIONS, Job, duration, is_span
from streamregret.runtime.logs.fields import POSITION, PROPENSITY_NAMES

FIXED = {"target", "time", "id", "key", "served", "learner", "loss", "classes", "group"}
FIXED |= {"pivot", "issued", "delay", "sample_weight"}
FIXED |= {"item", "propensity", "position", "cost", "replay"}
"""Under another value the state would mean something else. So it would under most `options`."""
APPLIED = {"windows", "switches", "alert", "join.default", "limits.pending", "limits.key_idle"}
APPLIED |= {"model", "challengers", "metrics", "auto_promote", "budget_scope"}
APPLIED |= {"segment", "limits.segments", "limits.keys", "interval"}
"""A change of these is applied to each stream. Any other setting is just read from the job."""
USUAL_COLUMNS = {
    "target": ("y",),
    "id": ("id",),
    "time": TIME_NAMES,
    "item": ITEM_NAMES,
    "propensity": PROPENSITY_NAMES,
    "position": (POSITION,),
}
COLUMNS = {*USUAL_COLUMNS, "key", "issued", "segment", "sample_weight", "cost"}


def settings(job: Job) -> dict[str, Any]:
    """Those that a checkpoint notes, by dotted name. Any at its default is left out."""
    given, usual = _flat(job), _flat(Job(source="")) | {"id": "id"}
    noted = sorted(name for name in given if name in FIXED | APPLIED or name.startswith("options."))
    return {name: given[name] for name in noted if given[name] not in (None, usual.get(name))}


def conflict(stored: dict[str, Any], schema: Schema, job: Job) -> str | None:
    """Why the job cannot go on from state that was stored under these settings, if it cannot."""
    now = settings(job)
    sliced = {"segment"} & stored.keys()  # It may be added, and must then stay.
    for name in sorted(((now.keys() | stored.keys()) - APPLIED) | sliced):
        if stored.get(name) == now.get(name) or name.removeprefix("options.") in TUNABLE_OPTIONS:
            continue
        # Classes that were named, and not found, have to be named again.
        default = None if name == "classes" and name in stored else _default(name, schema, job)
        was, is_now = (_meaning(name, found.get(name, default)) for found in (stored, now))
        if was != is_now:
            before, after = (found.get(name, "the default") for found in (stored, now))
            return f"`{name}` was {before} and is now {after}"
    return None


def _default(name: str, schema: Schema, job: Job) -> Any:
    """What a setting comes to if it is left out, for input of this schema."""
    if name in schema.found:
        return schema.found[name]
    if name in USUAL_COLUMNS:
        columns = [column for column in schema.kinds if fold(column) in USUAL_COLUMNS[name]]
        return columns[0] if len(columns) == 1 else None
    if name == "classes":
        return [*schema.classes]
    if name == "loss":
        own = getattr(getattr(job.model, "sample", None), "loss", None)
        if isinstance(own, str) and not job.challengers:  # A model that tracks its own regret.
            return own
        return "log" if schema.classes else "squared"
    if name.startswith("options."):
        return _default_option(name.removeprefix("options."), job)
    return None


def _default_option(name: str, job: Job) -> Any:
    kinds = [type(build_adapter(cold(job)).learner)]
    kinds += [part_class(job.learner)] if find_learner(job.learner).part else []
    taken = (inspect.signature(kind).parameters.get(name) for kind in kinds)
    return next((parameter.default for parameter in taken if parameter), None)


def _meaning(name: str, value: Any) -> Any:
    """One form for all the ways to write a value."""
    if name == "delay" and value is not None:
        return ("seconds", duration(value)) if is_span(value) else int(value)
    return fold(value) if name in COLUMNS and value else value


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
