"""A blend of ready forecasts, through each interface. `ensembles` times blends of models.

River has no blend of numbers, so its `EWARegressor` gets a model for each forecast, which only
reads it from the features. Both sides get the same calls. Batches have no peer, since river's
ensembles take none. Our times include tracking and the alert, at the defaults. They are CPU
microseconds a round, the least of five turns, on seeded Gaussian forecasts.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from river import ensemble

import streamregret as sr
from benchmarks.datasets import Rounds
from benchmarks.harness import Options, Table, cpu_seconds
from benchmarks.river_script import Column

SIZES = 2, 10, 100, 1000
BATCHES = 20


def forecasts(rounds: int, candidates: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(0)
    y = rng.normal(size=rounds)
    errors = rng.normal(size=(rounds, candidates)) * np.linspace(0.2, 0.6, candidates)
    return pd.DataFrame(y[:, None] + errors).add_prefix("c"), pd.Series(y)


def as_rounds(X: pd.DataFrame, y: pd.Series) -> Rounds:
    return list(zip(X.to_dict("records"), y.tolist(), strict=True))


def peer(names: Any) -> ensemble.EWARegressor:
    return ensemble.EWARegressor([Column(name) for name in names])


def one_by_one(model: Any, rounds: Rounds) -> None:
    for x, y in rounds:
        model.predict_one(x)
        model.learn_one(x, y)


def in_one_pass(model: Any, rounds: Rounds) -> None:
    for x, y in rounds:
        model.learn_predict_one(x, y)


def late_with_ids(model: Any, rounds: Rounds, delay: int = 100) -> None:
    for start in range(0, len(rounds), delay):
        for id, (x, _) in enumerate(rounds[start : start + delay]):
            model.predict_one(x, id=id)
        for id, (x, y) in enumerate(rounds[start : start + delay]):
            model.learn_one(x, y, id=id)


def predict_then_learn(model: Any, X: Any, y: Any) -> None:
    for _ in range(BATCHES):
        model.predict_many(X)
        model.learn_many(X, y)


def times(candidates: int) -> dict[str, float]:
    count, many = 20_000 // candidates + 100, 500_000 // candidates
    X, y = forecasts(many, candidates)
    rounds, blend = as_rounds(X[:count], y[:count]), sr.BlendRegressor
    chances = as_rounds(1 / (1 + np.exp(-X[:count])), y[:count] > 0)
    polars = pl.DataFrame(X.to_dict("list")), pl.Series(y.tolist())
    singly = {
        "one pass": partial(in_one_pass, blend(), rounds),
        "one pass, EWARegressor": partial(in_one_pass, peer(X), rounds),
        "two calls": partial(one_by_one, blend(), rounds),
        "two calls, EWARegressor": partial(one_by_one, peer(X), rounds),
        "with ids, 100 late": partial(late_with_ids, blend(), rounds),
        "BlendClassifier": partial(one_by_one, sr.BlendClassifier(), chances),
        "MonitorRegressor": partial(one_by_one, sr.MonitorRegressor("c0"), rounds),
    }
    jobs = {name: (job, count) for name, job in singly.items()} | {
        "learn_many, pandas": (partial(blend().learn_many, X, y), many),
        "learn_many, polars": (partial(blend().learn_many, *polars), many),
        "predict_many + learn_many, 100 rows": (
            partial(predict_then_learn, blend(), X[:100].copy(), y[:100]),
            100 * BATCHES,
        ),
    }
    seconds = cpu_seconds(*(job for job, _ in jobs.values()))
    return {name: 1e6 * taken / jobs[name][1] for name, taken in zip(jobs, seconds, strict=True)}


def run(options: Options) -> Iterator[Table]:
    columns = [times(candidates) for candidates in SIZES]
    yield Table(
        "Speed of blending forecasts, us a round by the number of candidates",
        ["interface", *SIZES],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )
