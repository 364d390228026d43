"""The seam between a run and a learner."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from operator import call
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from streamregret.bandit.catalogue import Catalogue
from streamregret.regret.delegating import Delegating
from streamregret.regret.report import Report
from streamregret.regret.verdict.alert import Alert
from streamregret.runtime.batches import LOGGED, PARSED, Column, Events
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import TUNABLE_OPTIONS, Job
from streamregret.runtime.ordering.steps import Steps
from streamregret.state import Stateful, record

Features = dict[str, Any]
Answer = tuple[Any, ...]
"""A value for each of the adapter's `outputs`."""


class Played(NamedTuple):
    answers: Iterable[Answer]
    """One for each step. It is read only if the job has an output, and only for those served."""
    refusals: dict[int, ValueError]
    """By step."""


@record("replicated prediction")
class Replicated(NamedTuple):
    """The ticket of a round that a replica served, from a snapshot. That is what is scored."""

    own: Any
    prediction: Any


def is_replicated(steps: Steps) -> bool:
    tickets = (entry.ticket for entry in filter(None, steps.waiting))
    return LOGGED in steps.events.features or Replicated in map(type, tickets)


def tracking(job: Job) -> dict[str, Any]:
    """The job's settings that every tracker and learner takes."""
    windows = tuple(int(w) if str(w).isdigit() else w for w in job.windows)
    alert = Alert(**job.alert) if job.alert else None
    return {"windows": windows, "switches": job.switches, "alert": alert}


def tunable(learner: Any) -> dict[str, Any]:
    """Those of a learner's settings that may change under a checkpoint."""
    return {name: getattr(learner, name) for name in TUNABLE_OPTIONS & vars(learner).keys()}


def sample_weights(events: Events) -> Column:
    given = events.weights
    return np.ones(len(events)) if given is None else np.where(np.isnan(given), 1.0, given)


def parse_rows(events: Events, parse: Callable[[Features], Any]) -> dict[int, ValueError]:
    """For `prepare`: make each event's one feature what `parse` gives, or the error it raises."""
    parsed, refusals = np.empty(len(events), object), {}
    for row, x in enumerate(events.rows()):
        try:
            parsed[row] = parse(x) if x else None
        except ValueError as error:
            parsed[row] = refusals[row] = error
    events.features = {PARSED: parsed}
    return refusals


class LearnerAdapter(Delegating, Stateful, ABC):
    """One stream's learner, as a run drives it: through `play` alone.

    By default that goes row by row, through `answer`, `serve` and `settle`. A `ValueError` from
    one of those, raised before anything has changed, rejects that record. The adapter keeps no
    account of waiting predictions: `serve` returns a ticket, which the join holds for `settle`.
    """

    OUTPUTS: ClassVar[tuple[str, ...]] = ("prediction",)
    _stored = "learner"
    _transient = "catalogue"
    learner: Any
    """The estimator, tracker or policy."""
    catalogue: Catalogue | None = None
    """For `prepare`, the items that the task's log has registered so far."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.OUTPUTS

    def play(self, steps: Steps) -> Played:
        """Take a stream's steps in order. An override may take them as columns, to the same end."""
        events, answers, refusals = steps.events, list[Answer](), {}
        labels, times = events.values(events.labels), events.values(events.times)
        rows = (events[steps.serving] if any(steps.waiting) else events).rows()
        weights = sample_weights(events).tolist()
        each = zip(labels, times, weights, steps.serving.tolist(), steps.waiting, strict=True)
        segments = events.values(events.segments)
        for step, (y, time, w, serving, entry) in enumerate(each):
            answer: Answer = ()
            within: Any = call if segments[step] is None else partial(self._within, segments[step])
            try:
                if entry is None:
                    answer = within(self.answer, next(rows), y, time, w)
                elif serving:
                    logged = (x := next(rows)).pop(LOGGED, None)
                    answer, ticket = within(self.serve, x, time)
                    entry.ticket = ticket if logged is None else Replicated(ticket, logged)
                elif entry.ticket is not None:
                    ticket, entry.ticket = entry.ticket, None
                    settle = self._settle_replicated if type(ticket) is Replicated else self.settle
                    within(settle, ticket, y, time, w)
            except JobError:
                raise
            except ValueError as error:
                refusals[step] = error
            answers.append(answer)
        return Played(answers, refusals)

    def _settle_replicated(self, ticket: Replicated, y: Any, time: float | None, w: float) -> None:
        """Score what a replica served, and learn from the label."""
        self.settle(ticket.own, y, time, w)

    @abstractmethod
    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        """Serve an event that does not wait, and learn from it unless `y` is None."""

    @abstractmethod
    def serve(self, x: Features, time: float | None) -> tuple[Answer, Any]:
        """Serve an event whose label is yet to come, and give a ticket that can be stored."""

    @abstractmethod
    def settle(self, ticket: Any, y: Any, time: float | None, w: float) -> None:
        """Score a prediction and learn from its label, or if `y` is None, drop it."""

    def prepare(self, events: Events) -> dict[int, ValueError]:
        """Check events for any stream, and perhaps replace their features with what was parsed.

        Returns, by row, why `serve` would refuse them, so that they take no place in the join.
        """
        return {}

    @abstractmethod
    def adopt(self, fresh: Self) -> None:
        """Take the settings of an adapter that was built for the job as it is now."""

    def give_intervals(self, level: float) -> None:
        """Add an interval at this level to each answer."""
        raise ValueError("--interval is for forecasts of numbers, not for logs or policies")

    def reserve(self, features: int, rounds: int) -> None:
        """Make room for a first event with so many features, and for so many rounds."""

    @property
    def is_new(self) -> bool:
        """Whether it is a regressor that `start_from` can still help."""
        return False

    def start_from(self, level: float) -> None:
        """Predict `level`, in place of 0, until the first label."""

    @property
    def room(self) -> float:
        """How many predictions the learner can keep waiting."""
        return math.inf

    @property
    def model(self) -> Any:
        """What a user would go on predicting with."""
        return self.learner

    def report(self, detail: bool = True) -> Report:
        report: Report = self.learner.report(detail)
        return report

    @property
    def _tracked(self) -> Any:
        return self.learner
