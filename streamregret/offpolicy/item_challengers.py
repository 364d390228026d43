"""The challengers for a log that names none: uniform choice, and each item."""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence

from streamregret.offpolicy.impression import Shown
from streamregret.state import Stateful

UNIFORM = "uniform"
MAX_ITEMS = 100
RECENT = 10_000
"""An item that has not been shown for so many decisions is taken to have left."""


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

    def __init__(self, max_items: int = MAX_ITEMS) -> None:
        if type(max_items) is not int or not 0 <= max_items <= 1000:
            raise ValueError(f"max_items must be a whole number from 0 to 1000, not {max_items!r}")
        self.max_items, self.decisions = max_items, 0
        self.recent: OrderedDict[str, int] = OrderedDict()
        """The decision that last showed each item, the earliest first."""
        self.compared: dict[str, str] = {}
        """By item, its name as a challenger."""

    def on_offer(self, offer: Collection[str] | None) -> list[str]:
        """The items' challengers in a decision. With no `offer`, recent items stand for it."""
        if offer is None:
            return [*self.compared.values()]
        if len(offer) <= self.max_items:  # An offer is known before the draw, so it may admit.
            self._admit(sorted(item for item in offer if item not in self.compared))
        return [name for item, name in self.compared.items() if item in offer]

    def uniform(self, offer: Collection[str] | None, shown: Sequence[str]) -> list[float]:
        """Uniform choice's probability of each shown item, or NaN with nothing to choose from."""
        among = self.recent if offer is None else offer
        return [(item in among) / len(among) if among else math.nan for item in shown]

    def note(self, shown: Sequence[str]) -> list[str]:
        """Hear what a decision showed, once the above were asked. Returns the items that left."""
        self.decisions += 1
        for item in shown:
            self.recent[item] = self.decisions
            self.recent.move_to_end(item)
        left = [*self._leaving()]
        if self.decisions % RECENT == 0:  # Some were admitted from an offer, and never shown.
            self.compared = {i: name for i, name in self.compared.items() if i in self.recent}
        self._admit(shown)
        return left

    def _admit(self, items: Sequence[str]) -> None:
        for item in items:
            if item not in self.compared and len(self.compared) < self.max_items:
                self.compared[item] = item_name(item)

    def _leaving(self) -> Iterator[str]:
        while self.recent[oldest := next(iter(self.recent))] <= self.decisions - RECENT:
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
