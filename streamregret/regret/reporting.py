"""Builds a report from an accumulator."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamregret.compiled import IntVector, Matrix
from streamregret.regret import reading, timelines, times
from streamregret.regret.accumulator import RegretAccumulator
from streamregret.regret.comparators import noise
from streamregret.regret.comparators.standard import Comparators, scratch
from streamregret.regret.report import Report, Standing, WindowReport
from streamregret.regret.report.regrets import Static
from streamregret.regret.report.verdict import Headline, Verdict
from streamregret.regret.segments import Segmented
from streamregret.regret.slots import Root
from streamregret.regret.totals.part import Settings
from streamregret.regret.verdict.headline import judge
from streamregret.regret.verdict.leaderboard import Leaderboard, leaderboard
from streamregret.regret.verdict.rewards import LoggedRewards
from streamregret.regret.windows.histogram import Histogram
from streamregret.regret.windows.rolling import LIFETIME, Buckets


class Reported(Segmented[Root]):
    """The Python state that a report needs, beside the accumulator."""

    window_names: tuple[str, ...]
    settings: Settings
    approximate: bool
    """Whether the switching comparator's limit was raised after the first round."""
    sidelined: list[Hashable]
    """The candidates that are no challengers: those retired, and the one that is served."""


class Reporter:
    """Reads one of a tracker's accumulators, while its lock is held.

    `failure` is, for a segment of a log, why the whole stream has failed its audit.
    """

    def __init__(
        self, state: Reported[Any], accumulator: RegretAccumulator, failure: str | None = None
    ) -> None:
        self.state, self.accumulator, self.width = state, accumulator, state.core.staged.size
        self.failure = failure

    def segments(self) -> Iterator[tuple[Hashable, "Reporter"]]:
        """Given the stream's accumulator, a reporter for each of its segments."""
        if (state := self.state).segments:
            alert = self._alert()
            failure = alert.reason if alert.audit == "failed" else None
            for name, accumulator in state.active_segments():
                yield name, Reporter(state, accumulator, failure)

    def rewards(self) -> LoggedRewards | None:
        rewards = self.accumulator.rewards(self.state.name)
        return rewards._replace(failure=self.failure) if rewards and self.failure else rewards

    def counts(self) -> dict[str, int]:
        return {"evicted": self.state.evicted} | self.accumulator.counts()

    def standing(self) -> Standing:
        alert, headline, _ = self._judge(self.accumulator.whole(self.width), everyone=False)
        rounds, regret, slot, loss, first, latest = self.accumulator.outline()
        static, span = Static(regret, self.state.name(slot)), map(times.known, (first, latest))
        return Standing(rounds, static, alert, headline, loss, *span)

    def report(self, detail: bool) -> Report:
        state, accumulator = self.state, self.accumulator
        histogram, buckets = accumulator.whole(self.width), iter(accumulator.buckets)
        alert, headline, board = self._judge(histogram, everyone=True)
        if accumulator.promoted_after:
            board.read(histogram, 0, True)
        windows = {LIFETIME: self._lifetime(histogram, detail)}
        for name, window in zip(state.window_names, accumulator.history.windows, strict=True):
            rounds = min(int(window.length), accumulator.rounds - window.since)
            if not window.exact:
                windows[name] = self._buckets(next(buckets), detail)
            else:
                windows[name] = self._ring(rounds, detail)
        for name, found in zip(windows, accumulator.estimates(bool(self.failure)), strict=False):
            estimates = {state.name(slot): each for slot, each in found.items()}
            windows[name] = replace(windows[name], estimates=estimates)
        return Report(
            accumulator.rounds,
            times.known(accumulator.time),
            windows,
            counts=self.counts(),
            alert=alert,
            timelines=timelines.read(accumulator, state.names, windows) if detail else {},
            headline=headline,
            leaderboard=board.contenders(state.names),
        )

    def _alert(self) -> Verdict:
        alert = self.accumulator.detector.verdict(self.state.name, self.width)
        if self.failure:
            return Verdict(episodes=alert.episodes, audit="failed", reason=self.failure)
        return alert

    def _judge(self, histogram: Histogram, everyone: bool) -> tuple[Verdict, Headline, Leaderboard]:
        state, accumulator, board = self.state, self.accumulator, leaderboard(self.width)
        alert = self._alert()
        board.prepare(state.settings.margin, self.rewards())
        board.read(histogram, accumulator.promoted_after, everyone)
        unserved = accumulator.silence()
        return *judge(alert, board, histogram, state.names, state.sidelined, unserved), board

    def _lifetime(self, histogram: Histogram, detail: bool) -> WindowReport:
        state, accumulator = self.state, self.accumulator
        exact = not (state.evicted or state.approximate)
        window = reading.read(accumulator.lifetime, state, exact, [*state.names, *state.silent])
        window = accumulator.extras.with_lifetime(window, state.names)
        if not detail:
            return window
        if 0 < window.rounds <= accumulator.ring.held:
            return self._with_rounds(window)
        rows = slice(histogram.rows)
        return self._with_noise(window, histogram.charged[rows], histogram.rounds[rows])

    def _ring(self, rounds: int, detail: bool) -> WindowReport:
        self.accumulator.ring.replay(rounds, comparators := self._comparators(), detail)
        exact = self.state.last_evicted_round <= self.accumulator.rounds - rounds
        window = reading.read(comparators, self.state, exact)
        return self._with_rounds(window) if detail and rounds else window

    def _buckets(self, buckets: Buckets, detail: bool) -> WindowReport:
        buckets.replay(comparators := self._comparators(), detail)
        window, parts = reading.read(comparators, self.state, False), buckets.summaries
        if not detail:
            return window
        return self._with_noise(window, parts.total[rows := buckets.rows()], parts.rounds[rows])

    def _with_rounds(self, window: WindowReport) -> WindowReport:
        """Add what takes the window's rounds themselves."""
        ring, regrets = self.accumulator.ring, np.empty((window.rounds, len(self.state.names)))
        ring.fill_regrets(rows := ring.rows(window.rounds), self._comparators().round, regrets)
        first = ring.rounds - window.rounds + 1
        # One that was only ever in other segments ties with the worst, and must not be named.
        seen = self.accumulator.lifetime.summary.present[0, : regrets.shape[1]] > 0
        own = np.where(seen, regrets, -np.inf) if seen.any() else regrets
        by_length = reading.worst_by_length(own, first, ring.times[rows], self.state)
        window = replace(window, interval=replace(window.interval, by_length=by_length))
        window = self.accumulator.extras.with_held(window, regrets)
        return self._with_noise(window, regrets, np.ones(window.rounds, np.int64))

    def _with_noise(self, window: WindowReport, totals: Matrix, rounds: IntVector) -> WindowReport:
        slots = [self.state.index[key] for key, seen in window.candidates.items() if seen.rounds]
        return noise.with_levels(window, totals[:, slots], rounds, self.accumulator.switches)

    def _comparators(self) -> Comparators:
        return scratch(self.accumulator.switches, self.width)
