"""The migration from format 1, which named every object's module, class and attributes.

Each object's attributes, as plain data, become the stored state of the component that takes its
place. A run becomes the values of its records.
"""

import io
import pickle
from collections import OrderedDict
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from streamregret.state import components
from streamregret.state.components import Stateful
from streamregret.state.format_1 import policies, reading, runs, verdicts
from streamregret.state.format_1.classes import DROPPED, RENAMED, TAGS, TAKEN_APART
from streamregret.state.format_1.runs import Remains
from streamregret.state.tree import Reader

FOREIGN, OBJECT, RECORD = 1, 2, 3
LONGEST_EXACT = 100_000


def read(tree: Any, pickled: bytes | None) -> Any:
    """The value of a body, or with no tree, of a user's own pickle."""
    migration = Migration()
    migration.foreign = pickled and _Migrator(pickled, migration).load()
    value = migration.foreign if tree is None else migration.value(tree)
    return runs.records(value, migration.watermark) if isinstance(value, Remains) else value


def _class(module: str, name: str) -> Any:
    path = f"{module.removeprefix('streamregret.')}.{name}"
    if not module.startswith("streamregret.") or not (path in TAGS or path in TAKEN_APART):
        raise ValueError(f"{module}.{name} is not one of streamregret's stored classes")
    return Remains if path in TAKEN_APART else components.find(TAGS[path])


class Migration(Reader):
    foreign: Any
    watermark: Any
    """From the latest join, which kept its own."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[str, Any] = {}
        """From the latest accumulator, for the tracker state that holds it and comes next."""
        self._losses: list[Any] = []
        """Those that need as many slots as that state has."""

    def value(self, node: Any) -> Any:
        match node:
            case [kind, module, name, names, parts] if kind == OBJECT:
                cls = _class(module, name)
                self._seen.append(made := cls.__new__(cls))
                self.fill(made, self._pairs(names, parts))
                return made
        return super().value(node)

    def _make(self, node: list[Any]) -> Any:
        match node:
            case [kind, number] if kind == FOREIGN:
                return self.foreign[number]
            case [kind, module, name, names, parts] if kind == RECORD:
                return _class(module, name)(**self._pairs(names, parts))
        return super()._make(node)

    def fill(self, made: Any, old: dict[str, Any]) -> None:
        """Give a blank object, which may be of a user's subclass, its format 1 attributes."""
        if not isinstance(made, Stateful):
            vars(made).update(old)
            return
        cls: Any = type(made)
        tag = next((components.TAGS[b].name for b in cls.__mro__ if b in components.TAGS), "")
        known = {*components.stored(cls), *getattr(cls, "_fields", ())}
        state: dict[str, Any] = dict.fromkeys(
            known & {"history", "earned", "scoreboard", "metrics"}
        )
        for attribute, value in old.items():
            if (name := RENAMED.get(attribute, attribute)) in known:
                state[name] = value
            elif attribute in known:
                state[attribute] = value
            elif attribute not in DROPPED.get(tag, ()):
                state.setdefault("added", {})[attribute] = value
        if tag == "log loss":
            self._losses.append(made)
        if tag == "offer":
            state = {"arms": old["arms"], "items": old["items"]}
        made.__setstate__(state | self._additions(tag, old))

    def _additions(self, tag: str, old: dict[str, Any]) -> dict[str, Any]:
        match tag:
            case "accumulator" | "log accumulator":
                self._windows = {"window_names": tuple(old["window_names"]), "timed": old["timed"]}
                self._windows["settings"] = verdicts.settings(old)
                self._windows["alert"] = verdicts.alert(old["detector"], self._windows["settings"])
                kept = {"histogram": verdicts.histogram(old), "promoted_after": 0}
                kept |= {"unserved": 0, "ever_unserved": 0}
                return kept | {"watermark": reading.tracker_watermark(old)}
            case "tracker state":
                while self._losses:
                    self._losses.pop().widened(old["core"].accumulator.last_seen.size)
                segments = {"segments": {}, "max_segments": 1000}
                return self._windows | {"approximate": False, "sidelined": []} | segments
            case "loss feed" | "log feed" | "allocator core" | "tangents":
                return {"segments": (), "unsegmented": 0}
            case "scorer" | "blender":
                screen = components.find("label screen")()
                return {"segments": (), "unsegmented": 0, "intervals": (), "screen": screen}
            case "gradient model":
                return {"level": 0.0}
            case "evidence":
                return {"portion": 1.0}
            case "loss detector":
                return verdicts.loss_detector(old)
            case "paired losses":
                verdicts.widen(old["detector"])
                return {}
            case "log loss":
                return {"served_misses": 0, "served_cost": 0, "misses": [0], "cost": [0]}
            case "served":
                rows = old["times"].size
                notes = dict.fromkeys(["corrections", "quantiles"], np.zeros((rows, 0)))
                by_row = "superseded", "segments", "numbers", "ages"
                notes["learnt"] = np.full(rows, np.inf)  # Their labels count as prompt.
                clock = dict.fromkeys(["made", "labels", "answered", "wait", "identified"], 0)
                clock["blank"] = 0
                return notes | clock | {name: np.zeros(rows) for name in by_row}
            case "soft bayes":
                return {"prior": np.ones_like(old["shares"][0]), "usual_delay": 0.0}
            case "pending":
                counts = old["counts"] | {"guessed": 0, "resampled": 0}
                return {"twins": set(), "last": -1, "counts": counts}
            case "members":
                return {"pair": (False, True), "failures": dict.fromkeys(old["failed"], "raised")}
            case "monitor regressor" | "monitor classifier":
                name, champion = (
                    (old["model"], None) if old["_named"] else ("champion", old["model"])
                )
                tenures = [components.find("report tenure")(name)]
                return {
                    "auto_promote": False,
                    "champion": champion,
                    "tenures": tenures,
                    "promotions": 0,
                    "failures": 0,
                }
            case "ring":
                return {"start": 0}
            case "window history":
                return {"since": 0, "exact": not old["timed"] and old["length"] <= LONGEST_EXACT}
            case "pair blend":
                return {"pairs": OrderedDict()}
            case "arm tracker":
                return {"roster": components.find("arm roster")()}
            case "feature frames":
                return policies.frames_additions(old)
            case "bilinear":
                return policies.bilinear_additions(old)
            case "arm weights":
                return {"scale": 1.0, "shift": 0.0}
            case "adaptive bandit" | "adaptive contextual bandit" | "exp3s":
                return policies.policy_additions(old)
            case "join":
                self.watermark = reading.join_watermark(old)
                return runs.join_additions(old)
            case "click join":
                return {"watermark": self.watermark}
        return {}


class _Migrator(pickle._Unpickler):  # The one in C cannot see an object's state before it does.
    """River's objects and users' own were pickled, with any of ours that they held."""

    dispatch: ClassVar[Any] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, data: bytes, migration: Migration) -> None:
        super().__init__(io.BytesIO(data))
        self.migration = migration

    def find_class(self, module: str, name: str) -> Any:
        with suppress(ValueError):
            return _class(module, name)
        return super().find_class(module, name)

    def load_build(self) -> None:
        if isinstance(self.stack[-2], Stateful):
            self.migration.fill(self.stack[-2], self.stack.pop())
        else:
            super().load_build()  # type: ignore[misc]

    dispatch[pickle.BUILD[0]] = load_build
