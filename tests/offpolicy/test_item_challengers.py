import copy
import math
import random

import pytest

from streamregret.offpolicy import item_challengers
from streamregret.offpolicy.item_challengers import ItemChallengers


def test_an_item_joins_only_after_the_decision_that_first_showed_it():
    items = ItemChallengers()
    assert math.isnan(items.uniform(None, ["a"])[0])
    items.note(["a"], [1.0])
    assert (items.on_offer(None), items.uniform(None, ["b", "a"])) == (["item a"], [0, 1])


def test_an_offer_too_large_to_compare_admits_by_what_was_shown_before():
    items, offer = ItemChallengers(max_items=2), {"a", "b", "c"}
    assert items.on_offer(offer) == []
    for item in "cab":
        items.note([item], [0.3])
    assert (items.on_offer(offer), items.on_offer({"a", "z"})) == (["item c", "item a"], ["item a"])


def test_items_that_leave_make_room_and_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(item_challengers, "RECENT", 50)
    items, luck, shown = ItemChallengers(max_items=5), random.Random(0), []
    for t in range(1000):
        before = set(items.recent)
        shown.append(str(t // 20 + luck.randrange(4)))
        assert set(items.note(shown[-1:], [0.25])) == before - set(shown[-50:])
        assert set(items.compared) <= set(items.recent) == set(shown[-50:])
    assert 0 < len(items.compared) <= 5


def test_an_item_that_misses_ten_showings_is_withdrawn_until_it_is_shown_again():
    items = ItemChallengers()
    for item in "ab" * 50 + "a" * 19:
        items.note([item], [0.5])
    assert items.on_offer(None) == ["item a", "item b"]
    for each in items, copy.deepcopy(items):
        each.note(["a"], [1.0])
        assert (each.on_offer(None), each.uniform(None, ["a"])) == (["item a"], [1])
        each.note(["b"], [0.5])
        assert each.on_offer(None) == ["item a", "item b"]


def test_an_item_that_rare_users_are_sure_to_get_stays_on_offer():
    items, offered = ItemChallengers(), []
    for item in ("r" + "a" * 49) * 20:
        offered.append("r" in items.offer)
        items.note([item], [0.99])
    assert all(offered[51:])


def test_a_bad_limit_is_refused():
    with pytest.raises(ValueError, match="max_items must be a whole number"):
        ItemChallengers(-1)
