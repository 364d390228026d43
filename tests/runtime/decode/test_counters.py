import collections
import itertools
import random

import pytest

from tests.runtime.feeds import Logs, Paced, apart, lines, rounds, run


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
    assert status.schema.taken["left out, a row number or id"] == ("nr",)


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


def test_a_slow_stream_is_not_held_up_and_gives_the_same(tmp_path):
    events, output = numbered(rounds(30), itertools.count()), tmp_path / "out.jsonl"
    answered = []
    source = Paced(events, largest=1, after_poll=lambda _: answered.append(len(lines(output))))
    status = run(source, output=str(output))
    assert answered[:3] == [0, 0, 1]
    assert status.to_dict() == run(Logs(rounds(30)), output=str(tmp_path / "clean.jsonl")).to_dict()
    assert lines(output) == lines(tmp_path / "clean.jsonl")


def test_a_counter_for_each_key_changes_nothing():
    events, counts = list(rounds(200, keys=4)), collections.defaultdict(itertools.count)
    counted = [event | {"nr": next(counts[event["shop"]])} for event in events]
    assert run(Logs(counted), key="shop").to_dict() == run(Logs(events), key="shop").to_dict()


@pytest.mark.parametrize("first", [0, 1, 10**6])
def test_a_counter_that_appears_late_changes_nothing(first):
    events = list(rounds(1300))
    late = [*events[:1100], *numbered(events[1100:], itertools.count(first))]
    assert run(Logs(late)).to_dict() == run(Logs(events)).to_dict()


def test_a_whole_forecast_that_appears_late_counts_from_its_first_number():
    events = [e | {"d": round(e["a"])} if t >= 1100 else e for t, e in enumerate(rounds(1300))]
    lifetime = run(Logs(events)).streams["default"].report().windows["all"]
    assert lifetime.candidates["d"].rounds == 200


@pytest.mark.parametrize(("start", "slope", "noise"), [(500, 1, 40), (0, 1, 20), (80, 0.5, 25)])
def test_a_forecast_that_rises_by_one_each_row_is_kept(start, slope, noise):
    rng = random.Random(0)
    ys = [start + slope * t + rng.gauss(0, noise) for t in range(200)]
    events = [{"y": y, "trend": start + t, "a": y + rng.gauss(0, noise)} for t, y in enumerate(ys)]
    assert candidates(events) == {"trend", "a"}
