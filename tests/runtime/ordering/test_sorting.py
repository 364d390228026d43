import random

import pytest

from streamregret.runtime.errors import JobError
from tests.runtime.feeds import Logs, apart, lines, rounds, run, write_lines, write_table

START, DAY = 1_704_067_200, 86_400


def days(count=400, keys=1):
    return [event | {"time": START + DAY * event["time"]} for event in rounds(count, keys)]


def swapped(events):
    events[11] = events[11] | {"time": START + 335 * DAY + 1}  # 12 January as 1 December.
    return events


ORDERS = {
    "newest first": lambda events: events[::-1],
    "shuffled": lambda events: random.Random(0).sample(events, len(events)),
    "months mixed up": lambda events: events[:100] + events[300:] + events[100:300],
    "day and month swapped": swapped,
}


@pytest.mark.parametrize("name", ORDERS)
@pytest.mark.parametrize("settings", [{"windows": ["30d"]}, {"key": "shop", "delay": "2d"}])
def test_a_file_out_of_order_gives_the_sorted_files_result(name, settings, tmp_path):
    events = ORDERS[name](days(keys=2))
    results = []
    for rows in events, sorted(events, key=lambda event: event["time"]):
        source, output = write_table(tmp_path / "e.csv", rows), tmp_path / "out.jsonl"
        results.append((run(source, output=str(output), **settings).to_dict(), lines(output)))
    assert results[0] == results[1]


def test_a_log_of_late_labels_is_sorted_by_the_same_rule(tmp_path):
    events, settings = apart(rounds(200)), {"id": "id", "join": {"window": 10}}
    status = run(write_lines(tmp_path / "e.jsonl", events[::-1]), **settings)
    assert status.to_dict() == run(Logs(events), **settings).to_dict()


def test_a_label_that_is_dated_like_its_prediction_still_comes_late(tmp_path):
    whole = list(rounds(100))
    events = [event | {"y": None} for event in whole]
    events += [{name: event[name] for name in ("id", "time", "y")} for event in whole]
    assert run(write_lines(tmp_path / "e.jsonl", events)).to_dict() == run(Logs(events)).to_dict()


def test_stacked_series_and_disorder_within_the_grace_period_need_no_sort(tmp_path):
    limits = {"sorted_cells": 1}
    stacked = sorted(days(keys=3), key=lambda event: event["shop"])
    found = run(write_lines(tmp_path / "e.jsonl", stacked), key="shop", limits=limits)
    assert found.to_dict() == run(Logs(days(keys=3)), key="shop").to_dict()
    jittered = [event | {"time": event["time"] + t % 3 * 2} for t, event in enumerate(rounds(50))]
    source = write_lines(tmp_path / "e.jsonl", jittered)
    assert run(source, join={"grace": 5}, limits=limits).to_dict() == run(Logs(jittered)).to_dict()
    with pytest.raises(JobError, match=r"over 1 cells to sort \(limits.sorted_cells\)"):
        run(source, limits=limits)


@pytest.fixture
def late_disorder(tmp_path):
    """A file whose disorder shows only after some of it has been played."""
    events = [event | {"note": "x" * 1500} for event in days(4000)]
    return events, write_lines(tmp_path / "e.jsonl", [*events[5:], *events[:5]])


def test_what_was_stored_and_written_before_the_disorder_showed_is_undone(late_disorder, tmp_path):
    (events, source), output = late_disorder, tmp_path / "out.jsonl"
    status = run(source, checkpoint=str(tmp_path / "state"), checkpoint_every=0, output=str(output))
    assert status.to_dict() == run(Logs(events)).to_dict()
    assert [row["id"] for row in lines(output)] == [event["id"] for event in events]


def test_rows_that_have_been_sent_stop_it(late_disorder, capsys):
    with pytest.raises(JobError, match=r"goes back to 2024-01-01 00:00:00 at .*line 3996.*sent"):
        run(late_disorder[1], output="-")


def test_new_rows_from_before_the_checkpoint_stop_it(tmp_path):
    events, state = days(), str(tmp_path / "state")
    run(write_lines(tmp_path / "e.jsonl", events[100:]), checkpoint=state)
    with pytest.raises(JobError, match="before what the checkpoint has played"):
        run(write_lines(tmp_path / "e.jsonl", events[100:] + events[:100]), checkpoint=state)


def test_a_stream_that_runs_backwards_has_a_problem():
    assert [problem.kind for problem in run(Logs(days()[::-1])).input_problems] == ["time_order"]
