"""Shiryaev-Roberts e-detectors, one for each candidate, with the account of each alarm."""

import math

import numpy as np

from streamregret.compiled import Compiled, IntMatrix, IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.regret.verdict.alert import Alert

# A bet is best for a lift of about its own size. Most of the prior is on lifts worth a page.
BETS = (1.0, 0.5, 0.2, 0.05)
PRIOR = (0.25, 0.5, 0.2, 0.05)
# R grows with time alone, so an alarm also needs one bet to have multiplied its money this much.
LEAST_WEALTH = 20.0
# A long silence must not spend a budget given in time on one bet.
LARGEST_SHARE = 0.01
# A head start is paid over this many bets, since the very first are made at a poorly known scale.
INSTALMENTS = 100


class Evidence(Compiled, tag="evidence"):
    """Bets that outcomes x >= -1 have a positive mean, and fires when the bets have paid.

    For each candidate and bet b, R = (R + share)(1 + b x), where the shares of all candidates and
    bets add up to 1 over one false-alarm budget. While no outcome has a positive conditional mean,
    the sum of all R has an expectation of at most the budgets spent, so the mean wait for a
    candidate's R to reach 1 is at least one budget.

    An alarm clears once the bet that raised it has fallen `patience` behind a third of its pace.

    References
    ----------
    Shin, Ramdas and Rinaldo. E-detectors: a nonparametric framework for sequential change
    detection. 2023.
    """

    budget: float
    budget_is_time: bool
    hold: float
    ceiling: float
    """The most that one bet can win, as a multiple of the money."""
    patience: float
    """With too little, a run of bad luck clears an alarm whose cause is still there."""
    head_start: float
    """The part of the budget staked at once, on a challenger being better from the start."""

    rounds: int
    time: float
    settled: int
    """The last round that has been bet on."""
    settled_time: float
    opened: int
    """The first round of those now being bet on."""
    opened_time: float
    share: float
    openings: int
    shared: float
    episodes: int

    statistic: PerSlot[Matrix]
    # The account of each bet since it was last broke, which estimates when the change came.
    wealth: PerSlot[Matrix]
    since: PerSlot[IntMatrix]
    since_time: PerSlot[Matrix]
    outcomes: PerSlot[IntMatrix]
    gain: PerSlot[Matrix]
    regret: PerSlot[Matrix]
    squares: PerSlot[Matrix]
    size: PerSlot[Matrix]

    fired_by: PerSlot[IntVector]
    """The bet that raised a candidate's alarm, or -1 while there is none."""
    fired_time: PerSlot[Vector]
    pace: PerSlot[Vector]
    credit: PerSlot[Vector]

    def __init__(self, ceiling: float, patience: float = 10.0, head_start: float = 0.0) -> None:
        self.ceiling, self.patience, self.head_start = ceiling, patience, head_start
        self.time = self.settled_time = math.nan
        by_bet = len(BETS), 1
        self.statistic, self.wealth, self.since_time, self.gain = np.zeros((4, *by_bet))
        self.regret, self.squares, self.size = np.zeros((3, *by_bet))
        self.since, self.outcomes = np.zeros((2, *by_bet), np.int64)
        self.fired_by = np.full(1, -1)
        self.fired_time, self.pace, self.credit = np.zeros((3, 1))

    def configure(self, alert: Alert) -> None:
        """Stakes are shares of the budget, so a new one scales them. Alarms stay as they are."""
        if self.openings:
            same_unit = alert.timed == self.budget_is_time
            scale = self.budget / alert.allowance if same_unit else 0.0
            self.statistic, self.shared = scale * self.statistic, (scale or 1) * self.shared
        self.budget, self.budget_is_time = alert.allowance, alert.timed
        self.hold = alert.hold_seconds

    def alarms(self) -> dict[int, int]:
        """For each slot that is firing, the bet that raised its alarm."""
        # Plain Python: NumPy would release the GIL, for every losing stream in every scrape.
        return {slot: bet for slot, bet in enumerate(self.fired_by.tolist()) if bet >= 0}

    @kernel
    def log_threshold(self) -> float:
        """The logarithm of what one stake must be multiplied by to fire alone."""
        return math.log(self.openings / self.shared if self.shared else 1 / LARGEST_SHARE)

    @kernel
    def tick(self, time: float) -> int:
        """Count a round, and return how many have yet to be bet on."""
        if self.rounds == self.settled:
            self.opened, self.opened_time = self.rounds + 1, time
        self.rounds += 1
        self.time = time
        return self.rounds - self.settled

    @kernel
    def open(self, candidates: int) -> None:
        """Share the budget for the rounds since the last call among this many candidates."""
        elapsed = float(self.rounds - self.settled)
        if self.budget_is_time:
            elapsed = self.time - self.settled_time
        spent = min(elapsed / self.budget, LARGEST_SHARE) if elapsed > 0 else 0.0
        advance = self.head_start / INSTALMENTS if self.openings < INSTALMENTS else 0.0
        self.share = ((1 - self.head_start) * spent + advance) / max(candidates, 1)
        self.openings += 1
        self.shared += spent / max(candidates, 1)
        self.settled, self.settled_time = self.rounds, self.time

    @kernel
    def bet(self, slot: int, outcome: float, regret: float, size: float) -> None:
        """Settle the bets on `outcome`, which stands for `regret` on a served loss of `size`."""
        if self.fired_by[slot] >= 0:
            self._review(slot, outcome, regret, size)
            return
        total, best = 0.0, 0
        for b in range(len(BETS)):
            if self.wealth[b, slot] <= 1:
                self._start(b, slot)
            payoff = 1 + min(max(BETS[b] * outcome, -1.0), self.ceiling)
            self.statistic[b, slot] = (self.statistic[b, slot] + PRIOR[b] * self.share) * payoff
            self.wealth[b, slot] *= payoff
            self._enter(b, slot, outcome, regret, size)
            total += self.statistic[b, slot]
            if self.wealth[b, slot] > self.wealth[best, slot]:
                best = b
        if total >= 1 and self.wealth[best, slot] >= LEAST_WEALTH:
            self.episodes += not self.firing()
            self.fired_by[slot], self.fired_time[slot] = best, self.time
            self._renew(best, slot)

    @kernel
    def skip(self, slot: int) -> None:
        """Pass over an absent candidate, whose alarm runs out as if it no longer won."""
        if self.fired_by[slot] >= 0:
            self._review(slot, 0.0, 0.0, 0.0)

    @kernel
    def clear(self, slot: int) -> None:
        self.fired_by[slot] = -1
        for b in range(len(BETS)):
            self.statistic[b, slot] = self.wealth[b, slot] = 0.0

    @kernel
    def firing(self) -> bool:
        return bool(max(self.fired_by) >= 0)

    @kernel
    def strongest(self) -> float:
        """How far the candidate that is nearest to an alarm has come, from 0 to 1."""
        most = 0.0
        for slot in range(self.fired_by.size):
            most = max(most, sum(self.statistic[:, slot]))
        return min(most, 1.0)

    @kernel
    def _start(self, b: int, slot: int) -> None:
        self.wealth[b, slot] = 1.0
        self.since[b, slot], self.since_time[b, slot] = self.opened, self.opened_time
        self.outcomes[b, slot] = 0
        self.gain[b, slot] = self.regret[b, slot] = 0.0
        self.squares[b, slot] = self.size[b, slot] = 0.0

    @kernel
    def _enter(self, b: int, slot: int, outcome: float, regret: float, size: float) -> float:
        """Add to a bet's account, and return its gain, limited so that no one outcome decides."""
        gain = min(max(BETS[b] * outcome, -1.0), 1.0)
        self.squares[b, slot] += (regret - self.regret[b, slot] / (self.outcomes[b, slot] + 1)) ** 2
        self.outcomes[b, slot] += 1
        self.gain[b, slot] += gain
        self.regret[b, slot] += regret
        self.size[b, slot] += size
        return gain

    @kernel
    def _renew(self, b: int, slot: int) -> None:
        self.pace[slot] = max(self.gain[b, slot], 1.0) / self.outcomes[b, slot]
        self.credit[slot] = self.patience

    @kernel
    def _review(self, slot: int, outcome: float, regret: float, size: float) -> None:
        gain = self._enter(self.fired_by[slot], slot, outcome, regret, size)
        credit = self.credit[slot] + gain - self.pace[slot] / 3
        self.credit[slot] = max(credit, 0.0)
        held = abs(self.time - self.fired_time[slot]) < self.hold  # That time may have been wrong.
        if credit >= self.patience:
            self._renew(self.fired_by[slot], slot)
        elif credit <= 0 and not held:
            self.clear(slot)
