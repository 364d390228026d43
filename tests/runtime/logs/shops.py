"""Simulated logs, and the command as these tests run it."""

import json
import random

import msgspec
import pandas as pd
import pytest

from streamregret.bandit import controls
from streamregret.bandit.offers import Offer
from streamregret.cli import main
from streamregret.runtime.logs.records import DecisionRecord, encode_record

WAIT = "--wait", "10s", "--default-label", "0"
GENRES = "jazz", "rock", "folk"


@pytest.fixture
def run(tmp_path, capsys):
    """Runs a frame, events or lines, and gives the summary or the error."""

    def run(log, *flags, learner="logs"):
        if isinstance(log, pd.DataFrame):
            log.to_csv(path := tmp_path / "log.csv", index=False)
        else:
            lines = (x if type(x) is bytes else msgspec.json.encode(x) for x in log)
            (path := tmp_path / "log.jsonl").write_bytes(b"".join(x + b"\n" for x in lines))
        status = main(["run", str(path), "--learner", learner, "--json", *map(str, flags)])
        out, err = capsys.readouterr()
        return " ".join(err.split()) if status else json.loads(out)

    return run


def estimates(summary):
    return summary["streams"]["default"]["windows"]["all"]["estimates"]


def genre(item):
    return GENRES[int(item) % 3]


def rate(likes, item):
    return 0.6 if genre(item) == likes else 0.1


def rows(count, seed=0, items=6):
    """A log of a ranker that favours low ids, among users who each like one genre."""
    luck, odds = random.Random(seed), [1 / (2 + item) for item in range(items)]
    for t in range(count):
        likes, [item] = luck.choice(GENRES), luck.choices(range(items), odds)
        shown = {"item": str(item), "propensity": odds[item] / sum(odds)}
        yield {"time": t, "likes": likes, "y": int(luck.random() < rate(likes, item))} | shown


def apart(log):
    """With each click as an event of its own, a little later."""
    events = []
    for id, row in enumerate(log):
        events.append({"id": id} | {name: row[name] for name in row if name != "y"})
        events += [{"id": id, "time": row["time"] + 2.5, "y": row["y"]}] * bool(row["y"])
    return sorted(events, key=lambda event: event["time"])


def decided(policy, id, time, arms, context=None, k=1, catalogue=None):
    """A line of the service's log, with the draw and what it showed."""
    draw, shown, propensities = controls.draw(policy, Offer(arms, catalogue), context, k)
    request = {"arms": arms, "context": context}
    raws = (msgspec.Raw(msgspec.json.encode(each)) for each in (draw.notes(), request))
    record = DecisionRecord(time, id, 0, [*shown], [*propensities], *raws)
    return encode_record(record), draw, shown, propensities
