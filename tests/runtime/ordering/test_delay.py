import random
from datetime import date, timedelta

import pytest
from river import stream

import streamregret as sr
from streamregret.runtime.errors import JobError
from tests.runtime.feeds import Logs, Paced, lines, rounds, run, write_lines, write_table


def replayed(events, delay, moment=None):
    """The predictions and the model, with labels revealed by river's own simulation."""
    model, predictions = sr.BlendRegressor(), []
    rows = ((event, event["y"]) for event in events)
    for i, event, y in stream.simulate_qa(rows, moment, delay):
        x = {name: event[name] for name in "abc"}
        if y is None:
            predictions.append(model.predict_one(x, id=i))
        else:
            model.learn_one(x, y, id=i, time=event["time"])
    return predictions, model


@pytest.mark.parametrize("settings", [{}, {"id": "id"}])
@pytest.mark.parametrize(
    ("given", "delay", "moment"), [(1, 1, None), (24, 24, None), ("1m", 60, "time")]
)
def test_each_key_hears_its_labels_as_late_as_river_reveals_them(
    given, delay, moment, settings, tmp_path
):
    events, output = list(rounds(400, keys=2)), tmp_path / "out.jsonl"
    status = run(Logs(events), key="shop", delay=given, output=str(output), **settings)
    for shop, found in status.streams.items():
        predictions, model = replayed([e for e in events if e["shop"] == shop], delay, moment)
        assert [row["prediction"] for row in lines(output) if row["stream"] == shop] == predictions
        assert found.report().windows == model.report().windows
    assert [(row["id"], row["label"]) for row in lines(output)] == [
        (e["id"], e["y"]) for e in events
    ]
    assert status.to_dict()["delay"] == ({"span": "1m"} if moment else {"rounds": delay})


def test_labels_in_a_file_of_their_own_are_held_back_too(tmp_path):
    events = [{name: event[name] for name in ("id", *"yabc")} for event in rounds(200)]
    predictions = write_lines(tmp_path / "p.jsonl", [event | {"y": None} for event in events])
    labels = write_lines(tmp_path / "l.jsonl", [{"id": e["id"], "y": e["y"]} for e in events])
    apart = run(predictions, id="id", delay=10, join={"labels": labels})
    assert apart.to_dict()["streams"] == run(Logs(events), delay=10).to_dict()["streams"]


def day(number):
    return str(date(2024, 1, 1) + timedelta(days=number))


def cross_validation():
    """Two stacked series, forecast every second day for the next five."""
    rng = random.Random(0)
    truth = {(series, t): round(rng.gauss(9, 1), 2) for series in "uv" for t in range(70)}
    return [
        {"unique_id": series, "ds": day(t), "cutoff": day(made), "y": truth[series, t]}
        | {name: round(rng.gauss(truth[series, t], 1 + i), 2) for i, name in enumerate("abc")}
        | {"a-lo-90": 1.5, "a-hi-90": 17.5, "b_lower": 0.5, "b_upper": 20.5}
        for series in "uv"
        for made in range(0, 60, 2)
        for t in range(made + 1, made + 6)
    ]


def by_definition(rows, names, time="ds", issued="cutoff"):
    """Before each forecast, learn the label of every earlier one whose time has come."""
    model, waiting = sr.BlendRegressor(), []
    for number, row in enumerate([*rows, {issued: "9999"}]):
        waiting.sort(key=lambda pair: pair[1][time])
        while waiting and waiting[0][1][time] <= row[issued]:
            id, known = waiting.pop(0)
            model.learn_one({n: known[n] for n in names}, known["y"], id=id, time=known[time])
        if time in row:
            model.predict_one({name: row[name] for name in names}, id=number)
            waiting.append((number, row))
    return model.report().windows


def windows(status):
    return {key: found.report().windows for key, found in status.streams.items()}


@pytest.fixture
def expected():
    rows = cross_validation()
    return {s: by_definition([row for row in rows if row["unique_id"] == s], "abc") for s in "uv"}


def test_a_cross_validation_needs_no_flag(expected, tmp_path):
    rows = cross_validation()
    by_target = sorted(rows, key=lambda row: (row["ds"], row["cutoff"]))  # As Prophet has them.
    for source in write_table(tmp_path / "a.csv", rows), write_table(tmp_path / "b.csv", by_target):
        assert windows(status := run(source)) == expected
    assert status.to_dict()["delay"] == {"issued": "cutoff"}
    assert windows(run(Paced(rows, largest=9))) == expected


def test_one_label_settles_every_horizon(expected, tmp_path):
    rows, labelled = cross_validation(), {}
    for row in rows:
        labelled[row["unique_id"], row["ds"]] = row
    once = [
        row if labelled[row["unique_id"], row["ds"]] is row else row | {"y": None} for row in rows
    ]
    assert windows(run(Logs(once))) == expected

    labels = [{name: row[name] for name in ("unique_id", "ds", "y")} for row in labelled.values()]
    forecasts = [{name: row[name] for name in row if name != "y"} for row in rows]
    live = sorted(labels + forecasts, key=lambda event: event.get("cutoff", event["ds"]))
    assert windows(status := run(Paced(live, largest=9))) == expected
    assert status.outcomes == {"joined": 300}
    files = write_table(tmp_path / "f.csv", forecasts), write_table(tmp_path / "l.csv", labels)
    assert windows(run(files[0], id="id", join={"labels": files[1]})) == expected


def test_a_stream_in_which_labels_would_leak_says_so():
    rows = sorted(cross_validation(), key=lambda row: row["cutoff"], reverse=True)
    rows = [*cross_validation()[:100], *rows[-60:]]
    assert [problem.kind for problem in run(Logs(rows)).input_problems] == ["time_order"]


def test_labels_that_are_held_back_are_in_the_checkpoint(expected, tmp_path):
    for count in 33, 170, 300:
        status = run(Logs(cross_validation()[:count]), checkpoint=str(tmp_path))
    assert windows(status) == expected
    with pytest.raises(JobError, match="`delay` was the default and is now 3"):
        run(Logs(cross_validation()), checkpoint=str(tmp_path), delay=3)


def test_a_threshold_called_cutoff_is_no_time():
    events = [event | {"cutoff": 0.5} for event in rounds(20)]
    assert "issued" not in run(Logs(events)).schema.taken


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delay": 3, "issued": "made"}, "give one"),
        ({"delay": 3, "id": "id", "join": {"window": 5}}, "give one"),
        ({"delay": 3, "learner": "bandit"}, "are for forecasts"),
        ({"delay": "soon"}, "not a span of time"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(JobError, match=message):
        run(Logs(rounds(5)), **settings)


def test_nixtlas_own_output_gives_what_pandas_does(data):
    pandas, path = pytest.importorskip("pandas"), data / "files" / "nixtla_cross_validation.csv"
    table, found = pandas.read_csv(path), windows(run(str(path)))
    names = sorted(name for name in table if name.startswith("Auto") and name[-2:] not in "80 90")
    assert found.keys() == set(table["unique_id"]) and len(names) == 6
    for series, rows in table.groupby("unique_id"):
        lifetime = found[series]["all"]
        losses = {name: lifetime.loss - seen.regret for name, seen in lifetime.candidates.items()}
        assert losses == pytest.approx((rows[names].sub(rows["y"], axis=0) ** 2).sum().to_dict())
        assert found[series] == by_definition(rows.to_dict("records"), names)
