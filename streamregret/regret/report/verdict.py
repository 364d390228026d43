"""The alert's verdict, and its sentence."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from streamregret.regret import times
from streamregret.regret.report import wording
from streamregret.state import record

FADED = "the lead has since fallen within the margin, and the alarm will clear unless it returns"


@record("verdict")
@dataclass(frozen=True)
class Verdict:
    """The alert's answer: whether a challenger is beating what is served. `str` puts it in words.

    Attributes
    ----------
    state
        "losing" if a challenger is better by more than the margin. "ok" if none is, and one with
        50% less loss would have been detected by now. Otherwise "not_enough_data".
    candidate
        Of the challengers that are winning, the one that has done best.
    since
        The round at which it most likely began to win.
    since_time
        That round's event time.
    regret
        What has been lost to it since then.
    lower_bound
        The least that the expected regret since then can be. It holds however often it is read.
    lift
        The regret as a fraction of the served loss or reward.
    detectable
        The smallest lift that would have been detected by now, for the median challenger.
    evidence
        Progress toward an alarm, from 0 to 1.
    episodes
        How often the state has turned to "losing".
    audit
        For a log of rewards, whether its propensities have "passed" or "failed" their test.
    reason
        Why there is no verdict, if it is not just that there are too few rounds, or why an alarm is
        still up with a lift that is within the margin.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([2.0] * 1000, {"new": [1.0] * 1000})
    >>> alert = tracker.report().alert
    >>> alert.state, alert.candidate, alert.lift
    ('losing', 'new', 0.5)
    """

    state: Literal["ok", "losing", "not_enough_data"] = "not_enough_data"
    candidate: Hashable = None
    since: int | None = None
    since_time: float | None = None
    regret: float | None = None
    lower_bound: float | None = None
    lift: float | None = None
    detectable: float | None = None
    evidence: float = 0.0
    episodes: int = 0
    audit: Literal["passed", "failed"] | None = None
    reason: str | None = None

    def __str__(self) -> str:
        if self.audit == "failed":
            return f"No verdict: {self.reason}."
        lift = f"a lead of {self.detectable:,.0%}" if self.detectable else None
        if self.state == "losing":
            parts = [self._losing(), self.reason]
        elif self.state == "ok":
            # Challengers that are far behind are ruled out, though their noise hides any lift.
            shown = (
                f"{lift} would have raised one by now" if 0 < (self.detectable or 0) < 1 else None
            )
            parts = ["No alarm is up", shown, self.reason]
        else:
            parts = ["Not enough data for a verdict", self.reason, lift and f"it would take {lift}"]
        return "; ".join(part for part in parts if part) + "."

    def _losing(self) -> str:
        when = "" if self.since_time is None else f" ({times.describe(self.since_time)})"
        regret, least = (wording.amount(value or 0) for value in (self.regret, self.lower_bound))
        lift = "" if self.lift is None else f", a lift of {self.lift:,.0%}"
        return (
            f"Losing to {wording.name(self.candidate)} since round {self.since:,}{when}: "
            f"regret {regret} (at least {least}){lift}"
        )
