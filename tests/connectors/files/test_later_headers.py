import pytest

from streamregret.runtime.errors import JobError
from tests.reading import read_file

FIRST = "y,a,b\n1,2,3\n"
EVENT = {"y": 1, "a": 2, "b": 3}


@pytest.mark.parametrize(
    ("second", "event"),
    [
        (FIRST, EVENT),
        ("b,y,a\n3,1,2\n", EVENT),
        ("\ufeffy,b,a\r\n1,3,2\r\n", EVENT),
        ('"b", "Y", "a"\n3,1,2\n', EVENT),
        ("# y,b,a\n1,3,2\n", EVENT),
        (",b,a,y\n0,3,2,1\n", EVENT),
        ("b;a;y\n3,0;2;1\n", EVENT),
        ("y,b\n1,3\n", {"y": 1, "b": 3}),
        ("c,y,d\n4,1,5\n", {"y": 1, "c": 4, "d": 5}),
        ("c,d,e,f,b,a,y\n,,,4,3,2,1\n", EVENT | {"f": 4}),
        ("a,y,0.1,0.9\n2,1,4,5\n", {"y": 1, "a": 2, "0.1": 4, "0.9": 5}),
    ],
)
def test_a_second_header_is_followed(chunked, second, event):
    reading = read_file(chunked, (FIRST + second) * 2)
    assert (reading.events, reading.rejects) == ([EVENT, event] * 2, [])


def test_names_that_are_numbers(chunked):
    reading = read_file(chunked, "y,1,2\n3,1,2\ny,2,1\n3,2,1\n")
    assert (reading.events, reading.rejects) == ([{"y": 3, "1": 1, "2": 2}] * 2, [])


def test_joined_json_lines_may_each_have_a_byte_order_mark(chunked):
    assert read_file(chunked, '\ufeff{"y": 1, "a": 2, "b": 3}\n' * 2).events == [EVENT] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FIRST + "actual,b,a\n1,3,2\n", "line 3 is another header, and no column is called 'y'"),
        (FIRST.strip() + "y,b,a\n1,3,2\n", "line 2 seems to be a row with a header joined"),
        ("y,a\n1,2a,y\n2,1\n", "line 2 seems to be a row with a header joined"),
        (FIRST + "y,b,b\n1,3,2\n", "2 columns are called 'b'"),
    ],
)
def test_one_that_cannot_be_followed_stops_the_run(chunked, content, message):
    with pytest.raises(JobError, match=message):
        read_file(chunked, content)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("y,a,b,winner,ok\n1,2,3,a,y\n1,2,3,b,y\n,2,,a,y\n", {}),
        ("y,a,b\ny,n,y\nn,y,n\ny,n,n\n", {"classes": ["y", "n"]}),
        ("y,a,b\na,b,a\nb,a,b\na,a,b\n", {"classes": ["a", "b"]}),
        ("y,a,ok\n1,2,y\n1,2,y\n# see, y\n1,2,y\n", {}),
    ],
)
def test_a_row_may_have_a_column_s_name_in_it(chunked, content, settings):
    reading = read_file(chunked, content, **settings)
    assert (len(reading.events), reading.rejects) == (3, [])


def test_many_headers_in_one_block(tmp_path):
    reading = read_file(tmp_path / "events.csv", (FIRST + "1,2,3\n" * 9 + "b,a,y\n3,2,1\n") * 300)
    assert (reading.events, reading.rejects) == ([EVENT] * 3300, [])
