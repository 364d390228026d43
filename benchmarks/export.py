"""What watching costs: a scrape, the live page, and both while learning goes on.

Streams are default blends of 10 candidates with full windows. A scrape is a whole gzipped answer
over loopback, in OpenMetrics as Prometheus asks for it, and reads every report afresh. Its CPU time
includes the client's few milliseconds.

The second table is how long another process waits for an answer while a thread here learns flat
out. Each row has a process of its own, so that its first scrape and page really are the first.

In the third table a separate process scrapes every 5 seconds, as Prometheus would, and polls the
page as its script does. The learner runs flat out, so each moment that the server's threads hold
the interpreter is taken from it: the slowdown is the share of the process's CPU time that the
learning thread did not get. Looks come by the clock, so on a machine too busy to give the process a
core, that share is overstated. The last column is what the looks took of a whole core; on an idle
machine the two agree.
"""

import functools
import gzip
import itertools
import multiprocessing
import re
import statistics
import time
import timeit
import urllib.request
from collections.abc import Callable, Iterator, MutableSequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import streamregret as sr
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.export import page

CANDIDATES = 10
SCRAPE_SECONDS = 5
SPAWN = multiprocessing.get_context("spawn")


def run(options: Options) -> Iterator[Table]:
    sizes = (1, 100, 1000, 10_000) if options.full else (1, 100, 1000)
    yield Table(
        "One look, in CPU milliseconds",
        ("streams", "series", "a scrape", "live page", "saved page", "kB"),
        [_one_look(streams) for streams in sizes],
    )
    with ProcessPoolExecutor(1, SPAWN, max_tasks_per_child=1) as fresh:
        waits = list(fresh.map(_beside_a_learner, (1, 10, 100, 1000)))
    yield Table(
        "Beside a busy learner, in wall milliseconds",
        ("streams", "first scrape", "later scrapes", "first page", "later pages"),
        waits,
    )
    yield Table(
        "Learning with an open page and a scrape every 5 seconds",
        ("streams", "scrapes", "pages", "rounds a CPU-second", "slowdown", "of a core"),
        [_watched(100, 60 if options.full else 20)],
    )


def _models(streams: int) -> dict[str, sr.BlendRegressor]:
    rng = np.random.default_rng(0)
    y = rng.standard_normal(1500)
    forecasts = {f"model_{i}": y + rng.standard_normal(y.size) for i in range(CANDIDATES)}
    models = {f"stream_{n}": sr.BlendRegressor() for n in range(streams)}
    for model in models.values():
        model.learn_predict_many(forecasts, y, time=np.arange(y.size) + 1.7e9)
    return models


def _get(url: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Accept-Encoding", "gzip"), ("Accept", "application/openmetrics-text")]
    return opener.open(url).read()


def _one_look(streams: int) -> tuple[object, ...]:
    collector = sr.RegretCollector(models := _models(streams))
    with sr.serve_metrics(models, port=0) as server:
        status = collector.reader.status()
        series = sum(len(family.samples) for family in collector.collect())
        seconds = cpu_seconds(
            lambda: _get(f"{server.url}/metrics"),
            lambda: page.live(collector.reader, None, None),
            lambda: page.saved(status),
            repeat=3,
        )
    return streams, series, *(1000 * each for each in seconds), len(page.saved(status)) // 1000


def _learn_until(models: dict[str, sr.BlendRegressor], finished: Callable[[], bool]) -> int:
    """Give each model a round in turn, and return the number of rounds."""
    names = [f"model_{i}" for i in range(CANDIDATES)]
    forecasts = np.random.default_rng(1).random((997, CANDIDATES)).tolist()
    rows, rounds = itertools.cycle([dict(zip(names, x, strict=True)) for x in forecasts]), 0
    while not finished():
        for model in models.values():
            model.learn_predict_one(next(rows), 0.5)
        rounds += len(models)
    return rounds


def _waits(url: str) -> list[float]:
    """Milliseconds for the first scrape, the median later one, and the same for the page."""
    found = []
    for path in "/metrics", "/":
        first, *later = timeit.repeat(functools.partial(_get, url + path), number=1, repeat=6)
        found += [1000 * first, 1000 * statistics.median(later)]
    return found


def _beside_a_learner(streams: int) -> tuple[object, ...]:
    models = _models(streams)
    with sr.serve_metrics(models, port=0) as server, ProcessPoolExecutor(1, SPAWN) as client:
        waits = client.submit(_waits, server.url)
        _learn_until(models, waits.done)
    return streams, *waits.result()


def _look(url: str, counts: MutableSequence[int]) -> None:
    scrape_at = page_at = time.monotonic()
    while True:
        time.sleep(max(0.0, min(scrape_at, page_at) - time.monotonic()))
        if scrape_at <= page_at:
            _get(f"{url}/metrics")
            scrape_at, counts[0] = scrape_at + SCRAPE_SECONDS, counts[0] + 1
        else:
            (rest,) = re.findall(rb'data-rest="([\d.]+)"', gzip.decompress(_get(url)))
            page_at, counts[1] = time.monotonic() + float(rest), counts[1] + 1


def _watched(streams: int, seconds: float) -> tuple[object, ...]:
    models, counts = _models(streams), SPAWN.Array("i", 2, lock=False)
    with sr.serve_metrics(models, port=0) as server:
        watcher = SPAWN.Process(target=_look, args=(server.url, counts), daemon=True)
        watcher.start()
        _learn_until(models, lambda: counts[1] > 1 or not watcher.is_alive())
        before, end = list(counts), time.monotonic() + seconds
        learning, everything = time.thread_time(), time.process_time()
        rounds = _learn_until(models, lambda: time.monotonic() > end)
        learning, everything = time.thread_time() - learning, time.process_time() - everything
        looks = [now - then for now, then in zip(counts, before, strict=True)]
        watcher.terminate()
        watcher.join()
    shares = [f"{(everything - learning) / whole:.1%}" for whole in (everything, seconds)]
    return streams, *looks, rounds / everything, *shares
