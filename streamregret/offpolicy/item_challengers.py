"""The challengers for a log that names none: uniform choice, and each item."""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence

from streamregret.offpolicy.impression import Shown
from streamregret.state import Stateful

UNIFORM = "uniform"
MAX_ITEMS = 100
RECENT = 10_000
"""An item that has not been shown for so many decisions is forgotten."""
MISSED = 10
"""One that misses so many of its usual showings counts as withdrawn, until it is shown again."""


class ItemChallengers(Stateful, tag="item challengers"):
    """Knows which items are on offer, as far as a log tells, and which of them to compare.

    Both are settled before a decision is looked at. An item that joined in the round that showed
    it would start with a sure hit at a large weight, and so look better than it is.

    Parameters
    ----------
    max_items
        The most items that are challengers at once. The first to come keep their places until
        they leave.
    """

    _stored = "max_items recent compared decisions"
    _transient = "offer _due"

    def __init__(self, max_items: int = MAX_ITEMS) -> None:
        if type(max_items) is not int or not 0 <= max_items <= 1000:
            raise ValueError(f"max_items must be a whole number from 0 to 1000, not {max_items!r}")
        self.max_items, self.decisions = max_items, 0
        self.recent: OrderedDict[str, tuple[int, float]] = OrderedDict()
        """The decision that last showed each item, the earliest first, and its usual gap."""
        self.compared: dict[str, str] = {}
        """By item, its name as a challenger."""
        self._restore()

    def _restore(self) -> None:
        self.offer: dict[str, int] = {}
        """The items that seem to be on offer, each with the decision by which it must be shown."""
        self._due: dict[int, set[str]] = {}
        """The reverse."""
        for item in self.recent:
            self._expect(item)

    def on_offer(self, offer: Collection[str] | None) -> list[str]:
        """The items' challengers in a decision. With no `offer`, it goes by what was shown."""
        if offer is None:
            offer = self.offer
        elif len(offer) <= self.max_items:  # An offer is known before the draw, so it may admit.
            self._admit(sorted(item for item in offer if item not in self.compared))
        return [name for item, name in self.compared.items() if item in offer]

    def uniform(self, offer: Collection[str] | None, shown: Sequence[str]) -> list[float]:
        """Uniform choice's probability of each shown item, or NaN with nothing to choose from."""
        among = self.offer if offer is None else offer
        return [(item in among) / len(among) if among else math.nan for item in shown]

    def note(self, shown: Sequence[str], propensities: Sequence[float]) -> list[str]:
        """Hear what a decision showed, once the above were asked. Returns the items that left."""
        self.decisions += 1
        for item, propensity in zip(shown, propensities, strict=True):
            # A propensity is for one user. The gaps that are seen show how rare such users are.
            last, gap = self.recent.pop(item, (self.decisions, 0.0))
            gap = max(gap + (self.decisions - last - gap) / 8, 1 / propensity)
            self.recent[item] = self.decisions, gap
            self._expect(item)
        for item in self._due.pop(self.decisions, ()):
            del self.offer[item]
        left = [*self._leaving()]
        if self.decisions % RECENT == 0:  # Some were admitted from an offer, and never shown.
            self.compared = {i: name for i, name in self.compared.items() if i in self.recent}
        self._admit(shown)
        return left

    def _expect(self, item: str) -> None:
        if item in self.offer:
            self._due[self.offer.pop(item)].remove(item)
        last, gap = self.recent[item]
        if (due := last + math.ceil(min(MISSED * gap, RECENT))) > self.decisions:
            self.offer[item] = due
            self._due.setdefault(due, set()).add(item)

    def _admit(self, items: Sequence[str]) -> None:
        for item in items:
            if item not in self.compared and len(self.compared) < self.max_items:
                self.compared[item] = item_name(item)

    def _leaving(self) -> Iterator[str]:
        while self.recent[oldest := next(iter(self.recent))][0] <= self.decisions - RECENT:
            del self.recent[oldest]
            self.compared.pop(oldest, None)
            yield oldest


def item_name(item: str) -> str:
    return f"item {item}"


def with_items(records: Sequence[Shown], first: str, names: Sequence[str]) -> None:
    """Add the named items as challengers to a decision, of which `first` names the first item.

    No list can show one item everywhere, so each takes the first position and leaves the rest.
    """
    for position, record in enumerate(records):
        record.probabilities.update(dict.fromkeys(names, record.propensity if position else 0.0))
    if first in names:
        records[0].probabilities[first] = 1.0
