import json
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.decode.schema import Schema
from streamregret.runtime.job import Job
from tests.reading import read_records

GOOD = {"y": 1.0, "a": 2.0}


@pytest.mark.parametrize(
    ("record", "reason", "detail"),
    [
        (b"not json", "malformed", "not a JSON object"),
        (b"[1, 2]", "malformed", "not a JSON object"),
        (b"", "malformed", "not a JSON object"),
        (b'{"y": 1, "a": "\xff"}', "malformed", "not UTF-8"),
        (b'{"y": 1, "a": 2, "b": "\\ud800"}', "malformed", "not UTF-8"),
        (None, "tombstone", "no value"),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "too_deep", "more than 32 deep"),
        (b'{"y":1,"a":2,"b":' + b"[" * 40 + b"]" * 40 + b"}", "too_deep", "more than 32 deep"),
        ({**GOOD, "note": "x" * (1 << 20)}, "too_large", "1,048,576 bytes"),
        ({**GOOD, "n" * 1001: 1}, "too_large", "name is over 1,000"),
        ({f"c{n}": 1 for n in range(2001)}, "too_large", "more than 2,000 candidates"),
        ({"y": "soon", "a": 1}, "bad_label", "'soon' is not a number"),
        ({"y": [1], "a": 1}, "bad_label", "[1] is not a number"),
        ({"y": math.inf, "a": 1}, "bad_label", "infinite"),
        ({"y": 1}, "no_features", "see --id"),
        ({"time": "Total", "y": 9, "a": 9}, "total", "a row of totals"),
        ({"y": 9, "a": "Sum:", "b": 9}, "total", "a row of totals"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_is_named_and_its_neighbours_are_kept(record, reason, detail):
    reading = read_records([GOOD, record, GOOD])
    assert reading.events == [GOOD, GOOD]
    assert reading.reasons == [(1, reason)]
    assert detail in reading.rejects[0].detail


def test_a_record_of_too_many_fields_is_refused():
    wide = {f"{n:x}": 1 for n in range(100_001)}
    (reject,) = read_records([wide], limits={"record_bytes": 1 << 22}).rejects
    assert reject.detail == "more than 100,000 fields"


@pytest.mark.parametrize(
    "record",
    [
        {" Y ": "1", "a ": " 2.0 "},
        {"y": True, "a": 2, "b": None, "c": "NA", "d": ""},
        {"y": "Yes", "a": "2e0", "b": math.nan, "c": math.inf},
        b'\xef\xbb\xbf{"y": 1, "a": 2, "b": 1e999}',
    ],
)
def test_spellings_of_one_event(record):
    assert read_records([GOOD, record]).events == [GOOD, GOOD]


@pytest.mark.parametrize(
    "time",
    [
        "2024-01-02T03:00:00",
        "2024-01-02 03:00:00Z",
        "2024-01-02T05:00:00+02:00",
        "2024/01/02 3:00",
        "02.01.2024 03:00:00",
        "2024-01-02 03:00:00.000 UTC",
        "2 Jan 2024 3:00 am",
        "January 2, 2024, 03:00",
        1704164400,
        "1704164400",
        1704164400000,
    ],
)
@pytest.mark.parametrize("name", ["time", "Timestamp"])
def test_spellings_of_one_time(name, time):
    assert read_records([{name: time, **GOOD}]).events == [{**GOOD, "time": 1704164400.0}]


@pytest.mark.parametrize("size", [1, None])
@pytest.mark.parametrize("dates", [(20240101, "20240201"), ("2024-01", "2024-02-01 12:00 AM")])
def test_days_and_months(dates, size):
    reading = read_records([GOOD | {"date": date} for date in dates], size)
    assert [event["time"] for event in reading.events] == [1704067200, 1706745600]


def test_seconds_that_pass_through_what_looks_like_a_date_stay_seconds():
    reading = read_records([GOOD | {"time": time} for time in (5, 20240101)], size=1)
    assert [event["time"] for event in reading.events] == [5, 20240101]


def test_a_third_class_needs_the_classes_named():
    (reject,) = read_records([GOOD, {"y": -1, "a": 0.5}], loss="log").rejects
    assert reject.detail == "the label -1 is not 0 or 1; for class labels, name --classes"


def test_an_ambiguous_time_is_an_error_only_where_it_is_used():
    records = [{"time": "01/02/2024", **GOOD}, GOOD]
    unused = read_records(records)
    assert unused.events == [GOOD, GOOD]
    assert "'01/02/2024' is ambiguous" in str(unused.schema)
    used = read_records(records, windows=["1h"])
    assert used.reasons == [(0, "bad_time"), (1, "no_time")]
    assert "'01/02/2024' is ambiguous" in used.rejects[0].detail


def test_the_time_falls_back_on_the_log():
    records = [b'{"y": 1, "a": 2}', b'{"y": 1, "a": 2, "time": 5}']
    batch = Batch(Partition("t"), np.arange(2), records, timestamps=np.array([7.0, 8.0]))
    (events,), _ = Decoder(Job(source="-"), Schema()).decode(batch)
    assert events.times.tolist() == [7, 5]


def test_ids_indexes_times_and_text_are_left_out_and_said_to_be():
    extra = {"uuid": 1, "userId": 2, "": 0, "hour": 3, "city": "Oslo", "open": True, "m": {"x": 1}}
    reading = read_records([GOOD | extra], ignore=["M"])
    assert reading.events == [GOOD]
    assert str(reading.schema).splitlines() == [
        "label: 'y'",
        "candidates: 'a'",
        "left out, an id or index: 'uuid', 'userId', ''",
        "left out, a time or counter: 'hour'",
        "left out, not numbers: 'city', 'open'",
        "ignored: 'm.x'",
    ]


def test_a_column_that_is_asked_for_is_used_whatever_its_name():
    record = {"y": 1, "Index": 2, "week": 3}
    events = read_records([record], served="index", use=["week"]).events
    assert events == [{"y": 1, "index": 2, "week": 3}]


def test_a_code_that_is_all_digits_is_no_forecast():
    records = [GOOD | {"code": code} for code in ["A1", "B2", "123", "C3"] * 30]
    assert read_records(records).events == [GOOD] * 120


def test_a_dirty_cell_costs_only_itself():
    reading = read_records([{**GOOD, "b": b} for b in ["about 3", 3, 3, "#DIV/0!", 3]])
    assert [event.get("b") for event in reading.events] == [None, 3, 3, None, 3]
    assert "2, first at record 0: 'about 3' in 'b' is not a number" in str(reading.schema)


def test_a_prediction_and_its_label_may_come_apart():
    records = [{"n": 7, "k": "x", "a": 2}, {"n": "7", "y": 1}, {"n": 8, "a": 2}]
    reading = read_records(records, id="n", key="k")
    assert reading.events == [{"id": "7", "key": "x", "a": 2}, {"id": "7", "y": 1}]
    assert reading.reasons == [(2, "no_key")]


def test_a_key_is_one_key_however_its_accents_are_coded():
    reading = read_records([GOOD | {"k": key} for key in ("\xe9", "e\u0301")], key="k")
    assert [event["key"] for event in reading.events] == ["\xe9", "\xe9"]


def test_one_column_can_have_two_roles():
    (event,) = read_records([GOOD | {"time": 5}], id="time").events
    assert event == GOOD | {"time": 5, "id": "5"}


def test_a_long_key_is_refused():
    (reject,) = read_records([GOOD | {"k": "x" * 1001}], key="k").rejects
    assert reject.detail == "the key is over 1,000 characters"


def test_a_learner_that_takes_text_gets_it():
    record = {"y": "spam", "hour": "3", "city": " Oslo", "tags": ["a"], "row": 1}
    (event,) = read_records([record], learner="adaptive", loss="log").events
    assert event == {"y": "spam", "hour": 3, "city": "Oslo", "tags": ["a"]}


@pytest.mark.parametrize(
    ("record", "loss", "classes"),
    [
        ({"y": "D", "bH": 0.5, "bD": 0.3, "bA": 0.2, "cH": 0, "cD": 1, "cA": 0}, None, "HDA"),
        ({"y": "n", "m": {"p": 0.1, "n": 0.9}}, "log", "pn"),
        ({"y": 2, "m_0": 0.1, "m_1": 0.2, "m_2": 0.7}, "brier", "012"),
        ({"y": 2, "m_0": 0.1, "m_1": 0.2, "m_2": 0.7}, None, ""),
        ({"y": 1, "m_0": 0.4, "m_1": 0.6}, "log", ""),
        ({"y": 1, "a1": 0.5, "a2": 0.5, "b1": 0.5, "b2": 0.5}, "log", ""),
        ({"y": 1, "m_a": 0.4, "m_b": 0.6}, "log", ""),
    ],
)
def test_classes_are_read_off_the_columns(record, loss, classes):
    reading = read_records([record], loss=loss)
    assert reading.job.classes == tuple(classes)
    assert reading.job.loss == (loss or "log" if classes else loss)
    assert not reading.rejects


def test_labels_are_matched_to_the_classes():
    records = [{"y": y, "a": 0.5} for y in ["Ham", " spam", 1.0, "NA", "eggs"]]
    reading = read_records(records, classes=["ham", "spam", "1"])
    assert [event.get("y") for event in reading.events] == ["ham", "spam", "1", None]
    assert reading.rejects[0].detail == "the label 'eggs' is not one of 'ham', 'spam', '1'"


def test_records_that_share_no_fields_make_no_huge_table():
    records = [{"y": 1, f"a{n}": 1, f"b{n}": 2} for n in range(1500)]
    payloads = [json.dumps(record).encode() for record in records]
    tracemalloc.start()
    pieces, _ = Decoder(Job(source="-"), Schema()).decode(
        Batch(Partition("t"), np.arange(1500), payloads)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(map(len, pieces)) == 1500
    assert peak < 1500 * 3000 * 8 / 4


@pytest.mark.parametrize(
    "settings", [{"learner": "adaptive"}, {}, {"served": "m"}, {"classes": ["0", "1", "Oslo"]}]
)
def test_sparse_records_are_read_as_dense_ones_are(settings):
    odd = {"row": 1, " city": "Oslo ", "open": True, "none": "NA", "m": {"a": "2"}, "tags": [1]}
    records = [
        {"Y": 1, "time": n, **{f"w{n}_{i}": 0.5 for i in range(40)}, **odd}
        | {"dirty": 3 if n % 5 else "?!", "code": "A1" if n % 5 else 7}
        for n in range(60)
    ]
    sparse, dense = read_records(records, **settings), read_records(records, 1, **settings)
    assert sparse.events == dense.events
    assert sparse.schema.notes == dense.schema.notes
    assert sparse.decoder.schema.kinds == dense.decoder.schema.kinds
    assert len(sparse.events[1]) >= 44


@pytest.mark.parametrize("size", [1, 2, None])
def test_a_column_that_begins_with_a_class_holds_votes(size):
    cells = [("NA", "Oslo"), ("Cat", "cat"), ("dog", "Rome"), ("eel", "Rome")]
    records = [{"y": "cat", "p": 0.5, "a": a, "town": town} for a, town in cells]
    reading = read_records(records, size, classes=["cat", "dog"])
    assert [event.get("a") for event in reading.events] == [None, "cat", "dog", None]
    assert reading.schema.taken["candidates"] == ("p", "a")
    assert "'eel' in 'a' is not a class" in str(reading.schema)


def test_names_that_never_stop_changing_are_forgotten():
    records = [{"y": 1, **{f"c{n}_{i}": 1 for i in range(500)}} for n in range(45)]
    decoder = read_records(records, size=1).decoder
    assert len(pickle.loads(pickle.dumps(decoder)).schema.kinds) <= 20_000
    assert decoder.summary.taken["label"] == ("y",)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["NA", "1.5", "Total", "2024-01-02", "2024-01-02T03:00Z", 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
NAMES = st.sampled_from(["y", "Y", "time", "date", "id", "k", "a", "b", "c"])
JUNK = st.none() | st.binary(max_size=20) | st.dictionaries(NAMES, VALUES)
SETTINGS = st.sampled_from(
    [{}, {"id": "id", "key": "k"}, {"loss": "log"}, {"windows": ["1h"]}, {"learner": "adaptive"}]
)


@given(st.lists(JUNK, max_size=30), st.integers(1, 9), SETTINGS)
def test_junk_loses_no_good_record_and_batches_do_not_matter(junk, size, settings):
    good = {"y": 1, "time": 5, "k": "x", "good": 0.5}
    records = [record for other in junk for record in (other, good)]
    whole, cut = read_records(records, **settings), read_records(records, size, **settings)
    assert set(range(1, len(records), 2)) <= set(whole.offsets)
    assert sorted(whole.offsets + [r.offset for r in whole.rejects]) == list(range(len(records)))
    assert (cut.offsets, cut.reasons) == (whole.offsets, whole.reasons)
    assert [sorted(map(repr, event.items())) for event in cut.events] == [
        sorted(map(repr, event.items())) for event in whole.events
    ]
