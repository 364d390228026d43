"""The same events give the same report, however they are batched, paced, stopped or split."""

import contextlib
import itertools
import random

import pytest

from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from streamregret.runtime.runner import Runner
from tests.runtime.feeds import (
    Logs,
    Paced,
    apart,
    job,
    lines,
    rounds,
    run,
    write_lines,
    write_table,
)


def untidy(rng):
    """Events with some of everything that a schema has to judge, and the job's settings."""
    events, settings = list(rounds(rng.choice([4, 60, 700, 1300]), keys=3, seed=rng.random())), {}
    extras = {
        "nr": lambda t, event: t + 1,
        "serial": lambda t, event: 10**7 + 3 * t,
        "whole": lambda t, event: round(event["a"]),
        "lstm_ts": lambda t, event: event["b"] + 0.25,
        "code": lambda t, event: 7 if t % 4 == 0 else f"A{t}",
        "dirty": lambda t, event: "n.a." if t % 50 == 0 else event["c"] + 0.5,
    }
    for name in rng.sample(sorted(extras), 4):
        first = rng.choice([0, 0, 3, 500, 1100])
        for t, event in enumerate(events[first:]):
            event[name] = extras[name](t, event)
    if rng.random() < 0.5:
        events = [e | {"latency": 12.5} if "y" in e else e for e in apart(events)]
        early = [event for event in events[: rng.choice([0, 80])] if "y" in event]
        events = [*(e | {"time": -5} for e in early), *(e for e in events if e not in early)]
        settings = rng.choice([{}, {"id": "id"}, {"id": "id", "join": {"window": 20}}])
    elif rng.random() < 0.5:
        settings = {"delay": rng.choice([5, "10s"])}
    settings |= rng.choice([{}, {"key": "shop"}, {"windows": ["1m"]}, {"learner": "adaptive"}])
    return events, settings


@pytest.mark.parametrize("seed", range(24))
def test_the_report_depends_on_the_events_alone(seed, tmp_path):
    events, settings = untidy(rng := random.Random(seed))
    expected = run(Logs(events, largest=10**9), **settings).to_dict()
    assert "problems" not in expected
    for largest in 3, 150:
        source = Paced(events, seed=seed, largest=largest, pauses=rng.random() * largest / 150)
        assert run(source, **settings).to_dict() == expected

    cuts = [0, *sorted(rng.sample(range(1, len(events)), 3)), len(events)]
    files = [
        write_lines(tmp_path / f"part{n}.jsonl", events[start:stop])
        for n, (start, stop) in enumerate(itertools.pairwise(cuts))
    ]
    assert run(str(tmp_path / "part*.jsonl"), **settings).to_dict() == expected
    assert run(write_table(tmp_path / "whole.csv", events), **settings).to_dict() == expected
    settings |= {"checkpoint": str(tmp_path / "state")}
    for count in 1, 2, 3:
        with contextlib.suppress(JobError):  # The first few events may make no round.
            run(files[:count], **settings)
    assert run(files, **settings).to_dict() == expected


def test_a_pipe_that_pauses_gives_the_same_report(tmp_path):
    events = [event | {"nr": t} for t, event in enumerate(rounds(300))]
    runner = Runner(job(), source := Paced(events, largest=2))
    source.after_poll = lambda polls: polls == 40 and runner.stop()
    status = runner.run()
    assert status.to_dict() == run(Logs(list(rounds(300))[: status.read])).to_dict()


def take_labels(events):
    """Some of the labels, as events of their own. The rest never come."""
    labels = [{"id": e["id"], "time": e["time"] + 2, "y": e.pop("y")} for e in events]
    return [label for label in labels if label["y"] > 9]


@pytest.mark.parametrize("lag", [3, 900])
def test_labels_that_lag_give_a_fresh_runs_result_once_they_are_complete(lag, tmp_path):
    whole = list(rounds(1500))
    labels = take_labels(whole)
    predictions, state = write_lines(tmp_path / "p.jsonl", whole), str(tmp_path / "state")
    for known in labels[:-lag], labels:
        join = {"labels": write_lines(tmp_path / "l.jsonl", known), "window": 9, "default": 0}
        resumed = run(predictions, id="id", join=join, checkpoint=state, output=f"{state}.jsonl")
        fresh = run(predictions, id="id", join=join, output=str(tmp_path / "fresh.jsonl"))
        assert resumed.to_dict() == fresh.to_dict()
        assert lines(tmp_path / "state.jsonl") == lines(tmp_path / "fresh.jsonl")
        assert read_status(state, job()).streams["default"].report().rounds > 1480


def test_tomorrows_pair_of_files_continues_todays(tmp_path):
    whole, settings = list(rounds(600)), {"id": "id", "checkpoint": str(tmp_path / "state")}
    labels = take_labels(whole)
    for day, part, known in (1, whole[:300], labels[:150]), (2, whole[300:], labels[150:]):
        join = {"labels": write_lines(tmp_path / f"l{day}.jsonl", known), "window": 9, "default": 0}
        status = run(write_lines(tmp_path / f"p{day}.jsonl", part), join=join, **settings)
    assert status.outcomes == {"joined": len(labels), "defaulted": 600 - len(labels)}


@pytest.mark.parametrize("count", [10, 1200])
def test_a_last_line_with_no_end_is_in_the_run_and_the_report_and_tomorrows_run(count, tmp_path):
    events, state = list(rounds(count + 10, keys=3)), str(tmp_path / "state")
    for day, part in enumerate([events[:count], events[count:]]):
        source = tmp_path / f"day{day}.csv"
        write_table(source, part)
        source.write_text(source.read_text().rstrip())
        for _ in range(2):
            found = run(str(source), checkpoint=state, key="shop").to_dict()
            assert found == read_status(state, job()).to_dict()
            assert found == run(Logs(events[: count + 10 * day]), key="shop").to_dict()


@pytest.mark.parametrize("write", [write_table, write_lines])
@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("mistake", [{"target": "typo"}, {"id": "typo"}, {"target": "shop"}])
def test_a_run_that_fails_leaves_an_output_as_it_was(mistake, checkpoint, write, tmp_path):
    (output := tmp_path / "keep.csv").write_text("precious")
    settings = mistake | ({"checkpoint": str(tmp_path / "state")} if checkpoint else {})
    with pytest.raises(JobError):
        run(write(tmp_path / "events", rounds(50)), output=str(output), **settings)
    assert output.read_text() == "precious"
