"""Intervals and quantiles around any regressor's predictions."""

import copy
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, overload

from river import base
from river.base.estimator import unwrap_estimator
from river.conf import Interval

from streamregret.docstrings import PREDICTING, ROUND, shared
from streamregret.estimators._base.champion import OWN
from streamregret.estimators._base.frozen import as_model
from streamregret.estimators._base.matching import equal
from streamregret.estimators._base.members import call
from streamregret.estimators._base.pending import MAX_PENDING, Features, plain
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._intervals.intervals import ends
from streamregret.estimators._scoring.driver import REPEATED, UNMATCHED
from streamregret.estimators._scoring.losses import Squared
from streamregret.estimators.lookup import find_learner
from streamregret.regret.report import Report
from streamregret.regret.report.parts import Correcting, Findings
from streamregret.regret.slots import number
from streamregret.regret.state import TrackerState
from streamregret.regret.windows.rolling import Lengths

Found = TypeVar("Found", bound=Findings)

USUAL_LEVEL = 0.9
SETTINGS = {"windows": (1000,), "max_pending": MAX_PENDING, "switches": 5, "alert": None}
"""Those that it shares with a learner inside it, and their values without one."""
POINT, INTERVAL, QUANTILES = 1, 2, 4
"""The forms in which a prediction can be asked for."""


@dataclass(eq=False, repr=False)
class ConformalRegressor(Regressor, tag="conformal regressor"):
    """Serves a regressor's predictions unchanged, with intervals or quantiles around them.

    The method is conformal quantile tracking. Each quantile is the prediction, plus a forecast of
    its error, plus a multiple of a forecast of the error's size. The multiple moves with each
    label, so that in the long run the right share of labels falls below the quantile. That is an
    average over time, and not a promise for any one prediction. The quantiles never cross.

    `report().intervals` has the coverage and the mean width in each window. If the regressor is one
    of streamregret's, or a pipeline that ends in one, the rest of the report is that regressor's.

    Parameters
    ----------
    regressor
        A river regressor or pipeline, which is trained in place. Or a fitted scikit-learn model or
        a function of the features, which is not trained.
    confidence_level
        The share of labels that the interval aims to hold, with as many above it as below.
    quantiles
        In place of `confidence_level`, the levels for `predict_quantiles_one`, such as
        (0.1, 0.5, 0.9). The outermost two are then the interval.
    windows
        The rolling windows to report on, each a number of rounds or a span of event time such as
        "1h". None gives those of a streamregret regressor inside, or else the last 1,000 rounds.
    max_pending
        The most predictions to remember while their labels are on the way. None gives the limit of
        a streamregret regressor inside, or else 100,000.

    Examples
    --------
    >>> import random
    >>> from river import dummy, stats
    >>> model, rng = ConformalRegressor(dummy.StatisticRegressor(stats.Mean())), random.Random(0)
    >>> for _ in range(2000):
    ...     model.learn_one({}, rng.gauss(20, 3))
    >>> interval = model.predict_one({}, with_interval=True)
    >>> 20 in interval, 30 in interval
    (True, False)
    >>> round(model.report().intervals["all"].coverage, 1)
    0.9

    References
    ----------
    Angelopoulos, Candès and Tibshirani (2023). Conformal PID control for time series prediction.
    """

    _stored = "switches alert _frozen _lone _question _forms _row _prediction"
    _transient = "_model _inner _direct _segment_names"
    _inner: Regressor | None = field(default=None, init=False)

    regressor: Any
    confidence_level: float = USUAL_LEVEL
    quantiles: Sequence[float] | None = None
    windows: Lengths | None = None  # type: ignore[assignment]
    max_pending: int | None = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        model, levels = self.regressor, self.quantiles
        last = unwrap_estimator(model) if isinstance(model, base.Estimator) else model
        if isinstance(last, base.Classifier) or hasattr(last, "classes_"):
            raise TypeError(f"intervals are for a regressor, and {last} is a classifier")
        if levels is None:
            levels = ends(self.confidence_level, "confidence_level")
        elif self.confidence_level != USUAL_LEVEL:
            raise ValueError("give confidence_level or quantiles: the outermost are the interval")
        usable = as_model(model, ())
        self._frozen = None if usable is model else usable
        self._question: tuple[Features, Hashable] | None = None
        """The features and id of the newest prediction, while it awaits its label."""
        self._forms, self._row, self._prediction = 0, 0, math.nan
        given = {name: value for name in SETTINGS if (value := vars(self).get(name)) is not None}
        if inner := _learner_in(model):
            inner._configure(**given)
        for name, usual in SETTINGS.items():
            setattr(self, name, given.get(name, getattr(inner, name, usual)))
        self._set_up(Squared(), None, None)
        self._give_quantiles(levels)
        self._lone = len(self._levels) == 1

    def _restore(self) -> None:
        super()._restore()
        self._model, self._inner = self._frozen or self.regressor, _learner_in(self.regressor)
        self._direct = self._model is self._inner
        self._segment_names: dict[int, Hashable] = {}

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        yield {"regressor": preprocessing.StandardScaler() | linear_model.LinearRegression()}

    @overload
    def predict_one(
        self, x: Features, with_interval: Literal[False] = False, **given: Any
    ) -> float: ...

    @overload
    def predict_one(self, x: Features, with_interval: Literal[True], **given: Any) -> Interval: ...

    @shared(PREDICTING)  # type: ignore[misc]
    def predict_one(
        self,
        x: Features,
        with_interval: bool = False,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> float | Interval:
        """Return the regressor's prediction, or the interval around it.

        Asking in turn for the prediction, the interval and the quantiles of the same features
        counts as one prediction, which `learn_one` scores.

        Parameters
        ----------
        {x}
        with_interval
            Whether to return river's `conf.Interval`, with `lower` and `upper`, in place of a
            number.
        {id, time, segment}
        """
        if with_interval and self._lone:
            raise ValueError("an interval needs two quantiles, and there is only one")
        form, lock = INTERVAL if with_interval else POINT, self._tracking.lock
        lock.acquire()  # As in `MatchingLearner`, for speed.
        try:
            self._ask(form, x, id, time, segment)
            if not with_interval:
                return self._prediction
            lower, upper = self._interval(self._row)
            return Interval(lower, upper)
        finally:
            lock.release()

    @shared(PREDICTING)
    def predict_quantiles_one(
        self, x: Features, *, id: Hashable = None, time: Any = None, segment: Hashable = None
    ) -> dict[float, float]:
        """Return the label's predicted quantiles, as a dict by level, from the lowest.

        Parameters
        ----------
        {x, id, time, segment}
        """
        with self._tracking.lock:
            self._ask(QUANTILES, x, id, time, segment)
            levels = self._levels
            found = self._core.served.quantiles[self._row, -len(levels) :].tolist()
            return dict(zip(levels, found, strict=True))

    def _ask(self, form: int, x: Features, id: Hashable, time: Any, segment: Hashable) -> None:
        if self._question and not self._forms & form and equal(self._question, (plain(x), id)):
            self._forms |= form
            return
        self._prediction = self._predict(x, id=id, time=time, segment=segment)
        self._question = self._latest or copy.copy(plain(x)), id
        self._forms, pending = form, self._pending
        self._row = pending.last if self._latest is None else pending.spare

    def _serve(self, x: Features, row: int, time: float) -> float:
        model, core, self._question = self._model, self._core, None
        if self._inner is not None:  # The ids that it gets are ours, not the user's.
            self._inner._core.served.identified = core.served.identified
        try:
            if self._inner is None:
                own = model.predict_one(x)
            elif self._direct:  # It takes every keyword, and routing them is slow.
                when, segment = time if time == time else None, self._segment()
                own = model.predict_one(x, id=int(row), time=when, segment=segment)
            else:
                own = call(model.predict_one, x, keywords=self._keywords(row, time))
        except Exception:
            core.pass_over(core.segment)
            raise
        self._tracking.buffer[OWN] = own if type(own) is float else number(own)  # type: ignore[call-overload]
        core.serve(row, True, time)
        return own  # type: ignore[no-any-return]

    def _learn(self, x: Features, y: Any, row: int, time: float, w: float) -> None:
        model, inner, served = self._model, self._inner, row
        if row == REPEATED:
            return
        if row < 0 or self._attentive or self._instead is not None:
            served = row if row >= 0 else self._pending.spare
            super()._learn(x, y, row, time, w)
        elif self._core.learn(row, y, time, w, True):  # All that the usual round needs.
            self._core.make_room()
        if served == self._row:
            self._question = None
        if inner is None:
            model.learn_one(x, y) if w == 1 else call(model.learn_one, x, y, keywords={"w": w})
            return
        if row == UNMATCHED:  # To it too, this must be a label whose prediction is lost.
            inner.forget(served)
            inner._pending.forgetful = True
        if self._direct:
            when = time if time == time else None
            inner.learn_one(x, y, id=int(served), time=when, w=w, segment=self._segment())
        else:
            call(model.learn_one, x, y, keywords=self._keywords(served, time) | {"w": w})

    def _score_instead(self, served: Any) -> None:
        super()._score_instead(served)
        if self._inner:
            self._inner._score_instead(served)

    def _keywords(self, row: int, time: float) -> dict[str, Any]:
        """For the learner inside. Its id for a round is our row, which every round has."""
        return {"id": int(row), "time": time if time == time else None, "segment": self._segment()}

    def _segment(self) -> Hashable:
        """The name of that of the round under way."""
        if not (segments := self._tracking.segments) or (code := self._core.segment) <= 0:
            return None
        if code not in self._segment_names:
            self._segment_names = {code: name for name, code in segments.items()}
        return self._segment_names[code]

    def forget(self, id: Hashable) -> None:
        with self._lock:
            self._question = None
            super().forget(id)

    @property
    def _learns_features(self) -> bool:
        return True

    @property
    def _compiled(self) -> bool:
        return False

    @property
    def _room(self) -> int:
        """How many predictions can await their labels."""
        return min(super()._room, self._inner._room) if self._inner else super()._room

    def _configure(self, **settings: Any) -> None:
        """Change the windows or limits, here and in the learner inside, keeping the state."""
        with self._lock:
            super()._configure(**{name: settings[name] for name in SETTINGS if name in settings})
            if self._inner:
                self._inner._configure(**settings)

    def keep_metrics(self, metrics: Any) -> None:
        self._inner.keep_metrics(metrics) if self._inner else super().keep_metrics(metrics)

    def compare_with(self, path: Any) -> None:
        self._inner.compare_with(path) if self._inner else super().compare_with(path)

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` whose `intervals` have the coverage and width. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        with self._lock:
            if self._inner is None:
                return self._excuse(super().report(detail))
            report = self._inner.report(detail)
            counts = report.counts | self._tallies()[0]
            return replace(report, counts=counts, intervals=self._coverage())

    def _excuse(self, report: Found) -> Found:
        """The report, with no complaint that the model or a segment of it has no challenger."""
        alert, headline = self._verdict(report.alert, report.headline)
        segments = {name: self._excuse(each) for name, each in report.segments.items()}
        return replace(report, alert=alert, headline=headline, segments=segments)

    @property
    def _reported(self) -> TrackerState[Any]:
        return self._inner._reported if self._inner else self._tracking

    @property
    def _uncontested(self) -> bool:
        return self._inner._uncontested if self._inner else True

    def _tallies(self) -> tuple[dict[str, int], int]:
        if self._inner is None:
            return super()._tallies()
        counts, promotions = self._inner._tallies()
        return self._tracking.counts() | counts | self._pending.counts, promotions

    def _correction(self) -> Correcting | None:
        return self._inner._correction() if self._inner else None

    def _share_budget(self, portion: float) -> None:
        self._inner._share_budget(portion) if self._inner else super()._share_budget(portion)

    def _limit_segments(self, most: int) -> None:
        super()._limit_segments(most)
        if self._inner:
            self._inner._limit_segments(most)


def _learner_in(model: Any) -> Regressor | None:
    try:
        found = find_learner(model)
    except TypeError:
        return None
    return found if isinstance(found, Regressor) else None
