"""River's metrics, kept for what was served and for each candidate."""

import contextlib
import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from streamregret.state import Stateful

Kept = dict[str, Any]
"""Metrics by name."""


class Scoreboard(Stateful, tag="scoreboard"):
    """As `progressive_val_score` does, it ignores weights and passes over empty predictions."""

    _stored = "blank served candidates said"

    def __init__(self) -> None:
        self.blank: Kept = {}
        self.served: Kept = {}
        self.candidates: dict[Hashable, Kept] = {}
        self.said: dict[int, tuple[Any, Mapping[Hashable, Any]]] = {}
        """By row of `Served`, the prediction and the candidates' forecasts."""

    def configure(self, metrics: Any, classifies: bool) -> None:
        """A metric that stays keeps its value, and a new one starts empty."""
        self.blank = _named(metrics, classifies)
        self.served = self._kept(self.served)
        self.candidates = {name: self._kept(kept) for name, kept in self.candidates.items()}

    def _kept(self, old: Kept) -> Kept:
        return {n: old[n] if n in old else copy.deepcopy(blank) for n, blank in self.blank.items()}

    def update(self, row: int, y: Any) -> None:
        prediction, forecasts = self.said.pop(row, (None, {}))
        _update(self.served, y, prediction)
        for name, forecast in forecasts.items():
            if name not in self.candidates:
                self.candidates[name] = self._kept({})
            _update(self.candidates[name], y, forecast)

    def keep_only(self, names: Iterable[Hashable]) -> None:
        self.candidates = {name: self.candidates[name] for name in names if name in self.candidates}

    def values(self) -> tuple[dict[str, float | None], dict[Hashable, dict[str, float | None]]]:
        """Those of what was served, and of each candidate."""
        return _values(self.served), {name: _values(kept) for name, kept in self.candidates.items()}


def _named(metrics: Any, classifies: bool) -> Kept:
    found: Kept = {}
    for given in metrics if isinstance(metrics, list | tuple) else [metrics]:
        for metric in getattr(given, "data", [given]):  # As `MAE() + RMSE()` holds them.
            inner = getattr(metric, "obj", metric)  # As `utils.Rolling` holds it.
            if isinstance(metric, type) or not hasattr(inner, "bigger_is_better"):
                raise TypeError(f"{metric!r} is not a river metric, such as metrics.MAE()")
            name = "Rolling" * (inner is not metric) + type(inner).__name__
            if hasattr(inner, "requires_labels") != classifies:
                kind = "classifier" if classifies else "regressor"
                raise ValueError(f"the metric {name} cannot measure a {kind}")
            twins = sum(other.partition(" ")[0] == name for other in found)
            fresh = metric.clone() if inner is metric else copy.deepcopy(metric)
            found[f"{name} {twins + 1}" if twins else name] = fresh
    return found


def _update(kept: Kept, y: Any, forecast: Any) -> None:
    by_class = type(forecast) is dict
    if forecast is None or not math.isfinite(sum(forecast.values()) if by_class else forecast):
        return
    for metric in kept.values() if forecast != {} else ():
        likeliest = by_class and metric.requires_labels
        with contextlib.suppress(ArithmeticError, ValueError):  # As RMSLE has for a negative.
            metric.update(y, max(forecast, key=forecast.get) if likeliest else forecast)


def _values(kept: Kept) -> dict[str, float | None]:
    values: dict[str, float | None] = dict.fromkeys(kept)
    for name, metric in kept.items():
        with contextlib.suppress(ArithmeticError, ValueError, TypeError, NotImplementedError):
            values[name] = value if math.isfinite(value := float(metric.get())) else None
    return values
