"""Runs a monitor over a batch of labelled rounds, one model at a time.

The rounds are then scored together, which makes a run of a linear model 1.4 times as fast.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector
from streamregret.estimators._base.batches import Forecasts
from streamregret.estimators._base.champion import Monitor
from streamregret.estimators._base.frames import Circumstances
from streamregret.estimators._base.members import call, probabilities
from streamregret.estimators._scoring.driver import UNSERVED
from streamregret.estimators.baselines import MeanLabel
from streamregret.regret import columns
from streamregret.regret.accumulator import NO_SEGMENT


class Run(NamedTuple):
    forecasts: list[Any]
    unpredicted: dict[int, Exception]
    """By round, what the model raised when it was asked."""
    unlearnt: dict[int, Exception]


def play_rounds(
    monitor: Monitor[Any],
    xs: Sequence[Any],
    ys: list[Any],
    times: Vector,
    w: Vector,
    segments: Any,
    bounds: Matrix,
) -> Run | None:
    """As `learn_predict_one` for each round would, or else do nothing and return None.

    `bounds` takes each round's interval, unless it has no rows.

    No other thread may use the models meanwhile, but one may ask for a report.
    """
    members, classes = monitor._members, getattr(monitor, "_classes", None)
    attended = monitor._river_loss or monitor._history or monitor._attentive
    if attended or members is None or monitor._named or (classes and not classes.closed):
        return None
    targets = monitor._targets(columns.as_array(ys))
    if np.isnan(targets).any() or (monitor._tracking.timed and np.isnan(times).any()):
        return None
    with monitor._lock:
        given = Circumstances(times, w, monitor._tracking.codes(segments, len(xs)), bounds)
    labels = classes.labels if classes else None
    ys = ys if classes else targets.tolist()
    own = _run(monitor._champion, xs, ys, w, labels, served=True)
    forecasts = [_numbers(own.forecasts, labels, 1 / len(labels) if labels else math.nan)]
    if own.unpredicted:
        kept = np.delete(np.arange(len(xs)), [*own.unpredicted])
        xs, ys = ([each[row] for row in kept.tolist()] for each in (xs, ys))
        targets, w, forecasts = targets[kept], w[kept], [forecasts[0][kept]]
    others = {}
    for name, model in members.models.items():
        if type(model) is MeanLabel:
            others[name] = model.learn_predict_many(targets, w)[:, None]
            continue
        run = _run(model, xs, ys, w, labels, served=False)
        others[name] = values = _numbers(run.forecasts, labels, math.nan)
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
            if run.forecasts[row]:
                members.count(name, f"predicted {run.forecasts[row]!r}")
        for error in [*run.unpredicted.values(), *run.unlearnt.values()]:
            members.count(name, f"raised {error!r}")
    if len(monitor._tenures) > 1:
        others[monitor.served] = forecasts[0]
    values = np.stack([*others.values(), *forecasts], axis=2)
    with monitor._lock:
        monitor._spill()
        _score(monitor, ([*others], values), targets, given, [*own.unpredicted])
    return own


def _score(
    monitor: Monitor[Any],
    forecasts: Forecasts,
    targets: Vector,
    given: Circumstances,
    failed: list[int],
) -> None:
    """Take the rounds in order. The forecasts and targets lack those that `failed` to be served."""
    (names, values), count = forecasts, given.times.size
    for gaps, (before, stop) in enumerate(itertools.pairwise([-1, *failed, count])):
        if size := stop - (start := before + 1):
            kept, rows = slice(start - gaps, stop - gaps), np.full(size, UNSERVED)
            theirs = given.part(slice(start, stop))
            monitor._play_forecasts((names, values[kept]), rows, targets[kept], theirs)
        if stop < count:
            monitor._core.pass_over(given.segments[stop] if given.segments.size else NO_SEGMENT)


def _run(model: Any, xs: Sequence[Any], ys: list[Any], w: Vector, labels: Any, served: bool) -> Run:
    """The served model is asked with a copy, and a round that it cannot predict is no round."""
    predict = functools.partial(probabilities, model) if labels else model.predict_one
    learn, forecasts, unpredicted, unlearnt = model.learn_one, list[Any](), {}, {}
    for x, y, weight in zip(xs, ys, w.tolist(), strict=True):
        try:
            forecasts.append(predict(x.copy() if served and type(x) is dict else x))
        except Exception as error:
            unpredicted[len(forecasts)] = error
            forecasts.append(None)
            if served:
                continue
        try:
            learn(x, y) if weight == 1 else call(learn, x, y, keywords={"w": weight})
        except Exception as error:
            unlearnt[len(forecasts) - 1] = error
    return Run(forecasts, unpredicted, unlearnt)


def _numbers(forecasts: list[Any], labels: Any, empty: float) -> Matrix:
    """By round and component."""
    parts: list[NDArray[Any]] = [columns.as_array(forecasts)] if not labels else []
    for label in labels or ():
        parts.append(columns.as_array([p.get(label, 0) if p else empty for p in forecasts]))
    return np.stack([*map(columns.vector, parts)], axis=1)
