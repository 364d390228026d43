"""The alert's settings."""

import math
import numbers
from dataclasses import dataclass

from streamregret.regret import times
from streamregret.state import record


@record("alert")
@dataclass(frozen=True)
class Alert:
    """The settings of the alert. Pass it as `alert=` to a tracker, a learner or a policy.

    The alert fires when a challenger has lately been beating what is served, by more than the
    margin and more than chance explains. It is a Shiryaev-Roberts e-detector: a sequential test
    that may be read after every round. `report().alert` has its verdict.

    Parameters
    ----------
    margin
        How much better a challenger must be, as a fraction of the served loss or reward.
    budget
        The least mean wait between false alarms, for all challengers together: a number of rounds,
        or a span of event time such as "90d". A larger budget makes alarms a little later.
    hold
        The least event time for which an alarm stays up, when rounds have times: seconds, or a span
        such as "5m". Keep it above the interval between scrapes.
    block
        The evidence from losses is updated twice in each block of this many rounds. The test allows
        for errors that stay correlated for up to about eight blocks, so raise it for slower ones.
        Policies and logs of rewards do not use it.
    memory
        A challenger's rare huge losses count against it for one to two times this many rounds.

    Examples
    --------
    >>> from streamregret import RegretTracker
    >>> tracker = RegretTracker(alert=Alert(margin=0.1, budget=100_000))
    >>> for t in range(2000):
    ...     tracker.update(1.0 if t < 1280 else 2.0, {"challenger": 1.0})
    >>> verdict = tracker.report().alert
    >>> verdict.state, verdict.candidate, verdict.since
    ('losing', 'challenger', 1281)

    References
    ----------
    Shin, Ramdas and Rinaldo (2024). E-detectors: a nonparametric framework for sequential change
    detection.
    """

    margin: float = 0.05
    budget: int | str = 1_000_000
    hold: float | str = "5m"
    block: int = 32
    memory: int = 50_000

    def __post_init__(self) -> None:
        if not isinstance(self.margin, numbers.Real) or not 0 <= self.margin < 1:
            raise ValueError(f"the margin is a fraction from 0 to below 1, not {self.margin!r}")
        for name in ("block", "memory"):
            if not isinstance(value := getattr(self, name), numbers.Integral) or value < 1:
                raise ValueError(f"the alert's {name} is a number of rounds, not {value!r}")
        if not 0 < allowance(self) < math.inf:
            raise ValueError(f"the budget must be positive and finite, not {self.budget!r}")
        if not hold_seconds(self) >= 0:
            raise ValueError(f"the hold is a span of time, not {self.hold!r}")


def is_timed(alert: Alert) -> bool:
    """Whether the budget is a span of time, so that every round needs a time."""
    return isinstance(alert.budget, str) and not alert.budget.isdecimal()


def allowance(alert: Alert) -> float:
    """The budget in rounds or seconds."""
    return times.span(str(alert.budget)) if is_timed(alert) else float(alert.budget)


def hold_seconds(alert: Alert) -> float:
    return times.span(alert.hold) if isinstance(alert.hold, str) else float(alert.hold)
