"""Quantiles around each of a learner's predictions, and how the outermost two have done."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from streamregret.compiled import Compiled, kernel
from streamregret.estimators._intervals.coverage import CoverageWindow
from streamregret.estimators._intervals.tracker import FIRST_QUANTILE, QuantileTracker
from streamregret.estimators._scoring.served import Served
from streamregret.regret.report.parts import Coverage
from streamregret.regret.windows.rolling import LIFETIME, Window, matched

DIGITS = 12
"""Of a level, so that the ends of a 0.9 interval are 0.05 and 0.95 as a user would type them."""


def ends(level: Any, name: str) -> tuple[float, float]:
    """The levels of a central interval's two quantiles. `name` is the setting that gave it.

    >>> ends(0.9, "confidence_level")
    (0.05, 0.95)
    """
    real = isinstance(level, numbers.Real)
    if not (real and 0 < float(level) < 1):
        percent = float(level) if real and 1 < float(level) < 100 else 90
        example = f"{percent / 100:g} for {percent:g}%"
        raise ValueError(f"{name} must be between 0 and 1, such as {example}, not {level!r}")
    return round((1 - float(level)) / 2, DIGITS), round((1 + float(level)) / 2, DIGITS)


@kernel
def interval(served: Served, row: int) -> tuple[float, float]:
    return served.quantiles[row, FIRST_QUANTILE], served.quantiles[row, -1]


class Intervals(Compiled, tag="intervals"):
    """Serves quantiles and tracks their coverage. A row whose quantiles are NaN is not counted."""

    tracker: QuantileTracker
    windows: tuple[CoverageWindow, ...]
    rounds: int
    held: int
    widths: float

    def __init__(self, levels: Iterable[float]) -> None:
        self.tracker = QuantileTracker(levels)

    def configure(self, windows: list[Window]) -> None:
        """A window that is new starts empty."""
        self.windows = matched(self.windows, windows, CoverageWindow)

    def make_room(self) -> None:
        for window in self.windows:
            window.make_room()

    def coverage(self, names: Iterable[str]) -> dict[str, Coverage]:
        """For the lifetime, and for each window under its name. One quantile is no interval."""
        levels = self.tracker.levels
        level = round(float(levels[-1] - levels[0]), DIGITS)
        sums: dict[str, list[float]] = {LIFETIME: [self.rounds, self.held, self.widths]}
        sums |= zip(names, (window.totals() for window in self.windows), strict=True)
        return {
            name: Coverage(level, int(n), held / n, widths / n) if n else Coverage(level)
            for name, (n, held, widths) in sums.items()
            if level
        }

    @kernel
    def serve(self, served: Served, row: int) -> None:
        self.tracker.serve(served.quantiles[row], served.predictions[row, 0, 0], served.ages[row])

    @kernel
    def learn(self, served: Served, row: int, label: float, weight: float) -> None:
        note = served.quantiles[row]
        self.tracker.learn(note, label, weight, served.delay(row), served.is_newest(row))

    @kernel
    def score(self, served: Served, row: int, label: float, time: float) -> bool:
        """Count a round's coverage and width. True means `make_room`."""
        lower, upper = interval(served, row)
        if math.isnan(lower):
            return False
        held, full = lower <= label <= upper, False
        self.rounds += 1
        self.held += held
        self.widths += upper - lower
        for window in self.windows:
            full |= window.add(self.rounds, time, held, upper - lower)
        return full
