"""Rounds that a ranker elsewhere has served, read from its log."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from streamregret.offpolicy.impression import Shown, shown
from streamregret.offpolicy.log_columns import batch
from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.runtime.adapters.base import Features, LearnerAdapter, tracking
from streamregret.runtime.batches import Column, Events, Rows, present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.roles import fold
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job

ALIASES = {"propensity_score": "propensity", "pscore": "propensity", "item_id": "item"}
NO_CHALLENGER = (
    "no challenger: give choice.NAME, the item that it would have shown, or probability.NAME, "
    "its probability of the item that was shown"
)
NO_REWARD = "the impression has no reward, and no id by which a click could find it"
NO_DEFAULT = (
    "impressions wait for their clicks, but those never clicked would be left out: "
    "give --wait, such as 10m, and --default-label 0"
)
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Shown).decode


class Logs(LearnerAdapter):
    """Measures the challengers in a log of impressions, with the label as the reward."""

    takes_text = True
    verbatim = ("item", "item_id", "choice")
    outputs = ()
    recalls = False

    def __init__(self, job: Job) -> None:
        self.tracker = OffPolicyTracker(**tracking(job) | job.options)
        self.has_default = job.join.default is not None
        self.waiting: dict[str, bytes] = {}
        """Each impression's `Shown`, encoded, which takes a quarter of the memory."""

    def serve(self, x: Features, id: str, time: float | None) -> tuple[Any, ...]:
        record = _read(x)
        if not id:
            raise ValueError(NO_REWARD)
        if not self.has_default:
            raise JobError(NO_DEFAULT)
        self.waiting[id] = _encode(record)
        return ()

    def settle(self, x: Features, y: Any, id: str, time: float | None) -> None:
        self.tracker.record([y], [_decode(self.waiting.pop(id))], None, time)

    def forget(self, id: str) -> None:
        self.waiting.pop(id, None)

    def play(self, x: Features, y: Any, time: float | None) -> tuple[Any, ...]:
        self.tracker.record([y], [_read(x)], None, time)
        return ()

    def play_many(self, events: Events) -> Rows | None:
        if (log := _columns(events)) is None:
            return None
        self.tracker.update_many(events.labels, **log, time=events.times)
        return {}

    def takes_steps(self, events: Events) -> bool:
        shows = events[events.featured()]
        if not (self.has_default and shows.ids is not None and present(shows.ids).all()):
            return False
        try:
            log = _columns(shows)
            return log is not None and bool(batch(np.zeros(len(shows)), **log))
        except ValueError:
            return False

    def play_steps(self, steps: Events, serving: Column) -> Rows | None:
        starts, ends = steps[serving].compact() if serving.any() else None, steps[~serving]
        new = {} if starts is None else self._hold(starts)
        if new is None:
            return None
        ids = ends.values(ends.ids)
        if not self._score([_decode(new.get(id) or self.waiting[id]) for id in ids], ends):
            return None
        self.waiting |= new
        for id in ids:
            del self.waiting[id]
        return {}

    def _hold(self, starts: Events) -> dict[str, bytes] | None:
        """What `serve` would keep, if each impression is plain and waits under an id of its own."""
        if (log := _columns(starts)) is None:
            return None
        _, propensities, names, chances = batch(np.zeros(len(starts)), **log)
        rows = zip(starts.values(starts.ids), propensities.tolist(), chances.tolist(), strict=True)
        new = {
            id: _encode((propensity, dict(zip(names, row, strict=False)), math.nan, {}))
            for id, propensity, row in rows
        }
        distinct = len(new) == len(starts) and self.waiting.keys().isdisjoint(new)
        return new if distinct and None not in new else None

    def _score(self, records: list[Shown], ends: Events) -> bool:
        """Record the rounds at once, unless their challengers differ or have a reward model."""
        if not records:
            return True
        propensities, chances, _, modelled = zip(*records, strict=True)
        if any(modelled) or len({*map(tuple, chances)}) > 1:
            return False
        table = {name: np.array([each[name] for each in chances]) for name in chances[0]}
        if np.isnan([*table.values()]).any():
            return False
        self.tracker.update_many(ends.labels, propensities, table, time=ends.times)
        return True

    @property
    def subject(self) -> OffPolicyTracker:
        return self.tracker


@functools.lru_cache(4096)
def _role(name: str) -> tuple[str, str]:
    """A dotted field's group and its name there, or "" and a plain field's usual name."""
    head, _, rest = name.partition(".")
    return (fold(head), rest) if rest else ("", ALIASES.get(fold(head), fold(head)))


def _sort(x: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """The plain fields, the choices, the probabilities and the expected rewards."""
    groups: dict[str, dict[str, Any]] = {"": {}, "choice": {}, "probability": {}, "expected": {}}
    for name, value in x.items():
        group, short = _role(name)
        if group in groups:
            groups[group][short] = value
    return tuple(groups.values())


def _columns(events: Events) -> dict[str, Any] | None:
    """The arguments of `update_many`, or None for rankings, reward models and gaps."""
    fields, chosen, probabilities, expected = _sort(events.features)
    choices = {name: cells.texts(column) for name, column in chosen.items()}  # A ranking is a gap.
    given = [*probabilities.values(), *choices.values()]
    items = cells.texts(fields["item"]) if "item" in fields else None
    needed = [*given, items] if choices and items is not None else given
    if expected or not given or not all(present(column).all() for column in needed):
        return None
    return {
        "propensities": fields.get("propensity"),
        "probabilities": probabilities,
        "items": items,
        "choices": choices or None,
    }


def _read(x: Features) -> Shown:
    fields, choices, probabilities, expected = _sort(x)
    for name, choice in choices.items():
        choices[name] = [*map(cells.text, choice)] if type(choice) is list else cells.text(choice)
    item, position = cells.text(fields.get("item")), fields.get("position")
    record = shown(fields.get("propensity"), probabilities, item, choices, position, expected)
    if not record.probabilities:
        raise ValueError(NO_CHALLENGER)
    return record
