import os

import pytest

from benchmarks.servers import wait_for
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_source
from streamregret_connectors.files.delimited import settling
from streamregret_connectors.files.delimited.decimals import possible_marks, respell
from tests.connectors.files.samples import put
from tests.reading import Reading, batches_of, read_file
from tests.runtime.feeds import job

ASK = "could mark decimals or thousands; pass --decimal"


@pytest.fixture(params=["in one file", "a file for each row"])
def labels(request, chunked, monkeypatch):
    monkeypatch.setattr(settling, "PATIENCE", 4)

    def read(text, **settings):
        header, *rows = text.split(" / ")
        files = [rows] if request.param == "in one file" else [[row] for row in rows]
        for at, rows in enumerate(files):
            put(chunked / str(at), "\n".join([header, *rows, ""]))
        settings = job(source=str(chunked), **settings)
        reading = Reading(batches_of(open_source(settings.source, settings)), settings)
        return [event["y"] for event in reading.events]

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y;a / 998;1 / 1.002;1 / 7;1 / 1,5;1 / 1.003;1", [998, 1002, 7, 1.5, 1003]),
        ("y;a / 1.002;1 / 7;1 / 7;1 / 7;0.500", [1.002, 7, 7, 7]),
        ("y;a / 1,002;1 / 1,002,003;1", [1002, 1002003]),
        ("y;a;p / 1.002;1;12,5 % / 1.003;1;", [1002, 1003]),
        ("y;a / 1 002;1 / 1'003;1", [1002, 1003]),
        ("y,a / 998,1 / 1.002,1", [998, 1.002]),
        ('tags,y,a / "1,2",1.002,1.003', [1.002]),
        ("time\ty\ta / 1\t1.002\t1.003 / 2\t1.004\t1.005", [1.002, 1.004]),
    ],
)
def test_the_first_decisive_row_settles_the_mark(labels, text, expected):
    assert labels(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "y;a;b / 998;1.002;950 / 1.010;995;1.100",
        "y\ta\tb / 998\t1.002\t950 / 1.010\t995\t1.100",
        "y|a / 998|950 / 1.010|1.100",
        "y;a / 1.010;1.100",
        'y,a / "$1,234",2',
        'date;y;a;note / 31.01.2024;1.002;1;"v1.5, [1,2]"',
        "y;a / 1.002;1 / 7;1 / 7;1 / 7;1 / 1,5;1",
    ],
)
def test_doubt_that_lasts_stops_the_run(labels, text):
    with pytest.raises(JobError, match=ASK):
        labels(text)


def test_an_ignored_column_is_no_evidence(labels):
    assert labels("v;y;a / 1.5;1.002;1 / 1.5;1,5;1", ignore=["v"]) == [1002, 1.5]


def test_each_file_may_have_its_own_mark(tmp_path):
    for name, rows in {"1": "1,5;1", "2": "1.002;1\n2.5;1", "3": "1.003;1"}.items():
        put(tmp_path / name, f"y;a\n{rows}\n")
    assert [event["y"] for event in read_file(tmp_path).events] == [1.5, 1.002, 2.5, 1.003]


def test_a_pipe_holds_rows_only_from_the_first_doubtful_one(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    pipe = open_source(str(path), job())
    with path.open("w", buffering=1) as writer:
        writer.write("y;a\n1;2\n1.002;2\n")
        assert wait_for(pipe.poll)[0].offsets.tolist() == [2]
        assert not pipe.poll()
        writer.write("1,5;2\n")
        assert wait_for(pipe.poll)[0].columns["y"].tolist() == ["1002"]
    list(batches_of(pipe))


@pytest.mark.parametrize(
    ("cell", "mark", "plain"),
    [
        ("(1.234,50)", ",", "(1234.50)"),
        ("$1,234.50", ".", "$1234.50"),
        ("-$5.5", ".", "-$5.5"),
        ("12,5 %", ",", "12.5 %"),
        ("1 101,20 €", ",", "1101.20 €"),
        ("\N{MINUS SIGN}0,5", ",", "\N{MINUS SIGN}0.5"),
    ],
)
def test_affixes_are_seen_through_and_kept(cell, mark, plain):
    assert (possible_marks(cell, ";"), respell(cell, mark)) == (mark, plain)


def test_a_list_between_commas_never_makes_thousands_of_decimals(chunked):
    content = 'tags,y,a\n"1,2",43,44\n"1,2",43,44.104\n'
    with pytest.raises(JobError, match=f"the point in 44.104, on line 3, {ASK}"):
        read_file(chunked, content)
    assert read_file(chunked, content, decimal=".").events[1] == {"y": 43, "a": 44.104}
