"""Leaves an absurd forecast out of the prediction, before its loss is known."""

import math

from streamregret.compiled import Compiled, Vector, kernel
from streamregret.compiled.lanes import fours, minimum, smallest, where
from streamregret.experts.scale import BLOCK, Scale

ABSURD = 1e4


class OutlierFilter(Compiled, tag="outlier filter"):
    """Finds absurd forecasts. A rule would see them only in their loss, which is a round too late.

    A forecast is absurd if its distance from the last label is `ABSURD` times the sum of the
    nearest forecast's distance and the greatest credible step or error so far.
    """

    label: float
    steps: Scale

    def __init__(self) -> None:
        self.steps = Scale(memory=8192)

    @kernel
    def observe(self, prediction: float, label: float) -> None:
        step = abs(label - self.label) if self.steps.rounds else 0.0
        self.steps.observe(step + abs(label - prediction), 0.0)
        self.label = label

    @kernel
    def apply(self, forecasts: Vector, blended: Vector) -> None:
        """Unmark the slots whose forecasts are absurd. At least one stays marked."""
        if self.steps.rounds < BLOCK:
            return
        nearest = math.inf
        for i in fours(blended.size):
            distance = where(blended[i] > 0, abs(forecasts[i] - self.label), math.inf)
            nearest = minimum(nearest, distance)
        limit = ABSURD * (smallest(nearest) + self.steps.unit)
        for i in fours(blended.size):
            blended[i] = where(abs(forecasts[i] - self.label) > limit, 0.0, blended[i])
