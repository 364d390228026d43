"""The seam between the runtime and a learner: what one kind of round does with an event."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from streamregret.regret.report import Report, Standing
from streamregret.regret.verdict.alert import Alert
from streamregret.runtime.batches import Column, Events
from streamregret.runtime.job import Job
from streamregret.runtime.status import Reporting
from streamregret.state import Stateful

Features = dict[str, Any]
Answers = Mapping[str, Iterable[Any]]
"""For each of the `outputs`, a value for each event. Read only if the job has an output."""


def tracking(job: Job) -> dict[str, Any]:
    """The job's settings that every tracker and learner takes."""
    windows = tuple(int(w) if str(w).isdigit() else w for w in job.windows)
    alert = {"alert": Alert(**job.alert)} if job.alert else {}
    return {"windows": windows, "switches": job.switches, **alert}


class LearnerAdapter(Stateful, ABC):
    """One stream's learner, as the runtime drives it. A subclass is made from the job alone.

    Each served id is later either settled or forgotten. A `ValueError`, raised before anything
    has changed, rejects the event; from the constructor it refuses the job.
    """

    takes_text: ClassVar[bool] = False
    """Whether text and list fields are features too, or only numbers."""
    verbatim: ClassVar[tuple[str, ...]] = ()
    """Fields, with any nested in them, that name things and so are never read as numbers."""
    outputs: ClassVar[tuple[str, ...]] = ("prediction",)
    """The names of what `serve` returns."""

    @abstractmethod
    def __init__(self, job: Job) -> None: ...

    @property
    def recalls(self) -> bool:
        """Whether `settle` needs the round's features. If not, it gets none."""
        return True

    @property
    def room(self) -> float:
        """How many rounds the learner can keep waiting."""
        return math.inf

    def reserve(self, features: int) -> None:
        """Make room for a first event with so many features."""

    @abstractmethod
    def serve(self, x: Features, id: str, time: float | None) -> tuple[Any, ...]:
        """Answer an event whose label is yet to come."""

    @abstractmethod
    def settle(self, x: Features, y: Any, id: str, time: float | None) -> None:
        """Score and learn from the round served under `id`."""

    @abstractmethod
    def forget(self, id: str) -> None:
        """Drop a round that will get no label."""

    @property
    @abstractmethod
    def subject(self) -> Reporting:
        """The learner, tracker or policy."""

    def report(self, detail: bool = True) -> Report:
        return self.subject.report(detail)

    def standing(self) -> Standing:
        return self.subject.standing()

    def play(self, x: Features, y: Any, time: float | None) -> tuple[Any, ...]:
        """Serve and settle an event that has its label."""
        answer = self.serve(x, "", time)
        try:
            self.settle(x, y, "", time)
        except ValueError:
            self.forget("")
            raise
        return answer

    def play_many(self, events: Events) -> Answers | None:
        """Do what `play` would for each event, faster, or return None having done nothing."""
        return None

    def takes_steps(self, events: Events) -> bool:
        """Whether `play_steps` is worth trying, and `serve` is sure to refuse none of these."""
        return False

    def play_steps(self, steps: Events, serving: Column) -> Answers | None:
        """As `play_many`, for rows that may also be only served, or only end a round.

        It answers those that are `serving`. The ends of rounds come with no features.
        """
        return None
