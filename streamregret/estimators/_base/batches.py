"""A learner's batch methods. They give the same results as the same rows one by one."""

import abc
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Cube, IntVector, Matrix, Vector
from streamregret.docstrings import BATCH, shared
from streamregret.estimators._base import frames, matching
from streamregret.estimators._base.frames import Circumstances, Table
from streamregret.estimators._base.late_labels import MatchingLearner
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._intervals.tracker import FIRST_QUANTILE
from streamregret.estimators._scoring.driver import UNMATCHED, UNSERVED
from streamregret.regret import columns
from streamregret.regret.state import NO_TIME
from streamregret.state import record

Forecasts = tuple[list[Hashable], Cube]
"""Candidates' names, and their forecasts by round, component and candidate."""

Route = Callable[[list[int], Callable[[], int]], list[int]]
"""Given the free rows and how to get one more, each step's row or one of the driver's marks."""

CONVINCING_ROWS = 16
"""Two batches this long are not in the same order in every column by chance."""


@record("predicted batch")
class PredictedBatch(NamedTuple):
    """The latest batch of predictions, kept whole: 1.9 times as fast if its labels come whole."""

    table: Table
    rows: list[int]
    ids: list[Hashable] | None


class BatchLearner(MatchingLearner[Prediction]):
    """Adds the methods that take a frame of any library, or a mapping from names to columns."""

    @abc.abstractmethod
    def _forecasts(self, table: Table, count: int) -> Forecasts | None:
        """The candidates' forecasts, if the table holds them as numbers."""

    @abc.abstractmethod
    def _targets(self, labels: NDArray[Any]) -> Vector:
        """`_target` for the labels of such a table, and NaN for those that `_check` refuses."""

    def _stretches(self, names: list[Hashable], values: Cube) -> Iterator[tuple[slice, IntVector]]:
        return self._tracking.stretches(names, values[:, 0, : len(names)])

    @property
    def _compiled(self) -> bool:
        """Whether a round needs nothing from Python."""
        return not (self._members or self._river_loss or self._history or self._attentive)

    def _columnar(self, table: Table, count: int) -> Forecasts | None:
        if forecasts := self._forecasts(table, count) if self._compiled else None:
            self._tracking.check_width(forecasts[1][:, 0])
        return forecasts

    def _predict_many(self, X: Any, id: Any, time: Any, segment: Any) -> Matrix:
        """The predictions, by row and component."""
        table, core = columns.columns(X), self._core
        count = columns.length(X, table)
        ids, times = frames.id_list(id, count), self._tracking.times(time, count, required=False)
        with self._tracking.lock:
            given = Circumstances(times, None, self._tracking.codes(segment, count))
            self._spill()
            if ids is not None:
                core.served.expect_labels()
            rows = self._pending.take_rows(core.served, count)
            try:
                self._serve_many(table, np.array(rows, np.int64), given)
            except BaseException:
                self._pending.give_back(core.served, rows)
                raise
            copies = {name: column.copy() for name, column in table.items()}
            self._batch = PredictedBatch(copies, rows, ids)
            return np.asarray(core.served.predictions[rows, 0])

    def _serve_many(self, table: Table, rows: IntVector, given: Circumstances) -> None:
        if forecasts := self._columnar(table, rows.size):
            self._play_forecasts(forecasts, rows, np.full(rows.size, np.nan), given)
        else:
            each = zip(columns.rows(table, rows.size), rows, given.each(), strict=True)
            for x, row, (time, _, code) in each:
                self._tracking.within(code, self._serve, x, row, time)

    def _spill(self) -> None:
        self._free_spare()
        if self._batch is not None:
            (table, rows, ids), self._batch = self._batch, None
            if ids is None:
                self._pending.waiting.update(zip(rows, columns.rows(table, len(rows)), strict=True))
            for row, id in zip(rows, ids or (), strict=False):
                self._pending.enter_id(row, id)

    def _withdraw_batch(self, X: Any) -> bool:
        """Forget the latest batch of predictions if it was made for these rows."""
        table, batch = columns.columns(X), self._batch
        if not (batch and len(batch.rows) == columns.length(X, table)):
            return False
        if same := matching.same_rows(batch.table, table, scaled=False):
            self._pending.give_back(self._core.served, batch.rows)
            self._batch = None
        return same

    @shared(BATCH)
    def learn_many(
        self,
        X: Any,
        y: Any,
        *,
        id: Any = None,
        time: Any = None,
        w: Any = None,
        segment: Any = None,
    ) -> None:
        """Score the predictions that were served for these rows, and learn from their labels.

        Rows that were never predicted are predicted and learnt one after another.

        Parameters
        ----------
        {X, y, id, time, w, segment}
        """
        table, labels = frames.labelled(X, y)
        ids = frames.id_list(id, labels.size)
        times = self._tracking.times(time, labels.size, required=False)
        pending, w = self._pending, self._weights_of(w, labels.size)
        with self._tracking.lock:
            forecasts, targets = self._prepare(table, labels)
            if self._tracking.timed and np.isnan(times).any() and not self._were_timed():
                raise ValueError(NO_TIME)
            given = Circumstances(times, w, self._tracking.codes(segment, labels.size))
            batch = self._batch
            lone = batch and not (pending.waiting or ids or batch.ids)
            lone = lone and len(batch.rows) == labels.size
            same = lone and matching.same_rows(batch.table, table, scaled=False)
            if whole := same or (lone and matching.same_rows(batch.table, table)):
                rows, guessed, self._batch = np.array(batch.rows, np.int64), not same, None
            elif ids is None and not (batch or pending.waiting or pending.passed):
                rows, guessed = np.full(labels.size, UNSERVED), False
            else:
                rows, guessed = self._claim(table, times, ids)
            pending.counts["guessed"] += guessed * rows.size
            if guessed and self._core.BLENDS:
                for code, step in self._steps(table, labels.tolist(), rows, given):
                    self._tracking.within(code, self._learn_guessed, *step)
            else:
                self._learn_many(table, forecasts, targets, rows, given)
            if whole:
                pending.give_back(self._core.served, batch.rows)

    def _weights_of(self, w: Any, count: int) -> Vector | None:
        if w is None:
            return None
        weights = np.full(count, self._weight(w)) if np.ndim(w) == 0 else columns.vector(w)
        if weights.shape != (count,):
            raise ValueError(f"there are {count} rows, but {weights.size} weights")
        for extreme in (weights.min(), weights.max()) if count else ():
            self._weight(extreme)
        return weights

    @shared(BATCH)
    def learn_predict_many(
        self, X: Any, y: Any, *, time: Any = None, w: Any = None, segment: Any = None
    ) -> NDArray[Any]:
        """Predict and then learn each row in turn, so that no prediction has seen its own label.

        Parameters
        ----------
        {X, y, time, w, segment}

        Returns
        -------
        An array of the predictions. A classifier's has a column of probabilities for each of
        `classes_`.
        """
        table, labels = frames.labelled(X, y)
        times, w = self._tracking.times(time, labels.size), self._weights_of(w, labels.size)
        with self._tracking.lock:
            forecasts, targets = self._prepare(table, labels)
            given = Circumstances(times, w, self._tracking.codes(segment, labels.size))
            rows = np.full(labels.size, UNSERVED)
            predictions = self._learn_many(table, forecasts, targets, rows, given)
        return predictions if self._classifies else predictions[:, 0]

    def _replay(
        self, table: Table, y: NDArray[Any], given: Circumstances, route: Route | None
    ) -> Matrix | None:
        """The work of `controls.replay`, once the lock is held."""
        if len(table) > self._tracking.limit or not (forecasts := self._columnar(table, y.size)):
            return None
        targets, pending = self._targets(y), self._pending
        if np.isnan(targets[~columns.missing(y)]).any():
            return None
        rows = np.full(y.size, UNSERVED)
        if route:
            rows[:] = route(pending.free, lambda: pending.take_row(self._core.served))
        return self._play_forecasts(forecasts, rows, targets, given)

    def _reserve(self, features: int, rounds: int) -> None:
        """Before the first round, make the room that so many features and rounds will need."""
        with self._lock:
            self._tracking.reserve(features)
            self._core.make_room(rounds)

    def _prepare(self, table: Table, labels: NDArray[Any]) -> tuple[Forecasts | None, Any]:
        """Check every label before anything is learnt."""
        self._free_spare()
        if forecasts := self._columnar(table, labels.size):
            if np.isnan(targets := self._targets(labels)).any():
                self._check(labels.tolist()[np.isnan(targets).argmax()])
            return forecasts, targets
        return None, [self._check(y) for y in labels.tolist()]

    def _were_timed(self) -> bool:
        """Whether there are predictions outstanding, all of which came with times."""
        rows = [*self._pending.waiting, *(self._batch.rows if self._batch else ())]
        return bool(rows) and not np.isnan(self._core.served.times[rows]).any()

    def _claim(
        self, table: Table, times: Vector, ids: list[Hashable] | None
    ) -> tuple[IntVector, bool]:
        """Find and release each label's row, and say whether they are guessed.

        Nothing is served into one until the batch is done.
        """
        pending, batch, count = self._pending, self._batch, times.size
        self._spill()
        found: list[int | None] = []
        for x, id in zip(columns.rows(table, count), ids or [None] * count, strict=True):
            found.append(row := pending.match(x, id))
            if row is not None and row >= 0:
                pending.release(row)
            elif row is not None:
                pending.count(row, id)

        # Rows that match nothing were never predicted, unless a scaler keeps any from matching.
        # Then the first of them may answer the waiting predictions, and are not scored.
        doubtful = 0
        if pending.waiting and all(row is None for row in found):
            whole = batch and len(batch.rows) == count >= CONVINCING_ROWS
            if whole and matching.same_rows(batch.table, table):
                for row in batch.rows:
                    pending.release(row)
                pending.pass_over()
                return np.array(batch.rows, np.int64), True
            if self._learns_features:
                doubtful = min(count, len(pending.waiting) - pending.owed)
                pending.owe(doubtful)
        for t, id in enumerate(ids or [None] * count):
            if found[t] is None:
                found[t] = outcome = UNMATCHED if t < doubtful else UNSERVED
                pending.count(outcome, id)
        return np.array(found, np.int64), False

    def _learn_many(
        self,
        table: Table,
        forecasts: Forecasts | None,
        labels: Any,
        rows: IntVector,
        given: Circumstances,
    ) -> Matrix:
        core, spare = self._core, self._pending.spare
        if forecasts:
            return self._play_forecasts(forecasts, rows, labels, given)

        served: list[list[float]] = []
        for code, (x, y, row, time, w) in self._steps(table, labels, rows, given):
            self._tracking.within(code, self._learn, x, y, row, time, w)
            row = row if row >= 0 else spare
            if given.bounds.size:
                given.bounds[len(served)] = self._interval(row)
            served.append(core.served.predictions[row, 0].tolist())
        width = len(core.forecasts)  # Classes may have appeared on the way.
        return np.array([each + [0.0] * (width - len(each)) for each in served]).reshape(-1, width)

    def _interval(self, row: int) -> tuple[float, float]:
        """The outermost quantiles that were served into a row, by a learner that gives them."""
        notes = self._core.served.quantiles
        return notes.item(row, FIRST_QUANTILE), notes.item(row, -1)

    def _steps(
        self, table: Table, labels: Any, rows: IntVector, given: Circumstances
    ) -> Iterator[tuple[int, tuple[Any, Any, int, float, float]]]:
        """Each row's segment, and its arguments for `_learn`."""
        features = columns.rows(table, rows.size)
        for x, y, row, (time, w, code) in zip(features, labels, rows, given.each(), strict=True):
            yield code, (x, self._check(y, x), int(row), time, w)

    def _play_forecasts(
        self, forecasts: Forecasts, rows: IntVector, labels: Vector, given: Circumstances
    ) -> Matrix:
        parts = [
            self._play((forecasts[1][part], slots), rows[part], labels[part], given.part(part))
            for part, slots in self._stretches(*forecasts)
        ]
        return np.concatenate(parts) if parts else np.zeros((0, len(self._core.forecasts)))

    def _play(self, inputs: Any, rows: IntVector, labels: Vector, given: Circumstances) -> Matrix:
        predictions = np.zeros((rows.size, len(self._core.forecasts)))
        times, w, segments, bounds = given
        weights = np.ones(rows.size) if w is None else w
        steps = inputs, rows, self._pending.spare, labels, times, weights, segments, predictions
        self._tracking.run(rows.size, self._feed.play, *steps, bounds)
        return predictions
