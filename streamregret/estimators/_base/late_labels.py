"""A learner's methods for single rounds, which match each label to its prediction."""

import abc
import math
from collections.abc import Hashable
from typing import Any

from streamregret.docstrings import LEARNING, PREDICTING, shared
from streamregret.estimators._base.learner import Learner, Prediction
from streamregret.estimators._base.matching import equal, is_copy, is_resampling
from streamregret.estimators._base.pending import Features, plain
from streamregret.estimators._scoring.driver import (
    REPEATED,
    RESAMPLED,
    UNMATCHED,
    UNSERVED,
)
from streamregret.regret.state import NO_TIME

NARROW, SPOT_CHECK = 32, 16
"""A wider dict of forecasts, passed to both calls, is compared in full once in so many rounds.

Doing so every time would cost a blend of 100 forecasts over 10%.
"""


class MatchingLearner(Learner[Prediction]):
    """Remembers each prediction, and finds it again by id or by features when its label comes.

    With few candidates a round is mostly Python's own overhead, so its methods make few calls and
    take the lock without `with`, which alone would cost a blend 7% and a monitor 12%.
    """

    _stored = "_latest _batch"
    _transient = "_asked _answered _labelled _trusted"

    def _set_up(self, *parts: Any) -> None:
        # Most labels answer the last call. Keeping it out of `_pending` is 1.3 times as fast.
        self._latest: Features | None = None
        self._batch: Any = None
        super()._set_up(*parts)

    def _restore(self) -> None:
        super()._restore()
        self._asked: Features | None = None
        """The dict of which `_latest` is a copy."""
        self._trusted = 0
        """For how many more rounds a wide dict is checked by its first value alone."""
        self._answered: tuple[Any, Any, Any] | None = None
        """If the last call answered a prediction: its label, its features, and those predicted."""
        self._labelled: tuple[Hashable, Any] | None = None
        """The id and the label of the latest event to be learnt under an id."""

    @abc.abstractmethod
    def _spill(self) -> None:
        """Move the last call's predictions to `_pending`."""

    def _free_spare(self) -> None:
        self._answered = None
        if self._latest is not None:
            self._remember(self._latest, None)
            self._latest = None

    def _remember(self, x: Features, id: Hashable) -> None:
        served = self._core.served
        if id is not None:
            served.expect_labels()
        self._pending.remember(served, x, id)

    @shared(PREDICTING)
    def _predict(
        self, x: Features, *, id: Hashable = None, time: Any = None, segment: Hashable = None
    ) -> Prediction:
        """Return the prediction, and remember it so that `learn_one` can score it.

        Parameters
        ----------
        {x, id, time, segment}
        """
        if segment is not None:
            return self._within(segment, self._predict, x, id=id, time=time)
        state, pending = self._tracking, self._pending
        seconds = math.nan if time is None else state.time(time, False)
        x = x if type(x) is dict else plain(x)
        state.lock.acquire()
        try:
            if self._latest is not None or self._batch is not None:
                self._spill()
            prediction = self._serve(x, pending.spare, seconds)
            if id is None and type(x) is dict and not pending.waiting:
                self._latest, self._asked = x.copy(), x
            else:
                self._answered = None
                self._remember(x, id)
            return prediction
        finally:
            state.lock.release()

    @shared(LEARNING)
    def learn_one(
        self,
        x: Features,
        y: Any,
        *,
        id: Hashable = None,
        time: Any = None,
        w: float = 1.0,
        segment: Hashable = None,
    ) -> None:
        """Score the prediction that was served for this example, and learn from its label.

        If none was served, one is made now. `time` and `segment` may be given to either call.

        Parameters
        ----------
        {x, y, id, time, w, segment}
        """
        if segment is not None:
            return self._within(segment, self._learn_one, x, y, id=id, time=time, w=w)
        state, pending = self._tracking, self._pending
        w = w if w == 1 else self._weight(w)
        seconds = math.nan if time is None else state.time(time, False)
        x = x if type(x) is dict else plain(x)
        state.lock.acquire()
        try:
            y = self._check(y, x)
            if id is not None or (latest := self._latest) is None:
                prompt = False
            elif x is self._asked and len(x) > NARROW:
                prompt = self._is_unchanged(x, latest)
            else:
                prompt = equal(x, latest)
            if prompt:
                row = pending.spare
            elif (row := pending.rows_by_id.get(id, UNSERVED)) < 0 or self._batch is not None:
                return self._match_and_learn(x, y, id, seconds, w)
            if state.timed and math.isnan(seconds) and self._lacks_time(row):
                raise ValueError(NO_TIME)
            if prompt:
                self._latest, self._answered = None, (y, latest, latest)
            else:
                pending.release(row)  # It stays as it is until the next prediction.
                self._labelled = id, y
            self._learn(x, y, row, seconds, w)
        finally:
            state.lock.release()

    _learn_one = learn_one

    def _is_unchanged(self, x: Features, latest: Features) -> bool:
        """A program that has once been seen to refill its dict is never trusted again."""
        if self._trusted and x[first := next(iter(x))] is latest.get(first):
            self._trusted -= 1
            return True
        unchanged = equal(x, latest)
        trusted = unchanged and not (self._learns_features or self._pending.counts["guessed"])
        self._trusted = SPOT_CHECK - 1 if trusted else 0
        return unchanged

    def _match_and_learn(self, x: Features, y: Any, id: Hashable, time: float, w: float) -> None:
        pending, before = self._pending, None if self._latest is not None else self._answered
        self._spill()
        row = found = pending.match(x, id)
        if found in (None, UNSERVED) and id is None and before and before[0] == y:
            row = RESAMPLED if is_copy(x, *before[1:]) else row
        if found == REPEATED:
            row = RESAMPLED if self._labelled == (id, y) and is_resampling() else row
        elif id is not None:
            self._labelled = id, y
        row = pending.infer(x) if row is None else row
        if self._tracking.timed and math.isnan(time) and self._lacks_time(row):
            raise ValueError(NO_TIME)
        if id is None and row != UNSERVED:
            predicted = before[2] if before and row == RESAMPLED else pending.waiting.get(row)
            self._answered = y, x.copy() if type(x) is dict else x, predicted
        if row < 0:
            pending.count(row, id)
            return self._learn(x, y, UNMATCHED if row == RESAMPLED else row, time, w)
        pending.release(row)
        # A label with no features can only mean the prediction's own.
        guessed = found is None and not equal(x, {})
        pending.counts["guessed"] += guessed
        learn = self._learn_guessed if guessed and self._core.BLENDS else self._learn
        learn(x, y, row, time, w)

    @shared(LEARNING)
    def learn_predict_one(
        self, x: Features, y: Any, *, time: Any = None, w: float = 1.0, segment: Hashable = None
    ) -> Prediction:
        """Predict, then learn, and return the prediction. It is quicker than the two calls.

        A classifier returns its probabilities by class.

        Parameters
        ----------
        {x, y, time, w, segment}
        """
        if segment is not None:
            return self._within(segment, self._learn_predict_one, x, y, time=time, w=w)
        state, x = self._tracking, x if type(x) is dict else plain(x)
        seconds, w = state.time(time), w if w == 1 else self._weight(w)
        with state.lock:
            y = self._check(y)
            self._free_spare()
            row = self._pending.spare
            prediction = self._serve(x, row, seconds)
            self._learn(x, y, row, seconds, w)
        return prediction

    _learn_predict_one = learn_predict_one

    def _lacks_time(self, row: int) -> bool:
        return row == UNSERVED or (row >= 0 and math.isnan(self._core.served.times[row]))

    @property
    def _room(self) -> int:
        """How many predictions can await their labels."""
        return self._pending.most(self._core.served)

    def forget(self, id: Hashable) -> None:
        """Drop the prediction with this `id`, because its label will never come."""
        with self._tracking.lock:
            self._spill()
            self._pending.forget(id)
