"""What watching costs: a scrape, the live page, and both while learning goes on.

Streams are default blends of 10 candidates with full windows. A scrape is a whole gzipped answer
over loopback, and reads every report afresh. Its peer is prometheus_client's own server with the
same series in Gauges, which are set from a ready list of values before each scrape: the peer
computes no regret. Both figures include the client's few milliseconds.

In the second table a separate process scrapes every 5 seconds, as Prometheus would, and polls the
page as its script does. The learner runs flat out, so each moment that the server's threads hold
the interpreter is taken from it: the slowdown is the share of the process's CPU time that the
learning thread did not get. Looks come by the clock, so on a machine too busy to give the process a
core, that share is overstated. The last column is what the looks took of a whole core; on an idle
machine the two agree.
"""

import gzip
import itertools
import multiprocessing
import re
import time
import urllib.request
from collections.abc import Callable, Iterator, MutableSequence

import numpy as np
from prometheus_client import CollectorRegistry, Gauge, start_http_server

import streamregret as sr
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.export import page

CANDIDATES = 10
SCRAPE_SECONDS = 5


def run(options: Options) -> Iterator[Table]:
    sizes = (1, 100, 1000, 10_000) if options.full else (1, 100, 1000)
    yield Table(
        "One look, in CPU milliseconds",
        (
            "streams",
            "series",
            "a scrape",
            "Gauges",
            "times as fast",
            "live page",
            "saved page",
            "kB",
        ),
        [_one_look(streams) for streams in sizes],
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
    with sr.serve_metrics(_models(streams), port=0) as server:
        status, registry, values = server.reader.status(), CollectorRegistry(), []
        for family in server.registry.collect():
            names = list(family.samples[0].labels)
            gauge = Gauge(family.name, family.documentation, names, registry=registry)
            values += [(gauge.labels(**s.labels), s.value) for s in family.samples]
        peer, _ = start_http_server(0, "127.0.0.1", registry)

        def by_gauges() -> None:
            for gauge, value in values:
                gauge.set(value)
            _get(f"http://127.0.0.1:{peer.server_port}/metrics")

        seconds = cpu_seconds(
            lambda: _get(f"{server.url}/metrics"),
            by_gauges,
            lambda: page.live(server.reader, None, None),
            lambda: page.saved(status),
            repeat=3,
        )
        peer.shutdown()
        peer.server_close()
    ours, theirs, *pages = (1000 * each for each in seconds)
    return (
        streams,
        len(values),
        ours,
        theirs,
        theirs / ours,
        *pages,
        len(page.saved(status)) // 1000,
    )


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
    models, rng = _models(streams), np.random.default_rng(1)
    names = [f"model_{i}" for i in range(CANDIDATES)]
    rows = itertools.cycle(
        [dict(zip(names, x, strict=True)) for x in rng.random((997, 10)).tolist()]
    )

    def learn_until(finished: Callable[[], bool]) -> int:
        rounds = 0
        while not finished():
            for model in models.values():
                model.learn_predict_one(next(rows), 0.5)
            rounds += streams
        return rounds

    context = multiprocessing.get_context("spawn")
    counts = context.Array("i", 2, lock=False)
    with sr.serve_metrics(models, port=0) as server:
        watcher = context.Process(target=_look, args=(server.url, counts), daemon=True)
        watcher.start()
        learn_until(lambda: counts[1] > 1 or not watcher.is_alive())  # Templates compile once.
        before, end = list(counts), time.monotonic() + seconds
        learning, everything = time.thread_time(), time.process_time()
        rounds = learn_until(lambda: time.monotonic() > end)
        learning, everything = time.thread_time() - learning, time.process_time() - everything
        looks = [now - then for now, then in zip(counts, before, strict=True)]
        watcher.terminate()
        watcher.join()
    shares = [f"{(everything - learning) / whole:.1%}" for whole in (everything, seconds)]
    return streams, *looks, rounds / everything, *shares
