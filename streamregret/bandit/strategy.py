"""The part in which policies differ."""

from streamregret.bandit.decisions import Described, Draw
from streamregret.bandit.features import Features
from streamregret.bandit.offers import Offer
from streamregret.bandit.rewards import Rewards
from streamregret.bandit.sampling import Sampler
from streamregret.bandit.table import KeyTable
from streamregret.compiled import Compiled
from streamregret.compiled.packing import walk

MAX_ARMS = 10_000


class Strategy(Compiled):
    """How a policy weighs arms, and how it learns."""

    sampler: Sampler
    rewards: Rewards

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.rewards = sampler, Rewards()

    def weigh(self, offer: Offer, context: Features, k: int) -> None:
        """Fill the sampler, where the offer is staged, with scores and weights for a list of k."""
        raise NotImplementedError

    def learn(
        self, draw: Draw, position: int, described: Described, reward: float, attention: float
    ) -> None:
        """Learn from the arm in `position`, without the offer. `described` has the features.

        `reward` is scaled to the first position, and is worth `attention` of a round there.
        """
        raise NotImplementedError

    def allow(self, limit: int) -> None:
        """Change how many entries each of its tables may hold."""
        for part in walk(self):
            if isinstance(part, KeyTable):
                part.allow(limit)

    def start_over(self) -> None:
        """Drop what has been learnt, which was in other units or absurd, if that is possible."""
