import math

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from streamregret.bandit.features import flatten, item_keys
from streamregret.bandit.keys import first_repeat
from streamregret.bandit.offers import Offer

NUMBERS = st.floats(-9, 9) | st.integers(-9, 9) | st.booleans()
TEXTS = st.sampled_from(["p", "q", "3"])
ANYTHING = NUMBERS | TEXTS | st.sampled_from([None, math.nan, math.inf, ["p"], np.ones(1)])
FIELDS = st.dictionaries(
    st.sampled_from(["a", "b", "a=p", 0]), st.sampled_from([NUMBERS, TEXTS, ANYTHING])
)


@given(FIELDS.flatmap(lambda fields: st.lists(st.fixed_dictionaries(fields), min_size=1)))
@example([{"a": 1}, {"b": 1}])
@example([{"a": 1}, {"a": 1, "b": 1}])
@example([{"a": 1e308}, {"a": 1e308}])
def test_each_row_of_the_matrix_is_that_items_flat_features(items):
    objects = [item | {"id": n} for n, item in enumerate(items)]
    for offer in Offer(dict(enumerate(items))), Offer(objects):
        assert [*map(offer.features, range(len(items)))] == [*map(flatten, items)]
        assert (offer.matrix.keys == item_keys(*offer.names)).all()


@given(st.lists(st.integers(0, 60), max_size=20))
def test_the_first_repeated_key_is_found(keys):
    expected = next((i for i, key in enumerate(keys) if key in keys[:i]), -1)
    assert first_repeat(np.array(keys, np.int64) * 32) == expected


def test_an_offer_stands_only_for_the_same_arms_in_the_same_order_with_the_same_features():
    items = {"a": {"x": 1.0}, "b": {"x": 2.0}}
    offer = Offer(items)
    assert offer.repeats(items)
    assert not offer.repeats(["a", "b"])
    assert not offer.repeats(dict(reversed(items.items())))
    assert not offer.repeats(items | {"b": {"x": np.ones(2)}})
    assert not Offer(["a", "b"]).repeats(items)
