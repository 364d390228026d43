import json
import math
import os
import pty
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import streamregret as sr
from streamregret.cli.arguments import parser
from streamregret.runtime.job import Job, Limits, Serving


def test_the_report_is_the_librarys_and_the_output_is_what_was_served(command, events):
    model = sr.BlendRegressor(windows=(100, "2h"), switches=2)
    served = []
    for x in events.drop("shop").iter_rows(named=True):
        y, time = x.pop("y"), x.pop("time")
        served.append(model.learn_predict_one(x, y, time=time))
    line = "run events.csv --window 100 --window 2h --switches 2 --output out.csv --json"
    result = command(line).json
    assert result["events"] == {"read": 1500, "rejected": 0}
    regrets = [
        [
            [window[kind]["regret"] for kind in ("static", "interval", "switching", "dynamic")]
            for window in report["windows"].values()
        ]
        for report in (result["streams"]["default"], model.report().to_dict())
    ]
    assert regrets[0] == [pytest.approx(window) for window in regrets[1]]
    assert pl.read_csv("out.csv")["prediction"].to_list() == pytest.approx(served)


def test_every_format_gives_the_same_report(command, start, events, broker):
    events.write_ndjson("events.jsonl")
    events.write_parquet("events.parquet")
    topic = broker.url(broker.topic())
    assert command(f"produce events.csv {topic}").err == f"Sent 1,500 records to {topic}.\n"
    expected = command("run events.csv --key shop --json").json
    assert list(expected["streams"]) == ["north", "south"]
    assert json.loads(start("run events.parquet --key shop --json").communicate()[0]) == expected
    for source in ("events.jsonl", f"{topic} --until-end"):
        assert command(f"run {source} --key shop --json").json == expected
    out, _ = start("run - --key shop --json").communicate(Path("events.csv").read_text())
    assert json.loads(out) == expected


def test_the_report_says_what_was_read_and_who_won(command, events):
    with open("events.csv", "a") as file:
        file.write("cut short\n" * 7 + "2024-02-01,north,soon,1,2,3\n")
    status, out, _ = command("run events.csv --served old")
    assert status == 0
    assert out.startswith(
        "Read 1,508 records and rejected 8 (7 malformed, 1 bad label).\n"
        "  events.csv, line 1502: the header has 6 cells and this has 1\n"
    )
    assert "line 1507" not in out
    assert "served: 'old'\n  candidates: 'new', 'newest'\n  left out, not numbers: 'shop'" in out
    assert re.search(r"\n  new +1,500 +[\d.]+ +\+", out)


def test_many_streams_are_listed_worst_first(command):
    rows = [f"k{n},0,{n + 1},1\n" for n in range(14)]
    Path("keys.csv").write_text("k,y,prod,other\n" + "".join(rows))
    out = command("run keys.csv --key k --served prod").out
    assert re.findall(r"^  (k\d+) ", out, re.MULTILINE) == [f"k{n}" for n in range(13, 1, -1)]
    assert "and 2 more" in out
    assert re.findall("^Stream (.*)", out, re.MULTILINE) == ["k13"]


def test_names_from_events_cannot_drive_the_terminal(command):
    name = "\x1b]0;owned\x07[red]"
    Path("e.jsonl").write_text(json.dumps({"y": 1, name: 2, "k": name}))
    out = command("run e.jsonl --key k").out
    assert "\x1b" not in out
    assert r"Stream \x1b]0;owned\x07[red]" in out


@pytest.mark.parametrize(("name", "classes"), [("football_odds", ""), ("football_odds_3way", "H")])
def test_probabilities_under_log_loss(command, data, name, classes):
    result = command(f"run {data}/experts/{name}.csv.gz --loss log --json")
    lifetime = result.json["streams"]["default"]["windows"]["all"]
    assert lifetime["rounds"] == 10_097
    assert len(lifetime["candidates"]) == 8
    assert abs(lifetime["static"]["regret"]) < 0.005 * lifetime["loss"]
    assert ("classes: 'H', 'D', 'A'" in result.err) == bool(classes)


@pytest.mark.parametrize("flags", ["", "--classes spam,ham"])
def test_two_classes_with_a_column_each(command, flags):
    Path("e.csv").write_text("y,prod_ham,prod_spam,new_ham,new_spam\nspam,0.5,0.5,0.25,0.75\n")
    result = command(f"run e.csv --served prod --json {flags}").json
    static = result["streams"]["default"]["windows"]["all"]["static"]
    assert (static["candidate"], static["regret"]) == ("new", pytest.approx(math.log(1.5)))


@pytest.mark.parametrize("classes", [("ham", "spam"), ("cat", "dog", "eel"), (0, 1, 2)])
@pytest.mark.parametrize("served", [None, "old"])
def test_votes_are_scored_as_the_library_scores_them(command, classes, served):
    rng = random.Random(0)
    rows = [{name: rng.choice(classes) for name in ("y", "new", "old")} for _ in range(60)]
    pl.DataFrame(rows).write_csv("votes.csv")
    settings = {"classes": classes, "loss": "brier"}
    model = sr.MonitorClassifier(served, **settings) if served else sr.BlendClassifier(**settings)
    for x in rows:
        model.learn_predict_one(x, x.pop("y"))
    flags = f"--classes {','.join(map(str, classes))}" + " --served old" * bool(served)
    lifetime = command(f"run votes.csv --loss brier {flags} --json").json["streams"]["default"]
    expected = model.report().to_dict()["windows"]["all"]
    assert lifetime["windows"]["all"]["candidates"] == expected["candidates"]
    assert expected["candidates"]["new"]["rounds"] == 60


def test_true_and_false_are_votes_on_a_label_that_is_true_or_false(command):
    Path("e.csv").write_text("y,p,rule\ntrue,0.5,true\nfalse,0.5,no\n")
    result = command("run e.csv --served p --loss brier --json").json["streams"]["default"]
    assert result["windows"]["all"]["static"]["candidate"] == "rule"


def test_a_field_called_id_joins_labels_but_drops_nothing(command):
    Path("apart.csv").write_text("id,y,a\n1,,5\n2,,5\n2,6,\n1,7,\n")
    assert command("run apart.csv --json").json["events"]["outcomes"] == {"joined": 2}
    Path("shops.csv").write_text("id,y,a\n1,,1\n1,,2\n1,9,3\n1,9,4\n")
    report = command("run shops.csv --json --output out.csv").json["streams"]["default"]
    assert report["windows"]["all"]["loss"] == 6**2 + 5**2
    assert pl.read_csv("out.csv")["prediction"].to_list() == [1, 2, 3, 4]


def test_the_page_is_saved_from_a_run_and_from_its_checkpoint(command, events):
    assert command("run events.csv --checkpoint state --html run.html").status == 0
    assert command("report state --html later.html").err == "Saved later.html\n"
    for name in ("run.html", "later.html"):
        assert "Leaderboard" in Path(name).read_text()


def test_labels_in_a_second_file(command):
    Path("p.csv").write_text("n,time,a,b\n1,10,1,3\n2,11,1,3\n3,12,1,3\n")
    Path("l.csv").write_text("n,time,y\n2,13,true\n1,14,true\n")
    result = command("run p.csv --labels l.csv --id n --wait 1m --default-label 0 --json").json
    assert result["events"]["outcomes"] == {"defaulted": 1, "joined": 2}


def test_flags_override_the_job_file_and_report_reads_the_checkpoint(command, events):
    Path("job.toml").write_text('source = "events.csv"\nwindows = [7]\ncheckpoint = "state"\n')
    result = command("run --config job.toml --window 9 --set limits.keys=1 --key shop --json").json
    (stream,) = result["streams"].values()
    assert list(stream["windows"]) == ["all", "9"]
    assert command("report state --json").json == result


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "name a source"),
        ("run absent.csv", "cannot read absent.csv: No such file"),
        ("run ftp://host/file", "no source is installed for 'ftp'"),
        ("run events.csv --target price", "no column is called 'price' (--target); there are: 'ti"),
        ("run events.jsonl --target price", "no column is called 'price' (--target)"),
        ("run events.jsonl --key town", "no column is called 'town' (--key)"),
        ("run events.jsonl --served prod", "no column is called 'prod' (--served)"),
        ("run events.csv --ignore olde", "no column is called 'olde' (--ignore)"),
        ("run events.csv --target shop", "line 2: the label 'south' is not a number"),
        ("run events.csv --served shop", "'shop' (--served) holds no numbers"),
        ("run empty.csv", "it is empty"),
        ("run events.csv --loss cubic", "cubic"),
        ("run events.csv --learner oracle", "no learner is called 'oracle'"),
        ("run events.csv --window soon", "'soon' is not a span of time"),
        ("run events.csv --window 0", "windows"),
        ("run events.csv --set colour=red", "unknown field `colour`"),
        ("run events.csv --set colour", "'colour' is not NAME=VALUE"),
        ("run events.csv --output nowhere/out.csv", "nowhere/out.csv: there is no such folder"),
        ("run events.csv --html .", "cannot write to .: it is a folder"),
        ("run events.csv --html events.csv", "is the input"),
        ("run events.csv --output ./events.csv", "is the input"),
        ("run events.csv --colour", "unrecognized arguments: --colour"),
        ("report nowhere", "no checkpoint in nowhere"),
        ("demo weather", "no demo is called 'weather'"),
    ],
)
def test_a_mistake_gets_one_line(command, events, line, message):
    events.write_ndjson("events.jsonl")
    Path("empty.csv").touch()
    status, out, err = command(line)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_page_that_could_not_be_saved_is_refused_before_the_run(command, events, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # The tests may be run as root.
    refusal = "streamregret: cannot write to r.html: permission denied\n"
    assert command("run events.csv --html r.html") == (1, "", refusal)


def test_standard_input_is_live_and_an_interrupt_prints_the_report(start):
    process = start("run - --output -")
    for y in (1, 2):
        print(json.dumps({"y": y, "a": 5}), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["label"] == y
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "Over 2 rounds" in process.stderr.read()


def test_an_endless_stream_says_early_how_it_is_read(start):
    process = start("run -")
    print('{"y": 1, "a": 2}\nnot json', file=process.stdin, flush=True)
    assert any("standard input, line 2: not a JSON object" in line for line in process.stderr)
    assert process.poll() is None


def test_a_closed_pipe_ends_the_run_quietly(start, events):
    process = start("run events.csv --output -")
    process.stdout.close()
    assert process.wait(120) == 141
    assert re.fullmatch("(Compiling.*\n)?", process.stderr.read())


def test_a_terminal_shows_progress_and_the_regrets(start, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    process = start("demo polls --seconds 600 --listen 127.0.0.1:0", stderr=theirs)
    os.close(theirs)
    shown = b""
    while not re.search(rb"\d+%, \d+ records.*switching.*last 100", shown, re.DOTALL):
        shown += os.read(ours, 1 << 16)
    process.send_signal(signal.SIGINT)
    assert "static regret" in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    os.close(ours)


@pytest.mark.parametrize(("count", "end"), [(2, "day1.csv"), (7, "day4.csv and 2 more")])
def test_a_saved_report_names_its_files(command, tmp_path, count, end):
    for day in range(count):
        (tmp_path / f"day{day}.csv").write_text(f"a,b,y\n1.5,2.5,{day}\n")
    names = " ".join(f"day{day}.csv" for day in range(count))
    for line in f"run {names} --checkpoint state", "report state":
        assert command(f"{line} --html page.html").status == 0
        assert re.search(f">day0.csv, [^<]*{end}<", (tmp_path / "page.html").read_text())


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "streamregret", "run", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--served" in result.stdout
    assert not re.search(r"\| +(numpy|numba|river|rich|msgspec|pyarrow)\b", result.stderr)


def test_the_manual_has_every_flag_and_setting(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "command.md").read_text()
    for name in ("demo", "run", "serve", "produce", "report"):
        with pytest.raises(SystemExit):
            parser().parse_args([name, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    settings = {
        name for name in Job.__struct_fields__ if f"--{name.replace('_', '-')}" not in flags
    }
    for table, kind in ("limits", Limits), ("serving", Serving):
        settings |= {f"{table}.{name}" for name in kind.__struct_fields__}
    assert {name for name in flags | settings if f"`{name}" not in manual} == set()
