import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamregret.runtime.batches import Events
from streamregret.runtime.ordering.merge import Merge
from streamregret.runtime.ordering.watermark import Watermark


def events(times, origin=0, start=0):
    offsets = np.arange(start, start + len(times))
    return Events(offsets, times=np.array(times, float), origins=np.full(len(times), origin))


def order(parts):
    return [pair for part in parts for pair in zip(part.origins, part.offsets, strict=True)]


def merged_by_definition(logs):
    at, found = [0] * len(logs), []
    while heads := [
        (min(log[i : i + 2]), n) for n, log in enumerate(logs) if (i := at[n]) < len(log)
    ]:
        _, n = min(heads)
        found.append((n, at[n]))
        at[n] += 1
    return found


@given(st.lists(st.lists(st.integers(0, 9), max_size=25), min_size=1, max_size=4), st.randoms())
def test_the_order_does_not_depend_on_how_partitions_are_fetched(logs, rng):
    merge, at, taken = Merge(), [0] * len(logs), []
    while unread := [n for n, log in enumerate(logs) if at[n] < len(log)]:
        n = rng.choice(unread)
        times = logs[n][at[n] : at[n] + rng.randint(1, 6)]
        merge.add(n, [events(times, n, at[n])])
        at[n] += len(times)
        taken += merge.take([at[n] == len(log) for n, log in enumerate(logs)])
    assert order(taken) == merged_by_definition(logs)


def test_only_a_partition_with_more_to_read_is_waited_for():
    merge = Merge()
    merge.add(0, [events([1, 2, 3])])
    assert order(merge.take([True, False])) == []
    assert order(merge.take([True, True])) == [(0, 0), (0, 1), (0, 2)]


def test_a_far_future_time_does_not_hold_back_its_partition():
    merge = Merge()
    merge.add(0, [events([1, 1e9, 3])])
    merge.add(1, [events([2, 4], 1)])
    assert order(merge.take([True, True])) == [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1)]


@given(st.integers(1, 7))
def test_a_leap_is_believed_only_if_the_next_event_agrees(size):
    times, guard = [1, 2, 1e9, 3, 500, 501, 900], Watermark(skew=100)
    checked = [guard.check(events(times[i : i + size])) for i in range(0, len(times), size)]
    parts = [part for part, _ in checked] + guard.release()
    assert [time for part in parts for time in part.times] == [1, 2, 3, 3, 500, 501, 900]
    assert sum(retimed for _, retimed in checked) == 1
