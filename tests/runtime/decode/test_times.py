from datetime import datetime, timedelta

import pandas as pd
import pytest

from streamregret.runtime.errors import JobError
from tests.reading import read_records
from tests.runtime.feeds import Logs, Paced, lines, run, write_lines

NOON = 1_706_702_400.0
GOOD = {"y": 1.0, "a": 1.5}


def times(*given, **settings):
    reading = read_records([GOOD | each for each in given], **settings)
    return [event.get("time") for event in reading.events], reading.schema.notes


@pytest.mark.parametrize(
    "time",
    [
        20240131120000,
        "2024-01-31 12.00",
        "31.01.2024 12.00.00",
        "31/01/2024 12:00",
        "1/31/2024 12:00 PM",
        "31-01-2024 12:00",
        "31.01.2024 12:00 - 31.01.2024 12:15",
        "31/01/2024 12:00:00 - 31/01/2024 12:15:00 (UTC)",
        "2024-01-31 12:00 - 12:15",
        "2024-01-31T12:00Z/2024-01-31T13:00Z",
    ],
)
@pytest.mark.parametrize("name", ["time", "Time (local)", "MTU (UTC)"])
def test_spellings_of_noon(time, name):
    assert times({name: time}) == ([NOON], ())


@pytest.mark.parametrize(
    ("zone", "winter", "summer"),
    [("CET", 1, 1), ("CET/CEST", 1, 2), ("America/New_York", -5, -4), ("UTC+05:30", 5.5, 5.5)],
)
def test_a_zone_in_the_column_s_name_holds_for_cells_with_none(zone, winter, summer):
    own = "2024-01-31T12:00Z", "2024-01-31 14:00+02:00", "2024-01-31 12:00 UTC", NOON
    written = "31.01.2024 12:00 - 31.01.2024 12:15", "2024-07-31 12:00", *own
    found, (note,) = times(*({f"Time ({zone})": time} for time in written))
    assert found == [NOON - winter * 3600, NOON + (182 * 24 - summer) * 3600, *[NOON] * 4]
    assert note.startswith("times are read in")


@pytest.mark.parametrize("zone", [None, "CET", "Asia/Tokyo"])
def test_a_parquet_column_s_own_zone_comes_before_its_name_s(zone, tmp_path):
    time = pd.Timestamp(NOON, unit="s", tz=zone or "CET")
    frame = pd.DataFrame([GOOD | {"Time (CET)": time if zone else time.tz_localize(None)}])
    frame.to_parquet(path := tmp_path / "e.parquet")
    assert run(str(path)).streams["default"].report().time == NOON


@pytest.mark.parametrize(("issued", "offset"), [("made (UTC)", 5), ("made", 0)])
def test_forecasts_issued_in_another_zone_learn_no_label_early(issued, offset):
    def played(time, issued, hours_ahead):
        def at(hour):
            return str(datetime(2024, 1, 1) + timedelta(hours=hour))

        events = [
            {time: at(n + 8), issued: at(n + hours_ahead), "y": n % 7, "a": n % 5 + 0.5, "b": 2.5}
            for n in range(200)
        ]
        return run(Logs(events), issued=issued).streams["default"].report().windows["all"].loss

    assert played("Time (EST)", issued, offset) == played("time", "made", 0)


@pytest.mark.parametrize(("name", "first"), [("time", 45322.5), ("date", 19753.5)])
def test_numbered_days_of_our_own_time_are_dates_and_the_run_says_so(name, first):
    found, (note,) = times({name: first}, {name: first + 1})
    assert found == [NOON, NOON + 86_400] and "as with --time-format" in note
    assert times({name: first}, time_format="seconds") == ([first], ())


@pytest.mark.parametrize("given", [[0, 1], [19753, 19754], [45322, 80_000]])
def test_other_small_numbers_are_seconds(given):
    assert times(*({"time": time} for time in given)) == (given, ())


def test_serial_dates_stop_a_run_whose_spans_are_shorter_than_a_day(tmp_path):
    events = [GOOD | {"time": 45322 + n / 24} for n in range(100)]
    with pytest.raises(JobError, match="may count days or seconds"):
        run(write_lines(tmp_path / "e.jsonl", events), delay="12h")


@pytest.mark.parametrize(
    ("time", "format"),
    [
        (19753.5, "days"),
        (45322.5, "excel"),
        (NOON, "seconds"),
        ("01|31|24 12h", "%m|%d|%y %Hh"),
        (2024013112, "%Y%m%d%H"),
        ("31/01/24 13:00+0100", "%d/%m/%y %H:%M%z"),
        ("31/01/24 12:00 - 31/01/24 12:15", "%d/%m/%y %H:%M"),
    ],
)
def test_a_named_format(time, format):
    assert times({"time": time}, time_format=format) == ([NOON], ())


def test_a_date_with_no_time_of_day_beside_it():
    rows = [{"date": 20240131, "time": "12:00"}, {"date": 20240201}]
    rows.append({"date": 20240201, "time": "1:00 PM"})
    assert times(*rows)[0] == [NOON, NOON + 12 * 3600, NOON + 25 * 3600]


@pytest.mark.parametrize("time", [1230, 12.3])
def test_a_number_beside_a_date_is_not_taken_for_seconds_since_1970(time):
    found, (note,) = times({"date": "31.01.2024", "time": time})
    assert found == [None] and f"'{time} on 31.01.2024' is ambiguous" in note


def dated(form, step, count):
    moments = (datetime(2024, 1, 1) + n * step for n in range(count))
    return [{"time": f"{at:{form}}", "y": n % 7, "a": n % 5 + 0.5} for n, at in enumerate(moments)]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize(("minutes", "count"), [(1440, 40), (15, 1500), (1, 18_000)])
def test_the_first_day_past_the_twelfth_settles_the_order(form, minutes, count, tmp_path):
    step, settings = timedelta(minutes=minutes), {"windows": ["7d"]}
    clean = run(Logs(dated("%Y-%m-%d %H:%M", step, count)), **settings).to_dict()
    events = dated(form, step, count)
    assert run(write_lines(tmp_path / "e.jsonl", events), **settings).to_dict() == clean
    assert run(Paced(events, largest=count // 5), **settings).to_dict() == clean


def test_dates_that_stay_ambiguous_stop_a_run_that_needs_them(tmp_path):
    source = write_lines(tmp_path / "e.jsonl", dated("%d/%m/%Y", timedelta(days=1), 12))
    with pytest.raises(JobError, match=r"1: the time '01/01/2024' is ambiguous.*--time-format"):
        run(source, windows=["7d"])
    assert run(source).streams["default"].report().time is None
    report = run(source, windows=["7d"], time_format="%d/%m/%Y").streams["default"].report()
    assert (report.windows["7d"].rounds, report.time) == (7, 19734 * 86_400)


@pytest.mark.parametrize(("name", "first"), [("date", 19723), ("time", 45292), ("ds", 1)])
def test_numbered_days_stop_a_run_that_needs_times(name, first, tmp_path):
    events = [GOOD | {name: first + n} for n in range(100)]
    source = write_lines(tmp_path / "e.jsonl", events)
    with pytest.raises(JobError, match="may count days or seconds: give --time-format days"):
        run(source, windows=["7d"])
    assert [p.kind for p in run(Logs(events), windows=["7d"]).input_problems] == ["ambiguous_times"]
    report = run(source, windows=["7d"], time_format="days").streams["default"].report()
    assert report.windows["7d"].rounds == 7


def test_an_unknown_format_is_refused():
    with pytest.raises(JobError, match="--time-format is a pattern"):
        run(Logs([GOOD]), time_format="dd/mm/yyyy")


@pytest.mark.parametrize("time", ["2004-01-01T00:00:00+01:00", "31.01.2024", 1072915200000, 1.5])
def test_an_output_has_the_times_as_they_came(time, tmp_path):
    (tmp_path / "e.csv").write_text(f"time,y,a\n{time},1,2.5\n")
    for source in str(tmp_path / "e.csv"), Logs([GOOD | {"time": time}]):
        run(source, output=str(tmp_path / "out.jsonl"))
        assert repr(lines(tmp_path / "out.jsonl")[0]["time"]) == repr(time)
