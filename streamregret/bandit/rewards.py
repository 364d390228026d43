"""What the rewards say apart from the arms: their range, their mean, and when they dry up."""

import math

from streamregret.compiled import Compiled, kernel

WARM_UP = 32
REACH = 3.0
"""A reward is wild if it lies this many widths of the range outside it."""
BURST = 200
"""Wild rewards that keep coming for more rounds than this are real."""
COLLAPSE = 0.01
"""A range of which the rewards use only this share was set by absurd ones."""
HUDDLE = 24
"""The steps in a row within that share that it takes to show it."""
LEAP = 10.0
"""When the range changes by this factor at once, earlier rewards were absurd or in other units."""
MEMORY = 10_000
DROUGHT = 20.0
"""An outage is a wait for a reward above the lowest that had a chance of exp(-DROUGHT)."""
WAITS = 300
"""The number of waits behind the usual one."""


class Range(Compiled, tag="reward range"):
    """From the second lowest reward to the second highest, so that one absurd reward is not in it.

    Until those two differ, it has to rest on the extremes. A burst counts as one reward.
    """

    seen: int
    lowest: float
    second_lowest: float
    second_highest: float
    highest: float
    low: float
    width: float
    burst_start: int
    burst_end: int
    last: float
    small_steps: int
    patience: int

    def __init__(self) -> None:
        self.patience = HUDDLE
        self._clear()

    @kernel
    def take(self, reward: float) -> float:
        """The reward held to the range, or NaN for one that is best ignored."""
        self._watch_for_huddle(reward)
        self.seen += 1
        reach = REACH * self.width if self.width > 0 and self.seen > WARM_UP else math.inf
        tamed = min(max(reward, self.low - reach), self.low + self.width + reach)
        if tamed == reward:
            self._widen(reward)
        else:
            pause, self.burst_end = self.seen - self.burst_end, self.seen
            if pause > BURST // 2:
                self.burst_start = self.seen
                self._widen(tamed)
            elif self.seen - self.burst_start > BURST:
                self._widen(reward)
            elif pause == 1 and reward > tamed:  # High ones only: a disaster must be fled.
                return math.nan
        return min(max(reward, self.low), self.low + self.width)

    @kernel
    def _clear(self) -> None:
        self.lowest = self.second_lowest = math.inf
        self.highest = self.second_highest = -math.inf
        self.seen, self.small_steps, self.width, self.burst_end = 0, 0, 0.0, -BURST

    @kernel
    def _watch_for_huddle(self, reward: float) -> None:
        step, self.last = abs(reward - self.last), reward
        if step > 0:
            self.small_steps = self.small_steps + 1 if step < COLLAPSE * self.width else 0
        if self.small_steps == self.patience:
            self.patience *= 8  # The far rewards may be real: rare, or those of a shunned arm.
            self._clear()

    @kernel
    def _widen(self, reward: float) -> None:
        self.second_lowest = min(self.second_lowest, max(reward, self.lowest))
        self.second_highest = max(self.second_highest, min(reward, self.highest))
        self.lowest, self.highest = min(self.lowest, reward), max(self.highest, reward)
        if self.second_highest > self.second_lowest:
            self.low, self.width = self.second_lowest, self.second_highest - self.second_lowest
        else:
            self.low, self.width = self.lowest, self.highest - self.lowest


class Rewards(Compiled, tag="rewards"):
    """The range and recent moments of all rewards, which free the rules from their units."""

    range: Range
    count: int
    sample: int
    """The number of rewards behind the moments."""
    mean: float
    variance: float
    wait: int
    """The rounds since a reward above the lowest."""
    waits: int
    mean_wait: float
    usual_wait: float
    """The mean of `wait` over rounds. It exceeds the mean wait if rewards come in clumps."""
    dry: bool
    """Whether nothing pays, as when click tracking is down. The moments stand still."""
    revived: bool
    """Whether the latest reward ended such an outage."""

    def __init__(self) -> None:
        self.range, self.usual_wait = Range(), 1.0

    @kernel
    def take(self, reward: float) -> tuple[float, bool]:
        """Count a reward. Returns it as `Range.take` does, and whether to start over."""
        before = self.range.width
        reward = self.range.take(reward)
        misled = before > 0 and not before / LEAP < self.range.width < before * LEAP
        if misled:
            self.count = self.sample = 0
        if not math.isnan(reward):
            self._watch_for_outage(reward)
            self.count += 1
            if self.sample == 0 or not self.dry:
                self.sample = min(self.sample + 1, MEMORY)
                self.mean, self.variance = moved(self.mean, self.variance, reward, 1 / self.sample)
        return reward, misled

    @kernel
    def _watch_for_outage(self, reward: float) -> None:
        self.wait += 1
        paid = reward > self.range.low
        self.revived = paid and self.dry
        self.dry = not paid and self._surprise() > DROUGHT
        if paid:
            self.waits = min(self.waits + 1, WAITS)
            wait, self.wait = min(self.wait, 2 * DROUGHT * self.usual_wait), 0
            self.mean_wait += (wait - self.mean_wait) / self.waits
            share = wait / (self.waits * self.mean_wait)
            self.usual_wait += share * ((wait + 1) / 2 - self.usual_wait)

    @kernel
    def _surprise(self) -> float:
        """Minus the log of this wait's chance, allowing for doubt about the usual one."""
        missed = -self.wait * math.log1p(-min(1 / self.usual_wait, 0.98))
        return self.waits * math.log1p(missed / self.waits) if self.waits else missed

    @kernel
    def unit(self, value: float) -> float:
        """Where a value lies in the range, strictly between 0 and 1."""
        width = self.range.width
        return min(max((value - self.range.low) / width if width > 0 else 0.0, 1e-9), 1 - 1e-9)

    @kernel
    def unit_variance(self, variance: float) -> float:
        return variance / self.range.width**2 if variance > 0 else 0.0


@kernel
def moved(mean: float, variance: float, value: float, share: float) -> tuple[float, float]:
    """The mean and variance once `value` makes up `share` of the whole."""
    if share == 1:
        return value, 0.0
    step = value - mean
    return mean + share * step, (1 - share) * (variance + share * step * step)
