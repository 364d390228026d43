"""Cheap models that ignore the features, for a model that has no challengers to beat."""

from collections.abc import Hashable
from typing import Any

from river import base

from streamregret.state import Stateful

FLOOR = 0.01
"""The share of the probability that is spread evenly, so that no miss costs without bound."""


class MeanLabel(Stateful, base.Regressor, tag="mean label"):
    _stored = "mean total"

    def __init__(self, rate: float = 0.0) -> None:
        self.rate, self.mean, self.total = rate, 0.0, 0.0

    def learn_one(self, x: Any, y: float, w: float = 1.0) -> None:
        self.total = total = self.total * (1 - self.rate) + w
        if total:
            self.mean += (y - self.mean) * w / total

    def predict_one(self, x: Any) -> float:
        return self.mean


class ClassShares(Stateful, base.Classifier, tag="class shares"):
    _stored = "counts"

    def __init__(self, rate: float = 0.0) -> None:
        self.rate = rate
        self.counts: dict[Hashable, float] = {}

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        counts = self.counts
        for label in counts if self.rate else ():
            counts[label] *= 1 - self.rate
        counts[y] = counts.get(y, 0.0) + w

    def predict_proba_one(self, x: Any, **keywords: Any) -> dict[Any, float]:
        if not (total := sum(self.counts.values())):
            return {}
        scale, floor = (1 - FLOOR) / total, FLOOR / len(self.counts)
        return {label: count * scale + floor for label, count in self.counts.items()}


def baselines(classifies: bool) -> dict[Hashable, Any]:
    if classifies:
        return {"class shares": ClassShares(), "recent class shares": ClassShares(0.05)}
    return {"mean": MeanLabel(), "recent mean": MeanLabel(0.05), "last label": MeanLabel(1.0)}


def is_baseline(model: Any) -> bool:
    return isinstance(model, MeanLabel | ClassShares)
