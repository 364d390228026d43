import itertools
import random

import pytest

from tests.runtime.feeds import Logs, apart, rounds, run


def numbered(events, numbers):
    return [event | {"nr": number} for event, number in zip(events, numbers, strict=False)]


def serials():
    rng = random.Random(0)
    return itertools.accumulate((rng.randint(1, 50) for _ in itertools.count()), initial=100_000)


def whole(events):
    return [{n: round(v) if isinstance(v, float) else v for n, v in e.items()} for e in events]


@pytest.mark.parametrize("numbers", [itertools.count, serials, lambda: range(900, 0, -1)])
@pytest.mark.parametrize("largest", [1, 7, 500])
@pytest.mark.parametrize(
    "events",
    [list(rounds(6)), list(rounds(150)), whole(rounds(150)), apart(rounds(80))],
    ids=["short", "long", "whole numbers", "labels apart"],
)
def test_a_counter_changes_nothing(events, largest, numbers):
    status = run(Logs(numbered(events, numbers()), largest=largest))
    assert status.to_dict() == run(Logs(events)).to_dict()
    assert status.roles.taken["left out, a row number or id"] == ("nr",)


def test_long_ids_in_no_order_change_nothing():
    events = list(rounds(150))
    ids = random.Random(0).sample(range(10**6, 10**7), 150)
    assert run(Logs(numbered(events, ids))).to_dict() == run(Logs(events)).to_dict()


def test_a_counter_among_sparse_fields_changes_nothing():
    events = [e | {f"w{e['time']}_{i}": 9.5 for i in range(5)} for e in rounds(60)]
    with_it = run(Logs(numbered(events, serials()), largest=10_000))
    assert with_it.to_dict() == run(Logs(events, largest=3)).to_dict()


def candidates(events, **settings):
    status = run(Logs(events), **settings)
    return set(status.streams["default"].report().windows["all"].candidates)


def test_forecasts_of_a_running_total_are_kept():
    totals = [1000 + 40 * t + t * t % 7 for t in range(120)]
    events = [{"y": y, "low": y - 30, "high": y + 50.5, "nr": n} for n, y in enumerate(totals)]
    assert candidates(events) == {"low", "high"}


def test_poor_whole_forecasts_are_kept():
    rising = [{"y": y, "near": y + 0.5, "high": y + 50, "double": 2 * y} for y in range(1, 20)]
    assert candidates(rising) == {"near", "high", "double"}
    few = zip([5, 1, 7, 2, 4], [1, 2, 4, 8, 9], strict=True)
    assert candidates([{"y": y, "near": y + 0.5, "poor": x} for y, x in few]) == {"near", "poor"}


def test_what_is_asked_for_or_all_that_there_is_is_kept():
    assert "nr" in candidates(numbered(rounds(20), itertools.count()), use=["nr"])
    assert candidates([{"y": 0, "a": n, "b": 2 * n} for n in range(20)]) == {"a", "b"}


def test_a_slow_stream_is_not_held_up_and_loses_its_counter_once_that_is_plain():
    class Slow(Logs):
        def poll(self):
            self.quiet = not getattr(self, "quiet", True)
            return [] if self.quiet else super().poll()

    status = run(Slow(numbered(rounds(30), itertools.count()), largest=1))
    assert status.streams["default"].report().windows["all"].candidates["nr"].rounds == 4
