"""Finding the learner inside a river pipeline or wrapper."""

from collections import UserDict, UserList
from typing import Any

from streamregret.docstrings import ROUND, shared
from streamregret.regret.report import Report


def find_learner(model: Any) -> Any:
    """The model itself if it has a `report`, or else the one inside it that does."""
    inner = model
    while inner is not None and not hasattr(inner, "report"):
        if copies := _copies(inner):
            name = type(inner).__name__
            raise TypeError(f"{name} trains copies of its model: pick one from its `{copies}`")
        inner = getattr(inner, "_last_step", getattr(inner, "_wrapped_model", None))
    if inner is None:
        raise TypeError(f"{model} tracks no regret: wrap it in a Monitor, or end it with a Blend")
    return inner


def _copies(model: Any) -> str | None:
    """Where a wrapper keeps what it trains, if the model that it wraps is only a template."""
    if not hasattr(model, "_wrapped_model"):
        return None
    if isinstance(model, UserDict | UserList):
        return "values()" if isinstance(model, UserDict) else "models"
    if hasattr(model, "river_estimator"):
        return "instance_"
    return "classifiers" if hasattr(model, "classifiers") else None


@shared(ROUND)
def report(model: Any, detail: bool = True) -> Report:
    """Return the `Report` of a learner or a tracker, even if it is inside a river `Pipeline`.

    Parameters
    ----------
    model
        Anything with a `report` method, or a pipeline or wrapper around one.
    {detail}

    Examples
    --------
    >>> from river import preprocessing
    >>> import streamregret as sr
    >>> report(preprocessing.StandardScaler() | sr.BlendRegressor())
    No rounds yet.
    """
    found: Report = find_learner(model).report(detail=detail)
    return found
