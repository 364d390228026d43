import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamregret.runtime.batches import Events
from streamregret.runtime.ordering.merge import Merge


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
        merge.add(n, events(times, n, at[n]))
        at[n] += len(times)
        taken += merge.take([at[n] == len(log) for n, log in enumerate(logs)])
    assert order(taken) == merged_by_definition(logs)


def test_only_a_partition_with_more_to_read_is_waited_for():
    merge = Merge()
    merge.add(0, events([1, 2, 3]))
    assert order(merge.take([True, False])) == []
    assert order(merge.take([True, True])) == [(0, 0), (0, 1), (0, 2)]


def test_a_far_future_time_does_not_hold_back_its_partition():
    merge = Merge()
    merge.add(0, events([1, 1e9, 3]))
    merge.add(1, events([2, 4], 1))
    assert order(merge.take([True, True])) == [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1)]


@pytest.mark.parametrize("wrong", [2, 50, 700])
@pytest.mark.parametrize("size", [1, 33, 5000])
def test_nor_does_a_run_of_them(wrong, size):
    times, merge, taken = np.arange(1500.0), Merge(), []
    times[300 : 300 + wrong] += 1e7
    merge.add(1, events(np.arange(1500.0), 1), span=60)
    retimed = 0
    for at in range(0, 1500, size):
        retimed += merge.add(0, events(times[at : at + size], 0, at), span=60)
        taken += merge.take([False, True])
    found = np.concatenate([part.times for part in [*taken, *merge.take([True, True])]])
    assert retimed == wrong and found.size == 3000 and np.diff(found).min() > -10
