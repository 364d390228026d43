"""The verdict in a report: the alert's, the leaderboard's rows, and the headline over both."""

from collections.abc import Hashable
from dataclasses import field
from typing import Literal

from streamregret.regret import times
from streamregret.regret.report import wording
from streamregret.regret.report.regrets import part

FADED = "the lead has since fallen within the margin, and the alarm will clear unless it returns"


@part("verdict")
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


@part("report contender")
class Contender:
    """A row of the leaderboard: how one candidate compares with what was served.

    Its means are over the rounds in which the candidate was present. They are None if a log gives
    no estimate for it.

    Attributes
    ----------
    candidate
        Its name.
    rounds
        The number of rounds in which it was present.
    mean_loss
        Its mean loss. For a policy or a log, that is minus its estimated reward.
    lead
        The mean of the served loss minus its own. Positive means that it did better.
    lower
        The lower end of a 95% confidence sequence for the lead. It may be read at any time, and
        holds for all candidates together.
    upper
        Its upper end.
    standing
        "equivalent" if both ends are within the alert's margin. Otherwise "better" if both are
        above 0, "worse" if both are below, and else "undecided".
    metrics
        Its river metrics, if any are kept.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> [(row.candidate, round(row.lead, 2), row.standing) for row in tracker.report().leaderboard]
    [('a', 0.33, 'undecided'), ('b', -0.33, 'undecided')]

    References
    ----------
    Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (2024). Time-uniform central limit theory and
    asymptotic confidence sequences.
    """

    candidate: Hashable
    rounds: int
    mean_loss: float | None = None
    lead: float | None = None
    lower: float | None = None
    upper: float | None = None
    standing: str = "undecided"
    metrics: dict[str, float | None] = field(default_factory=dict)

    @property
    def served_loss(self) -> float | None:
        """The mean loss of what was served, over the same rounds."""
        return None if self.lead is None or self.mean_loss is None else self.mean_loss + self.lead


State = Literal["losing", "audit_failed", "behind", "silent", "stale", "undecided", "ok"]
"""The most urgent first. Only an exporter, which has a clock, finds a stream "stale"."""


@part("report headline")
class Headline:
    """The alert and the leaderboard, combined into one answer. Only "ok" is an all-clear.

    Attributes
    ----------
    state
        "losing" if the alarm is up. "behind" if a challenger has proved better over all rounds.
        "audit_failed" if a log's propensities are wrong. "silent" if nothing is being compared.
        "stale" if an exporter finds that the stream has stopped. "undecided" if it is too early to
        tell. Otherwise "ok".
    candidate
        The one that it is losing to or behind, or that leads by more than the margin.
    lift
        That candidate's lead, as a fraction of the served loss or reward.
    since
        The round at which the lead most likely began.
    since_time
        That round's event time.
    reason
        How the stream is known to have stopped, if it has.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([2.0] * 1000, {"new": [1.0] * 1000})
    >>> headline = tracker.report().headline
    >>> headline.state, headline.candidate, headline.lift
    ('losing', 'new', 0.5)
    """

    state: State = "undecided"
    candidate: Hashable = None
    lift: float | None = None
    since: int | None = None
    since_time: float | None = None
    reason: str | None = None
