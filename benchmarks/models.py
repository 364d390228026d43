"""A user's own model in a run, beside the loop that they would write around it.

The model is river's scaler and linear regression, on JSON events with a time, a key, a label and
10 features. The loops by hand only predict and learn, and have the same consumer settings.
A run also tracks the regret against the
three baselines and checkpoints every 5 seconds and at the end; on the topic it is in a consumer
group, signs its checkpoints into a topic, and is scraped every 5 seconds. Rates are events for each
second of the reader's CPU time, on all its threads, start-up included.
"""

import collections
import contextlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from river import linear_model, preprocessing, stream

import streamregret as sr
from benchmarks import streaming
from benchmarks.broker import Noida
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.cli import tune_process

MODEL = preprocessing.StandardScaler() | linear_model.LinearRegression()


def run(options: Options) -> Iterator[Table]:
    tune_process()  # As the command does.
    count = 300_000 if options.full else 100_000
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        broker.settings["receive_message_max_bytes"] = 1 << 30
        rows = [*on_a_topic(broker, count), *in_python(Path(folder), count)]
    yield Table(
        f"A scaler and a linear model, {count:,} events",
        ["source", "events a CPU-second", "by hand", "ratio"],
        [[name, count / ours, count / theirs, theirs / ours] for name, ours, theirs in rows],
    )


def by_hand(events: Iterable[dict], keyed: bool = False) -> None:
    models = collections.defaultdict(MODEL.clone)
    for x in events:
        del x["time"]
        y, shop = x.pop("y"), x.pop("shop")
        model = models[shop if keyed else None]
        model.predict_one(x)
        model.learn_one(x, y)


def on_a_topic(broker: Noida, count: int) -> Iterator[tuple]:
    def polled() -> Iterator[dict]:
        return (json.loads(r.value) for some in streaming.polls(broker, topic, count) for r in some)

    os.environ["BENCHMARK_KEY"] = "secret"
    job = {"model": MODEL, "signing_key": {"env": "BENCHMARK_KEY"}}
    streaming.worker(broker, streaming.fill(broker, 2_000), **job, ignore=["shop"])
    topic = streaming.fill(broker, count, keys=100)
    for name, keys in ("topic", {"ignore": ["shop"]}), ("topic, 100 keys", {"key": "shop"}):
        yield (
            name,
            *cpu_seconds(
                lambda keys=keys: streaming.worker(broker, topic, **job, **keys),
                lambda keys=keys: by_hand(polled(), "key" in keys),
                repeat=3,
            ),
        )


def in_python(folder: Path, count: int) -> Iterator[tuple]:
    events, file = [*streaming.events(count, 100)], folder / "events.csv"
    lines = [events[0], *map(dict.values, events)]
    file.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    floats = dict.fromkeys(["y", *streaming.NAMES], float)

    def ours(source: object) -> None:
        sr.run(source, MODEL, ignore="shop", checkpoint=tempfile.mkdtemp(dir=folder))

    for name, source, rows in (
        ("CSV file", file, lambda: (x for x, _ in stream.iter_csv(file, converters=floats))),
        ("list of dicts", events, lambda: map(dict, events)),
    ):
        yield name, *cpu_seconds(lambda s=source: ours(s), lambda r=rows: by_hand(r()), repeat=3)
