"""A window's regrets: against whom there is regret, when, and how much.

Regret is the served loss minus a comparator's, so it is positive if the comparator did better.
Rounds count from 1, and intervals include both ends. Times are seconds since 1970.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import dataclass_transform

from streamregret.docstrings import STRETCH, shared
from streamregret.state import record

KINDS = ("static", "interval", "switching", "dynamic")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def part(tag: str) -> Callable[[type], type]:
    """Make a frozen dataclass that is stored under a tag."""
    return lambda cls: record(tag)(dataclass(frozen=True)(cls))


@shared(STRETCH)
@part("report stretch")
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


@part("report static")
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
@part("report interval")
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
@part("report switching")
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
@part("report dynamic")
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
@part("report budgeted")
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


@part("report path")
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


@part("report internal")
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


@part("report swap")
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
@part("report solved")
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


@part("report candidate")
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


@part("report estimate")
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


@part("report window")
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
