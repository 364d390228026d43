"""The parts of a report: against whom there is regret, when, and how much.

Regret is the served loss minus a comparator's, so it is positive if the comparator did better.
Rounds count from 1, and intervals include both ends. Times are seconds since 1970.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from streamregret.docstrings import STRETCH, shared
from streamregret.regret.report.verdict import Verdict
from streamregret.state import record

KINDS = ("static", "interval", "switching", "dynamic")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _part(tag: str) -> Callable[[type], type]:
    """Make a frozen dataclass that is stored under a tag."""
    return lambda cls: record(tag)(dataclass(frozen=True)(cls))


@shared(STRETCH)
@_part("report stretch")
class Stretch:
    """The regret against one candidate over consecutive rounds.

    Attributes
    ----------
    {regret, candidate, start, end, start_time, end_time}

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> last = tracker.report().windows["all"].switching.segments[-1]
    >>> last.candidate, last.start, last.end, last.regret
    ('b', 3, 3, 1.0)
    """

    regret: float = 0.0
    candidate: Hashable = None
    start: int | None = None
    end: int | None = None
    start_time: float | None = None
    end_time: float | None = None


@_part("report static")
class Static:
    """Static regret: against the single candidate that did best over the whole window.

    Attributes
    ----------
    regret
        The served loss minus that candidate's. It is negative if what was served did better.
    candidate
        Its name, or None if there has been no candidate.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> tracker.report().windows["all"].static
    Static(regret=1.0, candidate='a')
    """

    regret: float = 0.0
    candidate: Hashable = None


@shared(STRETCH)
@_part("report interval")
class Interval(Stretch):
    """Interval regret: the stretch of rounds, and the candidate, on which the regret is greatest.

    Attributes
    ----------
    {regret, candidate, start, end, start_time, end_time}
    by_length
        The worst `Stretch` of exactly 1, 2, 4, ... rounds, by length. It is empty unless the rounds
        fit in an exact window.
    {noise}

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> worst = tracker.report().windows["all"].interval
    >>> worst.regret, worst.candidate, worst.start, worst.end
    (2.0, 'a', 1, 2)
    """

    by_length: dict[int, Stretch] = field(default_factory=dict)
    noise: float | None = None


@shared(STRETCH)
@_part("report switching")
class Switching:
    """Switching regret: against the best sequence of candidates with a limited number of changes.

    Attributes
    ----------
    regret
        The served loss minus that of the best sequence with at most `switches` changes.
    by_switches
        The regret with at most 0, 1, 2, ... changes.
    segments
        The best sequence, as a list of `Stretch`.
    {noise}

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> tracker.report().windows["all"].switching.by_switches[:2]
    [1.0, 3.0]
    """

    regret: float = 0.0
    by_switches: list[float] = field(default_factory=list)
    segments: list[Stretch] = field(default_factory=list)
    noise: float | None = None


@shared(STRETCH)
@_part("report dynamic")
class Dynamic:
    """Dynamic regret: against the best candidate of each round. Noise alone makes it grow.

    Attributes
    ----------
    regret
        The sum over rounds of the served loss minus the least of the candidates' losses.
    variation
        The sum over rounds of the greatest change in any candidate's loss, often written V_T.
    switches
        How often the best candidate changed.
    {noise}

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> dynamic = tracker.report().windows["all"].dynamic
    >>> dynamic.regret, dynamic.switches
    (3.0, 1)
    """

    regret: float = 0.0
    variation: float = 0.0
    switches: int = 0
    noise: float | None = None


@shared(STRETCH)
@_part("report budgeted")
class Budgeted:
    """The regret against the best sequence of weights that moves no more than a budget.

    Attributes
    ----------
    regret
        The served loss minus that sequence's.
    budget
        The `path_budget` of the `Comparisons`. Never moving counts as 1, and each switch adds 1.
    {gap}

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker(comparisons=sr.Comparisons(path_budget=2))
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> tracker.report().windows["all"].budgeted
    Budgeted(regret=3.0, budget=2.0, gap=0.0)
    """

    regret: float
    budget: float
    gap: float = 0.0


@_part("report path")
class Path:
    """The regret against your own choice of candidates, given by `path=` or `compare_with`.

    Attributes
    ----------
    regret
        The served loss minus that of your choices.
    length
        How far your weights have moved. The first choice counts as 1, and each switch adds 1.
    rounds
        The number of rounds since the first choice.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update(1.0, {"day": 0.0, "night": 2.0}, path="day")
    >>> tracker.report().windows["all"].path
    Path(regret=1.0, length=1.0, rounds=1)
    """

    regret: float
    length: float
    rounds: int


@_part("report internal")
class Internal:
    """Internal regret: the most that always moving one candidate's weight to another would save.

    Attributes
    ----------
    regret
        The loss that it would have saved.
    source
        The candidate whose weight is moved.
    target
        The candidate that gets it.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker(comparisons=sr.Comparisons(swap=True))
    >>> tracker.update(1.0, {"a": 1.0, "b": 0.0}, weights="a")
    >>> tracker.report().windows["all"].internal
    Internal(regret=1.0, source='a', target='b')
    """

    regret: float
    source: Hashable
    target: Hashable


@_part("report swap")
class Swap:
    """Swap regret: what always moving each candidate's weight to its best replacement would save.

    Attributes
    ----------
    regret
        The loss that it would have saved.
    moves
        The best replacement for each candidate that has a better one.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker(comparisons=sr.Comparisons(swap=True))
    >>> tracker.update(1.0, {"a": 1.0, "b": 0.0}, weights="a")
    >>> tracker.report().windows["all"].swap
    Swap(regret=1.0, moves={'a': 'b'})
    """

    regret: float
    moves: dict[Hashable, Hashable]


@shared(STRETCH)
@_part("report solved")
class Solved:
    """The regret against a comparator that a solver finds, such as the best weighted average.

    Attributes
    ----------
    regret
        The served loss minus that of the best comparator found.
    {gap}
    weights
        That comparator's weights, by candidate or by feature.
    segments
        For a sequence of linear models, the `Stretch` of each.

    Examples
    --------
    >>> import streamregret as sr
    >>> model = sr.BlendRegressor(comparisons=sr.Comparisons(solved=True))
    >>> model.learn_one({"low": 0.0, "high": 4.0}, 1.0)
    >>> round(model.report().windows["all"].convex.weights["low"], 2)
    0.75
    """

    regret: float
    gap: float = 0.0
    weights: dict[Hashable, float] = field(default_factory=dict)
    segments: list[Stretch] = field(default_factory=list)


@_part("report candidate")
class Candidate:
    """The regret against one candidate, over just the rounds in which it was present.

    Attributes
    ----------
    regret
        The served loss minus the candidate's, summed over those rounds.
    rounds
        Their number.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> tracker.report().windows["all"].candidates["b"]
    Candidate(regret=-1.0, rounds=3)
    """

    regret: float
    rounds: int


@_part("report estimate")
class Estimate:
    """What a challenger policy would have earned for each shown item, estimated from a log.

    Below, r is the reward, and w is the challenger's probability of the shown item divided by the
    logged propensity. Only the rounds in which the challenger was present count.

    Attributes
    ----------
    rounds
        The number of shown items. A list counts once for each of its positions.
    served
        The mean reward that was really earned.
    ips
        The inverse propensity estimate: the mean of w r.
    self_normalised
        The sum of w r, divided by the sum of w.
    doubly_robust
        The estimate that corrects a model of the reward by w times its errors.
    lower
        The lower end of a 95% confidence sequence for the challenger's lead over `served`. Only the
        lifetime has it.
    upper
        Its upper end.
    effective_rounds
        How many rounds of running the challenger itself the log is worth. Only the lifetime has it.
    refusal
        Why there are no estimates or, under partial support, why there is only `ips`.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.OffPolicyTracker()
    >>> for item in ["old", "new"] * 50:
    ...     tracker.update(item == "new", 0.5, item=item, choices={"fresh": "new"})
    >>> estimate = tracker.report().windows["all"].estimates["fresh"]
    >>> estimate.served, estimate.ips
    (0.5, 1.0)
    """

    rounds: int
    served: float
    ips: float | None = None
    self_normalised: float | None = None
    doubly_robust: float | None = None
    lower: float | None = None
    upper: float | None = None
    effective_rounds: float | None = None
    refusal: str | None = None


@_part("report window")
class WindowReport:
    """The regrets over one window: the whole stream, or its latest rounds.

    Attributes
    ----------
    rounds
        The number of rounds that it covers.
    loss
        The sum of their served losses.
    exact
        False if the window moves in steps, or if a candidate was forgotten or `switches` was raised
        in a way that could have changed it.
    static
        The regret against the best single candidate.
    interval
        The greatest regret against any candidate on any stretch of rounds.
    switching
        The regret against the best sequence of candidates with a limited number of changes.
    dynamic
        The regret against the best candidate of each round.
    candidates
        By name, the regret against each candidate over the rounds in which it was present.
    estimates
        For a policy or a log, by name, what each challenger would have earned.
    budgeted
        With `Comparisons(path_budget=...)`, the regret against the best weights within that budget.
    path
        The regret against your own choices, if you gave any.
    internal
        With `Comparisons(swap=True)`, the internal regret.
    swap
        With `Comparisons(swap=True)`, the swap regret.
    convex
        With `Comparisons(solved=True)`, the regret against the best fixed weighted average.
    linear
        With that, for a linear model, the regret against the best fixed linear model.
    piecewise
        With that, for a linear model, the regret against the best sequence of linear models.
    point
        For a convex method on a bounded domain, the most that the regret against the best fixed
        point can be.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker(windows=(1,))
    >>> tracker.update_many([1, 1, 1], {"a": [0, 0, 2], "b": [2, 2, 0]})
    >>> {name: window.static.candidate for name, window in tracker.report().windows.items()}
    {'all': 'a', '1': 'b'}
    """

    rounds: int = 0
    loss: float = 0.0
    exact: bool = True
    static: Static = Static()
    interval: Interval = Interval()
    switching: Switching = Switching()
    dynamic: Dynamic = Dynamic()
    candidates: dict[Hashable, Candidate] = field(default_factory=dict)
    estimates: dict[Hashable, Estimate] = field(default_factory=dict)
    budgeted: Budgeted | None = None
    path: Path | None = None
    internal: Internal | None = None
    swap: Swap | None = None
    convex: Solved | None = None
    linear: Solved | None = None
    piecewise: Solved | None = None
    point: Solved | None = None


@_part("report tenure")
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


@_part("report curves")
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


@_part("report timeline")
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


@_part("report contender")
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


@_part("report headline")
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


@_part("report misses")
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


@_part("report correcting")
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


@_part("report coverage")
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
