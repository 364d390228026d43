import csv
import gzip
import json
import os

import numpy as np
import pyarrow.parquet
import pytest

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import open_sink
from tests.connectors.files.samples import put
from tests.runtime.feeds import run

ROWS = {
    "id": [None, "=1+1", 'a,"b"\rc', "-7"],
    "prediction": np.array([np.nan, -1.5, 1e-9, 2.0]),
    "weights": [None, None, {"a": 0.5}, {"a": 1.0}],
}


def write(path, *cuts, position=None, **settings):
    sink = open_sink(str(path), Job(source="-", **settings))
    sink.start(position)
    for cut in cuts:
        sink.write({name: column[cut] for name, column in ROWS.items()})
    position = sink.flush()
    sink.publish()
    sink.close()
    return position


def test_csv_keeps_text_as_text(tmp_path):
    write(path := tmp_path / "out.csv", slice(4))
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "prediction", "weights"],
            ["", "", ""],
            ["'=1+1", "-1.5", ""],
            ['a,"b"\rc', "1e-9", '{"a":0.5}'],
            ["-7", "2.0", '{"a":1.0}'],
        ]


def test_json_lines_and_parquet_hold_the_same(tmp_path):
    for name in ("out.jsonl.gz", "out.parquet"):
        write(tmp_path / name, slice(1), slice(1, 4))
    with gzip.open(tmp_path / "out.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    assert rows[:2] == [dict.fromkeys(ROWS), {"id": "=1+1", "prediction": -1.5, "weights": None}]
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == rows


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_a_resumed_file_is_the_same_file(tmp_path, suffix):
    whole, resumed = tmp_path / f"whole{suffix}", tmp_path / f"resumed{suffix}"
    write(whole, slice(4))
    position = write(resumed, slice(1), slice(1, 2))
    with resumed.open("a") as file:
        file.write("half a ro")
    write(resumed, slice(2, 4), position=position)
    assert resumed.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("out.xlsx", {}, "cannot tell what to write"),
        ("out.csv.gz", {"checkpoint": "state"}, "could not be resumed"),
        ("out.parquet", {"checkpoint": "state"}, "could not be resumed"),
        ("out.csv", {"position": 9}, "has lost output"),
    ],
)
def test_refusals(tmp_path, name, settings, message):
    with pytest.raises(JobError, match=message):
        write(tmp_path / name, **settings)


def test_the_input_is_not_overwritten_under_another_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("y,a\n")
    (link := tmp_path / "out.csv").symlink_to(source)
    with pytest.raises(JobError, match="is the input"):
        open_sink(str(link), Job(source=str(source)))


OUTPUTS = ["out.csv", "out.jsonl.gz", "out.csv.bz2", "out.tsv.xz", "out.parquet"]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("before", [{}, {"earlier": b"precious"}])
def test_a_run_that_fails_leaves_the_folder_as_it_was(tmp_path, name, before):
    source = put(tmp_path / "in" / "1.csv", "y,a\n" + "1,2\n" * 300)
    stray = put(tmp_path / "in" / "2.txt", "Dear reader\n")
    (folder := tmp_path / "out").mkdir()
    for content in before.values():
        put(folder / name, content)
    for settings in {"source": source, "target": "typo"}, {"source": (source, stray)}:
        with pytest.raises(JobError):
            run(**settings, output=str(folder / name))
        assert [path.read_bytes() for path in folder.iterdir()] == [*before.values()]


@pytest.mark.parametrize("name", OUTPUTS)
def test_publishing_follows_links_keeps_the_mode_and_clears_an_old_draft(tmp_path, name):
    write(fresh := tmp_path / name, slice(4))
    put(real := tmp_path / "real" / "file", "earlier")
    put(tmp_path / "real" / ".file.draft", "left by a kill")
    real.chmod(0o640)
    (link := tmp_path / f"link-{name}").symlink_to(real)
    write(link, slice(4))
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert os.listdir(real.parent) == ["file"]
    assert real.stat().st_size == fresh.stat().st_size


def test_writing_goes_on_after_publishing(tmp_path):
    sink = open_sink(put(path := tmp_path / "out.jsonl", "earlier\n"), Job(source="-"))
    sink.start(None)
    sink.write({"n": [1]})
    assert sink.revocable and sink.flush() == 8 and path.read_text() == "earlier\n"
    sink.publish()
    sink.write({"n": [2]})
    sink.publish()
    assert path.read_text() == '{"n":1}\n{"n":2}\n'
    sink.close()


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(path := tmp_path / "out.csv")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(path, slice(1))
        assert reader.read() == b"id,prediction,weights\r\n,,\r\n"
    assert path.is_fifo()


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([["2024-01-31", 5, 1.5, None]], ["2024-01-31", "5", "1.5", None]),
        ([[None], [5], [1072915200.5], ["May"]], [None, "5", "1072915200.5", "May"]),
        ([[1], [1.5], [2**60 + 1]], [1, 1.5, 2**60]),
        ([[2**70, 1]], [str(2**70), "1"]),
    ],
)
def test_parquet_takes_times_of_mixed_types(tmp_path, writes, expected):
    sink = open_sink(str(path := tmp_path / "out.parquet"), Job(source="-"))
    sink.start(None)
    for times in writes:
        sink.write({"time": times})
    sink.publish()
    sink.close()
    assert pyarrow.parquet.read_table(path)["time"].to_pylist() == expected
