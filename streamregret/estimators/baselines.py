"""Simple models that ignore the features. A monitor uses them if it is given no challengers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from river import base

from streamregret.compiled import Vector, kernel
from streamregret.state import Stateful

FLOOR = 0.01
"""The share of the probability that is spread evenly, so that no miss costs without bound."""


def _moved(mean: float, total: float, rate: float, y: float, w: float) -> tuple[float, float]:
    total = total * (1 - rate) + w
    return mean + (y - mean) * w / total if total else mean, total


_moved_kernel = kernel(_moved)


@kernel
def _means(
    mean: float, total: float, rate: float, y: Vector, w: Vector, means: Vector
) -> tuple[float, float]:
    for t in range(y.size):
        means[t] = mean
        mean, total = _moved_kernel(mean, total, rate, y[t], w[t])
    return mean, total


class MeanLabel(Stateful, base.Regressor, tag="mean label"):
    _stored = "mean total"

    def __init__(self, rate: float = 0.0) -> None:
        self.rate, self.mean, self.total = rate, 0.0, 0.0

    def learn_one(self, x: Any, y: float, w: float = 1.0) -> None:
        self.mean, self.total = _moved(self.mean, self.total, self.rate, y, w)

    def learn_predict_many(self, y: Vector, w: Vector) -> Vector:
        means = np.empty(y.size)
        self.mean, self.total = _means(self.mean, self.total, self.rate, y, w, means)
        return means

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
