"""The kernels that join a model of raw features to a learner's core."""

from streamregret.compiled import IntMatrix, IntVector, Matrix, Vector, kernel
from streamregret.convex.filters.soft_bayes import SoftBayes
from streamregret.convex.row import RowModel
from streamregret.estimators._scoring.driver import BatchDriver
from streamregret.estimators._scoring.scorer import Scorer

Inputs = tuple[IntVector, IntMatrix, Matrix, int]
"""The slot of each code, an `Encoded` table's codes and values, and its row for step 0."""


class Feed(BatchDriver):
    """Passes a linear model's forecasts to a learner's core, and labels back to the model.

    It holds no state, and is apart from the core so that the core is compiled only once.
    """

    core: Scorer
    model: RowModel

    def __init__(self, core: Scorer, model: RowModel) -> None:
        self.core, self.model, self.served = core, model, core.served

    @kernel
    def enter_step(self, segments: IntVector, t: int) -> None:
        self.core.enter_step(segments, t)

    @kernel
    def load(self, inputs: Inputs, t: int) -> bool:
        (slots, codes, values, start), row = inputs, self.model.row
        for n in range(len(values)):
            row.slots[n], row.values[n] = slots[codes[n, start + t]], values[n, start + t]
        return False

    @kernel
    def serve(self, row: int, single: bool, time: float) -> float:
        self.model.forecast(self.core.forecasts)
        return self.core.serve(row, single, time)

    @kernel
    def learn(self, row: int, label: float, time: float, weight: float, scored: bool) -> bool:
        self._note_label(row)
        features, size = self.model.row, self.model.row.size
        self.core.screen.signs.stage(features.slots[:size], features.values[:size], label)
        full = self.core.learn(row, label, time, weight, scored)
        self.model.row.weight = weight
        if self.core.doubting:
            self.model.pass_over(label, self.served.predictions[row, 0, -1])
        else:
            self.model.teach(label, self.served.predictions[row, 0, -1])
        return full

    @kernel
    def _note_label(self, row: int) -> None:
        pass


class DelayFeed(Feed):
    """Also tells the core's rule how many labels came between each prediction and its own."""

    rule: SoftBayes
    drifts: Vector

    def __init__(self, core: Scorer, model: RowModel, rule: SoftBayes, drifts: Vector) -> None:
        super().__init__(core, model)
        self.rule, self.drifts = rule, drifts

    @kernel
    def _note_label(self, row: int) -> None:
        self.rule.observe_delay(self.served.delay(row), self.drifts)
