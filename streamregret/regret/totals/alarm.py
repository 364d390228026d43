"""The alert for a total over streams, computed from its buckets each time that it is read.

A stream's alert is updated round by round. A total has only sums, so for each bucket this computes
the evidence that the same test would have gathered had it started there.
"""

import math
from collections.abc import Container, Hashable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamregret.compiled import Matrix, Vector
from streamregret.regret import times
from streamregret.regret.reading import Named
from streamregret.regret.report.verdict import Verdict
from streamregret.regret.totals.part import Settings
from streamregret.regret.verdict.confidence import slack
from streamregret.regret.verdict.correlation import CAUTION, OUTLIER
from streamregret.regret.verdict.detector import GROSS_LIFT, LARGE_LIFT, PROBATION, winner
from streamregret.regret.verdict.evidence import INSTALMENTS, LARGEST_SHARE, LEAST_WEALTH
from streamregret.regret.verdict.loss_detector import SHARED
from streamregret.regret.verdict.rewards import LoggedRewards
from streamregret.regret.windows.histogram import Histogram

BET_RANGE = 2.5
"""The logarithm of the largest bet over the smallest."""
RECOVERY = 3.0
"""The standard errors by which later rounds must fall short of half an alarm's pace."""


def verdict(
    histogram: Histogram,
    settings: Settings,
    rewards: LoggedRewards | None,
    slots: Named,
    sidelined: Container[Hashable],
    streams: float,
) -> Verdict:
    if rewards and rewards.failure:
        return Verdict(audit="failed", reason=rewards.failure)
    usable = histogram.present[: histogram.rows].sum(axis=0) > 0
    if rewards:
        usable &= ~np.isnan(rewards.jumps())
    chosen = [i for i, name in enumerate(slots.names) if usable[i] and name not in sidelined]
    if not chosen:
        return Verdict()
    with np.errstate(all="ignore"):
        scan = Scan(histogram, chosen, settings, rewards, streams)
        found, (firing, row) = scan.quiet(), scan.alarm()
    if firing is None:
        return found
    at = row, firing
    regret, size = float(scan.regret[at]), float(scan.size[at])
    return replace(
        found,
        state="losing",
        candidate=slots.name(chosen[firing]),
        since=1 + int(histogram.rounds[:row].sum()),
        since_time=times.known(histogram.first_time[row]),
        regret=regret,
        lower_bound=max(
            settings.margin * size, regret - scan.threshold * scan.variance[at].item() ** 0.5
        ),
        lift=regret / size if size else None,
        evidence=1.0,
        episodes=1,
    )


class Scan:
    """Its matrices have a column for each rival, and a row for the sums from each bucket on."""

    def __init__(
        self,
        histogram: Histogram,
        chosen: list[int],
        settings: Settings,
        rewards: LoggedRewards | None,
        streams: float,
    ) -> None:
        tables = histogram.present, histogram.regret, histogram.squares, histogram.candidate_loss
        present, regret, squares, loss = (table[: histogram.rows, chosen] for table in tables)
        self.margin, size = settings.margin, np.abs(loss + regret)
        self.rounds, self.regret, self.size = map(_onward, (present, regret, size))
        self.shares = _shares(histogram, settings, rewards)[:, None] / len(chosen)
        self.threshold = math.sqrt(
            -2 * math.log(max(self.shares.max(), settings.head_start / len(chosen), 1e-300))
        )
        self.lacking = np.array(rewards.lacking())[chosen] if rewards else np.False_
        if rewards:  # The policy's own draw makes the rounds uncorrelated.
            self.jumps = self.skew = rewards.jumps()[chosen]
            self.freedom, self.least_lift = np.full(len(chosen), 1e9), np.zeros(len(chosen))
        else:
            self.jumps, self.skew = self.size[0] / self.rounds[0], np.zeros(len(chosen))
            tau, self.freedom = _correlation_time(present, regret, squares)
            young = self.rounds[0] / np.minimum(tau, streams) < PROBATION / np.minimum(tau, 4)
            self.least_lift = np.where(young, GROSS_LIFT, 0.0)
            remembered = self.rounds <= settings.memory * streams
            lost = (-regret > SHARED * size) & remembered & (self.rounds < self.rounds[0])
            downside = (squares * lost).sum(axis=0) / np.maximum((present * remembered).sum(0), 1)
            squares = tau * np.maximum(squares, downside * present)
        self.steps = regret - self.margin * size, squares, regret, present
        """By bucket, and not summed."""
        self.variance = _onward(squares)
        most = (self.regret + slack(self.variance, self.jumps, RECOVERY)) / self.rounds
        self.ceiling = 2 * np.fmin.accumulate(np.nan_to_num(most, nan=np.inf)[::-1])[::-1]
        """The greatest pace of which no later stretch has ruled out half."""
        self.log_wealth = self._log_wealth(_onward(self.steps[0]), self.variance)
        self.log_wealth[~self._still_ahead()] = -np.inf
        self.statistics = self.shares * np.exp(self.log_wealth)

    def _log_wealth(self, excess: Matrix, variance: Matrix) -> Matrix:
        """Of bets spread evenly over the logarithm of their size, by Laplace's approximation.

        Rewards that a challenger wins add to the variance, which a Poisson count allows for.
        """
        excess = np.maximum(excess, 0)
        variance = np.maximum(variance - 2 / 3 * self.skew * excess, variance / 2)
        errors = np.nan_to_num(excess / np.sqrt(variance), posinf=0)
        mixture = np.log(math.sqrt(2 * math.pi) / BET_RANGE / np.maximum(errors, 1))
        best = self.freedom / 2 * np.log1p(errors**2 / self.freedom)
        return np.asarray(np.minimum(best + mixture, 500))

    def _still_ahead(self) -> NDArray[np.bool_]:
        """Where the lift since then is enough, and no later stretch shows that it has ended."""
        lasting = self.regret / self.rounds <= self.ceiling
        return lasting & (self.regret > np.maximum(self.least_lift, self.margin) * self.size)

    def alarm(self) -> tuple[int | None, int]:
        """The column that wins, if any fires, and the row at which it began to.

        The bets need only have paid at the best start's peak, if nothing since has ruled out
        half the pace that they had then.
        """
        starts, columns = self.log_wealth.argmax(axis=0), np.arange(self.jumps.size)
        staked = self.statistics.argmax(axis=0)
        since = np.arange(len(self.shares))[:, None] >= staked
        excess, variance, regret, rounds = (
            np.where(since, x, 0).cumsum(axis=0) for x in self.steps
        )
        wealth = self._log_wealth(excess, variance)
        peak = wealth.argmax(axis=0), columns
        until = np.arange(len(self.shares))[:, None] <= peak[0]
        then = self._log_wealth(*(_onward(np.where(until, x, 0)) for x in self.steps[:2]))
        paid = np.where(self.log_wealth > -np.inf, self.shares * np.exp(then), 0)
        firing = np.maximum(self.statistics.sum(axis=0), paid.sum(axis=0)) >= 1
        firing &= (wealth[peak] >= math.log(LEAST_WEALTH)) & (self.log_wealth[staked, columns] > 0)
        firing &= regret[peak] / rounds[peak] <= self.ceiling[peak]
        won = {
            j: (self.regret[row, j], self.size[row, j]) for j, row in enumerate(starts) if firing[j]
        }
        return (best := winner(won), int(starts[best])) if won else (None, 0)

    def quiet(self) -> Verdict:
        """The verdict if there is no alarm."""
        size, regret = self.size[0], self.regret[0]
        spread = np.where(self.lacking, np.inf, slack(self.variance[0], self.jumps, self.threshold))
        ahead = np.where(self.rounds[0] < PROBATION, regret, np.minimum(regret, 0))
        enough = (ahead + spread <= LARGE_LIFT * size) & (size > 0)
        lift = float(np.median(np.nan_to_num(spread / size, nan=np.inf, posinf=np.inf)))
        return Verdict(
            state="ok" if 2 * enough.sum() >= enough.size else "not_enough_data",
            detectable=self.margin + lift if lift < math.inf else None,
            evidence=min(float(self.statistics.sum(axis=0).max()), 1.0),
        )


def _onward(table: Matrix) -> Matrix:
    return np.asarray(table[::-1].cumsum(axis=0)[::-1])


def _shares(histogram: Histogram, settings: Settings, rewards: LoggedRewards | None) -> Vector:
    """The part of the false-alarm budget that is staked at each bucket."""
    spent = histogram.rounds[: histogram.rows].astype(float)
    if settings.budget_is_time:
        spent = np.diff(histogram.last_time[: histogram.rows], prepend=histogram.first_time[0])
    shares = (1 - settings.head_start) * np.clip(spent / settings.budget, 0, LARGEST_SHARE)
    if rewards and rewards.typical:
        bets = np.abs(histogram.loss[: histogram.rows]).cumsum() / rewards.typical
        shares += settings.head_start * np.diff(np.minimum(bets / INSTALMENTS, 1), prepend=0)
    return np.asarray(np.nan_to_num(shares))


def _correlation_time(present: Matrix, regret: Matrix, squares: Matrix) -> tuple[Vector, Vector]:
    """As in `CorrelationTime`, from neighbouring buckets. Also its degrees of freedom.

    Streams that move together count here as errors that persist do.
    """
    tau, freedom = np.ones(present.shape[1]), np.ones(present.shape[1])
    for span in 1, 3, 9:
        starts = np.arange(0, len(present), span)
        n, sums, energy = (np.add.reduceat(table, starts) for table in (present, regret, squares))
        expected = energy / n**2
        readings = np.diff(sums / n, axis=0) ** 2 / (expected[1:] + expected[:-1])
        weights = np.where(np.isfinite(readings), np.minimum(n[1:], n[:-1]), 0)
        found, readings = tau, np.where(weights > 0, readings, 0)
        for _ in range(8 if span == 1 else 1):  # Among few readings, a change must not pull far.
            capped = np.minimum(readings, OUTLIER * found)
            found = np.fmax((weights * capped).sum(axis=0) / weights.sum(axis=0), 1)
        count = np.fmax(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0), 1)
        freedom = np.where((span == 1) | (found > 2 * tau), count, freedom)
        tau = np.maximum(tau, found * (1 if span == 1 else count / (count + 2)))
    return 1 + CAUTION * (tau - 1), freedom
