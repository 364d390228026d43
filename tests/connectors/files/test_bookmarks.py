import copy
import gzip
import hashlib
from pathlib import Path

import pytest

from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_source
from streamregret_connectors.files import file
from tests.connectors.files.samples import FORMATS, as_csv, as_json_lines, as_parquet, put
from tests.reading import Reading, batches_of
from tests.runtime.feeds import job, rounds, run

EVENTS = list(rounds(90))
EDITED = [event | {"a": 0.0} if t == 20 else event for t, event in enumerate(EVENTS)]
each_format = pytest.mark.parametrize("encode", FORMATS)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    return put(Path(name), content)


def go(source):
    return run(source, checkpoint="state").to_dict()


def straight(events):
    return run(write(".straight", as_json_lines(events))).to_dict()


@each_format
@pytest.mark.parametrize("name", ["first", "another name"])
def test_a_file_that_has_grown_is_read_on_under_any_name(encode, name):
    go(write("first", encode(EVENTS[:30])))
    go(write(name, encode(EVENTS[:60])))
    assert go(name) == straight(EVENTS[:60])
    assert go(write(name, gzip.compress(encode(EVENTS)))) == straight(EVENTS)


@each_format
@pytest.mark.parametrize(
    ("name", "events", "message"),
    [
        ("first", EDITED, "first is not the input that it was made from"),
        ("first", EVENTS[30:], "first is not the input that it was made from"),
        ("first", EVENTS[:1] + EVENTS[30:], "first is not the input that it was made from"),
        ("first", EVENTS[:29], "first is shorter than when it was last read"),
        ("second", EDITED, "second is not the input .* starts as .*first does, but then differs"),
    ],
    ids=["edited", "replaced", "rotated", "cut short", "edited under a new name"],
)
def test_a_change_to_what_was_read_stops_the_run(encode, name, events, message):
    go(write("first", encode(EVENTS[:30])))
    with pytest.raises(JobError, match=message):
        go(write(name, encode(events)))


def test_an_emptied_file_stops_the_run():
    go(write("first", as_csv(EVENTS)))
    with pytest.raises(JobError, match="is shorter"):
        go(write("first", ""))


@each_format
@pytest.mark.parametrize("days", [["1", "2", "3", "d"], ["d"] * 4])
def test_a_file_a_day(encode, days):
    for day, source in enumerate(days):
        if day < 3:
            write(f"d/{day + 1}", encode(EVENTS[30 * day : 30 * day + 30]))
        report = go(source if source == "d" else f"d/{source}")
    assert report == straight(EVENTS)


def test_a_rotated_log_with_the_same_first_line():
    banner = EVENTS[0] | {"time": ""}
    first, second, third = ([banner, *EVENTS[at : at + 20]] for at in (1, 21, 41))
    go(write("log", as_csv(first[:10])))
    write("log.1", as_csv(first)), write("log", as_csv(second[:10]))
    go("log*")
    write("log.2.gz", gzip.compress(as_csv(first)))
    write("log.1", as_csv(second)), write("log", as_csv(third))
    assert go("log*") == go("log*") == straight(first + second + third)


def test_an_earlier_file_that_has_grown_is_read_on_and_named():
    write("d/1", as_csv(EVENTS[:30])), write("d/2", as_csv(EVENTS[30:60]))
    go("d")
    write("d/1", as_csv(EVENTS[:30] + EVENTS[60:]) + b"bad\n")
    status = run("d", checkpoint="state")
    assert status.to_dict()["streams"] == straight(EVENTS)["streams"]
    assert status.first_rejects[0].where == "d/1, line 62"


def test_cumulative_exports_that_pile_up():
    for count in 10, 30, 60:
        write(f"d/{count}", as_csv(EVENTS[:count]))
        assert go("d") == go("d") == straight(EVENTS[:count])
    write("d/90", as_csv(EDITED))
    with pytest.raises(JobError, match="d/90 is not the input"):
        go("d")
    write("d/80", as_csv(EVENTS[:80])), write("d/90", as_csv(EVENTS))
    with pytest.raises(JobError, match="both go on from what was read"):
        go("d")


def test_a_line_that_was_counted_may_gain_its_end_and_nothing_else():
    write("d/1", "y,a\n1,2"), write("d/2", "y,a\n3,4\n")
    go("d")
    write("d/1", "y,a\n1,2\r\n5,6\n")
    assert go("d")["events"]["read"] == 3
    write("d/1", "y,a\n1,25\n5,6\n")
    with pytest.raises(JobError, match="not the input"):
        go("d")


def test_parquet_is_compared_by_rows_whatever_their_types_have_become():
    old = [{"y": 1, "a": 2, "note": None, "id": 7}] * 3
    go(write("p", as_parquet(old)))
    grown = write("p", as_parquet([*old, {"y": 1.5, "a": None, "note": "x", "id": 8.0}]))
    assert go(grown)["events"]["read"] == 4


def opened(source, bookmark=None, offset=None):
    source = open_source(source, job(checkpoint="state"))
    (partition,) = source.assignment().partitions
    if bookmark:
        source.resume(bookmark, {partition: offset})
    source.seek(partition, offset)
    return source


def stops(source):
    """Each batch, and the bookmark after it, which is made only once the next has been read."""
    source, batches, marks = opened(source), [], []
    for batch in [*batches_of(source), None]:
        marks += [source.bookmark({last.partition: last.end}) for last in batches[-1:]]
        batches.append(batch)
    return batches[:-1], marks


def test_a_run_can_stop_after_any_batch(monkeypatch):
    monkeypatch.setattr(file, "_CHUNK", 11)
    text = 'y;a;note\n1,5;2;"two\nlines"\nbad\n1.002;3;\n\na;y\n4;1.003\n5;6\n'
    write("d/1", text), write("d/2", text), write("d/3", text[:-4] + "7;8"), write("d/4", "")
    write("d/5", as_parquet([{"y": 1, "a": 2}])), write("d/6", "y;a\n1.004;1\n")
    batches, marks = stops("d")
    for at, mark in enumerate(marks, 1):
        rest = Reading(batches_of(opened("d", mark, batches[at - 1].end)), job())
        expected = Reading(batches[at:], job())
        assert (rest.events, rest.offsets) == (expected.events, expected.offsets)
        assert rest.reasons == expected.reasons


def test_whether_the_rest_is_here():
    write("1", "y,a\n1,2\n3,4"), write("2", "y,a\n5,6"), write("3", "y,a\n7,8\n")
    write("moved 1", "y,a\n1,2\n3,4\n"), write("moved 2", "y,a\n5,6\n"), write("junk", b"PAR1")
    _, marks = stops(("1", "2"))
    before = copy.deepcopy(marks)

    def has_rest(*names):
        return [opened(names).has_rest(mark) for mark in marks]

    assert has_rest("1", "2") == has_rest("moved 2", "junk", "moved 1") == [True, True, True]
    assert has_rest("2", "3") == [False, True, True]
    assert has_rest("3") == [False, False, True]
    assert marks == before and opened("3").has_rest({"first record": "0"})


def test_nothing_is_hashed_without_a_checkpoint(monkeypatch):
    monkeypatch.setattr("streamregret_connectors.files.resuming.digest.Digest.add", None)
    assert run(write("first", as_csv(EVENTS))).read == 90


def test_a_bookmark_of_format_1():
    mark = {"first record": hashlib.sha256(b"[('y', 1.0), ('a', 2.5)]").hexdigest()}
    source = opened(write("first", "y,a\n1,2.50\n3,4\n5,6\n"), mark, 4)
    assert Reading(batches_of(source), job()).offsets == [4]
    for content, message in ("y,a\n1,2\n3,4\n", "not the input"), ("y,a\n1,2.5\n", "shorter"):
        with pytest.raises(JobError, match=message):
            opened(write("first", content), mark, 4)


def test_the_bookmark_of_another_kind_of_source():
    source = opened(write("first", "y,a\n1,2\n"))
    (partition,) = source.assignment().partitions
    source.resume(None, {partition: 50})
    assert Reading(batches_of(source), job()).offsets == [51]
    with pytest.raises(JobError, match="not the input"):
        source.resume({"topic": "events"}, {partition: 50})
