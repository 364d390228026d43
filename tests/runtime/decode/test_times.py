import pytest

from tests.runtime.feeds import Logs, lines, run

NOON = 1_706_702_400.0


def times(tmp_path, *given):
    events = [{"y": 1.0, "a": 1.5} | each for each in given]
    status = run(Logs(events), output=str(tmp_path / "out.jsonl"))
    return [row.get("time") for row in lines(tmp_path / "out.jsonl")], status.roles.warnings


@pytest.mark.parametrize("time", [20240131120000, "2024-01-31 12.00", "31.01.2024 12.00.00"])
def test_a_packed_or_dotted_time(time, tmp_path):
    assert times(tmp_path, {"time": time}) == ([NOON], ())


def test_a_date_with_no_time_of_day_beside_it(tmp_path):
    rows = [{"date": 20240131, "time": "12:00"}, {"date": 20240201}]
    rows.append({"date": 20240201, "time": "1:00 PM"})
    assert times(tmp_path, *rows)[0] == [NOON, NOON + 12 * 3600, NOON + 25 * 3600]


@pytest.mark.parametrize("time", [1230, 12.3])
def test_a_number_beside_a_date_is_not_taken_for_seconds_since_1970(time, tmp_path):
    found, (warning,) = times(tmp_path, {"date": "31.01.2024", "time": time})
    assert found == [None] and f"'{time} on 31.01.2024' is ambiguous" in warning
