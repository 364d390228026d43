"""Wrong times cost at most the rounds around them."""

import pytest

from streamregret import ClickJoin
from streamregret.runtime.checkpoints import read_status
from tests.runtime.feeds import Logs, job, lines, rounds, run, write_lines

START, HOUR, YEAR = 1_700_000_000, 3600, 365 * 86_400
WAIT = {"id": "id", "join": {"window": "1m"}}


def pairs(wrong, ahead, count=3000):
    """A prediction each second, and its label half a minute later. From 500 on, some are wrong."""
    events = []
    for event in rounds(count):
        event["time"] += START
        events += [event, {"id": event["id"], "time": event["time"] + 30.5, "y": event.pop("y")}]
    events.sort(key=lambda event: event["time"])
    for event in [e for e in events if "y" not in e][500 : 500 + wrong]:
        event["time"] += ahead
    return events


def stretch(wrong, ahead):
    """All the events of a stretch are wrong, as when a producer's clock is."""
    events = pairs(0, 0)
    for event in events[1000 : 1000 + wrong]:
        event["time"] += ahead
    return events


@pytest.mark.parametrize("ahead", [HOUR, YEAR])
@pytest.mark.parametrize("wrong", [1, 2, 40, 400])
def test_predictions_dated_ahead_cost_nothing(wrong, ahead, tmp_path):
    events, output = pairs(wrong, ahead), tmp_path / "out.jsonl"
    status = run(Logs(events), output=str(output), checkpoint=str(tmp_path / "state"), **WAIT)
    assert status.outcomes == {"joined": 3000, "retimed": wrong} and len(lines(output)) == 3000
    stored = read_status(str(tmp_path / "state"), job())
    assert stored.pending < 40 and stored.streams["default"].report().time < START + 3000


@pytest.mark.parametrize("ahead", [HOUR, YEAR, -YEAR])
@pytest.mark.parametrize("wrong", [2, 20, 1000])
@pytest.mark.parametrize("as_file", [False, True])
def test_a_stretch_of_wrong_times_costs_the_rounds_around_it(wrong, ahead, as_file, tmp_path):
    events, output = stretch(wrong, ahead), tmp_path / "out.jsonl"
    source = write_lines(tmp_path / "e.jsonl", events) if as_file else Logs(events)
    report = run(source, windows=["5m"], output=str(output), **WAIT).streams["default"].report()
    assert report.rounds >= 2900 and len(lines(output)) == 3000
    if not (as_file and ahead == HOUR and wrong == 1000):  # That may be a later part of the log.
        assert report.time == START + 2999 and 295 <= report.windows["5m"].rounds <= 300


def test_a_partitions_wrong_times_do_not_hold_back_its_labels():
    events = pairs(400, YEAR)
    logs = [[event for event in events if ("y" in event) == labels] for labels in (False, True)]
    assert run(Logs(*logs), **WAIT).outcomes["joined"] >= 2600


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("ahead", [1800, 22 * HOUR, YEAR])
def test_one_event_ahead_leaves_a_window_alone(ahead, as_file, tmp_path):
    events = list(rounds(1500))
    events[700]["time"] += ahead
    source = write_lines(tmp_path / "e.jsonl", events) if as_file else Logs(events)
    report = run(source, windows=["5m"]).streams["default"].report()
    assert (report.time, report.windows["5m"].rounds) == (1499, 300)


@pytest.mark.parametrize("wrong", [1, 2, 300])
def test_wrong_times_drop_no_key_for_being_idle(wrong):
    events = list(rounds(2000, keys=20))
    for event in events[600 : 600 + wrong]:
        event["time"] += YEAR
    status = run(Logs(events), key="shop", limits={"key_idle": "5m"})
    assert sum(stream.report().rounds for stream in status.streams.values()) == 2000


def test_a_wrong_time_that_ends_todays_file_does_not_hold_up_tomorrows(tmp_path):
    events, settings = list(rounds(900)), {"checkpoint": str(tmp_path / "state"), "windows": ["1m"]}
    events[299]["time"] += YEAR
    for count in 300, 900:
        status = run(write_lines(tmp_path / "e.jsonl", events[:count]), **settings)
    report = status.streams["default"].report()
    assert (report.rounds, report.time, report.windows["1m"].rounds) == (900, 899, 60)


def test_a_real_gap_ends_the_rounds_before_it():
    log = ClickJoin(wait=60)
    for second in [*range(200), *range(YEAR, YEAR + 100)]:
        log.impression(second, second, 0.5, {"c": 1.0})
    assert log.report().counts["waiting"] == 62


@pytest.mark.parametrize("wrong", [2, 40])
def test_in_python_too_no_click_is_lost_to_wrong_times(wrong):
    log = ClickJoin(wait=60)
    for event in pairs(wrong, YEAR):
        if "y" in event:
            log.click(event["id"], event["time"])
        else:
            log.impression(event["id"], event["time"], 0.5, {"c": 1.0})
    report = log.report()
    assert report.counts["rewarded"] == report.rounds > 2950
