"""The comparators that are kept only when asked for."""

import math
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.regret.comparators import path_budget
from streamregret.regret.comparators.path_budget import CostGrid
from streamregret.regret.comparators.swaps import Swaps
from streamregret.regret.report.regrets import Internal, Path, Swap, WindowReport
from streamregret.state import record


@record("comparisons")
@dataclass(frozen=True)
class Comparisons:
    """Asks for further kinds of regret. Pass it as `comparisons=` to a tracker or a learner.

    Each adds fields to the windows of the report.

    Parameters
    ----------
    path_budget
        Adds `budgeted`: the regret against the best sequence of weight vectors whose total movement
        is at most this. Never moving counts as 1, a switch of candidate adds 1, and moving half of
        the weight adds a half. It is exact for rounds that fit in an exact window. For a longer
        lifetime it may be too low by up to its `gap`. Windows of time do not have it.
    swap
        Adds the lifetime's `internal` and `swap` regret: what moving one candidate's weight to
        another, or each one's, would have saved. With N candidates a round costs O(N^2). A
        `RegretTracker` must then be given the `weights` that were served.
    solved
        For regressors and classifiers, adds `convex`: the regret against the best fixed weighted
        average of the candidates. Linear models also get `linear` and `piecewise`: against the best
        linear model, and the best sequence of them. A solver runs for each detailed report.

    Examples
    --------
    >>> from streamregret import RegretTracker
    >>> tracker = RegretTracker(comparisons=Comparisons(path_budget=1.5))
    >>> for a, b in [(0, 1), (0, 1), (1, 0), (1, 0)]:
    ...     tracker.update(0.5, {"a": a, "b": b})
    >>> tracker.report().windows["all"].budgeted
    Budgeted(regret=1.0, budget=1.5, gap=0.0)
    """

    path_budget: float | None = None
    swap: bool = False
    solved: bool = False

    def __post_init__(self) -> None:
        budget = self.path_budget
        if budget is not None and not (isinstance(budget, numbers.Real) and 1 <= budget <= 1e15):
            raise ValueError(f"path_budget must be a number from 1 to 1e15, not {budget!r}")


class Mixtures(Compiled, tag="mixtures"):
    """The weights over the slots for each of the coming rounds. The last row holds from then on."""

    rows: PerSlot[Matrix]
    taken: int

    def __init__(self) -> None:
        self.rows = np.zeros((1, 1))

    @kernel
    def take(self) -> int:
        """The row of the round in hand."""
        self.taken = min(self.taken + 1, len(self.rows))
        return self.taken - 1


class GivenPath(Compiled, tag="given path"):
    """The regret against a path that the user supplies, from the round in which it began."""

    mixtures: Mixtures
    latest: PerSlot[Vector]
    regret: float
    length: float
    rounds: int

    def __init__(self) -> None:
        self.mixtures, self.latest = Mixtures(), np.zeros(1)

    @kernel
    def add(self, regrets: Vector) -> None:
        mixture = self.mixtures.rows[self.mixtures.take()]
        for i in range(regrets.size):
            self.regret += mixture[i] * regrets[i]
            self.length += max(mixture[i] - self.latest[i], 0.0)
            self.latest[i] = mixture[i]
        self.rounds += 1


class ServedSwaps(Compiled, tag="served swaps"):
    """Swaps of the served weights. An absent target is charged as the comparators charge it."""

    mixtures: Mixtures
    swaps: Swaps
    everyone: PerSlot[Vector]

    def __init__(self) -> None:
        self.mixtures, self.swaps, self.everyone = Mixtures(), Swaps(), np.ones(1)


class OptionalComparators(Compiled, tag="optional comparators"):
    """The accumulator's optional comparators. Each tuple holds one, or none."""

    grids: tuple[CostGrid, ...]
    paths: tuple[GivenPath, ...]
    swaps: tuple[ServedSwaps, ...]
    path_budget: float
    solved: bool

    def __init__(self, comparisons: Comparisons | None) -> None:
        if not isinstance(comparisons := comparisons or Comparisons(), Comparisons):
            raise TypeError(
                f"comparisons must be a streamregret.Comparisons or None, not {comparisons!r}"
            )
        self.path_budget = float(comparisons.path_budget or math.nan)
        self.grids = (CostGrid(),) if comparisons.path_budget else ()
        self.swaps = (ServedSwaps(),) if comparisons.swap else ()
        self.paths = ()
        self.solved = comparisons.solved

    def refuse_solved(self) -> None:
        """For a tracker that is given only losses."""
        if self.solved:
            raise ValueError("the solved comparators need forecasts and labels: use an estimator")

    @kernel
    def serve(self, weights: Vector) -> None:
        """Note the weights that were served in the round about to be added."""
        for served in self.swaps:
            for i in range(weights.size):
                served.mixtures.rows[-1, i] = weights[i]

    @kernel
    def add(self, regrets: Vector) -> None:
        for grid in self.grids:
            grid.add(regrets)
        for path in self.paths:
            path.add(regrets)
        for served in self.swaps:
            weights = served.mixtures.rows[served.mixtures.take()]
            served.swaps.add(weights, regrets, served.everyone)

    def with_lifetime(self, window: WindowReport, names: list[Hashable]) -> WindowReport:
        for grid in self.grids:
            window = replace(window, budgeted=grid.read(self.path_budget))
        for path in self.paths:
            window = replace(window, path=Path(path.regret, path.length, path.rounds))
        for served in self.swaps if names else ():
            internal, swap = _read_swaps(served.swaps.sums[: len(names), : len(names)], names)
            window = replace(window, internal=internal, swap=swap)
        return window

    def with_held(self, window: WindowReport, regrets: Matrix) -> WindowReport:
        """Add what can be solved exactly, given the window's regrets by round."""
        if not self.grids or not window.candidates:
            return window
        return replace(window, budgeted=path_budget.solve(regrets, self.path_budget))


def _read_swaps(sums: Matrix, names: list[Hashable]) -> tuple[Internal, Swap]:
    gains, targets = sums.max(axis=1), sums.argmax(axis=1)
    moves = {names[i]: names[targets[i]] for i in np.argsort(-gains, kind="stable") if gains[i] > 0}
    source, target = next(iter(moves.items()), (None, None))
    return Internal(float(gains.max()), source, target), Swap(float(gains.sum()), moves)
