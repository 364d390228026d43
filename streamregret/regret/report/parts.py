"""A report's fields, and its parts other than the regrets and the verdict."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamregret.regret.report.regrets import Static, WindowReport, part
from streamregret.regret.report.verdict import Contender, Headline, Verdict
from streamregret.state import record


@part("report tenure")
class Tenure:
    """One model's time as a monitor's served model. It lasts until the next one's begins.

    Attributes
    ----------
    name
        The model's name.
    start
        The first round to be scored after its promotion.
    start_time
        The event time of its promotion, if rounds have times.
    cause
        How it was promoted: "by hand", "on the alert" or "after failures". None for the first
        model.

    Examples
    --------
    >>> import streamregret as sr
    >>> monitor = sr.MonitorRegressor("live")
    >>> monitor.learn_one({"live": 3.0, "new": 1.0}, 1.0)
    >>> monitor.promote("new")
    >>> monitor.report().served[-1]
    Tenure(name='new', start=2, start_time=None, cause='by hand')
    """

    name: Hashable
    start: int = 1
    start_time: float | None = None
    cause: str | None = None


@part("report curves")
class Curves:
    """Named series to plot, sampled at some of the rounds.

    Attributes
    ----------
    rounds
        The numbers of the sampled rounds.
    times
        Their event times, or NaN.
    values
        By name, an array with the series' value after each of those rounds.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> curves = tracker.report().timelines["all"].regrets
    >>> int(curves.rounds[-1]), float(curves.values["static"][-1])
    (3, 1.0)
    """

    rounds: NDArray[np.int64]
    times: NDArray[np.float64]
    values: dict[Hashable, NDArray[np.float64]]


@part("report timeline")
class Timeline:
    """How a window came to be as it is, thinned out for plotting.

    Attributes
    ----------
    regrets
        By kind of regret, what the window read at earlier rounds, and last what it reads now.
    candidates
        The regret against each since the window began, over the rounds in which it was present.
    weights
        Each candidate's mean weight since the previous sample. It is empty if there are no weights.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> list(tracker.report().timelines["all"].regrets.values)
    ['static', 'interval', 'switching', 'dynamic']
    """

    regrets: Curves
    candidates: Curves
    weights: Curves


@part("report misses")
class Misses:
    """The rounds in which a model gave the true class a probability under 1e-9.

    Under log loss, a few of them can outweigh all the other rounds.

    Attributes
    ----------
    rounds
        Their number.
    loss
        The sum of their log losses.

    Examples
    --------
    >>> import streamregret as sr
    >>> monitor = sr.MonitorClassifier("live")
    >>> monitor.learn_one({"live": 0.5, "bold": 0.0}, True)
    >>> monitor.report().sure_misses["bold"]
    Misses(rounds=1, loss=34.5...)
    """

    rounds: int
    loss: float


@part("report correcting")
class Correcting:
    """What a default blend has gained by correcting the errors that its candidates share.

    Attributes
    ----------
    mix_loss
        The loss that the plain weighted average would have had, over the rounds learnt from.
    saved
        How much of that loss the correction has saved.

    Examples
    --------
    >>> import streamregret as sr
    >>> model = sr.BlendRegressor()
    >>> for y in range(200):
    ...     model.learn_one({"a": y + 5.0, "b": y + 6.0}, y)
    >>> correction = model.report().correction
    >>> correction.saved > correction.mix_loss / 2
    True
    """

    mix_loss: float
    saved: float


@part("report coverage")
class Coverage:
    """How well a regressor's prediction intervals did, over one window.

    Attributes
    ----------
    level
        The share of labels that they aim to hold.
    rounds
        The number of intervals whose labels have come.
    coverage
        The share of those labels that they held.
    width
        Their mean width.

    Examples
    --------
    >>> import streamregret as sr
    >>> model = sr.ConformalRegressor(lambda x: 0.0, confidence_level=0.5)
    >>> for y in -1.0, 2.0, 0.5:
    ...     model.learn_one({}, y)
    >>> found = model.report().intervals["all"]
    >>> found.level, found.rounds
    (0.5, 3)
    """

    level: float
    rounds: int = 0
    coverage: float | None = None
    width: float | None = None


@record("report standing")
class Standing(NamedTuple):
    """The main results of a report, at a small part of its cost. Use it to rank many streams.

    Attributes
    ----------
    rounds
        The number of rounds scored.
    static
        The lifetime's regret against the best single candidate.
    alert
        Whether a challenger has lately been beating what is served.
    headline
        The alert and the leaderboard, combined into one answer.
    loss
        The sum of the served losses.
    first_time
        The first event time, if it is known.
    time
        The latest event time.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> tracker.standing().rounds, tracker.standing().static
    (3, Static(regret=1.0, candidate='a'))
    """

    rounds: int
    static: Static
    alert: Verdict
    headline: Headline = Headline()
    loss: float = 0.0
    first_time: float | None = None
    time: float | None = None


@dataclass(frozen=True)
class Findings:
    """The fields of a `Report`, which describes them. The code that words a report imports this."""

    rounds: int
    time: float | None
    windows: dict[str, WindowReport]
    weights: dict[Hashable, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    alert: Verdict = field(default_factory=Verdict)
    bounds: dict[str, float] = field(default_factory=dict)
    timelines: dict[str, Timeline] = field(default_factory=dict, compare=False)
    served: list[Tenure] = field(default_factory=list)
    promotions: int = 0
    baselines: list[Hashable] = field(default_factory=list)
    failures: dict[Hashable, str] = field(default_factory=dict)
    metrics: dict[str, float | None] = field(default_factory=dict)
    candidate_metrics: dict[Hashable, dict[str, float | None]] = field(default_factory=dict)
    sure_misses: dict[Hashable, Misses] = field(default_factory=dict)
    headline: Headline = field(default_factory=Headline)
    leaderboard: list[Contender] = field(default_factory=list)
    segments: dict[Hashable, "Findings"] = field(default_factory=dict)
    streams: int = 0
    correction: Correcting | None = None
    intervals: dict[str, Coverage] = field(default_factory=dict)

    def standing(self) -> Standing:
        """Return the report's `Standing`: its lifetime static regret, alert and headline."""
        whole = self.windows["all"]
        verdict = self.alert, self.headline
        return Standing(self.rounds, whole.static, *verdict, whole.loss, time=self.time)
