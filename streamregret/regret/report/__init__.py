"""The report, its parts and its text."""

from dataclasses import is_dataclass
from pkgutil import resolve_name
from typing import Any

from streamregret.regret.report import text
from streamregret.regret.report.parts import Findings, Standing
from streamregret.regret.report.regrets import KINDS, Stretch, WindowReport
from streamregret.regret.report.statement import Statement, statement
from streamregret.state import record

__all__ = ["KINDS", "Report", "Standing", "Stretch", "WindowReport"]
_IF_ANY = {"served", "promotions", "baselines", "failures", "metrics", "candidate_metrics"}
_IF_ANY |= {"sure_misses", "segments", "streams", "correction", "intervals"}


@record("report")
class Report(Findings):
    """How what was served compares with its candidates, at one moment. `report()` returns one.

    Print it for a summary, show it in a notebook for figures, or take `to_dict()`. A round is one
    prediction or decision with its outcome. Regret is the served loss minus a comparator's, so it
    is positive if the comparator did better. Start with `headline`, or with `statement` for words.

    Attributes
    ----------
    headline
        The alert and the leaderboard, combined into one answer. Only the state "ok" is an
        all-clear.
    leaderboard
        Who is better so far: a row for each candidate, with the greatest lead first.
    alert
        Whether a challenger has lately been beating what is served, and since when.
    windows
        The regrets of the whole stream under "all", then those of each rolling window by name.
    rounds
        The number of rounds scored.
    time
        The latest event time in seconds since 1970, or None.
    weights
        The weight that each of the latest round's candidates would get now.
    counts
        How often other things happened, such as a label that matched no prediction.
    bounds
        By kind of lifetime regret, its proved bound, while the proof's assumptions hold.
    segments
        By name, a report on the rounds of each segment.
    metrics
        The river metrics of what was served, over the lifetime.
    candidate_metrics
        The same for each candidate, by name.
    served
        For a monitor, which model was served when, up to the latest 1,000.
    promotions
        How many times a challenger has been promoted.
    baselines
        The names of the candidates that are simple baselines, used for want of challengers.
    failures
        For each model that has raised an error or predicted no finite number, its first failure.
    sure_misses
        Under log loss, by candidate, the rounds in which it gave the true class almost no chance.
        The key None stands for what was served.
    correction
        For a default blend, what correcting the candidates' shared errors has saved.
    intervals
        For a regressor with prediction intervals, their coverage and width by window.
    streams
        For a total over streams, how many it adds up.
    timelines
        By window, its history for plotting. It is empty with `detail=False`.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([2.0] * 1000, {"new": [1.0] * 1000})
    >>> report = tracker.report()
    >>> report.headline.state, report.windows["all"].static
    ('losing', Static(regret=1000.0, candidate='new'))
    >>> report.statement.title
    'What is served is losing to new.'
    """

    def to_dict(self) -> dict[str, Any]:
        """Return plain values that `json` can write. It omits `timelines` and unused fields."""
        shown = (name for name, value in vars(self).items() if value or name not in _IF_ANY)
        plain = {name: _plain(getattr(self, name)) for name in shown if name != "timelines"}
        plain["headline"]["text"] = str(self.statement)
        return plain

    @property
    def statement(self) -> Statement:
        """The headline in words: a `title`, `details` and any `advice`."""
        return statement(self)

    def __str__(self) -> str:
        return text.describe(self)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return str(resolve_name("streamregret.export.page:fragment")(self))


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, float | int | str):
        return value
    if isinstance(value, Report):
        return value.to_dict()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if is_dataclass(value) or isinstance(value, dict):
        items = value if isinstance(value, dict) else vars(value)
        return {str(key): _plain(item) for key, item in items.items()}
    return str(value)
