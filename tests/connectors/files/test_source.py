import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import lzma
import os
import tracemalloc
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.servers import wait_for
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import open_source
from streamregret_connectors.files import file
from streamregret_connectors.files.arrow import read_csv
from streamregret_connectors.files.delimited.quoting import shapes
from tests.reading import batches_of, read_file

CLEAN = "time,y,a,b\n2024-01-01 00:00:00,1.5,1234.5,-3\n2024-01-01 01:00:00,2,,4.25\n"
EVENTS = [
    {"time": 1704067200.0, "y": 1.5, "a": 1234.5, "b": -3.0},
    {"time": 1704070800.0, "y": 2.0, "b": 4.25},
]
SEMICOLONS = CLEAN.replace(",", ";")


def each_line(change):
    return "".join(f"{change(line)}\n" for line in CLEAN.splitlines())


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped decimal commas": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "grouped thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Prices, 2024\n\n" + CLEAN,
    "notes that name the label": "Target,y\nMade,today\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "bare separators": CLEAN + ",,,\n",
    "comment": CLEAN + "# the end\n",
    "commented header": "# " + CLEAN,
    "date and time apart": CLEAN.replace("time", "Date,Time").replace(" ", ","),
    "padded": CLEAN.replace(",", " , "),
    "other case": CLEAN.replace("time,y", "TIME,Y"),
    "quoted": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "unnamed index": ",time,y,a,b\n0,{1}\n1,{2}\n".format(*CLEAN.splitlines()),
    "trailing separator": each_line(lambda line: line + ","),
    "NA": CLEAN.replace(",,", ",NA,"),
    "true minus": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    "text over two lines": each_line(lambda line: line + ',"one,\n""two"""'),
    "an inch mark": each_line(lambda line: line + ',5" disk'),
    "JSON Lines": "\n\n".join(map(json.dumps, EVENTS)),
    "a JSON array": json.dumps(EVENTS),
    "an indented JSON array": "\ufeff\n" + json.dumps(EVENTS, indent=2),
    "a name in brackets": each_line(lambda line: "[no.]," + line),
    "Windows-1252 in an unused column": CLEAN.replace("\n", ",caf\xe9\n")
    .replace("caf\xe9", "note", 1)
    .encode("cp1252"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_write_it(path, name):
    reading = read_file(path, SAME[name])
    assert (reading.events, reading.rejects) == (EVENTS, [])


def zipped(data, *names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names or ["events.csv"]:
            archive.writestr(name, data)
    return buffer.getvalue()


def parquet(table):
    buffer = io.BytesIO()
    pa.parquet.write_table(table, buffer)
    return buffer.getvalue()


CODECS = {
    "none": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "content", [CLEAN.encode(), parquet(pa.Table.from_pylist(EVENTS))], ids=len
)
def test_compressed(tmp_path, codec, content):
    assert read_file(tmp_path / "events", CODECS[codec](content)).events == EVENTS


def test_the_types_of_parquet(tmp_path):
    moment = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    columns = {
        "time": pa.array([moment] * 2, pa.timestamp("ns", "Europe/Oslo")),
        "y": [True, False],
        "n": [2**62 + 1, None],
        "shop": pa.array(["007", "7"]).dictionary_encode(),
        "model": [{"a": 1, "b": 0.5}, None],
        "c": pa.array([None, 0.5], pa.float32()),
        "d": [decimal.Decimal("1.25")] * 2,
        "born": [moment.date()] * 2,
        "blob": [b"\xff", b""],
    }
    reading = read_file(tmp_path / "e.parquet", parquet(pa.table(columns)), id="n", key="shop")
    both = {"time": 1704067200, "d": 1.25}
    assert reading.events == [
        both | {"y": 1, "id": str(2**62 + 1), "key": "007", "model.a": 1, "model.b": 0.5},
        both | {"y": 0, "key": "7", "c": 0.5},
    ]


def test_keys_and_codes_stay_as_written(path):
    reading = read_file(path, "k,y,a,code\n007,1,2,0x1F\n7,1,2,0x20\nNA,1,2,0x21\n", key="k")
    assert reading.events == [{"key": key, "y": 1, "a": 2} for key in ("007", "7", "NA")]


@pytest.mark.parametrize("note", ["{}", '"{}"', ' "{}"', '"{}\nand more"'])
def test_a_long_cell_is_read_whatever_limit_the_program_has_set(tmp_path, note):
    before = csv.field_size_limit(10)
    try:
        content = f"y,a,a long name\n1,2,{note.format('x' * 200_000)}\n"
        assert read_file(tmp_path / "events.csv", content).events == [{"y": 1, "a": 2}]
        assert csv.field_size_limit() == 10
    finally:
        csv.field_size_limit(before)


def test_a_class_may_be_called_none(path):
    reading = read_file(path, "y,a\nNone,0.5\n", classes=["None", "Some"])
    assert reading.events == [{"y": "None", "a": 0.5}]


def test_a_column_that_is_empty_for_its_first_100_000_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_CHUNK", 1 << 17)
    reading = read_file(tmp_path / "late.csv", "y,a,late\n" + "1,2,\n" * 100_000 + "1,2,3.5\n")
    assert reading.events[-2:] == [{"y": 1, "a": 2}, {"y": 1, "a": 2, "late": 3.5}]


@pytest.mark.parametrize(
    ("line", "reason", "detail"),
    [
        (b"1,2", "malformed", "the header has 3 cells and this has 2"),
        (b"1,2,3,4", "malformed", "the header has 3 cells and this has 4"),
        (b'1,"2,3', "malformed", "a quote is not closed"),
        (b"1,2," + b"3" * 300, "too_large", "longer than 100 bytes"),
        (b"EUR,EUR,EUR", "bad_label", "'EUR' is not a number"),
    ],
)
@pytest.mark.parametrize("last", [b"1,2,3\n", b'1,2,"3"\n'])
def test_a_bad_row_is_named_by_its_line(path, last, line, reason, detail):
    content = b"Title\ny,a,b\n1,2,3\n" + line + b"\n" + last * 3
    reading = read_file(path, content, limits={"record_bytes": 100})
    assert reading.offsets == [3, 5, 6, 7]
    assert reading.reasons == [(4, reason)]
    assert detail in reading.rejects[0].detail


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (CLEAN, {"target": "price"}, r"no column is called 'price' \(--target\).*'time', 'y'"),
        (CLEAN, {"key": "shop"}, r"no column is called 'shop' \(--key\)"),
        (CLEAN, {"served": "prod"}, r"no column is called 'prod' \(--served\)"),
        (CLEAN, {"time": "when"}, r"no column is called 'when' \(--time\)"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding: klingon"),
        ("y,a,b\n1,2,3", {"limits": {"candidates": 1}}, "more than 1 candidates at once"),
        ("y,a,a\n1,2,3\n", {}, "2 columns are called 'a'"),
        ("y;a\n1,234;5,678\n", {}, "could mark decimals or thousands; pass --decimal"),
        ("Dear reader,\nhello\n", {}, "neither JSON Lines nor a table"),
        (json.dumps({"events": EVENTS}, indent=2), {}, "a JSON document"),
        (json.dumps(EVENTS)[:-9], {}, "cannot read .*truncated"),
        (CLEAN.encode("utf-16"), {}, r"as utf-8 text \(--encoding\), it is neither"),
        ("y,größe\n1,2\n".encode("latin-1"), {}, "header is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "ended before"),
        (b"PAR1 and no more", {}, "cannot read .*Parquet"),
        (zipped(b"", "[Content_Types].xml"), {}, "not a sound workbook"),
        (zipped(b"", "a", "b"), {}, "archive of 2 files"),
        ("y" + "," * 100_000 + "\n", {}, "more than 100,000 columns"),
        (None, {}, "cannot read .*No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(tmp_path, content, settings, message):
    with pytest.raises(JobError, match=message):
        read_file(tmp_path / "events.csv", content, **settings)


def test_what_is_ambiguous_can_be_said(path):
    assert read_file(path, "y;a\n1,234;2\n", decimal=",").events == [{"y": 1.234, "a": 2}]
    assert read_file(path, "y;a\n1,234;2\n", decimal=".").events == [{"y": 1234, "a": 2}]
    assert read_file(path, CLEAN.encode("utf-16"), encoding="utf-16").events == EVENTS


@pytest.mark.parametrize("rows", [2_000, 30_000])
def test_times_with_fractions_do_not_hide_a_decimal_comma(tmp_path, rows):
    content = "time;y;a\n" + "2024-01-01 00:00:00.5;1,5;2,5\n" * rows
    events = read_file(tmp_path / "events.csv", content).events
    assert events == [{"time": 1704067200.5, "y": 1.5, "a": 2.5}] * rows


def test_a_list_in_a_text_column_does_not_change_the_decimal_mark(path):
    (event,) = read_file(path, 'y,a,tags\n43.843,44.104,"1,2"\n').events
    assert event == {"y": 43.843, "a": 44.104}
    (event,) = read_file(path, 'y,a,tags\n43,44.104,"1,2"\n').events
    assert event == {"y": 43, "a": 44.104}


def test_a_line_with_no_end_is_never_held_in_memory(tmp_path):
    with gzip.open(path := tmp_path / "bomb.gz", "wb", compresslevel=1) as bomb:
        bomb.writelines([b'{"y": 1, "a": 2}\n', *[b"x" * (1 << 20)] * 100, b'\n{"y": 1, "a": 2}'])
    tracemalloc.start()
    reading = read_file(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reading.offsets, reading.reasons) == ([1, 3], [(2, "too_large")])
    assert peak < 30 << 20


def test_a_pipe_gives_each_line_as_it_comes(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    pipe = open_source(str(path), Job(source=str(path)))
    with path.open("w", buffering=1) as writer:
        writer.write("y,a\n")
        for line in (2, 3):
            writer.write("1,2\n")
            assert wait_for(pipe.poll)[0].offsets.tolist() == [line]
        assert not pipe.finished
    assert list(batches_of(pipe)) == []


CELLS = st.one_of(
    st.floats().map(repr),
    st.integers().map(str),
    st.sampled_from(["", "NA", " 1 ", "+1", "1.", ".5", "true", "2024-01-01", "0x1", "1_0"]),
    st.text('ab ,;"\né', max_size=4),
)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=12), st.integers(8, 200))
def test_csv_gives_what_json_of_the_same_cells_gives(tmp_path_factory, rows, chunk):
    rows = [("1.5", *row) for row in rows]
    path, names, text = (
        tmp_path_factory.mktemp("csv") / "events",
        ("y", "a", "b", "c"),
        io.StringIO(),
    )
    csv.writer(text).writerows([names, *rows])
    lines = "\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in rows)
    expected = read_file(path, lines).events
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file, "_CHUNK", chunk)
        assert read_file(path, text.getvalue()).events == expected


@given(st.lists(st.text('a", \ufeff', max_size=9), max_size=8))
def test_a_line_is_regular_only_if_arrow_splits_it_as_csv_does(lines):
    for line, shape in zip(lines, shapes("\n".join(lines).encode(), b","), strict=False):
        if shape == b",":
            columns = read_csv([line.encode()] * 2, ["p", "q"], ",", ".", {"p", "q"})
            expected = next(csv.reader([line], skipinitialspace=True))
            assert [cells[1].strip() for cells in columns.values()] == [*map(str.strip, expected)]


@given(st.lists(st.binary(max_size=12).map(lambda junk: junk.replace(b'"', b"")), max_size=12))
def test_junk_in_csv_loses_no_good_row(tmp_path_factory, junk):
    content = b"y,a\n" + b"".join(b"7.5,8.5\n%s\n" % line for line in junk)
    reading = read_file(tmp_path_factory.mktemp("csv") / "events.csv", content)
    assert reading.events.count({"y": 7.5, "a": 8.5}) == len(junk)


def test_long_text_that_parquet_stores_once_is_not_copied_for_each_row(tmp_path):
    note = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 500_000])
    table = pa.table({"y": [1] * 2000, "a": [2] * 2000, "note": note})
    pa.parquet.write_table(table, path := tmp_path / "e.parquet", store_schema=False)
    tracemalloc.start()
    reading = read_file(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(reading.events) == 2000
    assert peak < 50 << 20


@pytest.mark.parametrize(
    ("header", "settings"), [("ds", {}), ("at", {"time": "at"}), ("shop", {"key": "shop"})]
)
def test_predictions_need_no_target_if_the_labels_are_elsewhere(path, header, settings):
    reading = read_file(path, f"Title\n{header},a\n5,2\n", join={"labels": "x"}, **settings)
    assert reading.offsets == [3]


def test_a_dated_title_is_not_the_header_of_labels(path):
    reading = read_file(path, "Date,today\nid,y\n7,2\n", join={"labels": "x"}, id="id")
    assert (reading.events, reading.rejects) == ([{"id": "7", "y": 2}], [])


def test_names_with_bars_and_brackets(path):
    content = '"Time (CET)","Forecast [MW] - A|B","Load [MW] - A|B"\n"x - y","20","21"\n'
    assert read_file(path, content, target="Load [MW] - A|B").events == [
        {"y": 21, "Forecast [MW] - A|B": 20}
    ]
