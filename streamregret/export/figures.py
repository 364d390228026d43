"""The figures of one window of a report, ready for the templates."""

import itertools
import math
from collections.abc import Hashable, Iterator

import numpy as np

from streamregret.export.candidates import best_first, listed_contenders, ranked_candidates
from streamregret.export.charts import (
    Axis,
    Chart,
    Tick,
    finite,
    moment,
    round_axis,
    short,
    value_axis,
)
from streamregret.export.periods import SERVED, best_periods
from streamregret.regret.report import KINDS, Report, Stretch, wording
from streamregret.regret.report.parts import Tenure
from streamregret.regret.report.verdict import Contender
from streamregret.regret.windows.rolling import LIFETIME

COLOURS = 10
CONTENDERS = 3
"""A scale fits this many of the best candidates. Those far behind run off it."""
TENURES = 50


class Figures:
    """Each method gives one figure, or None if the report holds too little to draw it."""

    def __init__(self, report: Report, name: str) -> None:
        self.report, self.name = report, name
        self.window, self.timeline = report.windows[name], report.timelines.get(name)
        self.before = report.rounds - self.window.rounds
        self.periods = best_periods(self.window, self.timeline.candidates) if self.timeline else []
        self.colours = self._choose_colours()
        self.shown = [key for key in best_first(self.window) if key in self.colours]

    def _choose_colours(self) -> dict[Hashable, str]:
        """Those that the words name come first. In order of joining, colours seldom change."""
        window, joined = self.window, self.report.windows[LIFETIME].candidates
        named = [self.report.headline.candidate, window.static.candidate, window.interval.candidate]
        named += [period.candidate for period in self.periods]
        wanted = dict.fromkeys([*named, *ranked_candidates(self.report)])
        chosen = [key for key in wanted if key in joined][:COLOURS]
        return {key: f"c{n}" for n, key in enumerate(key for key in joined if key in chosen)}

    def colour(self, candidate: Hashable) -> str:
        return "own" if candidate is SERVED else self.colours.get(candidate, "other")

    @property
    def filling(self) -> bool:
        """Whether the window began after the stream did, and is still short of its length."""
        length = int(self.name) if self.name.isdecimal() else 0
        return self.window.rounds < min(length, self.report.rounds)

    @property
    def latecomer(self) -> Hashable:
        """The best over its own rounds, if its absences make another the static comparator."""
        best, seen = self.shown[0], self.window.candidates
        rival = seen.get(self.window.static.candidate)
        ahead = rival is not None and seen[best].regret > rival.regret
        return best if ahead and seen[best].rounds < self.window.rounds else None

    @property
    def promotions(self) -> list[int]:
        """The rounds of this window after which another model was served."""
        rounds = {held.start - 1 for held in self.report.served[-TENURES:]}
        return sorted(round for round in rounds if round > self.before)

    @property
    def just_replaced(self) -> bool:
        """Whether a rolling window still holds rounds of a model that was replaced for a fault.

        An automatic promotion clears the alarm at once, so this is all that shows of it.
        """
        latest, windows = self.report.served[-1], self.report.windows
        held = max((windows[name].rounds for name in windows if name != LIFETIME), default=0)
        return latest.cause != "by hand" and self.report.rounds - latest.start + 1 < held

    def gauges(self) -> Iterator[tuple[str, float, float | None, Chart | None]]:
        """Each kind of regret, its value now, its noise level, and its chart over time."""
        for kind in KINDS:
            comparator = getattr(self.window, kind)
            noise = getattr(comparator, "noise", None)
            yield kind, comparator.regret, noise, self._over_time(kind, noise)

    def _over_time(self, kind: str, noise: float | None) -> Chart | None:
        if not self.timeline:
            return None
        curves = self.timeline.regrets
        values = curves.values[kind]
        x, x_ticks = round_axis(int(curves.rounds[0]), curves, 2)
        # A noise level far above the curve would flatten it, so the band may run off the top.
        top = min(noise or 0, 2 * float(np.abs(values).max()) or math.inf)
        y, y_ticks = value_axis(np.append(values, top), 3)
        chart = Chart(x, y, x_ticks, y_ticks)
        if noise is not None:
            chart.box("noise", x, (0, noise), "")
        chart.line("regret", curves.rounds, values)
        chart.line("regret now", curves.rounds[-1:], values[-1:])
        chart.hints(curves, lambda point: [wording.amount(values[point], "+")])
        return chart

    def cumulative(self) -> Chart | None:
        """Each candidate's regret through the window, over the worst interval."""
        if not self.timeline or not self.shown:
            return None
        curves, worst = self.timeline.candidates, self.window.interval
        lines = {key: np.append(0, curves.values[key]) for key in self.shown}
        every = np.nan_to_num([*lines.values()])
        high, low = float(every.max()), float(every[:CONTENDERS].min())
        y, y_ticks = value_axis([high, max(float(every.min()), low - (high - low))], 5)
        x, x_ticks = round_axis(self.before, curves, 5)
        chart = Chart(x, y, x_ticks, y_ticks)
        chart.box("worst", _span(worst), y, "")
        if (since := self.report.alert.since) and since > self.before:
            chart.line("since", [since - 1, since - 1], y)
        for round in self.promotions:
            chart.line("promoted", [round, round], y)
        for key, values in reversed(lines.items()):
            chart.line(self.colours[key], np.append(self.before, curves.rounds), values)

        def describe(point: int) -> Iterator[str]:
            for key, values in lines.items():
                yield f"{_isolated(key)}: {wording.amount(values[point + 1], '+')}"

        chart.hints(curves, describe)
        return chart

    def band(self) -> Iterator[tuple[float, float, Hashable, str]]:
        """The left edge, width, candidate and hint of each of the best sequence's periods."""
        x = Axis(self.before, self.report.rounds)
        for period in self.periods:
            left, right = map(x.at, _span(period))
            yield left, round(right - left, 2), period.candidate, hint(period)

    def leaderboard(self) -> list[tuple[Contender, list[float]]]:
        """Each row, with the places of its lead and of any interval's ends. Zero is at 50."""
        rows = listed_contenders(self.report)
        marks = [[v for v in (row.lead, row.lower, row.upper) if v is not None] for row in rows]
        sizes = [float(np.abs(finite(values)).max(initial=0)) for values in marks]
        reach = min(max(sizes, default=0), 2 * max(sizes[:CONTENDERS], default=0)) or 1
        x = Axis(-reach, reach)
        return [(row, [*map(x.at, values)]) for row, values in zip(rows, marks, strict=True)]

    def tenures(self) -> list[tuple[float, float, Tenure, int]]:
        """The left edge and width in their band, and the rounds, of the latest models served."""
        served, rounds = self.report.served[-TENURES:], self.report.rounds
        edges = [*(held.start - 1 for held in served), rounds]
        x = Axis(edges[0], max(rounds, edges[0] + 1))
        spans = zip(served, itertools.pairwise(edges), strict=True)
        return [(x.at(a), round(x.at(b) - x.at(a), 2), held, b - a) for held, (a, b) in spans]

    def weights(self) -> Chart | None:
        """The weights served, stacked. A learner that has none gets the bare axis."""
        if not self.timeline:
            return None
        curves, y = self.timeline.weights, Axis(1, 0)
        x, x_ticks = round_axis(self.before, self.timeline.candidates, 5)
        if not curves.values:
            return Chart(x, y, x_ticks, [])
        chart = Chart(x, y, x_ticks, [Tick(y.at(share), f"{share:.0%}") for share in (0, 0.5, 1)])
        edges, top = np.append(self.before, curves.rounds), np.sum([*curves.values.values()], 0)
        layers = {key: curves.values[key] for key in self.colours if key in curves.values}
        for key, shares in layers.items():
            chart.steps(self.colours[key], edges, top)
            top = top - shares
        chart.steps("other", edges, top)
        chart.hints(curves, lambda at: (f"{_isolated(k)}: {w[at]:.0%}" for k, w in layers.items()))
        return chart

    def measured_by_length(self) -> str | None:
        """Only a window whose rounds are held has regret by length: this one, or the longest."""
        held = {name: w.rounds for name, w in self.report.windows.items() if w.interval.by_length}
        return self.name if self.name in held else max(held, key=held.__getitem__, default=None)

    def by_length(self, name: str) -> Chart:
        worst = self.report.windows[name].interval.by_length
        x, every = Axis(-0.5, len(worst) - 0.5), 1 + len(worst) // 11
        x_ticks = [Tick(x.at(n), short(length)) for n, length in enumerate(worst) if n % every == 0]
        y, y_ticks = value_axis([stretch.regret for stretch in worst.values()], 4)
        chart = Chart(x, y, x_ticks, y_ticks)
        for n, stretch in enumerate(worst.values()):
            style = self.colour(stretch.candidate)
            chart.box(style, (n - 0.38, n + 0.38), (0, stretch.regret), hint(stretch))
        return chart


def hint(stretch: Stretch) -> str:
    return (
        f"{_isolated(stretch.candidate)}: regret {wording.amount(stretch.regret, '+')}\n"
        f"from {moment(stretch.start or 0, stretch.start_time)}\n"
        f"to {moment(stretch.end or 0, stretch.end_time)}"
    )


def _isolated(candidate: Hashable) -> str:
    """A name for a hint, where no markup can keep right-to-left letters from taking the numbers."""
    return f"\N{FIRST STRONG ISOLATE}{wording.name(candidate)}\N{POP DIRECTIONAL ISOLATE}"


def _span(stretch: Stretch) -> tuple[int, int]:
    return (stretch.start or 1) - 1, stretch.end or 0
