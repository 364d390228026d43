"""Rounds in which a user's own model predicts a label, beside its challengers."""

import json
from typing import Any, Self

import numpy as np

from streamregret.estimators import controls
from streamregret.estimators.model_batches import play_rounds
from streamregret.estimators.monitor import MonitorClassifier, MonitorRegressor
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    Played,
    sample_weights,
)
from streamregret.runtime.adapters.forecasts import ForecastAdapter, parameters, with_bounds
from streamregret.runtime.batches import PARSED, Events
from streamregret.runtime.errors import JobError, Refusal
from streamregret.runtime.job import Job, classifies
from streamregret.runtime.models.lineup import Lineup, challengers, measures_itself
from streamregret.runtime.models.naming import describe
from streamregret.runtime.ordering.steps import Steps

FEWEST_FOR_BATCH = 24
"""Fewer rounds than this are quicker one by one."""
_TRUTH = frozenset([False, True])


class ModelAdapter(ForecastAdapter, tag="model adapter"):
    """A ticket is the prediction's row in the learner, and its features as they came."""

    _stored = "lineup binary monitored"
    _transient = "job"

    def __init__(self, job: Job) -> None:
        self.job, self.lineup, self.monitored = job, Lineup(job), not measures_itself(job)
        self.binary = bool(job.model and job.model.binary and not job.classes)
        self.learner = model = self.lineup.make(job.model) if job.model else job.served
        if self.monitored:
            others = {name: self.lineup.make(each) for name, each in challengers(job).items()}
            monitor = MonitorClassifier if classifies(job) else MonitorRegressor
            self.learner = monitor(model, others, **parameters(job))
        else:
            controls.configure(self.learner, **_overrides(job))

    @property
    def model(self) -> Any:
        return self.learner.model if self.monitored else self.learner

    def play(self, steps: Steps) -> Played:
        events = steps.events
        if len(events) >= FEWEST_FOR_BATCH and not any(steps.waiting) and self.monitored:
            ys = events.values(events.labels)
            ys = [*map(self._label, ys)] if controls.classifies(self.learner) else ys
            times = np.full(len(events), np.nan) if events.times is None else events.times
            xs = events.features[PARSED].tolist()
            given = times, sample_weights(events), events.segments
            bounds = self._room_for_bounds(len(events))
            if run := play_rounds(self.learner, xs, ys, *given, bounds):
                errors = run.unpredicted | run.unlearnt
                return Played(
                    with_bounds(map(_answer, run.forecasts), bounds),
                    {n: _refusal(e, xs[n], ys[n]) for n, e in errors.items()},
                )
        return LearnerAdapter.play(self, steps)

    def prepare(self, events: Events) -> dict[int, ValueError]:
        return {}

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        if y is None:
            answer, ticket = self.serve(x, time)
            self.settle(ticket, None, time, w)
            return answer
        try:
            prediction = self.learner.learn_predict_one(x[PARSED], self._label(y), time=time, w=w)
        except Exception as error:
            raise _refusal(error, x[PARSED], y) from error
        return self._bounded(_answer(prediction))

    def serve(self, x: Features, time: float | None) -> tuple[Answer, Any]:
        try:
            prediction, row = controls.hold(self.learner, x[PARSED], time)
        except Exception as error:
            raise _refusal(error, x[PARSED], None) from error
        return self._bounded(_answer(prediction), row), (row, x[PARSED])

    def settle(self, ticket: Any, y: Any, time: float | None, w: float) -> None:
        try:
            row, x = ticket
            controls.settle(self.learner, row, x, y if y is None else self._label(y), time, w)
        except Exception as error:
            raise _refusal(error, ticket[1], y) from error

    def _label(self, y: Any) -> Any:
        """A class that has passed through a column of floats is whole again."""
        if type(y) is float and controls.classifies(self.learner) and y.is_integer():
            return bool(y) if self.binary and y in _TRUTH else int(y)
        return y

    def adopt(self, fresh: Self) -> None:
        if self.lineup.differs(fresh.lineup):
            if not (self.monitored and fresh.monitored):
                raise JobError(
                    "a model that is itself one of streamregret's learners cannot be changed under "
                    "a checkpoint: give its parts as --model and --challenger, or a new checkpoint"
                )
            self.lineup.follow(fresh.job, self.learner)
            self.binary = fresh.binary
        super().adopt(fresh)


def _overrides(job: Job) -> dict[str, Any]:
    """A learner's own settings stand, where the job has only the defaults."""
    given, usual = parameters(job), parameters(Job(source=""))
    tunable = given.keys() & {"windows", "switches", "alert", "auto_promote"}
    changed = {name: given[name] for name in tunable if given[name] != usual.get(name)}
    return changed | {"max_pending": given["max_pending"]}


def _answer(prediction: Any) -> Answer:
    """A number, the probability of true, or the probability of each class."""
    if type(prediction) is not dict:
        return (prediction.item() if hasattr(prediction, "item") else prediction,)
    if prediction.keys() <= _TRUTH:
        return (float(prediction.get(True, 0.0)) if prediction else None,)
    return ({str(label): float(p) for label, p in prediction.items()},)


def _refusal(error: Exception, x: Any, y: Any) -> Refusal:
    hint = "; a field with a role, such as the time, needs --use" * isinstance(error, KeyError)
    record = json.dumps({"x": x, "y": y}, skipkeys=True, default=str)
    return Refusal(f"the model raised {describe(error)}{hint}", record)
