"""The schema: what each column is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from streamregret.runtime.decode.cells import listed
from streamregret.runtime.decode.faults import InputProblem
from streamregret.state import record

CANDIDATE, FEATURE, SERVED = "candidates", "features", "served"
USED = frozenset({CANDIDATE, FEATURE, SERVED})
ROLES = ("label", "time", "issued", "id", "key", "segment", "weight", "pivot names", "pivot values")
EMPTY, IGNORED = "empty so far", "ignored"
ID_NAME = "left out, an id or index"
TIME_NAME = "left out, a time or counter"
COUNTER = "left out, a row number or id"
BOUND = "left out, the bounds of intervals"
ENVELOPE = "left out, about the change and not the row"
LABEL_FIELD = "left out, only beside labels"
NOT_PIVOTED = "left out, not in the pivot"
NOT_PROBABILITIES = "left out, not probabilities from 0 to 1"
NOT_NEEDED = "not needed"
FROM_ZERO = "position, from 0"
TEXT = "left out, not numbers"


@record("yardstick")
class Yardstick(NamedTuple):
    """What a forecast looks like: the range of labels and forecasts, and a typical error."""

    low: float = math.nan
    high: float = math.nan
    error: float = math.nan


@record("schema")
@dataclass
class Schema:
    kinds: dict[str, str] = field(default_factory=dict)
    """By column, its role, what the learner takes it as, or why it is left out."""
    found: dict[str, str] = field(default_factory=dict)
    """By role, a column that neither the job nor the usual names gave."""
    voters: dict[str, None] = field(default_factory=dict)
    """The columns that hold the names of classes."""
    classes: tuple[str, ...] = ()
    by_class: bool = False
    """Whether each candidate has a column for each class."""
    time_format: str | None = None
    apart: bool = False
    """Whether predictions have come without their labels."""
    yardstick: Yardstick = field(default_factory=Yardstick)
    problems: dict[str, InputProblem] = field(default_factory=dict)
    """By column."""
    types: dict[str, str] = field(default_factory=dict)
    """For a user's model, what each column of a CSV file holds."""
    of_log: dict[str, str] = field(default_factory=dict)
    """In a log of decisions, what is made of each column that the learner gets."""
    is_cost: bool = False
    is_dsjson: bool = False

    def reads_like(self, earlier: "Schema") -> bool:
        """Whether the events that were read under an earlier schema would come out the same."""
        fixed = "found", "classes", "by_class", "time_format", "is_dsjson"
        if any(self.types.get(name) != kind for name, kind in earlier.types.items()):
            return False
        if any(self.of_log.get(name, kind) != kind for name, kind in earlier.of_log.items()):
            return False
        return all(getattr(self, name) == getattr(earlier, name) for name in fixed) and all(
            (kind in USED, name in earlier.voters)
            == (self.kinds.get(name, kind) in USED, name in self.voters)
            for name, kind in earlier.kinds.items()
            if kind != EMPTY
        )

    def named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def summary(self, notes: tuple[str, ...], segments: list[str]) -> "Summary":
        """The column of the `segments` may be something else as well."""
        logged = "item", "propensity", "position", FROM_ZERO
        first = "cost", *ROLES, *logged, SERVED, CANDIDATE, FEATURE
        taken: dict[str, list[str]] = {kind: [] for kind in first}
        for name, kind in self.kinds.items():
            kind = self.of_log.get(name, kind) if kind in USED else kind
            taken.setdefault("cost" if self.is_cost and kind == "label" else kind, []).append(name)
        taken |= {"segment": segments, "classes": list(self.classes), EMPTY: []}
        return Summary({kind: tuple(names) for kind, names in taken.items() if names}, notes)


@dataclass(frozen=True)
class Summary:
    """A schema as a run prints it."""

    taken: Mapping[str, tuple[str, ...]]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{kind}: {listed(names)}" for kind, names in self.taken.items()]
        return "\n".join([*lines, *self.notes])
