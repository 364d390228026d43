"""Models that do not learn, such as a fitted scikit-learn model or a plain function."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from streamregret.state import Stateful


class Frozen(Stateful, tag="frozen model"):
    """Wraps a model that does not learn, so that it has the methods of a river model.

    A classifier may answer with probabilities by class, with a class, or with a float: the
    probability of the second class in `pair`.

    Examples
    --------
    >>> Frozen(lambda x: x["p"], (False, True)).predict_proba_one({"p": 0.75})
    {False: 0.25, True: 0.75}
    """

    _stored = "model pair columns"

    def __init__(self, model: Any, pair: Sequence[Hashable]) -> None:
        self.model, self.pair = model, tuple(pair)
        self.columns: list[Hashable] = []
        """The order of the features, for a model that was fitted on a bare array."""

    def learn_one(self, x: Any, y: Any) -> None:
        pass

    def predict_one(self, x: Any) -> Any:
        if not hasattr(self.model, "predict"):
            return self.model(x)
        prediction = self.model.predict(self._table(x))[0]
        return prediction.item() if hasattr(prediction, "item") else prediction

    def predict_proba_one(self, x: Any) -> dict[Hashable, float]:
        if hasattr(self.model, "predict_proba"):
            probabilities = self.model.predict_proba(self._table(x))[0]
            return dict(zip(self.model.classes_.tolist(), probabilities.tolist(), strict=True))
        answer = self.predict_one(x)
        if isinstance(answer, Mapping):
            return dict(answer)
        if isinstance(answer, float) and not hasattr(self.model, "classes_"):
            return {self.pair[0]: 1 - answer, self.pair[1]: answer}
        return {} if answer is None else {answer: 1.0}

    def _table(self, x: Any) -> Any:
        if not isinstance(x, Mapping):  # Text, for a pipeline that starts with a vectoriser.
            return [x]
        if (names := getattr(self.model, "feature_names_in_", None)) is not None:
            frames = sys.modules.get("pandas") or sys.modules.get("polars") or __import__("pandas")
            return frames.DataFrame({name: [x[name]] for name in names})
        if hasattr(getattr(self.model, "steps", [[None]])[0][-1], "feature_names_"):
            return [dict(x)]  # It starts with a `DictVectorizer`.
        if not self.columns and len(x) == getattr(self.model, "n_features_in_", len(x)):
            self.columns = list(x)
        return [[x[name] for name in self.columns or x]]


def is_river_like(model: Any) -> bool:
    return hasattr(model, "predict_one") and hasattr(model, "learn_one")


def as_model(given: Any, pair: Sequence[Hashable]) -> Any:
    """Something with river's methods. Raises `TypeError` for what cannot predict."""
    usable = is_river_like(given) or hasattr(given, "predict") or callable(given)
    if isinstance(given, type) or not usable:
        raise TypeError(f"{given!r} is not a river model, a fitted model or a function")
    return given if is_river_like(given) else Frozen(given, pair)


def as_given(model: Any) -> Any:
    return model.model if isinstance(model, Frozen) else model
