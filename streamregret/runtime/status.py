"""What a run shows to other threads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from streamregret.regret.report import Report, Standing
from streamregret.regret.totals.summary import RegretSummary
from streamregret.runtime.batches import Partition, Reject
from streamregret.runtime.decode.faults import InputProblem
from streamregret.runtime.decode.schema import Summary


class Reporting(Protocol):
    def report(self, detail: bool = True) -> Report: ...
    def standing(self) -> Standing: ...


@dataclass(frozen=True)
class Status:
    """A snapshot of a run. Only `streams` are live, and their reports are safe to ask for."""

    streams: Mapping[str, Reporting] = field(default_factory=dict)
    departed: tuple[RegretSummary, ...] = ()
    """Of the streams that were dropped for being idle. They still count in the total."""
    read: int = 0
    """Records, the rejected included."""
    rejected: Mapping[str, int] = field(default_factory=dict)
    """By reason."""
    first_rejects: tuple[Reject, ...] = ()
    outcomes: Mapping[str, int] = field(default_factory=dict)
    """Of good events: joined, defaulted, expired, evicted, late, orphaned, duplicate, and so on."""
    pending: int = 0
    """Predictions and early labels that wait in the join."""
    schema: Summary | None = None
    """Which columns were taken as what, once that is known."""
    input_problems: tuple[InputProblem, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those of the job that are not at their defaults, such as `target`, `loss` and `served`."""
    sources: tuple[str, ...] = ()
    """The names of the files or topics that were read."""
    delay: Mapping[str, int | str] = field(default_factory=dict)
    """What a replay assumed: a delay in `rounds` or as a `span`, or the column of `issued`."""
    tasks: Mapping[int, "Status"] = field(default_factory=dict)
    """In a group, all of the above for each task, since it moves with its partition."""
    progress: float | None = None
    lag: Mapping[Partition, int] = field(default_factory=dict)
    checkpoint_age: float | None = None
    """Seconds since everything read was last in a checkpoint; None without a store."""
    checkpoint_seconds: float | None = None
    """How long the last one took."""
    problem: str | None = None
    """Why the run is unhealthy, if it is."""

    @property
    def events(self) -> dict[str, Any]:
        events: dict[str, Any] = {"read": self.read, "rejected": sum(self.rejected.values())}
        if self.outcomes:
            events["outcomes"] = dict(sorted(self.outcomes.items()))
        return events

    @property
    def unchanged_for(self) -> float:
        """The seconds for which no stream is known to have had a round."""
        return 0.0

    @property
    def has_total(self) -> bool:
        """Whether the total is more than one stream's own report."""
        return len(self.streams) > 1 or bool(self.departed)

    def total(self) -> Reporting:
        """All the streams as one, as they are now. In a group, those of this worker."""
        if self.streams and not self.has_total:
            return next(iter(self.streams.values()))
        return RegretSummary([*self.departed, *map(self.streams.get, sorted(self.streams))])

    def to_dict(self) -> dict[str, Any]:
        reports = {name: self.streams[name].report().to_dict() for name in sorted(self.streams)}
        extra = {"problems": [problem._asdict() for problem in self.input_problems]}
        extra = extra if self.input_problems else {}
        assumed = {"delay": self.delay} if any(self.delay.values()) else {}
        total = self.total().report().to_dict()
        return {"events": self.events, **extra, **assumed, "streams": reports, "total": total}

    @property
    def assumption(self) -> str:
        """When labels were taken to be known, unless they came as events of their own."""
        match self.delay:
            case {"issued": column}:
                return f"Each label was learnt once its time had come, going by {column!r}."
            case {"span": span}:
                return f"Each label was learnt {span} after its prediction."
            case {"rounds": int(rounds)} if rounds > 1:
                return f"Each label was learnt {rounds:,} rounds after its prediction."
            case {"rounds": _}:
                return "Each label was learnt at once; if yours come later, see --delay."
        return ""
