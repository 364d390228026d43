"""The best linear model of some rounds, under squared loss or log loss."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector
from streamregret.convex.hindsight import Solution

TOLERANCE = 1e-9


class Problem(ABC):
    """A design matrix, whose columns are of like size, and a label for each row."""

    def __init__(self, design: Matrix, labels: NDArray[Any]) -> None:
        self.design, self.labels = np.asfortranarray(design), labels

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly the multiplications in one fit to every round."""

    @abstractmethod
    def fit(self, start: int, stop: int, guess: Matrix | None = None) -> Solution:
        """The best model for these rows. A `guess` at its weights may save time."""

    @abstractmethod
    def losses(self, weights: Matrix) -> Vector:
        """A model's loss in every row."""


class Regression(Problem):
    @property
    def cost(self) -> float:
        return float(self.design.size * self.design.shape[1])

    def fit(self, start: int, stop: int, guess: Matrix | None = None) -> Solution:
        design, labels = self.design[start:stop], self.labels[start:stop]
        weights = np.linalg.lstsq(design, labels)[0]
        return Solution(weights, float(np.square(design @ weights - labels).sum()))

    def losses(self, weights: Matrix) -> Vector:
        return np.asarray(np.square(self.design @ weights - self.labels))


class Classification(Problem):
    """Labels are class numbers from 0. Class 0's margin is zero, and the others have weights."""

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        return self.design.shape[1], max(int(self.labels.max()), 1)

    @property
    def cost(self) -> float:
        size = float(np.prod(self.shape))
        return 20 * size**2 * (len(self.design) + 10 * size)

    def fit(self, start: int, stop: int, guess: Matrix | None = None) -> Solution:
        """Newton's method. Where the classes are separable the loss tends to zero."""
        design, labels = self.design[start:stop], self.labels[start:stop]
        truth = (np.arange(self.shape[1] + 1)[:, None] == labels).astype(float)

        def tried(weights: Matrix) -> tuple[float, Matrix, Matrix]:
            logs = _log_probabilities(design, weights)
            return -float(np.vdot(truth, logs)), weights, logs

        starts = [np.zeros(self.shape)] if guess is None else [np.zeros(self.shape), guess]
        best, weights, logs = min(map(tried, starts), key=lambda trial: trial[0])
        floor, tolerance = 0.0, TOLERANCE * len(design)
        for _ in range(60):
            step, entropy = _newton(design, truth, np.exp(logs))
            floor = max(floor, entropy)
            if best - floor <= tolerance:
                break
            trials = (tried(weights + step / 2**halvings) for halvings in range(20))
            better = next((trial for trial in trials if trial[0] < best), None)
            if better is None:
                break
            best, weights, logs = better
        return Solution(weights, best, max(best - floor, 0.0))

    def losses(self, weights: Matrix) -> Vector:
        logs = _log_probabilities(self.design, weights)
        return np.asarray(-logs[self.labels, np.arange(self.labels.size)])


def _log_probabilities(design: Matrix, weights: Matrix) -> Matrix:
    """By class and row: NumPy is many times slower along a short last axis."""
    margins = _margins(design, weights)
    margins -= margins.max(axis=0)
    return np.asarray(margins - np.log(np.exp(margins).sum(axis=0)))


def _margins(design: Matrix, weights: Matrix) -> Matrix:
    margins = np.zeros((weights.shape[1] + 1, len(design)))
    margins[1:] = weights.T @ design.T
    return margins


def _newton(design: Matrix, truth: Matrix, probabilities: Matrix) -> tuple[Matrix, float]:
    """Newton's step, and a floor under every model's loss.

    The probabilities, moved to first order by the step, have the labels' moments. If none is
    negative they are feasible for the dual problem, whose objective is their entropy.
    """
    free = probabilities[1:]
    spread = (design.T[:, None] * free).reshape(-1, len(design))
    hessian = -(spread @ spread.T)
    for c in range(len(free)):
        own = slice(c, None, len(free))
        hessian[own, own] += spread[own] @ design
    descent = design.T @ (truth[1:] - free).T
    step = np.asarray(np.linalg.lstsq(hessian, descent.ravel())[0], float).reshape(descent.shape)

    change = _margins(design, step)
    moved = np.maximum(probabilities * (1 + change - (probabilities * change).sum(axis=0)), 1e-300)
    misses = moved - truth
    feasible = np.abs(misses @ design).max() <= TOLERANCE * np.abs(misses).sum()
    return step, -float(np.vdot(moved, np.log(moved))) if feasible else 0.0
