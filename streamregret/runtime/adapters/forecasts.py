"""Rounds in which a river estimator predicts a label."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import msgspec
import numpy as np

from streamregret.compiled import Matrix
from streamregret.estimators import controls
from streamregret.estimators._base.classes import BINARY
from streamregret.estimators._base.frames import NO_BOUNDS
from streamregret.estimators._intervals.intervals import ends
from streamregret.estimators._linear.encoding import as_numbers
from streamregret.estimators._scoring.driver import REPEATED, UNSERVED
from streamregret.estimators.blend import BlendClassifier, BlendRegressor
from streamregret.estimators.monitor import MonitorClassifier, MonitorRegressor
from streamregret.regret.comparators.optional import Comparisons
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    Played,
    Replicated,
    is_replicated,
    sample_weights,
    tracking,
    tunable,
)
from streamregret.runtime.batches import LOGGED, LOOSE, Column, Events
from streamregret.runtime.job import MODEL, Job, classifies
from streamregret.runtime.ordering.steps import Steps

FEWEST_FOR_COLUMNS = 4
"""Fewer steps than this are quicker row by row."""


class ForecastAdapter(LearnerAdapter, tag="forecast adapter"):
    """A ticket is the prediction's row in the learner, and its features if they are learnt from."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def adopt(self, fresh: Self) -> None:
        controls.configure(self.learner, **tunable(fresh.learner))
        controls.measure_like(self.learner, fresh.learner)

    def give_intervals(self, level: float) -> None:
        if controls.classifies(self.learner):
            raise ValueError("--interval is for forecasts of numbers, not of classes")
        levels, own = ends(level, "--interval"), controls.quantile_levels(self.learner)
        if own and (own[0], own[-1]) != levels:
            raise ValueError("the model has intervals at another level: leave out --interval")
        controls.give_quantiles(self.learner, own or levels)

    @property
    def outputs(self) -> tuple[str, ...]:
        return (
            (*self.OUTPUTS, "lower", "upper")
            if controls.has_intervals(self.learner)
            else self.OUTPUTS
        )

    def _room_for_bounds(self, steps: int) -> Matrix:
        return np.full((steps, 2), np.nan) if controls.has_intervals(self.learner) else NO_BOUNDS

    def _bounded(self, answer: Answer, row: int | None = None) -> Answer:
        """With any interval that was served into a row, or else for the round just played."""
        return answer + controls.interval(self.learner, row)

    def play(self, steps: Steps) -> Played:
        events = steps.events
        plain = LOOSE not in events.features and not is_replicated(steps)
        if len(events) >= FEWEST_FOR_COLUMNS and plain:
            labels, times = (
                np.full(len(events), np.nan) if c is None else c
                for c in (events.labels, events.times)
            )
            weights = None if events.weights is None else sample_weights(events)
            route = functools.partial(_route, steps) if any(steps.waiting) else None
            given = times, weights, events.segments
            bounds = self._room_for_bounds(len(events))
            predictions = controls.replay(
                self.learner, events.features, labels, *given, route, bounds
            )
            if predictions is not None:
                return Played(with_bounds(self._answers(predictions), bounds), {})
        return super().play(steps)

    def prepare(self, events: Events) -> dict[int, ValueError]:
        """Only a list can be no feature, as when it holds objects."""
        refusals: dict[int, ValueError] = {}
        for name, column in (
            events.features.items() if controls.learns_features(self.learner) else ()
        ):
            for row, cell in enumerate(column.tolist() if column.dtype == object else ()):
                if type(cell) in (list, dict) and name != LOGGED:
                    try:
                        as_numbers(cell if name == LOOSE else {name: cell})
                    except ValueError as error:
                        refusals.setdefault(row, error)
        return refusals

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        if y is not None:
            return self._bounded(_answer(self.learner.learn_predict_one(x, y, time=time, w=w)))
        prediction, row = controls.hold(self.learner, x, time)
        controls.settle(self.learner, row, x, None, time)
        return self._bounded(_answer(prediction), row)

    def serve(self, x: Features, time: float | None) -> tuple[Answer, Any]:
        prediction, row = controls.hold(self.learner, x, time)
        # As JSON, the features take a third of a dictionary's memory.
        ticket = (row, msgspec.json.encode(x)) if controls.learns_features(self.learner) else row
        return self._bounded(_answer(prediction), row), ticket

    def settle(self, ticket: Any, y: Any, time: float | None, w: float) -> None:
        row, features = ticket if controls.learns_features(self.learner) else (ticket, b"{}")
        controls.settle(self.learner, row, msgspec.json.decode(features), y, time, w)

    def _settle_replicated(self, ticket: Replicated, y: Any, time: float | None, w: float) -> None:
        controls.score_instead(self.learner, ticket.prediction)
        try:
            super()._settle_replicated(ticket, y, time, w)
        finally:
            controls.score_instead(self.learner, None)

    def reserve(self, features: int, rounds: int) -> None:
        if (
            not controls.learns_features(self.learner)
            and len(getattr(self.learner, "classes_", ())) <= 2
        ):
            controls.reserve(self.learner, features, rounds)

    @property
    def is_new(self) -> bool:
        return controls.is_new(self.learner)

    def start_from(self, level: float) -> None:
        controls.start_from(self.learner, level)

    @property
    def room(self) -> float:
        return float(controls.room(self.learner) - 1)

    def _answers(self, predictions: Column) -> Iterator[Answer]:
        if (classes := getattr(self.learner, "classes_", BINARY)) == BINARY:
            yield from zip(predictions[:, -1].tolist())
        else:
            yield from ((dict(zip(classes, p, strict=False)),) for p in predictions.tolist())


def with_bounds(answers: Iterable[Answer], bounds: Matrix) -> Iterable[Answer]:
    if not bounds.size:
        return answers
    return ((*answer, *pair) for answer, pair in zip(answers, bounds.tolist(), strict=True))


def _answer(prediction: Any) -> Answer:
    """A number, the probability of true, or the probability of each class."""
    if type(prediction) is dict and [*prediction] == BINARY:
        return (prediction[True] if 0 <= prediction[True] <= 1 else np.nan,)
    return (prediction,)


def _route(steps: Steps, free: list[int], take: Callable[[], int]) -> list[int]:
    rows = []
    for serving, entry in zip(steps.serving.tolist(), steps.waiting, strict=True):
        if entry is None:
            row = UNSERVED
        elif serving:
            row = entry.ticket = free.pop() if free else take()
        elif entry.ticket is None:
            row = REPEATED
        else:
            free.append(entry.ticket)
            row = REPEATED if entry.label is None else entry.ticket
        rows.append(row)
    return rows


def parameters(job: Job) -> dict[str, Any]:
    """The arguments of the job's estimator."""
    given: dict[str, Any] = {
        name: value for name, value in (("loss", job.loss), ("classes", job.classes)) if value
    }
    given = tracking(job) | given | {"max_pending": job.limits.pending + 1} | job.options
    if isinstance(given.get("comparisons"), dict):
        given["comparisons"] = Comparisons(**given["comparisons"])
    if job.auto_promote:
        if not (job.served or job.learner == MODEL):
            raise ValueError("--auto-promote needs a --model or a --served column to replace")
        given["auto_promote"] = True
    if job.served and job.learner not in ("blend", MODEL):
        raise ValueError(f"the {job.learner} learner serves its own predictions, not a column")
    return given


def blend(job: Job, rule: Callable[[], Any] | None = None) -> ForecastAdapter:
    """Blend the candidates' forecasts or, with `served`, measure one of them against the rest."""
    given = parameters(job) | ({"rule": rule()} if rule else {})
    if job.served:
        monitor = MonitorClassifier if classifies(job) else MonitorRegressor
        return ForecastAdapter(monitor(job.served, **given))
    return ForecastAdapter((BlendClassifier if classifies(job) else BlendRegressor)(**given))
