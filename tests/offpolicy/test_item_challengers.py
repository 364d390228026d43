import math
import random

import pytest

from streamregret.offpolicy import item_challengers
from streamregret.offpolicy.item_challengers import ItemChallengers


def test_an_item_joins_only_after_the_decision_that_first_showed_it():
    items = ItemChallengers()
    assert math.isnan(items.uniform(None, ["a"])[0])
    items.note(["a"])
    assert (items.on_offer(None), items.uniform(None, ["b", "a"])) == (["item a"], [0, 1])


def test_an_offer_too_large_to_compare_admits_by_what_was_shown_before():
    items, offer = ItemChallengers(max_items=2), {"a", "b", "c"}
    assert items.on_offer(offer) == []
    for item in "cab":
        items.note([item])
    assert (items.on_offer(offer), items.on_offer({"a", "z"})) == (["item c", "item a"], ["item a"])


def test_items_that_leave_make_room_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(item_challengers, "RECENT", 50)
    items, luck, shown = ItemChallengers(max_items=5), random.Random(0), []
    for t in range(1000):
        before = set(items.recent)
        shown.append(str(t // 20 + luck.randrange(4)))
        assert set(items.note(shown[-1:])) == before - set(shown[-50:])
        assert set(items.compared) <= set(items.recent) == set(shown[-50:])
    assert 0 < len(items.compared) <= 5


def test_a_bad_limit_is_refused():
    with pytest.raises(ValueError, match="max_items must be a whole number"):
        ItemChallengers(-1)
