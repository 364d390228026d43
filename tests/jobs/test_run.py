import datetime
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from river import base, datasets, dummy, evaluate, linear_model, metrics, stats
from sklearn.linear_model import Ridge

import streamregret as sr
from benchmarks.broker import new_name
from streamregret.estimators.baselines import baselines
from streamregret.runtime.adapters import models
from streamregret.runtime.errors import JobError
from tests.jobs import zoo
from tests.runtime.feeds import write_lines


class Spy(base.Regressor):
    def __init__(self):
        self.seen = []

    def predict_one(self, x):
        return 0.0 / x.get("divisor", 1) if isinstance(x, dict) else 0.0

    def learn_one(self, x, y, w=1.0):
        self.seen.append((x, y) if w == 1 else (x, y, w))
        return 1 / (y + 1)


def seen(source, **settings):
    return sr.run(source, Spy, **settings).models["default"].seen


def plain(count=300):
    return [{n: e[n] for n in e if n != "weight"} for e in zoo.events("linear", count)]


def test_each_key_has_its_own_trained_copy_and_a_checkpoint_gives_them_back(tmp_path):
    events = [event | {"shop": t % 3} for t, event in enumerate(plain())]
    result = sr.run(events, zoo.linear, key="shop", checkpoint=tmp_path / "state")
    bare, x = zoo.linear.clone(), {"a": 1.0, "b": 2.0, "n": 3}
    for event in plain()[1::3]:
        bare.learn_one(event, event.pop("y"))
    for found in result, sr.load(tmp_path / "state"):
        assert (
            found.models["1"].predict_one(x)
            == found.models[1].predict_one(x)
            == bare.predict_one(x)
        )
        assert sorted(found.reports) == ["0", "1", "2"] and found.events["read"] == 300
        assert found.reports["1"].baselines == ["mean", "recent mean", "last label"]
    assert not zoo.linear["LinearRegression"].weights
    with pytest.raises(JobError, match="pickled models"):
        sr.load(tmp_path / "state", trusted=False)


def test_without_a_model_it_is_the_command(tmp_path):
    file = write_lines(tmp_path / "events.jsonl", plain())
    results = [sr.run(each, windows=50) for each in (file, plain(), pd.DataFrame(plain()))]
    assert len({json.dumps(result.reports["default"].to_dict()) for result in results}) == 1
    assert isinstance(results[0].models["default"], sr.BlendRegressor)


def test_fields_come_as_they_were_sent_less_those_with_a_role(tmp_path):
    x = {"text": " 12 ", "user_id": "007", "n": 3, "gap": None, "deep": {"list": [{"a": 1}]}}
    event = {"ID": 1, "time": 5, "secret": 1, **x, "out": {"y": 2}}
    for source in [event], write_lines(tmp_path / "events.jsonl", [event]):
        assert seen(source, target="out.y", ignore="secret") == [(x, 2)]
    assert seen([event], target="out.y", time="time", use="time")[0][0]["time"] == 5
    assert event["out"] == {"y": 2}


def test_python_objects_come_as_they_are():
    x = {"moment": datetime.datetime(2024, 1, 1), ("a", 1): np.float32(2), "y": 7, "date": 0.5}
    assert seen([(x, 3.0), ("bare text", 4.0)]) == [(x, 3.0), ("bare text", 4.0)]


def test_a_csv_column_keeps_one_type(tmp_path):
    rows = ["y,count,size,code,open", "1,2,3,x1,true", "2,,3.5,x2,False", "3,4,NA,17,TRUE"]
    (file := tmp_path / "events.csv").write_text("\n".join(rows) + "\n")
    assert repr([x for x, _ in seen(file)]) == repr(
        [
            {"count": 2, "size": 3.0, "code": "x1", "open": True},
            {"size": 3.5, "code": "x2", "open": False},
            {"count": 4, "code": "17", "open": True},
        ]
    )


def test_a_stray_word_among_a_csv_files_numbers_is_an_empty_cell(tmp_path):
    cells = ["#DIV/0!", "about 2", *range(20)]
    (file := tmp_path / "events.csv").write_text("y,a\n" + "".join(f"1,{c}\n" for c in cells))
    assert [x for x, _ in seen(file)] == [{}, {}, *({"a": n} for n in range(20))]


def test_a_series_needs_no_features():
    assert seen([{"time": 1, "y": 5}, {"time": 2, "y": 6}]) == [({}, 5), ({}, 6)]


def test_a_late_label_teaches_its_own_features_with_the_latest_weight():
    events = [{"id": 1, "a": 1, "w": 2}, {"id": 2, "a": 2, "w": 3}, {"id": 2, "y": 20, "w": 4}]
    events += [{"id": 9, "y": 90}, {"id": 1, "y": 10}]
    assert seen(events, id="id", sample_weight="w") == [({"a": 2}, 20, 4), ({"a": 1}, 10, 2)]


@pytest.mark.parametrize("delay", [None, 2])
def test_a_model_that_raises_costs_that_record(delay, caplog, tmp_path):
    events = [{"divisor": t % 10, "y": -1 if t == 55 else 1} for t in range(100)]
    result = sr.run(events, Spy, delay=delay, dead_letter=(dead := tmp_path / "dead.jsonl"))
    kept = [json.loads(json.loads(line)["record"]) for line in dead.read_text().splitlines()]
    assert len(kept) == 11 and {"x": {"divisor": 5}, "y": -1} in kept
    assert result.rejected == {"refused_by_learner": 11}
    assert len(result.models["default"].seen) == 90
    assert "at event 1: the model raised ZeroDivisionError" in caplog.text


def test_a_model_that_always_raises_fails_the_run():
    with pytest.raises(JobError, match=r"no usable record .*ZeroDivisionError.*test_run.py"):
        sr.run([{"divisor": 0, "y": 1}] * 3, Spy)
    with pytest.raises(JobError, match="no usable record"):
        sr.run([{"a": 0, "y": -1}] * 3, Spy)


@pytest.mark.parametrize("learner", ["blend", "adaptive"])
@pytest.mark.parametrize("delay", [None, 3])
def test_weights_weigh_a_built_in_learners_loss(learner, delay, tmp_path):
    events, output = zoo.events("linear"), tmp_path / "out.jsonl"
    bad = [events[0] | {"weight": weight} for weight in (-1, "heavy")]
    result = sr.run(
        events + bad, learner=learner, sample_weight="weight", delay=delay, output=output
    )
    rows = map(json.loads, output.read_text().splitlines())
    losses = (
        e["weight"] * (r["prediction"] - e["y"]) ** 2 for e, r in zip(events, rows, strict=True)
    )
    assert result.reports["default"].windows["all"].loss == pytest.approx(sum(losses))
    assert result.rejected == {"bad_weight": 2}


def test_challengers_of_every_kind_with_metrics_and_a_loss_function(tmp_path):
    frame = pd.DataFrame(plain())
    fitted = Ridge().fit(frame[["a", "b", "n"]], frame["y"])
    challengers = {"fitted": fitted, "rule": lambda x: -x["b"], "made": lambda: zoo.passive.clone()}
    settings = {"loss": lambda y, p: abs(y - p), "metrics": ["mae"], "checkpoint": tmp_path}
    for part in frame[:100], frame:
        report = sr.run(part, zoo.linear, challengers=challengers, **settings).reports["default"]
    pairs = ((event, event.pop("y")) for event in plain())
    bare = evaluate.progressive_val_score(pairs, zoo.linear.clone(), metrics.MAE()).get()
    assert report.metrics["MAE"] == pytest.approx(bare)
    assert report.windows["all"].loss == pytest.approx(300 * bare)
    assert report.candidate_metrics["rule"]["MAE"] == pytest.approx(
        (frame.y + frame.b).abs().mean()
    )
    assert report.windows["all"].static.candidate == "fitted" and len(report.served) == 1


def test_a_served_column_can_have_models_for_challengers():
    events = [event | {"live": 0.0} for event in plain()]
    result = sr.run(events, served="live", challengers={"new": zoo.linear}, loss="absolute")
    window = result.reports["default"].windows["all"]
    assert window.loss == pytest.approx(sum(abs(event["y"]) for event in events))
    assert window.static.candidate == "new"


def test_a_learner_of_ours_is_run_as_it_is(tmp_path):
    blend = sr.BlendRegressor({"one": zoo.linear, "two": zoo.passive}, windows=[40])
    for settings in {}, {"switches": 2}:
        result = sr.run(plain(), blend, checkpoint=tmp_path, **settings)
    assert set(result.reports["default"].weights) == {"one", "two"}
    assert set(result.reports["default"].windows) == {"all", "40"}


def test_a_river_data_set_with_its_own_delay():
    model, events = dummy.StatisticRegressor(stats.Mean()), list(datasets.AirlinePassengers())
    delay = datetime.timedelta(days=70)
    bare = evaluate.progressive_val_score(events, model.clone(), metrics.MAE(), "month", delay)
    result = sr.run(events, model, time="month", delay=delay, metrics=metrics.MAE())
    assert result.reports["default"].metrics["MAE"] == pytest.approx(bare.get())


def test_an_iterable_is_resumed_whether_it_is_longer_or_new(tmp_path):
    events = [{"a": t, "y": t} for t in range(60)]
    for part, count in (events[:20], 20), (events[20:30], 30), (events[20:40], 40), (events, 60):
        assert [y for _, y in seen(iter(part), checkpoint=tmp_path)] == list(range(count))
    with pytest.raises(JobError, match="begin like 20 that the checkpoint has, and then differ"):
        seen([*events[:15], *events[16:]], checkpoint=tmp_path)


def test_a_slow_iterable_is_played_as_it_comes(tmp_path):
    def trickle():
        for t in range(4):
            time.sleep(0.05)
            yield {"a": t, "y": t}
            assert len(output.read_text().splitlines()) == t + 1

    output = tmp_path / "out.jsonl"
    assert len(seen(trickle(), output=output)) == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "nowhere.py:model"}, "there is no file nowhere.py"),
        ({"model": f"{zoo.__file__}:lineal"}, "has no 'lineal'; it has: .*linear"),
        ({"model": "tests.jobs.zoo"}, "is not FILE.py:NAME"),
        ({"model": "tests.jobs.zoo:WORDS"}, "is not a river model"),
        ({"model": zoo.linear["StandardScaler"]}, "StandardScaler is not a regressor or a classi"),
        ({"model": zoo.linear, "learner": "adaptive"}, "take the place of --learner"),
        ({"challengers": [zoo.linear]}, "one of --model and --served"),
        ({"model": zoo.linear, "challengers": [zoo.logistic]}, "is a classifier, and the job"),
        ({"model": zoo.linear, "loss": "log"}, "is no classifier"),
        ({"model": zoo.linear, "metrics": ["MEA"]}, "not one of river's metrics"),
        ({"model": zoo.linear, "metrics": ["Accuracy"]}, "cannot measure a regressor"),
        ({"model": zoo.logistic}, "the model takes only true and false"),
        ({"auto_promote": True}, "needs a --model or a --served"),
        ({"sample_weight": "heft"}, "no column is called 'heft'"),
        ({"targte": "y"}, "unknown field `targte`"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(JobError, match=message):
        sr.run(plain(30), **settings)


def test_the_command_reports_on_a_checkpoint_that_needs_the_users_code(tmp_path):
    source = "from river import compose, dummy, stats\ndef same(x):\n    return x\n"
    source += "model = compose.FuncTransformer(same) | dummy.StatisticRegressor(stats.Mean())\n"
    (tmp_path / "own_steps.py").write_text(source)
    write_lines(tmp_path / "events.jsonl", plain(50))
    run = "run events.jsonl --model own_steps.py:model --challenger twin=own_steps:model"
    run += " --metric RMSE --checkpoint state"
    for line, folder in (run, tmp_path), ("report ../state", tmp_path / "state"):
        command = [sys.executable, "-m", "streamregret", *line.split(), "--json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        report = json.loads(done.stdout)["streams"]["default"]
        assert report["metrics"] == report["candidate_metrics"]["twin"] and report["rounds"] == 50


def test_a_group_keeps_models_in_a_topic_only_under_a_signature(broker, monkeypatch):
    topic, store = broker.topic(3), broker.url(new_name())
    events = [event | {"shop": f"shop {t % 5}"} for t, event in enumerate(plain())]
    settings = {"key": "shop", "group": new_name(), "checkpoint": store, "until_end": True}
    with pytest.raises(JobError, match="set signing_key"):
        sr.run(broker.url(topic), zoo.linear, **settings)
    monkeypatch.setenv("SIGNING", "secret")
    for part in events[:100], events[100:]:
        broker.send(topic, part, key="shop")
        sr.run(broker.url(topic), zoo.linear, **settings, signing_key={"env": "SIGNING"})
    x, alone = {"a": 1.0, "b": 2.0, "n": 3}, sr.run(events, zoo.linear, key="shop").models
    stored = sr.load(store, key=b"secret").models
    assert {n: m.predict_one(x) for n, m in stored.items()} == {
        n: m.predict_one(x) for n, m in alone.items()
    }


def test_a_function_may_give_every_key_one_trained_model():
    trained = linear_model.LinearRegression()
    trained.learn_one({"old": 1.0}, 5.0)
    events = [{"shop": shop, shop: 1.0, "y": 1.0} for shop in "ab"]
    models = sr.run(events, lambda: trained, key="shop").models
    assert [set(model.weights) for model in (*models.values(), trained)] == [
        {"old", "a"},
        {"old", "b"},
        {"old"},
    ]


@pytest.mark.filterwarnings("ignore:The model")
@pytest.mark.parametrize("name", ["linear", "logistic"])
@pytest.mark.parametrize("promoted", [False, True])
def test_rounds_taken_together_give_the_report_of_rounds_taken_singly(
    name, promoted, monkeypatch, tmp_path
):
    events, model = zoo.events(name, 400), getattr(zoo, name)
    for event in events[30::37]:
        event["a"] = "unfit"
    challengers = {
        "raises": lambda x: 0.5 / x["n"],
        "nan": lambda x: float("nan") if x["n"] == 1 else 0.25,
        "silent": lambda x: None,
        "other": (other := zoo.hoeffding if name == "linear" else zoo.woods),
        **baselines(name == "logistic"),
    }

    def report(fewest):
        monkeypatch.setattr(models, "FEWEST_FOR_BATCH", fewest)
        given = {"sample_weight": "weight", "checkpoint": tmp_path / str(fewest)}
        sr.run(events[:20], other if promoted else model, challengers=challengers, **given)
        result = sr.run(events, model, challengers=challengers, **given)
        return result.reports["default"].to_dict(), result.rejected

    challengers.pop("other" if promoted else "", None)
    assert (together := report(1)) == report(10**9)
    assert together[1] == {"refused_by_learner": 10} and len(together[0]["served"]) == 1 + promoted


def test_a_prediction_has_one_form_with_or_without_a_label(tmp_path):
    events = [{"a": 1.0, "y": True}, {"a": 2.0, "y": False}, {"a": 1.0}, {"a": 1.0, "y": True}]
    sr.run([{"a": 0.0}, *events], dummy.PriorClassifier(), output=(output := tmp_path / "o.jsonl"))
    predictions = [json.loads(line)["prediction"] for line in output.read_text().splitlines()]
    assert predictions == [None, None, 1.0, 0.5, 0.5]


def trained(model, count=100):
    for event in plain(count):
        model.learn_one(event, event.pop("y"))
    return model


@pytest.mark.parametrize("make", [zoo.linear.clone, sr.AdaptiveRegressor])
def test_each_key_starts_from_the_model_as_it_was_given(make, tmp_path):
    model, x = trained(make()), {"a": 1.0, "b": 2.0, "n": 3}
    expected, output = model.predict_one(x), tmp_path / "out.jsonl"
    sr.run([x | {"shop": shop, "y": 50.0} for shop in "ab"], model, key="shop", output=output)
    served = [json.loads(line)["prediction"] for line in output.read_text().splitlines()]
    assert served == pytest.approx([expected] * 2) and expected != 0
    assert model.predict_one(x) == expected


def test_challengers_and_replicas_start_as_given_too(tmp_path):
    model, x = trained(zoo.linear.clone()), {"a": 1.0, "b": 2.0, "n": 3}
    expected = model.predict_one(x)
    result = sr.run([(x, expected)], zoo.linear, challengers={"trained": model})
    assert result.reports["default"].windows["all"].static.regret == pytest.approx(expected**2)
    with sr.Replica(model, checkpoint=tmp_path) as replica:
        model.learn_one(x, 1000.0)
        assert replica.predict(x).prediction == pytest.approx(expected)


def test_a_checkpoints_model_goes_on_though_the_given_one_was_retrained(tmp_path):
    model = Spy()
    model.learn_one({"a": 0}, 0)
    sr.run([({"a": 1}, 1)], model, checkpoint=tmp_path)
    model.learn_one({"a": 9}, 9)
    result = sr.run([({"a": 1}, 1), ({"a": 2}, 2)], model, checkpoint=tmp_path)
    assert [y for _, y in result.models["default"].seen] == [0, 1, 2]
