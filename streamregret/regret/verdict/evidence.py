"""Shiryaev-Roberts e-detectors, one for each candidate, and the details of each alarm.

They test by betting: a stake grows if a challenger keeps winning, and its growth is the evidence.
"""

import math
from typing import Any

import numpy as np

from streamregret.compiled import Compiled, IntMatrix, IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.lanes import where
from streamregret.regret.verdict.alert import Alert, allowance, hold_seconds, is_timed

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
    Shin, Ramdas and Rinaldo (2024). E-detectors: a nonparametric framework for sequential change
    detection.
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

    portion: float
    """This stream's part of whatever other streams share: a budget in time, and the head start."""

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
    outcomes: PerSlot[Matrix]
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
        self.time, self.settled_time, self.portion = math.nan, math.nan, 1.0
        by_bet = len(BETS), 1
        self.statistic, self.wealth, self.since_time, self.gain = np.zeros((4, *by_bet))
        self.regret, self.squares, self.size, self.outcomes = np.zeros((4, *by_bet))
        self.since = np.zeros(by_bet, np.int64)
        self.fired_by = np.full(1, -1)
        self.fired_time, self.pace, self.credit = np.zeros((3, 1))

    def configure(self, alert: Alert) -> None:
        """Stakes are shares of the budget, so a new one scales them. Alarms stay as they are."""
        if self.openings:
            same_unit = is_timed(alert) == self.budget_is_time
            scale = self.budget / allowance(alert) if same_unit else 0.0
            self.statistic, self.shared = scale * self.statistic, (scale or 1) * self.shared
        self.budget, self.budget_is_time = allowance(alert), is_timed(alert)
        self.hold = hold_seconds(alert)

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
            elapsed = self.portion * (self.time - self.settled_time)
        spent = min(elapsed / self.budget, LARGEST_SHARE) if elapsed > 0 else 0.0
        advance = self.head_start / INSTALMENTS if self.openings < INSTALMENTS else 0.0
        self.share = ((1 - self.head_start) * spent + self.portion * advance) / max(candidates, 1)
        self.openings += 1
        self.shared += spent / max(candidates, 1)
        self.settled, self.settled_time = self.rounds, self.time

    @kernel
    def bet(self, slot: int, outcome: float, regret: float, size: float) -> None:
        """Settle the bets on `outcome`, which stands for `regret` on a served loss of `size`."""
        if self.fired_by[slot] >= 0:
            self.review(slot, outcome, regret, size)
            return
        total = 0.0
        for b in range(len(BETS)):
            won = max(BETS[b] * outcome, -1.0)
            payoff = 1 + min(won, self.ceiling)
            total += self.settle(b, slot, True, payoff, min(won, 1.0), regret, size)
        if total >= 1:
            self.decide(slot, -math.inf)

    @kernel
    def settle(
        self, b: int, i: Any, live: Any, payoff: Any, gain: Any, regret: Any, size: Any
    ) -> Any:
        """Settle one bet for a slot, or for those of four that are `live`, and return its R."""
        broke = live & (self.wealth[b][i] <= 1)
        self.since[b][i] = where(broke, self.opened, self.since[b][i])
        self.since_time[b][i] = where(broke, self.opened_time, self.since_time[b][i])
        self._enter(b, i, live, broke, gain, regret, size)
        payoff, stake = where(live, payoff, 1.0), where(live, PRIOR[b] * self.share, 0.0)
        self.wealth[b][i] = where(broke, 1.0, self.wealth[b][i]) * payoff
        self.statistic[b][i] = statistic = (self.statistic[b][i] + stake) * payoff
        return statistic

    @kernel
    def richest(self, slot: int) -> int:
        best = 0  # Loading a kernel that calls `argmax` imports SciPy, which takes 0.1 s.
        for b in range(1, len(BETS)):
            best = b if self.wealth[b, slot] > self.wealth[best, slot] else best
        return best

    @kernel
    def decide(self, slot: int, least_lift: float) -> None:
        """Raise the alarm of a candidate whose R has reached 1, if it has won by enough."""
        b = self.richest(slot)
        if self.wealth[b, slot] < LEAST_WEALTH:
            return
        if self.regret[b, slot] < least_lift * self.size[b, slot]:
            for each in range(len(BETS)):  # So that it is soon undone if the lead does not last.
                self.statistic[each, slot] = min(self.statistic[each, slot], LEAST_WEALTH)
            return
        self.episodes += not self.firing()
        self.fired_by[slot], self.fired_time[slot] = b, self.time
        self._renew(b, slot)

    @kernel
    def skip(self, slot: int) -> None:
        """Pass over an absent candidate, whose alarm runs out as if it no longer won."""
        if self.fired_by[slot] >= 0:
            self.review(slot, 0.0, 0.0, 0.0)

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
    def _enter(
        self, b: int, i: Any, live: Any, afresh: Any, gain: Any, regret: Any, size: Any
    ) -> None:
        """Add to a bet's account, or start it `afresh`."""
        outcomes = where(afresh, 0.0, self.outcomes[b][i])
        before = where(afresh, 0.0, self.regret[b][i])
        surprise = where(live, regret - before / (outcomes + 1), 0.0)
        self.squares[b][i] = where(afresh, 0.0, self.squares[b][i]) + surprise * surprise
        self.outcomes[b][i] = outcomes + where(live, 1.0, 0.0)
        self.gain[b][i] = where(afresh, 0.0, self.gain[b][i]) + where(live, gain, 0.0)
        self.regret[b][i] = before + where(live, regret, 0.0)
        self.size[b][i] = where(afresh, 0.0, self.size[b][i]) + where(live, size, 0.0)

    @kernel
    def _renew(self, b: int, slot: int) -> None:
        self.pace[slot] = max(self.gain[b, slot], 1.0) / self.outcomes[b, slot]
        self.credit[slot] = self.patience

    @kernel
    def review(self, slot: int, outcome: float, regret: float, size: float) -> None:
        """Go on with a firing alarm's account. No one outcome may decide whether it clears."""
        gain = min(max(BETS[self.fired_by[slot]] * outcome, -1.0), 1.0)
        self._enter(self.fired_by[slot], slot, True, False, gain, regret, size)
        credit = self.credit[slot] + gain - self.pace[slot] / 3
        self.credit[slot] = max(credit, 0.0)
        held = abs(self.time - self.fired_time[slot]) < self.hold  # That time may have been wrong.
        if credit >= self.patience:
            self._renew(self.fired_by[slot], slot)
        elif credit <= 0 and not held:
            self.clear(slot)
