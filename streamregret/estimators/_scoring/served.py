"""The record of what was served, kept until the label comes."""

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Compiled, Cube, IntVector, Matrix, PerSlot, Vector, grown, kernel

RELAXING = 1 / 256
STRAYS = 16


class Served(Compiled, tag="served"):
    """One row for each prediction. An absent candidate's forecast and weights are 0."""

    present: PerSlot[Matrix]
    forecasts: PerSlot[Cube]
    """By row, component and slot."""
    weights: PerSlot[Cube]
    """By row, view and slot."""
    predictions: Cube
    """By row, view and component. View 0 is what was served."""
    times: Vector
    superseded: Vector
    """1 where another model has been served since."""
    segments: IntVector
    """The code of the one that was given when predicting."""
    # Notes that have no columns unless the learner corrects its mix, or gives intervals.
    corrections: Matrix
    quantiles: Matrix
    numbers: Vector
    learnt: Vector
    """How many labels had come by then."""
    ages: Vector
    """How many predictions had been made since the latest one whose label had come."""

    made: int
    labels: int
    answered: float
    """The number of the latest prediction that has its label."""
    wait: float
    """The longest `delay` of late."""
    blank: float
    """Predictions up to this number were made before any class was known. Infinite until one is."""
    identified: bool
    """Whether every prediction is meant to get a label. `expect_labels` sets it."""

    def __init__(self, views: int) -> None:
        self.present = np.zeros((1, 1))
        self.forecasts = np.zeros((1, 1, 1))
        self.weights = np.zeros((1, views, 1))
        self.predictions = np.zeros((1, views, 1))
        self.times, self.superseded, self.numbers, self.learnt, self.ages = np.zeros((5, 1))
        self.segments, self.blank = np.zeros(1, np.int64), np.inf
        self.corrections, self.quantiles = np.zeros((2, 1, 0))

    @property
    def row_bytes(self) -> int:
        arrays = self.present, self.forecasts, self.weights, self.predictions, self.times
        return sum(array[0].nbytes for array in (*arrays, self.corrections, self.quantiles))

    def resize(self, rows: int) -> None:
        for name, _ in self._array_fields():
            setattr(self, name, grown(getattr(self, name)[:rows], rows))

    def blank_rows(self) -> NDArray[np.bool_]:
        return (self.numbers > 0) & (self.numbers <= self.blank)

    def add_component(self) -> None:
        """Add a class, to which every earlier forecast gave no chance, unless it was `blank`.

        With no class to name, a model has ruled none out, so all count as equally likely.
        """
        self.forecasts = np.pad(self.forecasts, [(0, 0), (0, 1), (0, 0)])
        self.predictions = np.pad(self.predictions, [(0, 0), (0, 0), (0, 1)])
        blank, even = self.blank_rows(), 1 / len(self.forecasts[0])
        self.forecasts[blank] = even * self.present[blank, None]
        self.predictions[blank] = np.where(np.isnan(self.predictions[blank, :, :1]), np.nan, even)

    @kernel
    def expect_labels(self) -> None:
        """Note that predictions have ids, or that a run holds them, so none is a mere query."""
        self.identified = True

    @kernel
    def stamp(self, row: int) -> None:
        """Count a prediction.

        Some never get a label, so its age is at most the delay that labels have lately had, and
        extra predictions change nothing, as river expects. But past `STRAYS` of them that are
        `identified`, labels have stopped.
        """
        gap, wait = self.made - self.answered, int(self.wait + 0.5)
        self.ages[row] = gap if self.identified and gap > wait + STRAYS else min(gap, wait)
        self.made += 1
        self.numbers[row], self.learnt[row] = self.made, self.labels

    @kernel
    def delay(self, row: int) -> float:
        """How many other labels have come since a prediction."""
        return float(max(self.labels - self.learnt[row], 0))

    @kernel
    def is_newest(self, row: int) -> bool:
        return bool(self.numbers[row] > self.answered)

    @kernel
    def answer(self, row: int) -> None:
        """Count a prediction's label, once it has been learnt from."""
        self.wait = max(self.delay(row), self.wait - RELAXING)
        self.labels, self.answered = self.labels + 1, max(self.answered, self.numbers[row])
