"""What the tracker costs by window size, and whether memory is flat.

Losses are seeded and uniform, for 10 candidates, and every window is full before it is timed.
Reading is `report(detail=False)`, which holds the four regrets of every window. Memory is the
resident size of this process while a default blend learns from batches of 100,000 rounds.
"""

import gc
import resource
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import streamregret as sr
from benchmarks.blend_speed import forecasts
from benchmarks.harness import Options, Table, cpu_seconds


def costs(window: int | str) -> list[object]:
    losses = np.random.default_rng(0).random((100_000, 11))
    tracker, times = sr.RegretTracker(windows=(window,)), iter(range(10**9))
    tracker.update_many(losses[:, 0], losses[:, 1:], np.arange(-100_000, 0))
    rounds = [(row[0], dict(enumerate(row[1:]))) for row in losses[:5000].tolist()]

    def update() -> None:
        for served, candidates in rounds:
            tracker.update(served, candidates, next(times))

    one, read, detail = cpu_seconds(update, partial(tracker.report, detail=False), tracker.report)
    return [window, 1e6 * one / len(rounds), 1e3 * read, 1e3 * detail]


def resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory() -> Iterator[list[object]]:
    model, (X, y) = sr.BlendRegressor(windows=(1000, "1h")), forecasts(100_000, 10)
    for batch in range(1, 101):
        model.learn_many(X, y, time=np.arange(len(y)) + batch * len(y))
        if batch in (10, 50, 100):
            yield [model.report().rounds, resident_megabytes()]


def run(options: Options) -> Iterator[Table]:
    yield Table(
        "The tracker by window",
        ["window", "update, us", "reading, ms", "full report, ms"],
        [costs(window) for window in (100, 1000, 10_000, 100_000, 1_000_000, "1h")],
    )
    yield Table("A blend's memory", ["rounds", "resident MiB"], list(memory()))
