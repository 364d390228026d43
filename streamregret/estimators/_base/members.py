"""Users' models as candidates."""

import collections
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

from river.base.estimator import unwrap_estimator

from streamregret.estimators._base.frozen import as_given, as_model
from streamregret.state import Stateful

Models: TypeAlias = Mapping[Any, Any] | Iterable[Any]
Keywords: TypeAlias = Mapping[str, Any]
NO_MODELS: Models = MappingProxyType({})
"""For a monitor, which has something to serve even with no challenger."""


class Members(Stateful, tag="members"):
    """Users' models by name, which predict and learn together. One that fails stops no other."""

    _stored = "models pair errors failures"
    _transient = "latest keywords"

    def __init__(self, models: Models, classes: Sequence[Hashable] | None = None) -> None:
        self.models: dict[Hashable, Any] = {}
        self.pair = tuple(classes) if classes is not None and len(classes) == 2 else (False, True)
        self.errors = 0
        self.failures: dict[Hashable, str] = {}
        """For each model that has failed, how it first did."""
        self._restore()
        for name, model in named(models).items():
            self.add(name, model)
        if not self.models and models is not NO_MODELS:
            raise ValueError("give at least one model, or None to take the features as forecasts")

    def _restore(self) -> None:
        self.latest: dict[Hashable, Any] = {}
        """The last forecasts."""
        self.keywords: Keywords = {}
        """Those of the call that is under way, for the models that take them."""

    def add(self, name: Hashable, model: Any) -> None:
        if name in self.models:
            raise ValueError(f"there is a model called {name!r} already: retire it first")
        if any(model is other for other in self.models.values()):
            raise ValueError("one model is given twice, and would learn twice; clone it")
        try:
            self.models[name] = as_model(model, self.pair)
        except TypeError as error:
            raise TypeError(f"{name!r}: {error}") from None

    def remove(self, name: Hashable) -> Any:
        self.check(name)
        return self.models.pop(name)

    def check(self, name: Hashable) -> None:
        if name not in self.models:
            known = ", ".join(map(repr, self.models)) or "none"
            raise ValueError(f"no candidate is called {name!r}; there are: {known}")

    def given(self) -> dict[Hashable, Any]:
        return {name: as_given(model) for name, model in self.models.items()}

    def forecast(self, x: Any, classifies: bool = False) -> dict[Hashable, Any]:
        """Each model's number or probabilities, or None if it raises."""
        forecasts = self.latest = {}
        ask = _asking(classifies, self.keywords) if classifies or self.keywords else None
        for name, model in self.models.items():
            try:
                forecasts[name] = forecast = ask(model, x) if ask else model.predict_one(x)
                if not math.isfinite(sum(forecast.values()) if classifies else forecast or 0):
                    self.count(name, f"predicted {forecast!r}")
            except Exception as error:
                forecasts[name] = None
                self.count(name, f"raised {error!r}")
        return forecasts

    def learn(self, x: Any, y: Any, w: float, names: Iterable[Hashable] | None = None) -> None:
        models, keywords = self.models, self.weighted(w)
        for name in models if names is None else names:
            try:
                if keywords:
                    call(models[name].learn_one, x, y, keywords=keywords)
                else:
                    models[name].learn_one(x, y)
            except Exception as error:
                self.count(name, f"raised {error!r}")

    def start_over(self) -> None:
        """Replace each model that can be cloned with an untrained copy."""
        for name, model in self.models.items():
            self.models[name] = model.clone() if hasattr(model, "clone") else model

    def weighted(self, w: float) -> Keywords:
        """The keywords for `learn_one`."""
        return self.keywords if w == 1 else {**self.keywords, "w": w}

    def count(self, name: Hashable, failure: str) -> None:
        self.errors += 1
        if name not in self.failures:
            self.failures[name] = failure[:200]
            outcome = "It sits out each round in which it does."
            warnings.warn(f"The model {name!r} {failure}. {outcome}", stacklevel=2)


def listed(models: Any) -> Any:
    """A generator's models as a list, since a clone needs them again."""
    return list(models) if isinstance(models, Iterator) else models


def call(method: Any, *arguments: Any, keywords: Keywords) -> Any:
    """With those of the keywords that the method takes, as a `Pipeline` routes them."""
    if not keywords:
        return method(*arguments)
    taken = _parameters(getattr(method, "__func__", method))
    return method(*arguments, **{n: keywords[n] for n in keywords if taken is None or n in taken})


@functools.lru_cache(1024)
def _parameters(function: Any) -> frozenset[str] | None:
    """None if it takes any keyword."""
    parameters = inspect.signature(function).parameters
    any_at_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return None if any_at_all else frozenset(parameters)


def _asking(classifies: bool, keywords: Keywords) -> Callable[[Any, Any], Any]:
    if not classifies:
        return lambda model, x: call(model.predict_one, x, keywords=keywords)
    return functools.partial(probabilities, keywords=keywords) if keywords else probabilities


def probabilities(model: Any, x: Any, keywords: Keywords | None = None) -> Any:
    """A classifier's own, or if it has none, all of them on its one guess."""
    try:
        if keywords:
            return call(model.predict_proba_one, x, keywords=keywords)
        return model.predict_proba_one(x)
    except NotImplementedError:
        guess = call(model.predict_one, x, keywords=keywords or {})
        return {} if guess is None else {guess: 1.0}


def named(models: Models) -> dict[Hashable, Any]:
    """Name each model after its class or function, with a number from the second of a kind on."""
    if isinstance(models, Mapping):
        return dict(models)
    found: dict[Hashable, Any] = {}
    seen: collections.Counter[str] = collections.Counter()
    # A pipeline or an ensemble can be iterated, but it is one model.
    single = hasattr(models, "learn_one") or hasattr(models, "predict") or callable(models)
    for model in [models] if single else models:
        seen[kind := name_of(model)] += 1
        found[kind if seen[kind] == 1 else f"{kind} {seen[kind]}"] = model
    return found


def name_of(model: Any) -> str:
    last = unwrap_estimator(model)
    return str(last.__name__ if inspect.isroutine(last) else type(last).__name__)
