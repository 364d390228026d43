"""The two kernels of every learner, `serve` and `learn`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamregret.compiled import Cube, IntVector, Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, minimum, where
from streamregret.estimators._intervals.intervals import Intervals
from streamregret.estimators._scoring.driver import BatchDriver
from streamregret.estimators._scoring.losses import Loss
from streamregret.estimators._scoring.screen import LabelScreen
from streamregret.estimators._scoring.served import Served
from streamregret.regret.accumulator import Core, RegretAccumulator, scatter

LARGEST = 1e100
"""A larger forecast is absent, and a larger label refused, so that no sum of losses overflows."""
TOLERANCE = 0.05
"""How far from 1 a candidate's probabilities may sum. Further off, it is absent."""


class Scorer(Core, BatchDriver, tag="scorer"):
    """Serves a forecast unchanged, and scores it beside the candidates'.

    Forecasts are staged as single numbers in `staged` (for a classifier, the probability of the
    second of two classes) or in full in `forecasts`. NaN is absent. The last slot, which no
    candidate ever holds, carries the forecast to serve.
    """

    BLENDS = False

    classifies: bool
    loss: Loss
    forecasts: Scratch[PerSlot[Matrix]]
    screen: LabelScreen
    doubting: Scratch[bool]
    """Whether the round's label is one to score but not to learn from."""
    last_label: float
    """The latest that was believed."""
    weight: Scratch[float]
    unscored: int
    intervals: tuple[Intervals, ...]
    """One, or none."""
    scores_only: Scratch[bool]
    served_loss: Scratch[float]
    losses: Scratch[PerSlot[Vector]]
    slopes: Scratch[Matrix]
    """The loss's gradient at each view's prediction."""

    def __init__(
        self, accumulator: RegretAccumulator, loss: Loss, classifies: bool, views: int = 1
    ) -> None:
        super().__init__(accumulator)
        self.classifies, self.loss, self.served = classifies, loss, Served(views)
        self.screen = LabelScreen()

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.forecasts = np.full(self.served.forecasts.shape[1:], math.nan)
        self.losses = np.zeros_like(self.staged)
        self.slopes = np.zeros(self.served.predictions.shape[1:])

    def add_component(self) -> None:
        self.served.add_component()
        self.forecasts = np.pad(self.forecasts, [(0, 1), (0, 0)])
        self.slopes = np.pad(self.slopes, [(0, 0), (0, 1)])

    def make_room(self, rounds: int = 1) -> None:
        super().make_room(rounds)
        self.screen.signs.make_room()
        for each in self.intervals:
            each.make_room()

    def weights(self) -> Vector | None:
        """The weights that the latest round's candidates would get now, if any are blended."""
        return None

    @kernel
    def load(self, inputs: tuple[Cube, IntVector], t: int) -> bool:
        """The inputs are forecasts by step, component and column, and each column's slot."""
        values, slots = inputs[0][t], inputs[1]
        for c in range(len(values)):
            scatter(values[c], slots, self.staged if len(values) == 1 else self.forecasts[c])
        return len(values) == 1

    @kernel
    def serve(self, row: int, single: bool, time: float) -> float:
        forecasts, present = self.served.forecasts[row], self.served.present[row]
        if not self.classifies:
            values = self.staged if single else self.forecasts[0]
            for i in fours(present.size):
                usable = abs(values[i]) <= LARGEST
                present[i], forecasts[0][i] = where(usable, 1.0, 0.0), where(usable, values[i], 0.0)
        else:
            if single:
                for i in fours(present.size):
                    self.forecasts[0][i], self.forecasts[1][i] = 1 - self.staged[i], self.staged[i]
            self._record_probabilities(forecasts, present)
        self.served.times[row], self.served.superseded[row] = time, 0.0
        self.served.segments[row] = self.segment
        self.served.stamp(row)
        self._combine(row)
        for each in self.intervals:
            each.serve(self.served, row)
        return float(self.served.predictions[row, 0, -1])

    @kernel
    def _record_probabilities(self, forecasts: Matrix, present: Vector) -> None:
        for i in fours(present.size):
            sums, lowest = 0.0, 0.0
            for c in range(len(forecasts)):
                given = self.forecasts[c][i]
                forecasts[c][i] = given = where(given == given, given, 0.0)  # As if left out.
                sums, lowest = sums + given, minimum(lowest, given)
            usable = (abs(sums - 1) <= TOLERANCE) & (lowest >= 0)
            present[i] = where(usable, 1.0, 0.0)
            for c in range(len(forecasts)):
                forecasts[c][i] = where(usable, forecasts[c][i] / sums, 0.0)

    @kernel
    def _combine(self, row: int) -> None:
        forecasts, present = self.served.forecasts[row], self.served.present[row]
        for c in range(len(forecasts)):
            self.served.predictions[row, 0, c] = forecasts[c, -1] if present[-1] else math.nan
        present[-1] = 0

    @kernel
    def learn(self, row: int, label: float, time: float, weight: float, scored: bool) -> bool:
        measure_round(self, self.loss, row, label)
        self.served_loss = self.loss.amend(self.served, row, label, self.losses, self.served_loss)
        return self.conclude(row, label, time, weight, scored)

    @kernel
    def conclude(self, row: int, label: float, time: float, weight: float, scored: bool) -> bool:
        """The rest of `learn`, once the round has been measured."""
        self.weight, segment = weight, self.segment or self.served.segments[row]
        if not self.scores_only:
            self.doubting = not self.classifies and self.screen.doubts(label, self.served, row)
        if not self.doubting:
            self.last_label = label
        if weight != 1:
            self._weigh_round(weight)
        if not math.isfinite(self.served_loss):
            self.unscored += 1
            self.pass_over(segment)
            return False
        if not self.scores_only:
            self._note_served(row)
            if not self.doubting:
                self._adapt(row)
                for each in self.intervals:
                    each.learn(self.served, row, label, weight)
            self.served.answer(row)
        time = self.served.times[row] if math.isnan(time) else time
        self.accumulator.unjudged = self.served.superseded[row] > 0
        if not scored:
            return False
        self.loss.note(self.served_loss, self.losses, weight)
        full = self.record(self.served_loss, self.losses, time, segment)
        full |= self.screen.signs.is_full()
        for each in self.intervals:
            full |= each.score(self.served, row, label, self.accumulator.time)
        return full

    @kernel
    def _weigh_round(self, weight: float) -> None:
        self.served_loss *= weight
        for i in range(self.losses.size):
            self.losses[i] *= weight
        for slopes in self.slopes:
            for c in range(slopes.size):
                slopes[c] *= weight

    @kernel
    def _note_served(self, row: int) -> None:
        pass

    @kernel
    def _adapt(self, row: int) -> None:
        pass


def measure(core: Scorer, loss: Any, row: int, label: float) -> None:
    """Fill in a round's losses and slopes. It runs compiled, or as Python for a river loss."""
    forecasts, predictions = core.served.forecasts[row], core.served.predictions[row]
    present, losses, slopes = core.served.present[row], core.losses, core.slopes
    scale, served_loss = loss.scale(len(forecasts)), 0.0
    for c in range(len(forecasts)):
        target = (1.0 if c == label else 0.0) if core.classifies else label
        served_loss += scale * loss.value(predictions[0, c], target)
        for i in range(losses.size):
            so_far = losses[i] if c else 0.0
            losses[i] = (
                so_far + scale * loss.value(forecasts[c, i], target) if present[i] else math.nan
            )
        for view in range(len(slopes)):
            slopes[view, c] = scale * loss.slope(predictions[view, c], target)
    core.served_loss = math.nan if math.isnan(predictions[0, 0]) else served_loss


measure_round = kernel(measure)


def measure_whole(core: Scorer, row: int, loss: Callable[[list[float]], float]) -> None:
    """`measure` for a function of a whole forecast, whose slopes are found by differences."""
    served = core.served
    forecasts = zip(served.present[row].tolist(), served.forecasts[row].T.tolist(), strict=True)
    core.losses[:] = [loss(forecast) if here else math.nan for here, forecast in forecasts]
    views = served.predictions[row].tolist()
    core.served_loss = math.nan if math.isnan(views[0][0]) else float(loss(views[0]))
    for view, centre in enumerate(views if core.BLENDS else ()):
        for c, value in enumerate(centre):
            step = 1e-6 * (abs(value) or 1)
            low = max(value - step, 0.0) if core.classifies else value - step
            lower, upper = (loss([*centre[:c], v, *centre[c + 1 :]]) for v in (low, value + step))
            core.slopes[view, c] = (upper - lower) / (value + step - low)
