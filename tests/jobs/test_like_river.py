"""A run gives the predictions that the bare model gives under `progressive_val_score`."""

import json
import subprocess
import sys
import time

import polars as pl
import pytest

import streamregret as sr
from streamregret.cli import main
from tests.jobs import zoo
from tests.runtime.feeds import write_lines

EVERY_WAY = [(None, False), (None, True), (7, False), (7, True)]


def predictions(path):
    return [json.loads(line)["prediction"] for line in path.read_text().splitlines()]


def settings(delay, weighted):
    return {"delay": delay, "sample_weight" if weighted else "ignore": "weight"}


def flags(name, delay, weighted):
    weights = ["--sample-weight" if weighted else "--ignore", "weight"]
    return ["--model", f"{zoo.__file__}:{name}", *weights, *["--delay", str(delay)] * bool(delay)]


def alike(ours, theirs):
    """River sums over sets of names, whose order differs from one process to another."""
    assert len(ours) == len(theirs)
    return all(a == (b and pytest.approx(b, rel=1e-9)) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize(("delay", "weighted"), EVERY_WAY)
@pytest.mark.parametrize("name", zoo.EVENTS)
def test_from_python_and_on_resuming(name, delay, weighted, tmp_path):
    events, output = zoo.events(name), tmp_path / "out.jsonl"
    given = settings(delay, weighted) | {"output": output, "checkpoint": tmp_path / "state"}
    for part in events[:90], events:
        result = sr.run(part, getattr(zoo, name), **given)
    assert predictions(output) == zoo.bare(name, events, delay, weighted)
    assert result.events == {"read": 200, "rejected": 0} | result.events
    assert not result.rejected and result.reports["default"].rounds > 190


@pytest.mark.parametrize(("delay", "weighted"), EVERY_WAY)
@pytest.mark.parametrize("name", zoo.EVENTS)
def test_from_the_command_on_a_topic(name, delay, weighted, broker, tmp_path):
    events, topic, output = zoo.events(name), broker.topic(), tmp_path / "out.jsonl"
    broker.send(topic, events)
    line = ["run", broker.url(topic), "--until-end", "--output", str(output)]
    assert main([*line, *flags(name, delay, weighted)]) == 0
    assert predictions(output) == zoo.bare(name, events, delay, weighted)


@pytest.mark.parametrize(("number", "name"), [*enumerate(zoo.EVENTS)])
def test_after_a_kill(number, name, broker, tmp_path):
    """The way with delay and weights goes round the models; the test above takes each with all."""
    delay, weighted = EVERY_WAY[number % 4]
    events, topic, output = zoo.events(name), broker.topic(), tmp_path / "out.jsonl"
    line = ["run", broker.url(topic), "--output", str(output), "--checkpoint", f"{tmp_path}/state"]
    line += [*flags(name, delay, weighted), "--checkpoint-every", "0.2"]
    broker.send(topic, events[:80])
    with subprocess.Popen([sys.executable, "-m", "streamregret", *line]) as worker:
        try:
            wait_for(lambda: sr.load(tmp_path / "state").events["read"] == 80)
            broker.send(topic, events[80:120])
            wait_for(lambda: len(predictions(output)) > 80)
        finally:
            worker.kill()
    broker.send(topic, events[120:])
    assert main([*line, "--until-end"]) == 0
    assert alike(predictions(output), zoo.bare(name, events, delay, weighted))


def wait_for(done):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if done():
                return
        except (OSError, ValueError):
            pass
        time.sleep(0.02)
    raise TimeoutError


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "polars", "pandas", "pairs"])
@pytest.mark.parametrize("name", ["linear", "logistic", "branching", "bayes", "union"])
def test_every_form_of_input(name, form, tmp_path):
    events, output = zoo.events(name), tmp_path / "out.jsonl"
    frame, source = pl.DataFrame(events), tmp_path / f"events.{form}"
    given = {"sample_weight": "weight"}
    if form == "jsonl":
        write_lines(source, events)
    elif form in ("csv", "parquet"):
        getattr(frame, f"write_{form}")(source)
    elif form == "pairs":
        source, given = ((x, x.pop("y"), {"w": x.pop("weight")}) for x in frame.to_dicts()), {}
    else:
        source = frame if form == "polars" else frame.to_pandas()
    sr.run(source, getattr(zoo, name), output=output, **given)
    assert predictions(output) == zoo.bare(name, events, weighted=True)


@pytest.mark.parametrize("name", ["machine", "unpacking"])
def test_parquet_keeps_its_types_and_nesting(name, tmp_path):
    events, output = zoo.events(name), tmp_path / "out.jsonl"
    pl.DataFrame(events).write_parquet(source := tmp_path / "events.parquet")
    given = {"ignore": "weight", "output": output, "checkpoint": tmp_path / "state"}
    assert [sr.run(source, getattr(zoo, name), **given).events["read"] for _ in "12"] == [200, 200]
    assert predictions(output) == zoo.bare(name, events)
