import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamregret.regret.watermark import Watermark
from streamregret.runtime.errors import JobError
from streamregret.runtime.ordering import join as module
from streamregret.runtime.ordering.join import Entry, Join
from streamregret.state.saving import dumps, loads
from tests.runtime.feeds import Logs, apart, rounds, run, write_lines


def push(join, id, time, label=None):
    """Give the join a prediction or a label, and return the rounds that end."""
    ended = []
    if join.window is not None:
        watermark = vars(join).setdefault("watermark", Watermark(join.wait))
        if misdated := watermark.tick(time):
            join.come_back(time, misdated)
        ended += join.advance(watermark.firm)
    if label is not None:
        ended.append(join.add_label(Entry(id, time, label)))
    elif join.is_new(id):
        ended.append(join.add_prediction(Entry(id, time)))
    return [(entry.id, entry.label) for entry in ended if entry]


def play(join, events):
    ended = [round for event in events for round in push(join, *event)]
    return ended + [(entry.id, entry.label) for entry in join.drain()]


@given(st.randoms(use_true_random=True), st.sampled_from([None, 0]))
def test_disorder_within_the_grace_period_changes_nothing(rng, default):
    starts = sorted(rng.uniform(0, 100) for _ in range(40))
    delays = [rng.choice([None, rng.uniform(0, 15)]) for _ in starts]
    events = [(f"r{i}", start) for i, start in enumerate(starts)]
    events += [(f"r{i}", starts[i] + d, i + 1) for i, d in enumerate(delays) if d is not None]
    events += rng.sample(events, 10)
    events.sort(key=lambda event: event[1] + rng.uniform(0, 5))
    expected = [
        (f"r{i}", i + 1 if delay is not None and delay <= 10 else default)
        for i, delay in enumerate(delays)
    ]
    assert play(Join(10, 5, default, 100), events) == expected


anything = st.tuples(
    st.sampled_from("abcdefgh"), st.floats(-1e11, 1e11), st.sampled_from([None, None, 0, 1])
)


@given(st.lists(anything, max_size=40), st.sampled_from([None, 0.0, 1e6]), st.integers(1, 5))
def test_any_events_are_each_accounted_for_and_survive_a_checkpoint(events, window, capacity):
    straight, restored = (Join(window, 0, None, capacity) for _ in range(2))
    for event in events:
        restored = loads(dumps(restored, trusted=False))
        assert push(straight, *event) == push(restored, *event)
        assert len(straight) <= 2 * capacity
    assert play(straight, []) == play(restored, [])
    counts = straight.counts
    # A joined round took two events, as did one that was evicted with its label.
    least = sum(counts.values()) + counts.get("joined", 0)
    assert least <= len(events) <= least + counts.get("evicted", 0)


def test_a_click_before_its_impression_is_held():
    assert play(Join(10, 0, 0, 100), [("a", 1, 1), ("a", 2)]) == [("a", 1)]


def test_clicks_are_released_no_sooner_than_other_rounds():
    rng, join, released = random.Random(1), Join(500, 0, 0, 10_000), []
    for t in range(1500):
        released += push(join, str(t), t)
        if rng.random() < 0.05:
            released += push(join, str(t), t, 1)
    assert [id for id, _ in released] == [str(t) for t in range(len(released))]
    assert sum(label for _, label in released) / len(released) == pytest.approx(0.05, abs=0.015)


def test_one_far_future_time_releases_nothing():
    events = [("a", 0), ("b", 1), ("c", 1e9), ("d", 2), ("a", 3, 1), ("b", 4, 1)]
    assert play(Join(10, 0, 0, 100), events) == [("a", 1), ("b", 1), ("c", 0), ("d", 0)]


def test_each_outcome_is_counted():
    join = Join(10, 0, None, 100)
    play(
        join,
        [
            *[("joined", 0), ("joined", 0), ("joined", 1, 1), ("joined", 2, 1)],
            *[("slow", 2), ("slow", 13, 1), ("orphan", 50, 1), ("stray", 50, 1), ("old", 3)],
        ],
    )
    assert join.counts == {"joined": 1, "duplicate": 2, "expired": 1, "late": 2, "orphaned": 2}


def test_without_a_window_a_round_ends_with_its_label():
    join = Join(None, 0, None, 100)
    assert push(join, "a", None) == push(join, "b", None) == []
    assert push(join, "b", None, 7) == [("b", 7)]
    assert push(join, "b", None, 8) == []


def test_a_full_join_still_scores_a_share_of_the_rounds():
    join = Join(100, 0, 0, 50)
    play(join, [(str(t), t) for t in range(1000)])
    assert join.counts["defaulted"] == join.counts["evicted"] == 500


def test_memory_is_capped(monkeypatch):
    monkeypatch.setattr(module, "REMEMBERED", 50)
    join = Join(None, 0, None, 20)
    for i in range(2000):
        for event in (f"p{i}", i), (f"l{i}", i, 1), (f"j{i}", i), (f"j{i}", i, 1):
            push(join, *event)
    assert len(join) <= 40 and 50 <= len(join.finished) <= 51 and len(join.predictions._heap) < 200
    assert join.counts["joined"] == 2000


@pytest.mark.parametrize("join", [{}, {"window": 10}])
def test_the_same_ids_under_two_keys_are_two_streams(join):
    alone = {shop: apart(e | {"shop": shop} for e in rounds(150, seed=shop)) for shop in "uv"}
    both = sorted(alone["u"] + alone["v"], key=lambda event: event["time"])
    streams = run(Logs(both), id="id", key="shop", join=join).to_dict()["streams"]
    for shop, events in alone.items():
        expected = run(Logs(events), id="id", key="shop", join=join).to_dict()["streams"]
        assert streams[shop]["rounds"] == expected[shop]["rounds"]
        assert join or streams[shop] == expected[shop]  # Under a wait they share a clock.


def test_a_label_without_its_key_joins_only_if_one_prediction_can_be_meant(tmp_path):
    def events(shops, n):
        return [*({"id": n, "shop": shop, "a": 1.5} for shop in shops), {"id": n, "y": 1}]

    in_turn = [event for shop in "uv" for n in range(20) for event in events(shop, n)]
    assert run(Logs(in_turn), id="id", key="shop").outcomes == {"joined": 40}
    at_once = write_lines(tmp_path / "e.jsonl", [e for n in range(20) for e in events("uv", n)])
    with pytest.raises(JobError, match="20 labels have an id that waits under several keys"):
        run(at_once, id="id", key="shop")
