"""What the learners that predict classes share."""

import math
import struct
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamregret.compiled import Vector
from streamregret.docstrings import BATCH, PREDICTING, shared
from streamregret.estimators._base.batches import BatchLearner, Forecasts
from streamregret.estimators._base.classes import BINARY, Classes, Distribution
from streamregret.estimators._base.frames import Table, like
from streamregret.estimators._base.pending import Features
from streamregret.estimators._scoring.losses import RiverBinaryLoss
from streamregret.regret import columns
from streamregret.regret.slots import number

Probabilities = dict[Any, float]


class Classifier(BatchLearner[Probabilities], base.Classifier):
    _stored = "class_table=_classes _takes_many _asked_for_proba"
    _classifies = True

    def _set_up_classes(self, classes: Iterable[Hashable] | None, models: Iterable[Any]) -> None:
        """Call after `_set_up`, with every river model that takes part."""
        multiclass = [getattr(model, "_multiclass", True) for model in models]
        needs_two = isinstance(self._river_loss, RiverBinaryLoss)
        if classes is None and (needs_two or (multiclass and not any(multiclass))):
            classes = BINARY
        self._classes = Classes(classes)
        if needs_two and not self._classes.binary:
            raise ValueError("a binary loss needs exactly two classes")
        self._takes_many = not self._classes.binary and (self._classes.closed or any(multiclass))
        self._asked_for_proba: bool | None = None
        self._fit_components()

    @property
    def _multiclass(self) -> bool:
        return self._takes_many

    @property
    def classes_(self) -> list[Any]:
        """The classes known so far, in the order of the columns of `predict_proba_many`."""
        return list(self._classes.labels)

    def _fit_components(self) -> None:
        if self._classes.labels and (served := self._core.served).blank == math.inf:
            served.blank = served.made
        while len(self._core.forecasts) < len(self._classes.labels):
            self._core.add_component()

    @shared(PREDICTING)
    def predict_proba_one(  # type: ignore[override]
        self, x: Features, *, id: Hashable = None, time: Any = None, segment: Hashable = None
    ) -> Probabilities:
        """Return a dict of probabilities by class, and remember it for `learn_one` to score.

        Parameters
        ----------
        {x, id, time, segment}
        """
        return self._ask(x, id, time, segment, for_proba=True)

    @shared(PREDICTING)
    def predict_one(  # type: ignore[override]
        self, x: Features, *, id: Hashable = None, time: Any = None, segment: Hashable = None
    ) -> Any:
        """Return the likeliest class. The probabilities behind it are what `learn_one` scores.

        Parameters
        ----------
        {x, id, time, segment}
        """
        probabilities = self._ask(x, id, time, segment, for_proba=False)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    def _ask(
        self, x: Features, id: Hashable, time: Any, segment: Hashable, for_proba: bool
    ) -> Probabilities:
        """Asking for the class and then its probability, or the reverse, is one prediction."""
        before, self._asked_for_proba = self._asked_for_proba, for_proba
        if before is (not for_proba) and id is None:
            with self._tracking.lock:
                self._spill()
                if self._pending.withdraw(x):
                    self._asked_for_proba = None
        return self._predict(x, id=id, time=time, segment=segment)

    @shared(BATCH)
    def predict_proba_many(
        self, X: Any, *, id: Any = None, time: Any = None, segment: Any = None
    ) -> Any:
        """Return a frame of probabilities with a column for each class, and remember them.

        Parameters
        ----------
        {X, id, time, segment}
        """
        predictions = self._ask_many(X, id, time, segment, for_proba=True)
        return like(X, predictions[:, : len(self.classes_)], self.classes_)

    @shared(BATCH)
    def predict_many(self, X: Any, *, id: Any = None, time: Any = None, segment: Any = None) -> Any:
        """Return a series with the likeliest class for each row, and remember the probabilities.

        Parameters
        ----------
        {X, id, time, segment}
        """
        likeliest = self._ask_many(X, id, time, segment, for_proba=False).argmax(axis=1)
        return like(X, np.fromiter(self.classes_ or [None], object)[likeliest])

    def _ask_many(
        self, X: Any, id: Any, time: Any, segment: Any, for_proba: bool
    ) -> NDArray[np.float64]:
        before, self._asked_for_proba = self._asked_for_proba, for_proba
        with self._tracking.lock:
            if before is (not for_proba) and self._withdraw_batch(X):
                self._asked_for_proba = None
            return self._predict_many(X, id, time, segment)

    def _serve(self, x: Features, row: int, time: float) -> Probabilities:
        single = self._members is None and self._classes.binary and self._tracking.try_stage(x)
        if not single:
            forecasts = x if self._members is None else self._members.forecast(x, classifies=True)
            self._stage_forecasts(forecasts)
        return self._probabilities(row, self._core.serve(row, single, time))

    def _stage_forecasts(self, forecasts: Mapping[Hashable, Any]) -> None:
        if not self._try_stage(forecasts):  # It makes a blend of models 1.4 times as fast.
            self._stage(self._classes.distributions(forecasts))

    def _try_stage(self, forecasts: Mapping[Hashable, Any]) -> bool:
        """Stage a round in which every known candidate gives a dict over known classes."""
        state, classes, staged = self._tracking, self._classes, self._core.forecasts
        if len(forecasts) != len(state.names) or not 1 < len(staged) == len(classes.labels):
            return False
        try:
            given, buffer, offset = state.get(forecasts), staged.data, 0
            for label in classes.labels:
                state.pack(buffer, offset, *map(dict.get, given, repeat(label), repeat(0)))
                offset += staged.strides[0]
        except (KeyError, TypeError, struct.error):
            return False
        return classes.closed or set().union(*given) <= classes.index.keys()

    def _stage(self, distributions: Mapping[Hashable, Distribution]) -> None:
        self._fit_components()
        if self._try_stage(distributions):
            return
        labels = self._classes.labels
        given = {
            name: values
            for name, distribution in distributions.items()
            if distribution
            and any(map(math.isfinite, values := [number(distribution.get(c)) for c in labels]))
        }
        slots = self._tracking.admit(given)
        self._tracking.note(distributions)
        self._core.forecasts.fill(math.nan)
        if given:
            self._core.forecasts.T[slots] = list(given.values())

    def _probabilities(self, row: int, last: float) -> Probabilities:
        labels = self._classes.labels
        if len(labels) == 2:
            return {labels[0]: 1 - last, labels[1]: last}
        if not labels:
            return {} if self._takes_many else dict.fromkeys(BINARY, 0.5)
        return dict(zip(labels, self._core.served.predictions[row, 0].tolist(), strict=True))

    def _as_forecast(self, components: list[float]) -> Probabilities:
        return dict(zip(self._classes.labels, components, strict=False))

    def _as_components(self, answer: Any) -> list[float]:
        labels, count = self._classes.labels, self._core.served.predictions.shape[2]
        if not isinstance(answer, dict):  # The probability of true.
            answer = {"False": 1 - number(answer), "True": number(answer)}
            labels = [bool(label) if label in BINARY else label for label in labels]
        given = [number(answer.get(str(label), 0.0)) for label in labels]
        return given + [0.0] * (count - len(given))

    def _check(self, y: Any, x: Features | None = None) -> Any:
        self._classes.check(y)
        return y

    def _target(self, y: Any) -> float:
        if y not in self._classes.index:
            self._add_class(y)
        return self._classes.index[y]

    def _add_class(self, y: Any) -> None:
        classes = self._classes
        classes.check(y)  # Serving may have settled the classes since the first check.
        classes.add(BINARY if y in BINARY and not (self._takes_many or classes.labels) else [y])
        self._fit_components()

    def _forecasts(self, table: Table, count: int) -> Forecasts | None:
        classes = self._classes
        numeric = all(column.dtype.kind in "biufM" for column in table.values())
        if not (table and numeric and (classes.closed or classes.labels in ([], BINARY))):
            return None
        classes.assume_binary()
        self._fit_components()
        parts = [classes.split(name) for name in table]
        if classes.binary:
            return None if any(parts) else (list(table), columns.matrix(table, count)[:, None])
        if classes.numbers_vote and not all(parts):
            return None

        names = list(dict.fromkeys(part[0] for part in parts if part))
        values = np.full((count, len(classes.labels), len(names)), math.nan)
        for part, column in zip(parts, table.values(), strict=True):
            if part:
                values[:, classes.index[part[1]], names.index(part[0])] = columns.vector(column)
        # A candidate joins with the first number in its first component.
        values[:, 0][np.isnan(values[:, 0]) & np.isfinite(values).any(axis=1)] = 0.0
        self._tracking.note(name for name, part in zip(table, parts, strict=True) if not part)
        return names, values

    def _targets(self, labels: NDArray[Any]) -> Vector:
        plain, index = labels.tolist(), self._classes.index
        known = (index.get(y, math.nan) if isinstance(y, Hashable) else math.nan for y in plain)
        try:
            return np.fromiter(map(index.get, plain, repeat(math.nan)), np.float64, len(plain))
        except TypeError:
            return np.fromiter(known, np.float64, len(plain))
