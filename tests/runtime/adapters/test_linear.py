import json

import numpy as np
import pytest

import streamregret as sr
from streamregret.cli import main
from streamregret.runtime.adapters.registry import LEARNERS


@pytest.fixture
def run(tmp_path, capsys):
    """The stream's report and the predictions written, or the error."""

    def run(events, job):
        source, output, config = (tmp_path / name for name in ("in.jsonl", "out.jsonl", "job.toml"))
        source.write_text("".join(f"{json.dumps(event)}\n" for event in events))
        config.write_text(job)
        status = main(
            ["run", str(source), "--config", str(config), "--output", str(output), "--json"]
        )
        out, err = capsys.readouterr()
        if status:
            return err
        written = [json.loads(line)["prediction"] for line in output.read_text().splitlines()]
        return json.loads(out)["streams"]["default"], written

    return run


def sales(label=float):
    random = np.random.default_rng(0)
    return [
        {
            "price": price,
            "town": "ab"[t % 2],
            "tags": ["new"] * (t % 3 == 0),
            "y": label(price + t % 2),
        }
        for t, price in enumerate(random.random(200).tolist())
    ]


def in_python(model, events):
    pairs = [({name: v for name, v in e.items() if name != "y"}, e["y"]) for e in events]
    return [model.learn_predict_one(x, y) for x, y in pairs]


def test_the_adaptive_learner_predicts_as_in_python(run):
    report, written = run(sales(), 'learner = "adaptive"\noptions.comparisons.solved = true')
    assert written == pytest.approx(in_python(sr.AdaptiveRegressor(), sales()))
    assert "steady" in report["weights"]
    assert report["windows"]["all"]["linear"]["weights"]["price"] == pytest.approx(1)


@pytest.mark.parametrize("label", [lambda v: v > 1, lambda v: "xyz"[int(1.5 * v)]])
def test_the_log_loss_makes_it_a_classifier(run, label):
    report, _ = run(sales(label), 'learner = "adaptive"\nloss = "log"')
    in_python(model := sr.AdaptiveClassifier(), sales(label))
    assert report["windows"]["all"]["loss"] == pytest.approx(model.report().windows["all"].loss)


def test_options_reach_the_domain_the_method_and_the_estimator(run):
    options = '{domain = "ball", radius = 2, rate = 0.1, average = true}'
    _, written = run(sales(), f'learner = "gradient-descent"\noptions = {options}')
    model = sr.ConvexRegressor(sr.convex.GradientDescent(sr.convex.Ball(2), 0.1), average=True)
    assert written == pytest.approx(in_python(model, sales()))


def test_every_method_has_a_name():
    methods = {getattr(sr.convex, name) for name in sr.convex.__all__}
    methods = {kind for kind in methods if issubclass(kind, sr.convex.Method)}
    named = {kind.part for kind in LEARNERS.values() if kind.part.startswith("convex.")}
    assert named == {f"convex.{kind.__name__}" for kind in methods - {sr.convex.Method}}


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ('learner = "adaptive"\nserved = "price"', "serves its own predictions, not a column"),
        ('learner = "adaptive"\nloss = "absolute"', "takes only the squared loss"),
        ('learner = "ader"\noptions = {domain = "cube"}', "no domain is called 'cube'"),
    ],
)
def test_refusals(run, job, message):
    assert message in run(sales(), job)
