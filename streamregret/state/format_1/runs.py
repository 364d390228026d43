"""A format 1 run as the records of format 2.

It kept each waiting prediction twice: in the join, and under its id in the learner or the adapter.
What those held becomes the ticket of the join's entry.
"""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import msgspec

from streamregret.state.format_1.reading import component, stages

ENTRY = ("id", "time", "label", "key", "ticket", "origin", "offset", "rank", "serial")
SETTINGS = {
    *("target", "time", "id", "key", "served", "learner", "loss", "classes", "group"),
    *("windows", "switches", "alert", "join.default", "limits.pending", "limits.key_idle"),
}
KEPT = "partitions total offsets read rejected first_rejects"

Entry = dict[str, Any]


class Remains:
    """The attributes of an object that no one component replaces."""


def _columns(entries: list[Entry]) -> dict[str, list[Any]]:
    return {name: [entry[name] for entry in entries] for name in ENTRY if name != "rank"}


def join_additions(old: dict[str, Any]) -> dict[str, Any]:
    def waiting(parts: Any) -> Any:
        entries = [
            dict(zip(ENTRY, row, strict=True)) for row in msgspec.msgpack.decode(parts.entries)
        ]
        state = {"entries": _columns(entries), "by_time": old["window"] is not None}
        return component("waiting entries", state)

    return {name: waiting(old[name]) for name in ("predictions", "early")} | {
        "forgotten": 0,
        "finished": dict.fromkeys(old["finished"], "default"),
        "unlabelled": {id for id, labelled in old["finished"].items() if not labelled},
    }


def records(shard: Any, watermark: Any) -> dict[str, Any]:
    join, streams, waiting = shard.join.__getstate__(), shard.streams, defaultdict(list)
    columns = join["predictions"].__getstate__()["entries"]
    for row in zip(*columns.values(), strict=True):
        entry = dict(zip(columns, row, strict=True))
        waiting[entry["key"]].append(entry)
    new_key, new_id = _respelling([*streams.by_name]), _respelling(columns.get("id", ()))

    values: dict[str, Any] = {}
    for name, old in streams.by_name.items():
        period = streams.last_period[name] if streams.period > -inf else None
        adapter = _adapter(old, waiting[name])
        for entry in waiting[name]:
            entry["id"], entry["key"] = new_id(entry["id"]), new_key(name)
        values[f"stream {new_key(name)}"] = {"adapter": adapter, "period": period}
    values["waiting 0"] = _columns([entry for name in streams.by_name for entry in waiting[name]])
    values["early labels"] = join["early"].__getstate__()["entries"]
    values["finished 0"] = [*join["finished"]], [*join["finished"].values()], join["unlabelled"]
    progress = {name: join[name] for name in ("clock", "counts", "forgotten", "capacity")}
    return values | {
        "task": {"state": _task_state(shard, watermark), "join": progress, "period": streams.period}
    }


def _respelling(taken: Sequence[str]) -> Callable[[str], str]:
    """The id or key "2.0" now reads as "2". One that would then meet another keeps its spelling."""
    whole = {name: re.sub(r"\A(-?(0|[1-9]\d*))\.0+(?=(@\d+)?\Z)", r"\1", name) for name in taken}
    return lambda name: name if whole[name] in whole else whole[name]


def _task_state(shard: Any, watermark: Any) -> Any:
    old = shard.settings
    settings = {
        name: old[name] for name in old.keys() & SETTINGS if (name, old[name]) != ("id", "id")
    }
    settings |= {f"options.{name}": value for name, value in old.get("options", {}).items()}
    state = {name: getattr(shard, name) for name in KEPT.split()} | {"settings": settings}
    state |= {"latest_labels": [], "of_service": False}
    state["written"] = {(role, old.get(role, "")): at for role, at in shard.written.items()}
    # Of each file, only a digest of the first record was kept.
    marks = [{"first record": shard.identity[at : at + 64]} for at in range(0, 128, 64)]
    mark = marks if len(shard.partitions) > 1 else marks[0]
    state["bookmark"] = mark if shard.identity else None
    return component(
        "task state", state | stages(shard, watermark) | {"code": [], "departed": None}
    )


def _adapter(old: Any, entries: list[Entry]) -> Any:
    """The adapter, with each entry given its ticket."""
    if hasattr(old, "tracker"):
        for entry in entries:
            entry["ticket"] = old.waiting[entry["id"]]
        kept = {"learner": old.tracker, "has_default": old.has_default, "is_cost": False}
        none = {"max_items": 0, "recent": OrderedDict(), "compared": {}, "decisions": 0}
        added = {"names_challengers": True, "items": component("item challengers", none)}
        return component("log adapter", kept | added | {"replay": None})
    if hasattr(old, "policy"):
        draws = old.policy.__getstate__()["pending"]
        for entry in entries:
            entry["ticket"] = draws.get(entry["id"])
        draws.__init__()
        waiting = sum(entry["ticket"] is not None for entry in entries)
        added = {"waiting": waiting, "is_cost": False, "lessons": 0, "logged_reward": 0.0}
        return component("policy adapter", vars(old) | {"learner": old.policy} | added)

    pending = old.model.__getstate__()["pending"]
    state = pending.__getstate__()
    rows = state["rows_by_id"]
    for entry in entries:  # Its ticket so far is its features, if the learner needs them.
        row = rows.pop(entry["id"], None)
        entry["ticket"] = (row, entry["ticket"]) if entry["ticket"] and row is not None else row
    emptied: dict[str, Any] = {name: OrderedDict() for name in ("waiting", "passed", "answered")}
    pending.__setstate__(
        state | emptied | {"rows_by_id": {}, "free": [*state["free"], *rows.values()]}
    )
    return component("forecast adapter", {"learner": old.model})
