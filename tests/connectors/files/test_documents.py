import datetime

import pytest

from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_source
from streamregret_connectors.files import documents
from tests.connectors.files.samples import as_array, as_workbook, put, workbook
from tests.reading import read_file
from tests.runtime.feeds import job, run

TABLE = [["y", "a"], [1, 2]]


def test_the_cells_of_a_workbook(tmp_path):
    rows = [
        [None, "Forecasts, 2024"],
        [],
        [None, "when", "id", "y", "a\n(MW)"],
        [None, datetime.date(2024, 1, 31), 123456789012345, 1.5, "#DIV/0!"],
        [None, datetime.datetime(2024, 1, 31, 6), "007", 2, 'a "b", c'],
    ]
    path = put(tmp_path / "book.xlsx", workbook(Empty=[], Notes=[["by", "us"]], Data=rows))
    source = open_source(path, job())
    (batch,) = source.poll()
    assert {name: cells.tolist() for name, cells in batch.columns.items()} == {
        "when": ["2024-01-31", "2024-01-31T06:00:00"],
        "id": ["123456789012345", "007"],
        "y": [1.5, 2],
        "a (MW)": ["#DIV/0!", 'a "b", c'],
    }
    assert source.describe(batch.partition, batch.offsets[0]) == f"{path}, row 4"


@pytest.mark.parametrize("settings", [{}, {"decimal": ","}])
def test_a_decimal_comma_applies_only_to_text_cells(tmp_path, settings):
    content = workbook(Data=[["y", "a"], ["1,5", "2,5"], [1.002, 2.5]])
    events = read_file(tmp_path / "book.xlsx", content, **settings).events
    assert events == [{"y": 1.5, "a": 2.5}, {"y": 1.002, "a": 2.5}]


def test_a_sheet_can_be_named(tmp_path):
    path = put(tmp_path / "#1.xlsx", workbook(Jan=TABLE, Feb=[*TABLE, [3, 4]]))
    assert run(f"{path}#Feb").read == 2
    assert run((f"{path}#Jan", f"{path}#Feb")).read == 3
    for source, settings, message in [
        (path, {}, "the sheets 'Jan', 'Feb' could each be meant; add #Jan"),
        (f"{path}#Mar", {}, "no sheet is called 'Mar'; there are: 'Jan', 'Feb'"),
        (path, {"target": "z"}, "no column is called 'z' .* 'Jan', 'Feb'"),
        (f"{path}#Jan", {"output": path}, "is the input"),
    ]:
        with pytest.raises(JobError, match=message):
            run(source, **settings)


def test_a_bad_item_of_an_array_is_named(tmp_path):
    path = put(tmp_path / "events.json", as_array([{"y": 1, "a": 2}, 7, {"y": 1, "a": 2}]))
    assert [reject.where for reject in run(path).first_rejects] == [f"{path}, item 2"]


def test_an_array_on_one_line_may_be_longer_than_a_record(path):
    content = "[" + ",".join(['{"y": 1, "a": 2}'] * 50) + "]"
    assert len(read_file(path, content, limits={"record_bytes": 100}).events) == 50


@pytest.mark.parametrize("encode", [as_array, as_workbook])
def test_what_is_read_whole_has_a_limit(path, monkeypatch, encode):
    monkeypatch.setattr(documents, "MAX_BYTES", 1000)
    with pytest.raises(JobError, match="is read whole, and can be at most"):
        read_file(path, encode([{"y": 1, "a": 2}] * 100))
