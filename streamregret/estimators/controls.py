"""What a run does to a learner, beyond the methods that users call.

A run matches labels to predictions itself, so it bypasses the learner's own matching. `hold` stores
a prediction in a row of the learner's table and returns that row, and `settle` scores it. `replay`
does the same for many steps at once. The runtime reaches a learner's insides only from here.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector
from streamregret.estimators._base.batches import BatchLearner, Route
from streamregret.estimators._base.frames import NO_BOUNDS, Circumstances
from streamregret.estimators._base.pending import Features
from streamregret.estimators._base.regressor import Regressor
from streamregret.regret import columns

AnyLearner = BatchLearner[Any]


def hold(learner: AnyLearner, x: Features, time: float | None) -> tuple[Any, int]:
    """Predict, and return the prediction with the row that keeps it until `settle`."""
    state, pending, served = learner._tracking, learner._pending, learner._core.served
    with state.lock:
        learner._free_spare()
        served.expect_labels()
        prediction = learner._serve(x, row := pending.spare, state.time(time, False))
        pending.spare = pending.take_row(served)
    return prediction, row


def settle(
    learner: AnyLearner, row: int, x: Features, y: Any, time: float | None, w: float = 1.0
) -> None:
    """Free a row from `hold`, and unless `y` is None, score its prediction and learn."""
    with (state := learner._tracking).lock:
        learner._pending.free.append(row)  # It stays as it is until the next prediction.
        if y is not None:
            learner._learn(x, learner._check(y, x), row, state.time(time), learner._weight(w))


def replay(
    learner: AnyLearner,
    table: dict[Any, NDArray[Any]],
    y: NDArray[Any],
    times: Vector,
    w: Vector | None,
    segments: Any,
    route: Route | None,
    bounds: Matrix = NO_BOUNDS,
) -> Matrix | None:
    """Take many steps as columns and return their predictions, or take none and return None.

    A step whose label is NaN or None is only predicted. `route` gives each step's row, as `hold`
    and `settle` would. Each step's interval is written to `bounds`.
    """
    labelled, state = ~columns.missing(y), learner._tracking
    with state.lock:
        learner._spill()
        if state.timed and np.isnan(times[labelled]).any():
            return None
        learner._core.served.expect_labels()
        given = Circumstances(times, w, state.codes(segments, y.size), bounds)
        return learner._replay(table, y, given, route)


def score_instead(learner: AnyLearner, prediction: Any) -> None:
    """Until this is called with None, score `prediction` in place of the learner's own."""
    learner._score_instead(prediction)


def configure(learner: AnyLearner, **settings: Any) -> None:
    """Change the windows, switches, alert, limits or `auto_promote`, keeping what was learnt."""
    learner._configure(**settings)


def measure_like(learner: AnyLearner, other: AnyLearner) -> None:
    """From now on keep the metrics, and serve the quantiles, that another learner does."""
    board = (getattr(other, "_inner", None) or other)._scoreboard
    learner.keep_metrics(board and [*board.blank.values()])
    if isinstance(learner, Regressor) and isinstance(other, Regressor):
        learner._give_quantiles(other._levels or None)


def reserve(learner: AnyLearner, features: int, rounds: int) -> None:
    """Before the first round, allocate for so many features and rounds."""
    learner._reserve(features, rounds)


def room(learner: AnyLearner) -> int:
    """How many predictions can await their labels."""
    return learner._room


def classifies(learner: AnyLearner) -> bool:
    return learner._classifies


def learns_features(learner: AnyLearner) -> bool:
    """Whether the features are inputs to models, so that `settle` needs them again."""
    return learner._learns_features


def is_new(learner: AnyLearner) -> bool:
    """Whether it has neither predicted nor learnt."""
    return learner._is_new


def start_from(learner: AnyLearner, level: float) -> None:
    """Have a new regressor predict `level`, in place of 0, until its first label."""
    learner._start_from(level)


def quantile_levels(learner: Regressor) -> list[float]:
    """The levels of the quantiles that it serves with each prediction, if any."""
    return learner._levels


def give_quantiles(learner: Regressor, levels: Iterable[float]) -> None:
    """From now on serve these quantiles with each prediction."""
    learner._give_quantiles(levels)


def has_intervals(learner: AnyLearner) -> bool:
    return bool(learner._core.intervals)


def interval(learner: AnyLearner, row: int | None) -> tuple[float, ...]:
    """The ends of any interval served into a row, or with None, in the round just played."""
    if not learner._core.intervals:
        return ()
    return learner._interval(learner._pending.spare if row is None else row)
