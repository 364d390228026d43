"""Rounds in which a user's own model predicts a label, beside its challengers."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from streamregret.estimators._base.learner import Learner
from streamregret.estimators.baselines import baselines
from streamregret.estimators.model_batches import play_rounds
from streamregret.estimators.monitor import MonitorClassifier, MonitorRegressor
from streamregret.runtime.adapters.base import (
    Answer,
    Features,
    LearnerAdapter,
    Played,
    sample_weights,
)
from streamregret.runtime.adapters.forecasts import ForecastAdapter, parameters
from streamregret.runtime.batches import PARSED, Events
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, classifies
from streamregret.runtime.models.naming import describe
from streamregret.runtime.models.recipes import Recipe
from streamregret.runtime.ordering.steps import Steps

FEWEST_FOR_BATCH = 24
"""Fewer rounds than this are quicker one by one."""
_TRUTH = frozenset([False, True])


class ModelAdapter(ForecastAdapter, tag="model adapter"):
    """A ticket is the prediction's row in the learner, and its features as they came."""

    _stored = "head listed made binary"
    _transient = "job"

    def __init__(self, job: Job) -> None:
        self.job = job
        self.head = job.model and job.model.fingerprint
        """That of the job's model, which a promotion may have made a challenger."""
        self.listed = {name: recipe.fingerprint for name, recipe in _challengers(job).items()}
        self.binary = bool(job.model and job.model.binary and not job.classes)
        model = job.model.make() if job.model else job.served
        self.made: list[tuple[str, Any]] = [(self.head, model)]
        """Each model that came from the job, after its fingerprint."""
        if _is_whole(job):
            self.learner = model
            self.learner.configure(**_overrides(job))
            return
        others = {name: self._make(recipe) for name, recipe in _challengers(job).items()}
        monitor = MonitorClassifier if classifies(job) else MonitorRegressor
        self.learner = monitor(model, others, **parameters(job))

    def _make(self, recipe: Recipe) -> Any:
        self.made.append((recipe.fingerprint, model := recipe.make()))
        return model

    @property
    def model(self) -> Any:
        whole = self.learner is self.made[0][1]
        return self.learner if whole else self.learner.model

    def play(self, steps: Steps) -> Played:
        events = steps.events
        if (
            len(events) >= FEWEST_FOR_BATCH
            and not any(steps.waiting)
            and self.model is not self.learner
        ):
            ys = events.values(events.labels)
            ys = [*map(self._label, ys)] if self.learner._classifies else ys
            times = np.full(len(events), np.nan) if events.times is None else events.times
            xs = events.features[PARSED].tolist()
            if run := play_rounds(self.learner, xs, ys, times, sample_weights(events)):
                errors = run.unpredicted | run.unlearnt
                return Played(
                    map(_answer, run.forecasts), {n: _refusal(e) for n, e in errors.items()}
                )
        return LearnerAdapter.play(self, steps)

    def prepare(self, events: Events) -> dict[int, ValueError]:
        return {}

    def answer(self, x: Features, y: Any, time: float | None, w: float) -> Answer:
        try:
            if y is None:
                return super().answer(x[PARSED], y, time, w)
            return _answer(
                self.learner.learn_predict_one(x[PARSED], self._label(y), time=time, w=w)
            )
        except Exception as error:
            raise _refusal(error) from error

    def serve(self, x: Features, time: float | None) -> tuple[Answer, Any]:
        try:
            prediction, row = self.learner.hold(x[PARSED], time)
        except Exception as error:
            raise _refusal(error) from error
        return _answer(prediction), (row, x[PARSED])

    def settle(self, ticket: Any, y: Any, time: float | None, w: float) -> None:
        try:
            self.learner.settle(*ticket, y if y is None else self._label(y), time, w)
        except Exception as error:
            raise _refusal(error) from error

    def _label(self, y: Any) -> Any:
        """A class that has passed through a column of floats is whole again."""
        if type(y) is float and self.learner._classifies and y.is_integer():
            return bool(y) if self.binary and y in _TRUTH else int(y)
        return y

    def reserve(self, features: int, rounds: int) -> None:
        pass

    def adopt(self, fresh: Self) -> None:
        """Follow an edit of the job's models. One that is still named keeps what it has learnt."""
        job, whole = fresh.job, self.model is self.learner
        if (self.head, self.listed) != (fresh.head, fresh.listed):
            if whole or _is_whole(job):
                raise JobError(
                    "a model that is itself one of streamregret's learners cannot be changed under "
                    "a checkpoint: give its parts as --model and --challenger, or a new checkpoint"
                )
            self._change_models(job, fresh.listed)
            self.head, self.listed, self.binary = fresh.head, fresh.listed, fresh.binary
        super().adopt(fresh)

    def _change_models(self, job: Job, listed: dict[Hashable, str]) -> None:
        monitor, recipes = self.learner, _challengers(job)
        keep = {*listed}
        if job.model and job.model.fingerprint != self.head:
            former = self._names().get(monitor.served)
            label = next((name for name in listed if listed[name] == former), "previous")
            if label == "previous" and label in monitor.challengers:
                self._drop(label, unless=job.model.fingerprint)
            before = set(monitor.challengers)
            self._serve(job.model, listed, label)
            keep |= monitor.challengers.keys() - before
        elif self._names().get(monitor.served) not in (self.head, *listed.values()):
            self._serve(job.model, listed, "previous")  # A promoted challenger has left the job.
        head = job.model and job.model.fingerprint
        spare = {
            fingerprint: monitor.retire(name)
            for name, fingerprint in self._names().items()
            if name != monitor.served and self._is_stale(name, fingerprint, listed, keep, head)
        }
        for name in (name for name in listed if name not in self._names()):
            if listed[name] in spare:  # It has only been renamed.
                monitor.add(name, spare.pop(listed[name]))
            elif listed[name] != self._names()[monitor.served] or listed[name] == head:
                monitor.add(name, self._make(recipes[name]))
        models = [monitor.model, *monitor.challengers.values()]
        self.made = [pair for pair in self.made if any(pair[1] is model for model in models)]

    def _is_stale(
        self, name: Hashable, fingerprint: str, listed: dict[Any, str], keep: set[Any], head: str
    ) -> bool:
        if name in listed:
            return listed[name] != fingerprint
        return fingerprint in listed.values() or (name not in keep and fingerprint != head)

    def _drop(self, name: Hashable, unless: str) -> None:
        if self._names()[name] != unless:
            self.learner.retire(name)

    def _serve(self, recipe: Recipe | None, listed: dict[Hashable, str], previous: Any) -> None:
        """Promote the model that came from this recipe, or else a new one."""
        names, wanted = self._names(), recipe and recipe.fingerprint
        name = next((name for name in names if names[name] == wanted), None)
        if name is None and recipe:
            choices = (f"{recipe.name} {n}" if n > 1 else recipe.name for n in range(1, 1 << 30))
            name = next(each for each in choices if each not in names and each not in listed)
            self.learner.add(name, self._make(recipe))
        self.learner.promote(name, previous)

    def _names(self) -> dict[Hashable, Any]:
        """The fingerprint of each model, by the name that the monitor has for it now."""
        monitor, known = self.learner, {id(model): mark for mark, model in self.made}
        models = {monitor.served: monitor.model, **monitor.challengers}
        return {name: known.get(id(model)) for name, model in models.items()}


def _is_whole(job: Job) -> bool:
    """Whether the model measures its own regret, and so needs no monitor around it."""
    return bool(job.model and isinstance(job.model.sample, Learner) and not job.challengers)


def _challengers(job: Job) -> dict[Hashable, Recipe]:
    if job.challengers or _is_whole(job):
        return dict(job.challengers.items())
    return {name: Recipe(model) for name, model in baselines(classifies(job)).items()}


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


def _refusal(error: Exception) -> ValueError:
    hint = "; a field with a role, such as the time, needs --use" * isinstance(error, KeyError)
    return ValueError(f"the model raised {describe(error)}{hint}")
