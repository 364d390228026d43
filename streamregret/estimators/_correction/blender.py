"""The core of a blend that corrects its mix."""

import numpy as np

from streamregret.compiled import Compiled, Scratch, Vector, kernel
from streamregret.estimators._scoring.blender import Blender
from streamregret.estimators._scoring.losses import Loss
from streamregret.estimators._scoring.served import Served
from streamregret.experts.base import Rule, expected
from streamregret.regret.accumulator import RegretAccumulator
from streamregret.regret.report.parts import Correcting


class Corrector(Compiled):
    NOTES = 0
    """How many numbers it keeps with each waiting prediction."""

    def add_component(self) -> None:
        """Make room for another class."""

    @kernel
    def start_over(self) -> None:
        """Forget the labels so far, one of which was a sentinel."""

    def apply(self, served: Served, row: int, blended: Vector) -> None:
        """Replace view 0 of a row's predictions, which is the mix of the `blended` slots."""
        raise NotImplementedError

    def learn(self, served: Served, row: int, blended: Vector, label: float, weight: float) -> None:
        """View 0 is the mix again."""
        raise NotImplementedError


class CorrectedBlender(Blender, tag="corrected blender"):
    """A `Blender` that corrects its weighted average. The rule learns from the uncorrected one."""

    corrector: Corrector
    mix_loss: float
    corrected_loss: float
    spoilt: int
    """Predictions up to this number were made in the belief of a sentinel."""
    corrected: Scratch[Vector]

    def __init__(
        self,
        accumulator: RegretAccumulator,
        loss: Loss,
        classifies: bool,
        rule: Rule,
        corrector: Corrector,
    ) -> None:
        super().__init__(accumulator, loss, classifies, rule)
        self.corrector = corrector
        self.served.corrections = np.zeros((1, corrector.NOTES))

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.corrected = np.zeros(len(self.forecasts))

    def add_component(self) -> None:
        super().add_component()
        self.corrector.add_component()
        self.corrected = np.zeros(len(self.forecasts))

    def correcting(self) -> Correcting:
        return Correcting(self.mix_loss, self.mix_loss - self.corrected_loss)

    @kernel
    def _combine(self, row: int) -> None:
        if self._mix(row):
            self.corrector.apply(self.served, row, self.blended)

    @kernel
    def _adapt(self, row: int) -> None:
        if self.screen.misled:
            self.corrector.start_over()
            self.spoilt = self.served.made
        if self.served.numbers[row] <= self.spoilt or not self._line_up(self.served.present[row]):
            self._teach_rule(row)
            return
        served, corrected_loss = self.served.predictions[row, 0], self.served_loss
        forecasts, weights = self.served.forecasts[row], self.served.weights[row, 0]
        scale, self.served_loss = self.weight * self.loss.scale(served.size), 0.0
        for c in range(served.size):
            self.corrected[c], served[c] = served[c], expected(weights, forecasts[c])
            target = (1.0 if c == self.last_label else 0.0) if self.classifies else self.last_label
            self.served_loss += scale * self.loss.value(served[c], target)
            self.slopes[0, c] = scale * self.loss.slope(served[c], target)
        self.mix_loss += self.served_loss
        self.corrected_loss += corrected_loss
        self.corrector.learn(self.served, row, self.blended, self.last_label, self.weight)
        self._teach_rule(row)
        self.served_loss = corrected_loss
        for c in range(served.size):
            served[c] = self.corrected[c]
