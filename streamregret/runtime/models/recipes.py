"""How to give each key its own copy of a model, and how to know it again after a restart."""

import copy
import functools
import hashlib
import inspect
import pickle
import re
from collections.abc import Mapping
from types import CodeType
from typing import Any

from river import base
from river.base.estimator import unwrap_estimator

from streamregret.estimators._base.frozen import as_model, is_river_like
from streamregret.estimators._base.members import name_of


class Recipe:
    """Of a river model, a function that makes one, a fitted model or a function of the features.

    Examples
    --------
    >>> from river.linear_model import LinearRegression
    >>> recipes = map(Recipe, [LinearRegression(), LinearRegression, LinearRegression(l2=1)])
    >>> first, same, other = (recipe.fingerprint for recipe in recipes)
    >>> first == same != other
    True
    """

    def __init__(self, given: Any, name: str | None = None) -> None:
        self._factory = given if _makes_models(given) else None
        self.sample = given() if self._factory else given
        self._last = self.sample
        if isinstance(self.sample, base.Estimator):
            self._last = unwrap_estimator(self.sample)
            if not (hasattr(self._last, "predict_one") and self._last._supervised):
                raise TypeError(f"{name_of(self.sample)} is not a regressor or a classifier")
        as_model(self.sample, ())
        self.name = name or name_of(self.sample)
        self._description = _describe(
            given.clone() if isinstance(given, base.Base) else self.sample
        )
        self.fingerprint = hashlib.sha256(self._description.encode()).hexdigest()[:16]
        """It changes with the model's parameters, and not with what the model has learnt."""
        if not self._factory:  # The user may go on training theirs while new keys appear.
            self.sample = self.make()

    def make(self) -> Any:
        """The model as it was given, with whatever it had learnt by then."""
        if self._factory:
            made = self._factory()
            return copy.deepcopy(made) if made is self.sample else made
        return copy.deepcopy(self.sample) if is_river_like(self.sample) else self.sample

    @property
    def classifies(self) -> bool:
        return hasattr(self._last, "predict_proba_one") or hasattr(self._last, "classes_")

    @property
    def binary(self) -> bool:
        return self.classifies and not getattr(self.sample, "_multiclass", True)

    @property
    def imputes(self) -> bool:
        """River's imputers look for None, and its other steps fail on it."""
        return "Imputer" in self._description


def _makes_models(given: Any) -> bool:
    if isinstance(given, type):
        return True
    if not callable(given) or is_river_like(given) or hasattr(given, "predict"):
        return False
    try:
        inspect.signature(given).bind()
    except (TypeError, ValueError):
        return False
    return True


def _describe(value: Any) -> str:
    match value:
        case type():
            return value.__qualname__
        case base.Base():
            steps = str(value) if isinstance(value, base.Estimator) else ""
            return _describe([type(value), steps, value._get_params()])
        case Mapping():
            return _describe(sorted(f"{name}={_describe(item)}" for name, item in value.items()))
        case set() | frozenset():
            return _describe(sorted(map(_describe, value)))
        case list() | tuple():
            return f"[{', '.join(map(_describe, value))}]"
        case functools.partial():
            return _describe([value.func, value.args, value.keywords])
        case CodeType():
            return _describe([value.co_code, value.co_consts, value.co_names])
    if inspect.isfunction(value):  # One without a name of its own is stored with its code.
        named = "<" not in value.__qualname__
        cells = [c.cell_contents for c in value.__closure__ or () if c.cell_contents is not value]
        return value.__qualname__ if named else _describe([value.__code__, cells])
    if hasattr(value, "predict"):  # What it was fitted to is all that there is to it.
        try:
            return hashlib.sha256(pickle.dumps(value)).hexdigest()
        except (pickle.PicklingError, AttributeError, TypeError):
            pass
    return re.sub(r" at 0x\w+", "", str(value))
