"""Which of the contextual model's filters decides, and what happens when tastes seem to change."""

import math

import numpy as np

from streamregret.bandit.reward_models.filters import LIVES, Filters
from streamregret.compiled import Compiled, Vector, kernel

RECENT = 1500
"""The rounds over which filters are compared."""
PREFERENCE = 1.4
"""A filter that forgets must explain this many times as much as the first, to decide in its place.
It is judged on the arms that were shown, but knows less of the others, and explores them again."""
BURDEN = 2.0
"""After a restart the first filter must explain this many variances of the noise. If it explains
nothing, all that it shows may have stopped paying, and only exploring will tell."""
DEFEAT, VICTORY = 10.0, 20.0
"""The first filter is outdated once the second leads it by so many variances, despite its
preference, and is cleared once it leads by so many. The second fits some noise as it learns."""
MATURITY = 1000
"""The rounds before a filter knows enough to be worth checking, or copying."""
LEVEL_MEMORY = 50
"""The rounds over which the level of rewards and predictions is taken."""
SHORTFALL, ALARM = 0.15, 9.0
"""A CUSUM looks for rewards this many deviations below the prediction, up to this evidence.
Rare clicks cannot fall that far, so it looks for a fall by half if that is less. That takes
longer, so less evidence gives as few false alarms."""
CHECKS, CHECK_CLICKS = 200, 30
"""A check ends after this many explored rewards, or more if it takes more to earn these clicks."""
GRACE = 200
"""The rounds from an alarm to its check, in which the first filter may be cleared at no cost."""
CHECKING = 0.1
"""During a check, the first filter makes this many random choices for each of its own."""


class Selector(Compiled, tag="filter selector"):
    """Lets the filter that has lately predicted best decide.

    When rewards fall short, either tastes have changed or the whole site has dipped. So the first
    filter is spared, and the others restart. Only rewards of other arms can tell the two apart, and
    with late rewards a long run of the old favourites comes first, which all filters fit alike. So
    the check lasts for a number of explored rewards, however many rounds they take to come.
    """

    filters: Filters
    gains: Vector
    """How much of the recent rewards' variance each filter has explained."""
    levels: Vector
    """The recent mean of each filter's predictions, and lastly of the rewards, above the lowest."""
    best: int
    outdated: bool
    """Whether the first filter has been defeated since the latest restart."""
    disappointment: float
    unchecked: float
    """The share of the latest alarm's check that is still to come."""

    def __init__(self, max_weights: int) -> None:
        self.filters = Filters(max_weights)
        self.gains, self.levels = np.zeros(len(LIVES)), np.zeros(len(LIVES) + 1)

    @kernel
    def exploration(self) -> float:
        """The random choices to add for each of the deciding filter's own."""
        begun = self.filters.rounds >= self.filters.restarted_at + GRACE
        return CHECKING if begun and self.best == 0 and self.unchecked > 0 else 0.0

    @kernel
    def count_explored(self, attention: float, rounds_a_click: float) -> None:
        needed = max(CHECKS, CHECK_CLICKS * rounds_a_click)
        self.unchecked = max(self.unchecked - attention / needed, 0.0)

    @kernel
    def judge(self, errors: Vector, earned: float, mean: float, attention: float) -> None:
        """Take each filter's error on a reward. It and the rewards' mean are above the lowest."""
        error, noise = errors[self.best], self.filters.priors.noise[self.best]
        self._score(errors, earned, attention)
        self._select()
        if noise > 0 and mean > 0:
            deviation = math.sqrt(noise)
            fall = min(SHORTFALL, mean / 2 / deviation)
            evidence = attention * fall * (-error / deviation - fall / 2)
            self.disappointment = max(self.disappointment + evidence, 0.0)
            if self.disappointment > max(ALARM + 2 * math.log(fall / SHORTFALL), ALARM / 2):
                self.restart()

    @kernel
    def restart(self) -> None:
        self.disappointment, self.best, self.outdated = 0.0, 0, False
        self.unchecked = 1.0 if self.filters.rounds >= MATURITY else 0.0
        self.gains[:] = 0.0
        self.gains[0] = -BURDEN * self.filters.priors.noise[0]
        self.filters.restart()

    @kernel
    def _score(self, errors: Vector, earned: float, attention: float) -> None:
        """Filters are judged as if their level were right, since only the order of arms matters."""
        gains, levels, usual = self.gains, self.levels, self.levels[-1]
        levels[-1] += (earned - usual) / LEVEL_MEMORY
        for f in range(len(LIVES)):
            predicted = earned - errors[f]
            scaled = predicted * usual / levels[f] if levels[f] > usual / 8 else predicted
            levels[f] += (predicted - levels[f]) / LEVEL_MEMORY
            gain = (earned - usual) ** 2 - (earned - scaled) ** 2
            gains[f] += attention * gain - gains[f] / RECENT

    @kernel
    def _select(self) -> None:
        """An outdated filter comes to fit the arms that are shown, while still wrong about the
        rest. So it takes the second's weights before it decides again."""
        gains, noise, deposed = self.gains, self.filters.priors.noise[1], self.best != 0
        self.best, most = 0, gains[0] if self.outdated else max(gains[0], PREFERENCE * gains[0])
        self.outdated |= gains[1] > most + DEFEAT * noise
        for f in range(1, len(LIVES)):
            if gains[f] > most:
                self.best, most = f, gains[f]
        if self.outdated and deposed and self.best == 0:
            self.outdated = False
            if self.filters.rounds >= self.filters.restarted_at + MATURITY:
                self.filters.renew_first()
                gains[0], self.levels[0], self.unchecked = gains[1], self.levels[1], 0.0
        if gains[0] > max(gains[1], 0.0) + VICTORY * noise:
            self.unchecked = 0.0
