import random

import pytest

from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from tests.runtime.feeds import Logs, Paced, job, run, write_table

PIVOT = {"pivot": "model=forecast", "key": "shop"}


def wide(days=120):
    rng = random.Random(0)
    return [
        {"time": day, "shop": shop} | {name: round(rng.gauss(9, 1), 2) for name in "yabc"}
        for day in range(days)
        for shop in ("oslo", "bergen")
    ]


def long(events, names="abc"):
    return [
        {"time": event["time"], "shop": event["shop"], "model": name, "forecast": event[name]}
        | {"horizon": 1.5}
        | ({} if "y" in names else {"y": event["y"]})
        for event in events
        for name in names
    ]


@pytest.mark.parametrize("order", ["time", "model", "shop"])
@pytest.mark.parametrize("settings", [{}, {"served": "b"}, {"ignore": ["c"]}, {"delay": 3}])
def test_a_long_table_gives_the_wide_ones_report(order, settings, tmp_path):
    rows = sorted(long(wide()), key=lambda row: row[order])
    status = run(write_table(tmp_path / "long.csv", rows), **PIVOT, **settings)
    assert (
        status.to_dict()["streams"]
        == run(Logs(wide()), key="shop", **settings).to_dict()["streams"]
    )


@pytest.mark.parametrize("names", ["abc", "abyc"])
def test_so_does_a_stream_whose_label_may_be_a_row_of_its_own(names):
    status = run(Paced(long(wide(), names), largest=7), **PIVOT)
    assert status.to_dict()["streams"] == run(Logs(wide()), key="shop").to_dict()["streams"]


def test_a_round_that_was_cut_in_two_by_the_end_of_the_file_is_whole_later(tmp_path):
    rows, state = long(wide()), str(tmp_path / "state")
    for count in 100, len(rows):
        source = write_table(tmp_path / "long.csv", rows[:count])
        resumed = run(source, checkpoint=state, **PIVOT).to_dict()
        assert resumed == read_status(state, job()).to_dict() == run(source, **PIVOT).to_dict()


def test_rounds_that_cannot_be_told_apart_stop_the_run(tmp_path):
    with pytest.raises(JobError, match=r"360 rows name a candidate .* already has.*--key"):
        run(write_table(tmp_path / "long.csv", long(wide())), pivot="model=forecast")


@pytest.mark.parametrize(
    ("pivot", "message"), [("model", "pivot"), ("name=forecast", "no column is called 'name'")]
)
def test_a_wrong_pivot_is_named(pivot, message, tmp_path):
    with pytest.raises(JobError, match=message):
        run(write_table(tmp_path / "long.csv", long(wide())), pivot=pivot)
