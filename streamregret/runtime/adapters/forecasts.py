"""Rounds in which a river estimator predicts a label."""

from typing import Any

from streamregret.estimators._base.classes import BINARY
from streamregret.estimators.blend import BlendClassifier, BlendRegressor
from streamregret.estimators.monitor import MonitorClassifier, MonitorRegressor
from streamregret.regret.comparators.optional import Comparisons
from streamregret.runtime.adapters.base import Answers, Features, LearnerAdapter, tracking
from streamregret.runtime.batches import Column, Events
from streamregret.runtime.job import Job


class Forecasts(LearnerAdapter):
    """Blends the candidates' forecasts or, with `served`, measures one of them against the rest.

    A subclass runs another estimator by overriding `build`.
    """

    def __init__(self, job: Job) -> None:
        self.classifies = bool(job.classes) or job.loss in ("log", "brier")
        settings: dict[str, Any] = {
            **tracking(job),
            "max_pending": job.limits.pending + 1,  # The join decides what is forgotten.
        }
        if job.loss:
            settings["loss"] = job.loss
        if job.classes:
            settings["classes"] = job.classes
        settings |= job.options
        if isinstance(settings.get("comparisons"), dict):
            settings["comparisons"] = Comparisons(**settings["comparisons"])
        self.model = self.build(job, **settings)

    def build(self, job: Job, **settings: Any) -> Any:
        if job.served:
            monitor = MonitorClassifier if self.classifies else MonitorRegressor
            return monitor(job.served, **settings)
        return (BlendClassifier if self.classifies else BlendRegressor)(**settings)

    @property
    def recalls(self) -> bool:
        return bool(self.model.learns_features)

    @property
    def room(self) -> float:
        return float(self.model.room - 1)

    def reserve(self, features: int) -> None:
        if not self.recalls and len(getattr(self.model, "classes_", ())) <= 2:
            self.model.reserve(features)

    def serve(self, x: Features, id: str, time: float | None) -> tuple[Any, ...]:
        predict = self.model.predict_proba_one if self.classifies else self.model.predict_one
        return self._answer(predict(x, id=id, time=time))

    def settle(self, x: Features, y: Any, id: str, time: float | None) -> None:
        self.model.learn_one(x, y, id=id, time=time)
        self.model.forget(id)  # The join knows the repeats, so the model need not remember ids.

    def forget(self, id: str) -> None:
        self.model.forget(id)

    def play(self, x: Features, y: Any, time: float | None) -> tuple[Any, ...]:
        return self._answer(self.model.learn_predict_one(x, y, time=time))

    def play_many(self, events: Events) -> Answers | None:
        model, labels = self.model, events.labels
        # A class that is new part of the way through would be given a column from the start.
        if self.classifies and self.takes_text and {*events.values(labels)} - {*model.classes_}:
            return None
        predictions = model.learn_predict_many(events.features, labels, time=events.times)
        return self._answers(predictions.reshape(len(events), -1))

    def takes_steps(self, events: Events) -> bool:
        return not self.recalls and len(events.features) <= self.model.most_candidates

    def play_steps(self, steps: Events, serving: Column) -> Answers | None:
        ids = steps.values(steps.ids)
        predictions = self.model.replay(steps.features, serving, steps.labels, ids, steps.times)
        return None if predictions is None else self._answers(predictions[serving])

    def _answers(self, predictions: Column) -> Answers:
        if not self.classifies or (classes := self.model.classes_) == BINARY:
            return {"prediction": predictions[:, -1]}
        return {"prediction": (dict(zip(classes, p.tolist(), strict=False)) for p in predictions)}

    def _answer(self, prediction: Any) -> tuple[Any, ...]:
        """A number, the probability of true, or the probability of each class."""
        return (prediction[True] if self.classifies and [*prediction] == BINARY else prediction,)

    @property
    def subject(self) -> Any:
        return self.model


def refuse_served(job: Job) -> None:
    if job.served:
        raise ValueError(f"the {job.learner} learner serves its own predictions, not a column")
