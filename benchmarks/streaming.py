"""A worker on Kafka, and its memory over a long stream.

Throughput: JSON events with a time, a key, a label and 10 candidates are put in a topic of four
partitions on a local broker, and each reader takes them all. Rates are events for each second of
the reader's CPU time, on all its threads; the broker's is not counted. The worker runs in a
consumer group with tracking at the defaults, checkpoints to a topic every 5 seconds and at the
end, and a scrape every 5 seconds. Its time includes connecting, making each key's learner and the
last checkpoint. The loop by hand has the same consumer settings, `json`, one pass of an
`EWARegressor` for each key, and each candidate's lifetime regret in a gauge that it sets after each
poll. It has no group, checkpoints or scrapes. It takes events singly, and the worker in batches.

Keys: `streamregret run --key --checkpoint` as a process, on a CSV file in which each key has five
rounds of three candidates, in turn. Then a round is added for ten keys, and the run resumed. What a
checkpoint writes is the growth of its directory.

Memory: predictions whose labels never come, with one of their 10 candidates replaced every 1,000
events, and one whole round in ten, under `limits.pending = 10,000` and a directory checkpoint.
"""

import collections
import contextlib
import csv
import itertools
import json
import resource
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from kafka import KafkaConsumer, TopicPartition
from prometheus_client import CollectorRegistry, Gauge

from benchmarks.blend_speed import peer
from benchmarks.broker import Noida, new_name
from benchmarks.command import COMMAND, measure
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.cli import tune_process
from streamregret.export.server import serve_metrics
from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.job import Job, load_job
from streamregret.runtime.protocols import Assignment, Source, open_store
from streamregret.runtime.runner import Runner
from streamregret_connectors.kafka.clients import DEFAULTS

NAMES = [f"model_{i}" for i in range(10)]
CONSUMER = {name: value for name, value in DEFAULTS.items() if name in KafkaConsumer.DEFAULT_CONFIG}


def run(options: Options) -> Iterator[Table]:
    tune_process()  # As the command does.
    yield Table(
        "Memory with labels that never come and candidates that churn",
        ["events", "resident MB", "events a CPU-second so far"],
        memory(10_000_000 if options.full else 250_000),
    )
    resumed = "resumed: CPU s", "peak MiB", "checkpoint MB", "written for 10 keys"
    yield Table(
        "Many keys",
        ["keys", "CPU s", "peak MiB", *resumed],
        map(many_keys, (10_000, 100_000) if options.full else (10_000,)),
    )
    count = 500_000 if options.full else 100_000
    yield Table(
        f"A worker on Kafka, {count:,} events",
        ["keys", "events a CPU-second", "by hand", "ratio"],
        throughput(count),
    )


def events(count: int, keys: int) -> Iterator[dict]:
    rng = np.random.default_rng(0)
    labels = rng.normal(size=count)
    forecasts = labels[:, None] + rng.normal(size=(count, 10)) * np.linspace(0.1, 0.5, 10)
    for t, key in enumerate(rng.integers(keys, size=count).tolist()):
        roles = {"time": 1.7e9 + t / 1000, "shop": f"shop-{key}", "y": labels.item(t)}
        yield roles | dict(zip(NAMES, forecasts[t].tolist(), strict=True))


def throughput(count: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        broker.settings["receive_message_max_bytes"] = 1 << 30  # It answers with all that it has.
        worker(broker, fill(broker, 10_000))
        for keys in 1, 1000, 10_000:
            topic, key = (
                fill(broker, count, keys if keys > 1 else 1000),
                "shop" if keys > 1 else None,
            )
            ours, theirs = cpu_seconds(
                partial(worker, broker, topic, key=key),
                partial(by_hand, polls(broker, topic, count), key),
                repeat=1,
            )
            yield [keys, count / ours, count / theirs, theirs / ours]


def fill(broker: Noida, count: int, keys: int = 1000) -> str:
    topic, unsent = broker.topic(4), events(count, keys)
    while some := list(itertools.islice(unsent, 20_000)):
        broker.send(topic, some, key="shop", batch_size=1 << 17)
    return topic


def polls(broker: Noida, topic: str, count: int) -> Iterator[list]:
    with broker.client(KafkaConsumer, **CONSUMER) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in range(4)])
        consumer.seek_to_beginning()
        while count:
            for records in consumer.poll(1000).values():
                count -= len(records)
                yield records


def by_hand(batches: Iterator[list], key: str | None) -> None:
    models, regrets = collections.defaultdict(partial(peer, NAMES)), dict.fromkeys(NAMES, 0.0)
    gauge = Gauge("regret", "", ["candidate"], registry=CollectorRegistry())
    for records in batches:
        for record in records:
            x = json.loads(record.value)
            y = x.pop("y")
            loss = (models[x.get(key)].learn_predict_one(x, y) - y) ** 2
            for name in NAMES:
                regrets[name] += loss - (x[name] - y) ** 2
        for name, regret in regrets.items():
            gauge.labels(name).set(regret)


def worker(broker: Noida, topic: str, **settings: object) -> None:
    settings |= {"source": broker.url(topic), "checkpoint": broker.url(new_name())}
    settings["kafka"] = broker.settings
    runner = Runner(load_job(None, settings | {"group": new_name(), "until_end": True}))
    done = threading.Event()
    with serve_metrics(runner.status, port=0) as server:

        def scrape() -> None:
            while not done.wait(5):
                urllib.request.urlopen(f"{server.url}/metrics").read()

        (scraper := threading.Thread(target=scrape)).start()
        try:
            assert not runner.run().rejected
        finally:
            done.set()
            scraper.join()


def many_keys(keys: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        source, state, rng = (
            Path(folder, "keys.csv"),
            Path(folder, "state"),
            np.random.default_rng(0),
        )
        command, sizes = (*COMMAND, "run", source, "--key", "shop", "--checkpoint", state), []
        source.write_text("shop,y,a,b,c\n")
        measured = []
        for shops in [*range(keys)] * 5, range(0, keys, keys // 10):
            with source.open("a") as file:
                values = rng.normal(size=(len(shops), 4)).round(4).tolist()
                csv.writer(file).writerows(
                    [f"shop-{n}", *v] for n, v in zip(shops, values, strict=True)
                )
            measured += measure(*command)
            sizes.append(sum(file.stat().st_size for file in state.iterdir()))
        live = sum(map(len, next(open_store(str(state), Job(source="")).read_all()).values()))
        return [keys, *measured, live / 1e6, f"{(sizes[1] - sizes[0]) / live:.2%}"]


class Churn(Source):
    """Notes the process's memory after each fifth of the stream."""

    SIZE = 1000

    def __init__(self, count: int) -> None:
        self.count, self.at = count, 0
        self.rng = np.random.default_rng(0)
        self.rows: list[list[object]] = []
        self.started = time.process_time()

    def assignment(self) -> Assignment:
        return Assignment((Partition("churn"),))

    def poll(self) -> list[Batch]:
        offsets, first = np.arange(self.at, self.at + self.SIZE), self.at // self.SIZE
        columns = {f"model_{i}": self.rng.normal(size=self.SIZE) for i in range(first, first + 10)}
        columns["id"] = np.array([f"r{offset}" for offset in offsets.tolist()], object)
        columns["y"] = np.where(offsets % 10, np.nan, self.rng.normal(size=self.SIZE))
        self.at += self.SIZE
        self.finished = self.at >= self.count
        if self.at % (self.count // 5) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            rate = self.at / (time.process_time() - self.started)
            self.rows.append([self.at, pages * resource.getpagesize() / 1e6, rate])
        return [Batch(Partition("churn"), offsets, columns=columns)]


def memory(count: int) -> Iterator[list[object]]:
    source = Churn(count)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"source": "churn", "id": "id", "checkpoint": folder}
        Runner(load_job(None, settings | {"limits": {"pending": 10_000}}), source).run()
    yield from source.rows
