"""The sums of logged rewards, over many streams."""

import numpy as np

from streamregret.compiled import IntVector
from streamregret.regret.verdict.rewards import LoggedRewards, LoggedSums
from streamregret.state import Stateful


class LogTotals(Stateful, tag="log totals"):
    """Adds up logged rewards. A challenger with no estimate in one stream has none in the total."""

    _stored = "sums size energy lowest refusals failure"

    def __init__(self) -> None:
        self.sums = np.zeros((len(LoggedSums._fields), 0))
        self.size = self.energy = self.lowest = 0.0
        self.refusals: dict[int, str] = {}
        self.failure: str | None = None

    def take(self, rewards: LoggedRewards, slots: IntVector) -> None:
        """Our slot i is their `slots[i]`."""
        theirs = np.array(rewards.sums).take(slots, axis=1)
        theirs[:, : self.sums.shape[1]] += self.sums
        self.sums, self.failure = theirs, self.failure or rewards.failure
        self.size, self.energy = self.size + rewards.size, self.energy + rewards.energy
        self.lowest = min(self.lowest, rewards.lowest)
        for slot, why in rewards.refusals.items():
            self.refusals |= dict.fromkeys(np.flatnonzero(slots == slot).tolist(), why)

    def rewards(self) -> LoggedRewards:
        known = self.size, self.energy, self.lowest, self.refusals, self.failure
        return LoggedRewards(LoggedSums(*self.sums), *known)
