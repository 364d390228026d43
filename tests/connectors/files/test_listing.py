import gzip
import os

import pytest

from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_source
from tests.connectors.files.samples import FORMATS, as_csv, as_json_lines, put
from tests.reading import batches_of
from tests.runtime.feeds import job, rounds, run

EVENTS = list(rounds(120))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def order(source, **settings):
    opened = open_source(source, job(source=source, **settings))
    batches = list(batches_of(opened))
    return [opened.describe(b.partition, at) for b in batches for at in b.offsets.tolist()]


def files(folder, *names):
    for name in names:
        put(folder / name, "y,a\n1,2\n")


@pytest.mark.parametrize("source", ["days", "days/day*", "**/day[0-9]*"])
def test_files_of_any_format_give_the_report_of_one(tmp_path, source):
    for day, encode in enumerate([*FORMATS, lambda events: gzip.compress(as_csv(events, ";"))]):
        events = EVENTS[20 * day : 20 * day + 20]
        events = [dict(reversed(event.items())) for event in events] if day % 2 else events
        put(tmp_path / f"days/day{day + 7}", encode(events))
    put(tmp_path / "days/day8b", "")
    whole = put(tmp_path / "whole", as_json_lines(EVENTS))
    assert run(source).to_dict() == run(whole).to_dict()


def test_a_folder_is_in_natural_order_without_what_is_no_data(tmp_path):
    files(tmp_path / "d", "10/a.csv", "9/b.csv", "9/_a.csv", ".git/x", "_temporary/x", "labels.csv")
    files(tmp_path / "d", ".x.csv", "_SUCCESS", "~$book.xlsx", "state/0.lock")
    (tmp_path / "d/9/loop").symlink_to(tmp_path / "d")
    found = order("d", checkpoint="d/state", join={"labels": "d/labels.csv"})
    assert found == ["d/9/_a.csv, line 2", "d/9/b.csv, line 2", "d/10/a.csv, line 2"]


def test_named_files_keep_their_order_and_are_read_once(tmp_path):
    files(tmp_path, "a.csv", "b.csv", "c[1].csv", "c1.csv")
    os.link("b.csv", "b2.csv")
    found = order(("c[1].csv", "b.csv", "[ab]*.csv", "./a.csv"))
    assert found == ["c[1].csv, line 2", "b.csv, line 2", "a.csv, line 2"]


def test_a_bad_row_is_named_by_its_own_file_and_line(tmp_path):
    put(tmp_path / "1.csv", "y,a\n1,2\n1,2")
    put(tmp_path / "2.csv", "Title\ny,a\n1\n1,2\nsoon,2\n")
    status = run(("1.csv", "2.csv"))
    assert [reject.where for reject in status.first_rejects] == ["2.csv, line 3", "2.csv, line 5"]


def test_offsets_and_progress_rise_and_only_the_last_line_is_unfinished(tmp_path):
    for name in "123":
        put(tmp_path / name, "y,a\n1,2\n1,2")
    source = open_source(".", job())
    seen = [(*b.offsets, b.unfinished, source.progress()) for b in batches_of(source)]
    offsets, unfinished, progress = zip(*seen, strict=True)
    assert offsets == (2, 3, 5, 6, 8, 9) and unfinished == (False,) * 5 + (True,)
    assert progress[0] < 0.4 and progress[-1] == 1 and sorted(progress) == list(progress)


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl.gz", "out.parquet"])
@pytest.mark.parametrize("source", [".", "*"])
def test_a_second_run_does_not_read_the_output_of_the_first(tmp_path, source, output):
    put(tmp_path / "in.csv", as_csv(EVENTS) + b"bad\n")
    for _ in range(2):
        assert run(source, output=output, weights="w.csv", dead_letter="bad.csv").read == 121


@pytest.mark.parametrize("source", [".", "*.csv", ("a.csv", "./b.csv")])
def test_no_input_is_overwritten(tmp_path, source):
    files(tmp_path, "a.csv", "b.csv")
    with pytest.raises(JobError, match="is the input"):
        run(source, output="b.csv")
    assert (tmp_path / "b.csv").read_text() == "y,a\n1,2\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (".", r"cannot read README\.md: .* neither JSON Lines nor a table"),
        ("*.tsv", r"cannot read \*\.tsv: .*matches none"),
        (("a.csv", "typo.csv"), r"cannot read typo\.csv: No such file"),
    ],
)
def test_refusals(tmp_path, source, message):
    files(tmp_path, "a.csv")
    put(tmp_path / "README.md", "# Data\nA file a day.\n")
    with pytest.raises(JobError, match=message):
        run(source)
