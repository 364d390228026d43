"""What the learners that predict numbers share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamregret.compiled import Vector
from streamregret.docstrings import BATCH, shared
from streamregret.estimators._base.batches import BatchLearner, Forecasts
from streamregret.estimators._base.frames import Table, like
from streamregret.estimators._base.pending import Features
from streamregret.estimators._intervals.intervals import Intervals
from streamregret.estimators._scoring.scorer import LARGEST
from streamregret.regret import columns
from streamregret.regret.report.parts import Coverage
from streamregret.regret.slots import number
from streamregret.regret.windows import rolling


class Regressor(BatchLearner[float], base.Regressor):
    _classifies = False

    predict_one = BatchLearner._predict  # An alias, since one more call would slow every round.
    predict_one.__name__ = "predict_one"  # For `help`.

    @shared(BATCH)
    def predict_many(self, X: Any, *, id: Any = None, time: Any = None, segment: Any = None) -> Any:
        """Return a series with a prediction for each row, and remember them for `learn_many`.

        Parameters
        ----------
        {X, id, time, segment}
        """
        return like(X, self._predict_many(X, id, time, segment)[:, 0])

    @property
    def _levels(self) -> list[float]:
        """Those of the quantiles that it puts around each prediction, if any."""
        intervals = self._core.intervals
        return intervals[0].tracker.levels.tolist() if intervals else []

    def _give_quantiles(self, levels: Iterable[float] | None) -> None:
        """From now on serve these quantiles, or none. Other levels than before start afresh."""
        fresh = () if levels is None else (Intervals(levels),)
        with self._lock:
            if self._levels != (fresh[0].tracker.levels.tolist() if fresh else []):
                served, width = self._core.served, fresh[0].tracker.width if fresh else 0
                served.quantiles = np.full((served.times.size, width), np.nan)
                self._core.intervals = fresh
                self._follow_windows()

    def _configure(self, **settings: Any) -> None:
        with self._lock:
            super()._configure(**settings)
            self._follow_windows()

    def _follow_windows(self) -> None:
        for each in self._core.intervals:
            each.configure(rolling.parse(self.windows))

    def _coverage(self) -> dict[str, Coverage]:
        intervals = self._core.intervals
        return intervals[0].coverage(self._tracking.window_names) if intervals else {}

    def _serve(self, x: Features, row: int, time: float) -> float:
        forecasts = x if self._members is None else self._members.forecast(x)
        if not self._tracking.try_stage(forecasts):
            self._tracking.stage(forecasts)
        return self._core.serve(row, True, time)

    def _check(self, y: Any, x: Features | None = None) -> float:
        label = y if type(y) is float else number(y)
        if not -LARGEST <= label <= LARGEST:
            raise ValueError(
                f"the label must be a number of at most {LARGEST:g} in size, not {y!r}"
            )
        return label

    def _forecasts(self, table: Table, count: int) -> Forecasts | None:
        return list(table), columns.matrix(table, count)[:, None]

    def _targets(self, labels: NDArray[Any]) -> Vector:
        targets = columns.vector(labels)
        return np.where(np.abs(targets) <= LARGEST, targets, np.nan)
