"""The base of the classes that hold a tracker or a learner, and report through it."""

from collections.abc import Callable
from typing import Any

from streamregret.regret.report import Standing
from streamregret.regret.segments import Value
from streamregret.regret.totals.summary import RegretSummary


class Delegating:
    """Has `standing` and `summary` from the tracker or learner that it holds."""

    @property
    def _tracked(self) -> Any:
        raise NotImplementedError

    def standing(self) -> Standing:
        """Return a `Standing`: the static regret and the alert. It is quicker than `report`."""
        standing: Standing = self._tracked.standing()
        return standing

    def summary(self) -> RegretSummary:
        """Return a `RegretSummary`, which adds to others with `+` to report on many streams."""
        return RegretSummary([self])

    def _add_to(self, summary: RegretSummary) -> None:
        self._tracked._add_to(summary)

    def _share_budget(self, portion: float) -> None:
        self._tracked._share_budget(portion)

    def _within(
        self, segment: Any, method: Callable[..., Value], /, *given: Any, **named: Any
    ) -> Value:
        value: Value = self._tracked._within(segment, method, *given, **named)
        return value

    def _limit_segments(self, most: int) -> None:
        self._tracked._limit_segments(most)
