"""Who is better so far: each candidate's lead, with a confidence sequence."""

import functools
import math
import threading
from collections.abc import Hashable, Iterator, Sequence

from streamregret.compiled import Compiled, IntVector, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours, where
from streamregret.regret.report.verdict import Contender
from streamregret.regret.verdict.confidence import boundary, compiled_slack
from streamregret.regret.verdict.detector import LARGE_LIFT, PROBATION
from streamregret.regret.verdict.rewards import LoggedRewards
from streamregret.regret.windows.histogram import Histogram

STANDINGS = "undecided", "better", "worse", "equivalent"
UNDECIDED, BETTER, WORSE, EQUIVALENT = range(len(STANDINGS))
FEWEST_ROUNDS = 24
MATURE_ROUNDS, MATURE_REWARDS = 330, 25
STEADY = 0.25
"""A lead whose variance is less than this share of its square has hardly varied."""


class Leaderboard(Compiled):
    """Scratch space in which to rank a histogram's candidates. Each sum is over its own rounds."""

    margin: float
    streams: float
    logged: bool
    fall: float
    """For a log, the most that one reward takes from a regret, or NaN if that is its jump."""
    jumps: PerSlot[Vector]
    lacking: PerSlot[IntVector]

    rounds: PerSlot[Vector]
    regret: PerSlot[Vector]
    squares: PerSlot[Vector]
    loss: PerSlot[Vector]
    lower: PerSlot[Vector]
    upper: PerSlot[Vector]
    standing: PerSlot[IntVector]
    """Its place in `STANDINGS`."""
    arrived: PerSlot[Vector]
    """The rounds before its first bucket."""
    heard: PerSlot[Vector]
    """The last round of its last."""
    turns: PerSlot[Vector]
    """Its rounds in all buckets, counted or not."""

    def __init__(self) -> None:
        self._start_arrays()

    def prepare(self, margin: float, rewards: LoggedRewards | None, streams: float = 1.0) -> None:
        self.margin, self.streams, self.logged = margin, streams, rewards is not None
        if rewards:
            self.jumps[:], self.lacking[:] = rewards.jumps(), rewards.lacking()
            self.fall = rewards.typical if rewards.lowest >= 0 else math.nan

    def contenders(self, names: Sequence[Hashable]) -> list[Contender]:
        """What was last read, best first."""
        found = [*self._contenders(names)]
        return sorted(found, key=lambda each: math.inf if each.lead is None else -each.lead)

    def _contenders(self, names: Sequence[Hashable]) -> Iterator[Contender]:
        arrays = self.rounds, self.loss, self.regret, self.lower, self.upper, self.standing
        columns = zip(names, *(array.tolist() for array in arrays), strict=False)
        for name, n, loss, regret, lower, upper, standing in columns:
            if n and regret != regret:
                yield Contender(name, int(n))
            elif n:
                low, high = (lower / n, upper / n) if upper - lower < math.inf else (None, None)
                yield Contender(name, int(n), loss / n, regret / n, low, high, STANDINGS[standing])

    @kernel
    def read(self, histogram: Histogram, after: int, everyone: bool) -> None:
        """Take the buckets `after` so many rounds. Bound `everyone`, or just for a headline."""
        first = self._sum(histogram, after)
        candidates = 0
        for i in range(self.rounds.size):
            candidates += self.rounds[i] > 0
        for i in range(self.rounds.size):
            self.standing[i], self.lower[i], self.upper[i] = UNDECIDED, -math.inf, math.inf
            if self.logged and math.isnan(self.jumps[i]):
                self.regret[i] = math.nan
            elif self.rounds[i] > 0 and (everyone or self._may_matter(i)):
                self._bound(histogram, first, i, candidates)
                self.standing[i] = self._place(i)

    @kernel
    def _may_matter(self, i: int) -> bool:
        """No interval is narrower than three plain standard errors."""
        regret, loss = self.regret[i], self.loss[i]
        variance = self.squares[i] - regret * (regret / self.rounds[i])
        return bool(regret > min(self.margin * abs(loss + regret), 3 * math.sqrt(max(variance, 0))))

    @kernel
    def _sum(self, histogram: Histogram, after: int) -> int:
        first = gone = 0
        while first < histogram.rows and gone < after:
            first, gone = first + 1, gone + histogram.rounds[first]
        for i in fours(self.rounds.size):
            rounds = regret = squares = loss = turns = heard = arrived = 0.0
            gone = 0
            for row in range(histogram.rows):
                present, gone = histogram.present[row][i], gone + histogram.rounds[row]
                heard, turns = where(present > 0, float(gone), heard), turns + present
                arrived = where(turns > 0, arrived, float(gone))
                if row >= first:
                    rounds, loss = rounds + present, loss + histogram.candidate_loss[row][i]
                    regret += histogram.regret[row][i]
                    squares += histogram.squares[row][i]
            self.rounds[i], self.regret[i], self.squares[i] = rounds, regret, squares
            self.loss[i], self.turns[i], self.heard[i], self.arrived[i] = (
                loss,
                turns,
                heard,
                arrived,
            )
        return first

    @kernel
    def _bound(self, histogram: Histogram, first: int, i: int, candidates: int) -> None:
        rounds, regret = self.rounds[i], self.regret[i]
        size = max(abs(self.loss[i]), abs(self.loss[i] + regret))
        variance = max(self.squares[i] - regret * (regret / rounds), 0.0)
        steady = variance <= STEADY * regret * (regret / rounds)
        if self.logged:  # The policy's own draw makes the rounds uncorrelated.
            rise, fall = self.jumps[i], self.jumps[i] if math.isnan(self.fall) else self.fall
            maturity = size / rise / MATURE_REWARDS
        else:
            rise = fall = size / rounds
            together, long_run = 1.0, self._long_run_variance(histogram, first, i, 1.0)
            if self.streams > 1 and long_run > variance:  # Streams that move together count as one.
                together = min(long_run / variance, self.streams)
                long_run = max(long_run, self._long_run_variance(histogram, first, i, together))
            maturity, variance = rounds / together / MATURE_ROUNDS, max(variance, long_run)
        if not (maturity > 0 and variance < math.inf):
            return
        errors = boundary(maturity, candidates)
        self.lower[i] = regret - compiled_slack(variance, fall, errors)
        self.upper[i] = regret + compiled_slack(variance, rise, errors)
        if self.logged and self.lacking[i]:
            self.upper[i] = math.inf
        # Whoever guesses too low at a rare event wins every round until the first one.
        if steady and rounds < PROBATION and abs(regret) < LARGE_LIFT * size:
            self.lower[i], self.upper[i] = min(self.lower[i], 0.0), max(self.upper[i], 0.0)

    @kernel
    def _long_run_variance(self, histogram: Histogram, first: int, i: int, streams: float) -> float:
        """Of the sum of regrets, by overlapping batch means around a circle of the buckets.

        Batches are 2 sqrt(T) rounds of each stream, as with Bartlett weights and that many lags.
        """
        rounds, mean = self.rounds[i], self.regret[i] / self.rounds[i]
        length = min(2 * math.sqrt(rounds * streams), rounds / 2)
        present, regret = histogram.present[first : histogram.rows], histogram.regret[first:]
        end, count, excess, variance, widths = 0, 0.0, 0.0, 0.0, 0.0
        for start in range(len(present)):
            while count == 0 or count + present[end, i] / 2 < length:
                count += present[end, i]
                excess += regret[end, i] - mean * present[end, i]
                end = end + 1 if end + 1 < len(present) else 0
            variance += present[start, i] * excess * (excess / count)
            widths += present[start, i] * count / rounds
            count -= present[start, i]
            excess -= regret[start, i] - mean * present[start, i]
        return variance / (1 - widths / rounds) if widths < rounds else math.inf

    @kernel
    def _place(self, i: int) -> int:
        if self.rounds[i] < FEWEST_ROUNDS:
            return UNDECIDED
        allowed = self.margin * abs(self.loss[i] + self.regret[i])
        if -allowed <= self.lower[i] and self.upper[i] <= allowed:
            return EQUIVALENT
        if self.lower[i] > 0:
            return BETTER
        return WORSE if self.upper[i] < 0 else UNDECIDED


def leaderboard(width: int) -> Leaderboard:
    """One to read into. Streams share it, and threads do not."""
    return _leaderboard(width, threading.get_ident())


@functools.lru_cache(maxsize=16)
def _leaderboard(width: int, thread: int) -> Leaderboard:
    return Leaderboard().widened(width)
