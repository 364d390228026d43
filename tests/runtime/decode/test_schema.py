"""What each column is taken as, and what happens when that is in doubt."""

import base64
import csv
import json
import random

import pytest

from streamregret.export.metrics import RegretCollector
from streamregret.export.page import saved
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import load_job
from streamregret.runtime.runner import Runner
from tests.runtime.feeds import Logs, Paced, job, lines, rounds, run, write_lines, write_table


def lifetime(status, stream="default"):
    return status.streams[stream].report().windows["all"]


def pairs(count):
    predictions = [{"id": n, "a": 5.1 + n % 3, "b": 6.1} for n in range(count)]
    return predictions, [{"id": n, "y": 5, "latency": 12.5, "tries": n % 2} for n in range(count)]


@pytest.mark.parametrize("settings", [{}, {"id": "id"}, {"id": "id", "served": "a"}])
@pytest.mark.parametrize("source", [Logs, Paced])
@pytest.mark.parametrize("early", [0, 100])
def test_the_other_fields_of_labels_are_no_forecasts(settings, source, early, tmp_path):
    predictions, labels = pairs(500)
    later = [
        event for pair in zip(predictions[early:], labels[early:], strict=True) for event in pair
    ]
    events, output = [*labels[:early], *predictions[:early], *later], tmp_path / "out.jsonl"
    status = run(source(events, largest=30), output=str(output), **settings)
    assert status.outcomes == {"joined": 500} and {*lifetime(status).candidates, "a"} == {"a", "b"}
    assert status.schema.taken["left out, only beside labels"] == ("latency", "tries")
    assert [row["id"] for row in lines(output) if row["label"] is None] == [*map(str, range(500))]


def test_so_are_those_that_labels_gain_later():
    events = [event for pair in zip(*pairs(800), strict=True) for event in pair]
    events[1400:] = [e | {"retries": 2.5} if "y" in e else e for e in events[1400:][::-1]]
    status = run(Logs(events))
    assert status.outcomes == {"joined": 800} and [*lifetime(status).candidates] == ["a", "b"]


def test_a_model_may_be_named_like_a_time():
    def renamed(event):
        times = {"created_at": 1.7e9 + event["time"], "response_time": 250 + event["c"]}
        return {"y": event["y"], "arima_ts": event["a"], "lstm_time": event["b"]} | times

    status = run(Logs(map(renamed, rounds(50))))
    assert status.schema.taken["candidates"] == ("arima_ts", "lstm_time")
    assert status.schema.taken["left out, a time or counter"] == ("created_at", "response_time")


def test_a_whole_id_is_one_id_however_a_table_writes_it(tmp_path):
    predictions = write_table(tmp_path / "p.csv", [{"id": n, "a": 1.5} for n in range(300)])
    labels = write_table(tmp_path / "l.csv", [{"id": float(n), "y": 1} for n in range(300)])
    assert run(predictions, id="id", join={"labels": labels}).outcomes == {"joined": 300}


@pytest.mark.parametrize("ranking", [json.dumps, lambda items: str([*map(float, items)]), repr])
def test_items_and_rankings_in_a_table_are_as_in_json(ranking, tmp_path):
    rng = random.Random(0)
    log = [
        {"item": rng.randrange(4), "position": 1 + t % 2, "propensity": 0.25, "y": t % 3 // 2}
        | {"choice.top": rng.sample(range(4), 3), "choice.one": [1, 2]}
        for t in range(200)
    ]
    rows = [e | {"item": float(e["item"]), "choice.top": ranking(e["choice.top"])} for e in log]
    expected = run(Logs(log), learner="logs")
    assert (
        run(write_table(tmp_path / "l.csv", rows), learner="logs").to_dict() == expected.to_dict()
    )
    assert lifetime(expected).estimates["top"].ips > 0


@pytest.mark.parametrize(
    "dress",
    [
        lambda x: f"({-x})" if x < 0 else f"{x}",
        lambda x: f"-${-x}" if x < 0 else f"${x}",
        lambda x: f"{x} €",
        lambda x: f"{100 * x:.1f}%",
    ],
)
def test_money_debits_and_percentages_give_the_clean_result(dress, tmp_path):
    clean = [{name: round(event[name] - 10, 3) for name in "yab"} for event in rounds(80)]
    rows = [row | {"y": dress(row["y"]), "b": dress(row["b"])} for row in clean]
    assert run(write_table(tmp_path / "e.csv", rows)).to_dict() == run(Logs(clean)).to_dict()


def decimal(value):
    return base64.b64encode(round(100 * value).to_bytes(2, signed=True)).decode()


def long(events, by_model=False):
    rows = [
        {"date": 1.7e9 + 86_400 * event["time"], "model": name, "forecast": event[name]}
        | {"y": event["y"]}
        for event in events
        for name in "ab"
    ]
    return sorted(rows, key=lambda row: row["model"]) if by_model else rows


def spoilt(name, spoil, every=1):
    return [e | {name: spoil(e[name])} if t % every == 0 else e for t, e in enumerate(rounds(90))]


DOUBTS = {
    "labels with units": (spoilt("y", "{} MW".format, 3), "30 cells of 'y' cannot be read"),
    "forecasts with units": (spoilt("b", "{} MW".format), "'b' seems to hold numbers.*--ignore"),
    "errors": (spoilt("b", lambda _: "#DIV/0!", 2), "45 cells of 'b'.*--ignore.*--use 'b'"),
    "a lone % sign": (spoilt("b", "{}%".format), "'b' has % signs"),
    "base64 forecasts": (spoilt("b", decimal), "decimal.handling.mode"),
    "base64 labels": (spoilt("y", decimal, 2), "decimal.handling.mode"),
    "a long table": (long(rounds(40)), "--pivot 'model=forecast'"),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_stops_a_file_and_is_carried_by_a_stream(name, tmp_path):
    events, message = DOUBTS[name]
    for source in write_table(tmp_path / "e.csv", events), write_lines(tmp_path / "e.json", events):
        with pytest.raises(JobError, match=message):
            run(source)
    runner = Runner(job(), Logs(events))
    (problem,) = (status := runner.run()).to_dict()["problems"]
    assert "The input may be misread" in saved(status)
    metrics = {family.name: family.samples for family in RegretCollector(runner.status).collect()}
    (sample,) = metrics["streamregret_input_problems"]
    assert (sample.labels, sample.value) == ({"kind": problem["kind"]}, 1)


def test_the_flag_that_is_named_settles_it(tmp_path):
    source = write_table(tmp_path / "e.csv", DOUBTS["errors"][0])
    assert lifetime(run(source, use=["b"])).candidates["b"].rounds == 45
    assert "b" not in lifetime(run(source, ignore=["b"])).candidates


def test_a_stream_that_breaks_late_has_a_problem_soon():
    events = [{"y": 1.5, "a": 2.5 if t < 20_000 else "2.5 MW"} for t in range(20_300)]
    assert [p.kind for p in run(Logs(events, largest=5000)).input_problems] == ["unreadable_cells"]


def test_a_long_table_of_one_model_after_another_is_noticed(tmp_path):
    with pytest.raises(JobError, match="--pivot 'model=forecast'"):
        run(write_table(tmp_path / "e.csv", long(rounds(1200), by_model=True)))


def test_a_key_that_is_not_utf_8_names_the_encoding(tmp_path):
    (tmp_path / "e.csv").write_text("k,y,a\n" + "Oslo,1,2.5\n" * 99 + "Tromsø,1,2.5\n", "cp1252")
    with pytest.raises(JobError, match=r"line 101.*--encoding"):
        run(str(tmp_path / "e.csv"), key="k")
    assert [*run(str(tmp_path / "e.csv"), key="k", encoding="cp1252").streams] == ["Oslo", "Tromsø"]


@pytest.mark.parametrize("source", [Logs, Paced])
@pytest.mark.parametrize("loss", ["brier", "log"])
def test_what_is_no_probability_is_left_out_and_said_to_be(loss, source):
    clean = [{"y": t % 2, "model": 0.3 + t % 5 / 10} for t in range(60)]
    events = [e | {"points": 7 * (t % 4), "odds": 1.5 + t % 3} for t, e in enumerate(clean)]
    status = run(source(events, largest=2), loss=loss)
    assert status.to_dict() == run(Logs(clean), loss=loss).to_dict()
    assert status.schema.taken["left out, not probabilities from 0 to 1"] == ("points", "odds")
    with pytest.raises(JobError, match=r"'odds' \(--served\) holds no probabilities"):
        run(source(events), loss=loss, served="odds")
    with pytest.raises(JobError, match="'points', 'odds' are not probabilities"):
        run(source(events), loss=loss, ignore=["model"])


@pytest.mark.parametrize("wrap", [lambda change: change, lambda change: {"payload": change}])
def test_only_the_row_as_it_now_is_counts_in_a_change_event(wrap):
    rows = [{name: event[name] for name in "yab"} for event in rounds(50)]
    source = {"lsn": 24_023_128, "txId": 555}
    changes = [{"before": row, "after": row, "source": source, "ts_ms": 1.7e12} for row in rows]
    prefix = "payload.after." if "payload" in wrap({}) else "after."
    status = run(Logs(map(wrap, changes)), target=f"{prefix}y")
    assert [*lifetime(status).candidates] == [f"{prefix}a", f"{prefix}b"]
    assert lifetime(status).loss == lifetime(run(Logs(rows))).loss


@pytest.mark.parametrize("flag", ["id", "served", "key", "time", "issued"])
def test_a_column_that_is_not_there_is_an_error_even_if_the_stream_never_ends(flag):
    class Endless(Paced):
        finished = property(lambda self: False, lambda self, value: None)

    events = [{name: event[name] for name in "yab"} for event in rounds(30)]
    for source in Endless(events), Logs(events[:2]):
        with pytest.raises(JobError, match=rf"no column is called 'typo' \(--{flag}\); there are"):
            run(source, **{flag: "typo"})


def test_a_schema_can_be_pinned_in_the_words_it_is_printed_in(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text(
        '[columns]\nlabel = "c"\nkey = "shop"\ncandidates = ["nr"]\nignored = ["y"]\n'
    )
    events = [event | {"nr": t} for t, event in enumerate(rounds(40))]
    taken = Runner(load_job(config, {"source": "log"}), Logs(events)).run().schema.taken
    assert (taken["label"], taken["key"], taken["ignored"]) == (("c",), ("shop",), ("y",))
    assert taken["candidates"] == ("a", "b", "nr")
    assert load_job(config, {"source": "log", "target": "a"}).target == "a"
    config.write_text('target = "y"\n[columns]\nlabel = "c"\n')
    with pytest.raises(JobError, match="`target` is given twice"):
        load_job(config, {"source": "log"})


def test_a_grid_operators_export_gives_what_pandas_does(data):
    pandas, path = pytest.importorskip("pandas"), data / "files" / "entsoe_load.csv"
    time, forecast, actual = next(csv.reader(path.read_text().splitlines()))
    table = pandas.read_csv(path)
    starts = pandas.to_datetime(table[time].str[:16], format="%d.%m.%Y %H:%M")
    errors = (table[forecast] - table[actual]) ** 2
    result = run(str(path), target=actual, served=forecast, windows=["1d"])
    report = result.streams["default"].report()
    assert (report.rounds, report.time) == (
        len(table),
        starts.iloc[-1].tz_localize("CET").timestamp(),
    )
    for window in report.windows.values():
        assert window.loss == pytest.approx(errors.tail(window.rounds).sum())
    assert report.windows["1d"].rounds == 96
