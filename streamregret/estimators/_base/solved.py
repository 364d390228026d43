"""Keeps the recent rounds that `Comparisons(solved=True)` needs, and solves for its comparators."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamregret.compiled import IntVector, Matrix
from streamregret.convex.hindsight import Solution, linear, mixture, piecewise
from streamregret.estimators._linear.features import INTERCEPT
from streamregret.estimators._scoring import losses
from streamregret.estimators._scoring.losses import Log, Loss, Pinball, Squared
from streamregret.estimators._scoring.scorer import Scorer
from streamregret.regret.report import Report, Stretch, WindowReport
from streamregret.regret.report.regrets import Solved
from streamregret.regret.windows.rolling import LIFETIME
from streamregret.state import Stateful, record

MAX_CELLS = 20_000_000
MAX_COST = 1e10
"""A window that would take more memory or multiplications than these gets no linear comparator."""


@record("logged round")
class LoggedRound(NamedTuple):
    names: tuple[Hashable, ...]
    errors: Matrix
    """By component and candidate, then the worst candidate again. For log loss, the chances."""
    served_loss: float
    label: float
    features: dict[Hashable, float] | None


class RoundLog(Stateful, tag="round log"):
    """The longest exact window's rounds, and under squared loss the lifetime's sums of products.

    An absent candidate is taken to forecast as the worst present one did, so the best mixture
    does at least as well as the static comparator.
    """

    _stored = "rounds names gram"

    def __init__(self, length: int) -> None:
        self.rounds: collections.deque[LoggedRound] = collections.deque(maxlen=length)
        self.names: tuple[Hashable, ...] = ()
        self.gram = np.zeros((1, 1))

    def resize(self, length: int) -> None:
        self.rounds = collections.deque(self.rounds, length)

    def record(
        self, core: Scorer, names: Sequence[Hashable], row: int, label: float, features: Any
    ) -> None:
        """Call once the core has scored `row`."""
        if not math.isfinite(core.served_loss):
            return
        if (names := tuple(names)) != self.names:
            columns = _columns(self.names, names)
            self.names, self.gram = names, self.gram[np.ix_(columns, columns)]
        present, forecasts = core.served.present[row] > 0, core.served.forecasts[row]
        worst = np.where(present, core.losses, -np.inf).argmax()
        stand_in = forecasts[:, worst] if present[worst] else core.served.predictions[row, 0]
        errors = np.where(present, forecasts, stand_in[:, None])[:, : len(names) + 1]
        if isinstance(core.loss, Log):
            errors = np.maximum(errors[[int(label)]], losses.SMALLEST_PROBABILITY)
        else:
            errors -= (np.arange(len(errors)) == label)[:, None] if core.classifies else label
            errors *= core.loss.scale(len(errors)) ** 0.5
        if isinstance(core.loss, Squared):
            self.gram = self.gram + errors.T @ errors
        self.rounds.append(LoggedRound(self.names, errors, core.served_loss, label, features))

    def snapshot(self) -> "RoundLog":
        """A copy to solve from while the learner goes on."""
        copy = RoundLog(self.rounds.maxlen or 1)
        copy.rounds, copy.names, copy.gram = self.rounds.copy(), self.names, self.gram
        return copy

    def solve(self, report: Report, loss: Loss, switches: int) -> Report:
        """Add the comparators to each window whose rounds are held, or summed."""
        windows, solved = dict(report.windows), dict[int, dict[str, Solved]]()
        for name, window in windows.items():
            count = window.rounds
            if 0 < count <= len(self.rounds):
                if count not in solved:
                    rounds = list(self.rounds)[-count:]
                    first = report.rounds - count + 1
                    solved[count] = self._best_mixture(rounds, loss, window)
                    solved[count] |= _best_linear(rounds, loss, switches, first)
                windows[name] = dataclasses.replace(window, **solved[count])  # type: ignore[arg-type]
            elif name == LIFETIME and self.names and isinstance(loss, Squared):
                best = mixture.least_squares(self.gram[:-1, :-1])
                windows[name] = dataclasses.replace(window, convex=self._mixture(best, window))
        return dataclasses.replace(report, windows=windows)

    def _best_mixture(
        self, rounds: list[LoggedRound], loss: Loss, window: WindowReport
    ) -> dict[str, Solved]:
        if not self.names:
            return {}
        errors = np.concatenate(
            [
                np.concatenate([each.errors for each in run])[:, _columns(names, self.names)[:-1]]
                for names, run in itertools.groupby(rounds, lambda each: each.names)
            ]
        )
        if isinstance(loss, Log):
            best = mixture.least_log_loss(errors)
        elif isinstance(loss, Pinball):
            best = mixture.least_pinball(errors, loss.under, loss.over)
        else:
            best = mixture.least_squares(errors.T @ errors)
        return {"convex": self._mixture(best, window)}

    def _mixture(self, best: Solution, window: WindowReport) -> Solved:
        weights = zip(self.names, best.weights.tolist(), strict=True)
        return Solved(window.loss - best.loss, best.gap, {k: w for k, w in weights if w > 1e-9})


def _columns(old: Sequence[Hashable], new: Sequence[Hashable]) -> IntVector:
    """Where each new name's column was. One that had none, like the last, takes the worst's."""
    position = {name: j for j, name in enumerate(old)}
    return np.array([*(position.get(name, len(old)) for name in new), len(old)])


def _best_linear(
    rounds: list[LoggedRound], loss: Loss, switches: int, first: int
) -> dict[str, Solved]:
    names = list(dict.fromkeys(name for each in rounds for name in each.features or ()))
    fits = type(loss) in (Log, Squared) and len(rounds) * len(names) <= MAX_CELLS
    if rounds[0].features is None or not fits:
        return {}
    design, to_raw = _design([each.features or {} for each in rounds], names)
    labels = np.array([each.label for each in rounds])
    problem: linear.Problem = linear.Regression(design, labels)
    if isinstance(loss, Log):
        problem = linear.Classification(design, np.unique(labels, return_inverse=True)[1])
    if problem.cost > MAX_COST:
        return {}

    served = np.array([each.served_loss for each in rounds])
    best, pieces = problem.fit(0, len(rounds)), piecewise.best_pieces(problem, switches)
    weights = {}
    if not isinstance(loss, Log) or set(labels) == {0, 1}:
        weights = dict(zip([INTERCEPT, *names], to_raw(best.weights.ravel()), strict=True))
    stretches = zip(itertools.pairwise(pieces.edges), pieces.pieces, strict=True)
    segments = [
        Stretch(float(served[start:stop].sum()) - piece.loss, None, first + start, first + stop - 1)
        for (start, stop), piece in stretches
    ]
    return {
        "linear": Solved(float(served.sum()) - best.loss, best.gap, weights),
        "piecewise": Solved(sum(each.regret for each in segments), pieces.gap, segments=segments),
    }


def _design(rows: list[dict[Hashable, float]], names: list[Hashable]) -> tuple[Matrix, Any]:
    """Standardised columns behind an intercept, and a way back to weights for raw features."""
    column, raw = {name: j for j, name in enumerate(names)}, np.zeros((len(rows), len(names)))
    for values, row in zip(raw, rows, strict=True):
        values[[column[name] for name in row]] = list(row.values())
    raw[~(np.abs(raw) < 1e150)] = 0.0
    centre = np.median(raw, axis=0)
    scale = np.abs(raw - centre).max(axis=0)
    scale[scale == 0] = 1.0

    def to_raw(weights: Any) -> Any:
        return [float(weights[0] - weights[1:] @ (centre / scale)), *(weights[1:] / scale).tolist()]

    return np.column_stack([np.ones(len(rows)), (raw - centre) / scale]), to_raw
