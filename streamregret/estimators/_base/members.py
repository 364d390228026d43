"""River models as candidates."""

import collections
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from river.base.estimator import unwrap_estimator

from streamregret.state import Stateful

Models: TypeAlias = Mapping[Any, Any] | Iterable[Any]


class Members(Stateful, tag="members"):
    """Models that are asked and taught together. One that raises does not stop the others."""

    _stored = "models errors failed"

    def __init__(self, models: Models) -> None:
        self.models = dict(models) if isinstance(models, Mapping) else _named(models)
        if not self.models:
            raise ValueError("give at least one model, or None to take the features as forecasts")
        for name, model in self.models.items():
            if not (hasattr(model, "predict_one") and hasattr(model, "learn_one")):
                raise TypeError(f"{name!r} is not a river model: {model!r}")
        if len(set(map(id, self.models.values()))) < len(self.models):
            raise ValueError("one model is given twice, and would learn twice; clone it")
        self.errors = 0
        self.failed: list[Hashable] = []

    def forecast(self, x: Any, classifies: bool = False) -> dict[Hashable, Any]:
        """Each model's number or probabilities, or None if it raises."""
        forecasts = {}
        for name, model in self.models.items():
            try:
                forecasts[name] = probabilities(model, x) if classifies else model.predict_one(x)
            except Exception as error:
                forecasts[name] = None
                self._count(name, error)
        return forecasts

    def learn(self, x: Any, y: Any, names: Iterable[Hashable] | None = None) -> None:
        models = self.models
        for name in models if names is None else names:
            try:
                models[name].learn_one(x, y)
            except Exception as error:
                self._count(name, error)

    def _count(self, name: Hashable, error: Exception) -> None:
        self.errors += 1
        if name not in self.failed:
            self.failed.append(name)
            outcome = "It sits out each round in which it does."
            warnings.warn(f"The model {name!r} raised {error!r}. {outcome}", stacklevel=2)


def listed(models: Any) -> Any:
    """A generator's models as a list, since a clone needs them again."""
    return list(models) if isinstance(models, Iterator) else models


def probabilities(model: Any, x: Any) -> Any:
    """A classifier's own, or if it has none, all of them on its one guess."""
    try:
        return model.predict_proba_one(x)
    except NotImplementedError:
        guess = model.predict_one(x)
        return {} if guess is None else {guess: 1.0}


def _named(models: Iterable[Any]) -> dict[Hashable, Any]:
    """Name each model after its class, with a number from the second of a kind on."""
    named: dict[Hashable, Any] = {}
    seen: collections.Counter[str] = collections.Counter()
    # A pipeline or an ensemble can be iterated, but it is one model.
    several: Iterable[Any] = [models] if hasattr(models, "learn_one") else models
    for model in several:
        seen[kind := type(unwrap_estimator(model)).__name__] += 1
        named[kind if seen[kind] == 1 else f"{kind} {seen[kind]}"] = model
    return named
