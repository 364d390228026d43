"""Which arms a policy's regret is measured against, when there are too many to track them all."""

import heapq
from collections.abc import Collection

from streamregret.bandit.decisions import Draw
from streamregret.bandit.keys import key
from streamregret.bandit.offers import Arm
from streamregret.state import Stateful

FIRST_TERM, LONGEST_TERM = 125, 1000
"""The rounds between reviews, which double from the first to the longest."""
GUESTS = 8
"""At a review, one seat in this many goes to an arm picked at random."""
TENURE = 2.0, 5.0
"""To take an arm's seat, another needs this many times its showings, and this many more."""
CALM = 16
"""The rounds without a newcomer that earn one the right to a seat before the next review."""
COUNTED = 2000
"""The most arms whose showings are counted."""


class Roster(Stateful, tag="roster"):
    """Gives the seats to the arms shown most of late, and a few in turn to any others.

    It learns only from settled decisions, so the challengers of a decision never depend on its own
    draw or reward. A term's rounds are those decided under that term's roster. So however late the
    rewards are, an arm is not judged before decisions that name it have been settled.
    """

    _stored = "term left showings guests newcomers"

    def __init__(self) -> None:
        self.term, self.left = 0, FIRST_TERM
        """The number of reviews so far, and of rounds until the next."""
        self.showings: dict[Arm, float] = {}
        """How often each arm was shown. The counts halve at each review."""
        self.guests: dict[Arm, None] = {}
        """The latest arms that were met by chance, the newest last."""
        self.newcomers = 0.0
        """The arms that lately took a seat between reviews."""

    def count(self, draw: Draw) -> bool:
        """Note a settled decision. Returns whether it ends the term."""
        showings = self.showings
        for arm in draw.arms:
            showings[arm] = showings.get(arm, 0.0) + 1
        if len(showings) > COUNTED:
            self.showings = self.most_shown(COUNTED // 2)
        if draw.term >= self.term:
            self.left -= 1
        return self.left == 0

    @property
    def length(self) -> int:
        return min(FIRST_TERM << min(self.term, 16), LONGEST_TERM)

    def most_shown(self, count: int) -> dict[Arm, float]:
        arms = heapq.nlargest(count, self.showings, self.showings.__getitem__)
        return {arm: self.showings[arm] for arm in arms}

    def meet(self, arm: Arm, seats: int) -> None:
        self.guests[arm] = None
        if len(self.guests) > seats:
            del self.guests[next(iter(self.guests))]

    def admits(self, newcomers: int, seats: int) -> bool:
        """Whether so many may unseat others now. Offers that never settle down must wait."""
        allowed = self.newcomers + newcomers <= 2 * seats
        self.newcomers += newcomers * allowed
        return allowed

    def rest(self) -> None:
        """Note a round in which every challenger had a seat."""
        self.newcomers = max(self.newcomers - 1 / CALM, 0.0)

    def ranked(self, seated: list[Arm], others: Collection[Arm] = ()) -> list[Arm]:
        """By their claim to a seat. Of equals, the one that was seated last is first."""
        times, more = TENURE
        counts: dict[int, float] = {}
        for arm, count in self.showings.items():
            counts[key(arm)] = counts.get(key(arm), 0.0) + count
        claims = {arm: counts.get(key(arm), 0.0) * times + more for arm in reversed(seated)}
        claims |= {arm: counts[key(arm)] for arm in others if arm not in claims}
        return sorted(claims, key=claims.__getitem__, reverse=True)

    def review(self, present: list[Arm], kept: list[Arm], seats: int) -> list[Arm]:
        """The next term's arms, given those seated that are still on offer and those to keep."""
        seated = {*map(key, present)}
        guests = [arm for arm in self.guests if key(arm) not in seated]
        guests = guests[-max(seats // GUESTS, 1) :] if seats > 1 else []
        # With no guests, nobody was left out: any other arm that was shown has since gone.
        others = [arm for arm in self.showings if key(arm) not in seated] if self.guests else []
        ranked = self.ranked(present, others)
        self.showings = {arm: count / 2 for arm, count in self.showings.items() if count >= 1}
        self.term += 1
        self.left, self.guests = self.length, {}
        return distinct([*kept, *guests, *ranked])[:seats]


def distinct(arms: list[Arm]) -> list[Arm]:
    """Each arm once, as it was first written."""
    first: dict[int, Arm] = {}
    for arm in arms:
        first.setdefault(key(arm), arm)
    return [*first.values()]
