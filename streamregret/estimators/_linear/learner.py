"""What the learners that fit linear models to raw features share."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import IntVector, Matrix
from streamregret.convex.row import RowModel
from streamregret.estimators._base.batches import BatchLearner, Forecasts, Route
from streamregret.estimators._base.classifier import Classifier, Probabilities
from streamregret.estimators._base.frames import Circumstances, Table
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.pending import Features
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._linear.encoding import Encoded, as_numbers, encode
from streamregret.estimators._linear.features import FeatureTable
from streamregret.estimators._linear.feed import Feed, Inputs
from streamregret.estimators._scoring.driver import REPEATED, UNSERVED
from streamregret.regret import columns
from streamregret.regret.report import Report


class LinearLearner(BatchLearner[Prediction]):
    """The candidates are the forecasts of a compiled model, then any challengers."""

    _stored = "_features"

    def _set_up_model(self, model: RowModel, names: Sequence[str], max_features: int) -> None:
        """Call after `_set_up`. `names` are those of the model's forecasts."""
        if taken := self._members and self._members.models.keys() & set(names):
            raise ValueError(f"a challenger cannot be called {taken.pop()!r}: an inner model is")
        self._tracking.admit(names)
        self._features = FeatureTable(model, max_features)
        self._restore()

    def _restore(self) -> None:
        super()._restore()
        if hasattr(self, "_features"):
            self._feed = Feed(self._core, self._features.model)

    @property
    def _learns_features(self) -> bool:
        return True

    def _report(self, detail: bool) -> Report:
        report = super()._report(detail)
        report.counts["forgotten_features"] = self._features.forgotten
        return report

    def _check(self, y: Any, x: Features | None = None) -> Any:
        if x is not None:
            self._features.stage(x)
        return super()._check(y)  # type: ignore[safe-super]

    def _target(self, y: Any) -> float:
        if self._features.newcomers:
            self._features.admit()
        return super()._target(y)

    def _inputs(self, x: Features) -> dict[Hashable, float]:
        return as_numbers(x)

    def _columnar(self, table: Table, count: int) -> Forecasts | None:
        return None

    def _encode(self, table: Table, count: int) -> Encoded | None:
        """The table, if its rounds need nothing from Python. A bad row is refused either way."""
        encoded = encode(table, count) if self._compiled else None
        if encoded and self._features.has_room_for(encoded.names):
            return encoded
        for x in columns.rows(table, count):
            self._features.stage(x)
        return None

    def _replay(
        self, table: Table, y: NDArray[Any], given: Circumstances, route: Route | None
    ) -> Matrix | None:
        """Only whole rounds, since a label needs its features, and only of known classes.

        A class that is new part of the way through would be given a column from the start.
        """
        if route or not self._compiled or np.isnan(self._targets(y)).any():
            return None
        if not ((encoded := encode(table, y.size)) and self._features.has_room_for(encoded.names)):
            return None
        return self._learn_encoded(table, encoded, y.tolist(), np.full(y.size, UNSERVED), given)

    def _configure(self, **settings: Any) -> None:
        super()._configure(**settings)
        self._features.limit = settings.get("max_features", self._features.limit)

    def _lend(self, encoded: Encoded, start: int) -> Inputs:
        slots = self._features.lend_row(encoded.names, len(encoded.codes))
        return slots, encoded.codes, encoded.values, start

    def _serve_many(self, table: Table, rows: IntVector, given: Circumstances) -> None:
        if encoded := self._encode(table, rows.size):
            self._play(self._lend(encoded, 0), rows, np.full(rows.size, np.nan), given)
        else:
            super()._serve_many(table, rows, given)

    def _learn_many(
        self,
        table: Table,
        forecasts: Forecasts | None,
        labels: Any,
        rows: IntVector,
        given: Circumstances,
    ) -> Matrix:
        return self._learn_encoded(table, self._encode(table, rows.size), labels, rows, given)

    def _learn_encoded(
        self,
        table: Table,
        encoded: Encoded | None,
        labels: Any,
        rows: IntVector,
        given: Circumstances,
    ) -> Matrix:
        parts = []
        # A round that brings a new feature or class changes arrays' shapes, which takes Python.
        firsts = {0, *self._novel(labels, rows)} if rows.size else set()
        edges = sorted({0, rows.size, *firsts, *(first + 1 for first in firsts)})
        for start, stop in itertools.pairwise(edges):
            part = slice(start, stop)
            theirs = given.part(part)
            if encoded and start not in firsts and self._features.admit_early(encoded.in_order()):
                kind = object if self._classifies else float
                targets = self._targets(np.fromiter(labels[part], kind))
                served = self._play(self._lend(encoded, start), rows[part], targets, theirs)
            else:
                piece = {name: column[part] for name, column in table.items()}
                served = super()._learn_many(piece, None, labels[part], rows[part], theirs)
            parts.append(served)
        width = len(self._core.forecasts)
        padded = [np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts]
        return np.concatenate([np.zeros((0, width)), *padded])

    def _novel(self, labels: list[Any], rows: IntVector) -> Iterable[int]:
        """The rounds whose label is the first of its class to be learnt."""
        return ()


class LinearRegressor(LinearLearner[float], Regressor):
    def _start_from(self, level: float) -> None:
        self._features.model.start_from(level)

    def _serve(self, x: Features, row: int, time: float) -> float:
        self._features.stage(x)
        if self._members is not None:
            self._tracking.stage(self._members.forecast(x))
            self._core.forecasts[0] = self._core.staged
        return self._feed.serve(row, False, time)


class LinearClassifier(LinearLearner[Probabilities], Classifier):
    def _serve(self, x: Features, row: int, time: float) -> Probabilities:
        self._features.stage(x)
        if self._members is not None:
            self._stage_forecasts(self._members.forecast(x, classifies=True))
        return self._probabilities(row, self._feed.serve(row, False, time))

    def _fit_components(self) -> None:
        super()._fit_components()
        self._features.model.reserve_classes(len(self._classes.labels))

    def _novel(self, labels: list[Hashable], rows: IntVector) -> Iterable[int]:
        new = set(labels) - self._classes.index.keys()
        learnt = np.flatnonzero(rows != REPEATED).tolist() if new else []
        return {labels[t]: t for t in reversed(learnt) if labels[t] in new}.values()
