"""A worker on Kafka, and its memory over a long stream.

Throughput: JSON events with a time, a key, a label and 10 candidates are put in a topic of four
partitions on a local broker, and each reader takes them all. Rates are events for each second of
the reader's CPU time, on all its threads; the broker's is not counted. The worker runs in a
consumer group with tracking at the defaults, checkpoints to a topic every 5 seconds and at the
end, and a scrape every 5 seconds. A whole run includes connecting, making each key's learner and
the last checkpoint; "after start-up" takes away a run over 10,000 events, which does those too.
"Bare poll loop" only counts records. "By hand" adds `json`, river's `EWARegressor` and a gauge for
each candidate's regret.

Keys: `streamregret run --key --checkpoint` as a process, on a CSV file in which each key has five
rounds of three candidates, in turn. Then a round is added for ten keys, and the run resumed. What a
checkpoint writes is the growth of its directory.

Memory: predictions whose labels never come, with one of their 10 candidates replaced every 1,000
events, and one whole round in ten, under `limits.pending = 10,000` and a directory checkpoint.
"""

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

NAMES = [f"model_{i}" for i in range(10)]
START = 10_000


def run(options: Options) -> Iterator[Table]:
    tune_process()  # As the command does.
    yield memory(20_000_000 if options.full else 250_000)
    yield many_keys((10_000, 100_000) if options.full else (10_000,))
    yield throughput(1_000_000 if options.full else 200_000, crowded=options.full)


def events(count: int, keys: int) -> Iterator[dict]:
    rng = np.random.default_rng(0)
    labels = rng.normal(size=count)
    forecasts = labels[:, None] + rng.normal(size=(count, 10)) * np.linspace(0.1, 0.5, 10)
    for t, key in enumerate(rng.integers(keys, size=count).tolist()):
        roles = {"time": 1.7e9 + t / 1000, "shop": f"shop-{key}", "y": labels.item(t)}
        yield roles | dict(zip(NAMES, forecasts[t].tolist(), strict=True))


def throughput(count: int, crowded: bool) -> Table:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        broker.settings["receive_message_max_bytes"] = 1 << 30  # It answers with all that it has.
        topic, start = fill(broker, count), fill(broker, START)
        worker(broker, start)
        bare, manual, single, single_start, keyed, keyed_start = cpu_seconds(
            lambda: sum(map(len, polls(broker, topic, count))),
            lambda: by_hand(polls(broker, topic, count)),
            lambda: worker(broker, topic),
            lambda: worker(broker, start),
            lambda: worker(broker, topic, key="shop"),
            lambda: worker(broker, start, key="shop"),
            repeat=1,
        )
        topics = [fill(broker, count, 10_000)] if crowded else []
        crowds = cpu_seconds(*(partial(worker, broker, t, key="shop") for t in topics), repeat=1)
    rates = {
        "bare poll loop": count / bare,
        "by hand": count / manual,
        "streamregret, whole run": count / single,
        "streamregret, after start-up": (count - START) / (single - single_start),
        "1,000 keys, whole run": count / keyed,
        "1,000 keys, after start-up": (count - START) / (keyed - keyed_start),
    }
    if crowds:
        rates["10,000 keys, whole run"] = count / crowds[0]
    return Table(
        f"A worker on Kafka, {count:,} events",
        ["reader", "events a CPU-second", "x by hand", "x bare poll loop"],
        [[n, r, r / rates["by hand"], r / rates["bare poll loop"]] for n, r in rates.items()],
    )


def fill(broker: Noida, count: int, keys: int = 1000) -> str:
    topic, unsent = broker.topic(4), events(count, keys)
    while some := list(itertools.islice(unsent, 20_000)):
        broker.send(topic, some, key="shop", batch_size=1 << 17)
    return topic


def polls(broker: Noida, topic: str, count: int) -> Iterator[list]:
    with broker.client(KafkaConsumer) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in range(4)])
        consumer.seek_to_beginning()
        while count:
            for records in consumer.poll(1000).values():
                count -= len(records)
                yield records


def by_hand(batches: Iterator[list]) -> None:
    model = peer(NAMES)
    gauge = Gauge("regret", "", ["candidate"], registry=CollectorRegistry())
    regrets = {name: gauge.labels(name) for name in NAMES}
    for records in batches:
        for record in records:
            x = json.loads(record.value)
            y = x.pop("y")
            loss = (model.predict_one(x) - y) ** 2
            model.learn_one(x, y)
            for name, regret in regrets.items():
                regret.inc(loss - (x[name] - y) ** 2)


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


def many_keys(sizes: tuple[int, ...]) -> Table:
    def row(keys: int, folder: Path) -> list[object]:
        source, state, rng = folder / f"{keys}.csv", folder / str(keys), np.random.default_rng(0)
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

    columns = [
        "keys",
        "CPU s",
        "peak MiB",
        "resumed: CPU s",
        "peak MiB",
        "checkpoint MB",
        "written for 10 keys",
    ]
    with tempfile.TemporaryDirectory() as folder:
        return Table("Many keys", columns, [row(keys, Path(folder)) for keys in sizes])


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


def memory(count: int) -> Table:
    source = Churn(count)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"source": "churn", "id": "id", "checkpoint": folder}
        Runner(load_job(None, settings | {"limits": {"pending": 10_000}}), source).run()
    return Table(
        "Memory with labels that never come and candidates that churn",
        ["events", "resident MB", "events a CPU-second so far"],
        source.rows,
    )
