"""A decision as the caller sees it, and as the policy remembers it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamregret.bandit.keys import packed
from streamregret.bandit.offers import Arm, Features, Offer
from streamregret.offpolicy.impression import checked_reward
from streamregret.state import Stateful, record

WHICH_ARMS = "a list's reward must be {arm: reward} or, in an event, the arms that were clicked"


@record("decision")
class Decision(NamedTuple):
    """What to show, and how likely it was."""

    id: Hashable
    arms: tuple[Arm, ...]
    propensities: tuple[float, ...]
    """The probability that each arm had of being in its position."""

    @property
    def arm(self) -> Arm:
        return self.arms[0]

    @property
    def propensity(self) -> float:
        return self.propensities[0]


@dataclass(eq=False)
class Draw(Stateful, tag="draw"):
    """A decision that waits for its rewards."""

    _stored = "offer context shown chances turn earned"
    offer: Offer
    context: Features
    shown: list[int]
    """For each position, the arm's index in the offer."""
    chances: list[float]
    """For each position, the arm's probability of being shown anywhere."""
    turn: int = -1
    """The places by which a list was rotated at random, or -1."""
    earned: dict[int, float] | None = None
    """The rewards that have come so far, by position."""

    def position(self, arm: Arm) -> int | None:
        """Where the arm was shown, if it was."""
        shown = [packed(self.offer.arms[index]) for index in self.shown]
        return shown.index(packed(arm)) if packed(arm) in shown else None

    def earnings(self, reward: Any) -> tuple[list[float], int]:
        """The reward of each position, and the number given for arms that were not shown."""
        if type(reward) in (float, bool, int) or not isinstance(reward, Mapping):
            if len(self.shown) > 1 and reward != 0:
                raise ValueError(f"{WHICH_ARMS}, not {reward!r}")
            return [checked_reward(reward)] * len(self.shown), 0
        positions = [*map(self.position, reward)]
        earned = dict(zip(positions, map(checked_reward, reward.values()), strict=True))
        earned.update((self.earned or {}).items())
        return [earned.get(at, 0.0) for at in range(len(self.shown))], positions.count(None)
