"""A blend of river models beside river's own ensembles of the same models.

The members are a scaler and a linear model, a scaler and a passive-aggressive one or naive Bayes,
and a Hoeffding tree, at river's defaults but for a linear regression's rate, which at the default
diverges on bike_sharing. River's ensembles are `EWARegressor` at the best of `RATES` in hindsight,
and `StackingClassifier` under a logistic regression. Its `VotingClassifier` gives no probabilities,
so it is only timed. Accuracy is `datasets.mean_loss`.

A timed round has 10 features, and the members are either those three or as many scalers and linear
models. Asked to predict and then to learn, `EWARegressor` and `StackingClassifier` have each member
predict twice, while a blend remembers the first answers. `learn_predict_one` is one pass for both.
Times are CPU microseconds, the least of five turns, each on fresh models.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from river import ensemble, linear_model, naive_bayes, optim, preprocessing, tree

import streamregret as sr
from benchmarks.blend_accuracy import RATES, ewa
from benchmarks.blend_speed import in_one_pass, one_by_one
from benchmarks.datasets import TASKS, Rounds, mean_loss, present, read_stream
from benchmarks.harness import Options, Table, cpu_seconds, with_geometric_mean

SETS = "sp500", "bike_sharing", "elec2", "noaa_weather", "phishing"
DELAYS = 0, 24


def linear(task: str, rate: float) -> Any:
    kind = (
        linear_model.LinearRegression if task == "regression" else linear_model.LogisticRegression
    )
    return preprocessing.StandardScaler() | kind(optim.SGD(rate))


def mixed(task: str) -> list[Any]:
    if task == "regression":
        passive = preprocessing.StandardScaler() | linear_model.PARegressor()
        return [linear(task, 0.001), passive, tree.HoeffdingTreeRegressor()]
    return [linear(task, 0.01), naive_bayes.GaussianNB(), tree.HoeffdingTreeClassifier()]


def linears(task: str, count: int) -> list[Any]:
    return [linear(task, rate) for rate in np.geomspace(1e-4, 0.01, count).tolist()]


def stacked(models: list[Any]) -> ensemble.StackingClassifier:
    meta = linear_model.LogisticRegression()
    return ensemble.StackingClassifier(models, meta, include_features=False)


def accuracy(data: Path, name: str, delay: int) -> list[object]:
    task = TASKS[name]
    loss = partial(mean_loss, task=task, stream=read_stream(data, name), delay=delay)
    unit = min(map(loss, mixed(task)))
    if task == "regression":
        ours = loss(sr.BlendRegressor(mixed(task)))
        theirs = min(loss(ewa(mixed(task), rate / unit)) for rate in RATES)
    else:
        ours, theirs = loss(sr.BlendClassifier(mixed(task))), loss(stacked(mixed(task)))
    return [name, delay, ours / unit, theirs / unit, ours / theirs]


def _rounds(task: str, count: int) -> Rounds:
    rng = np.random.default_rng(0)
    table = rng.normal(size=(count, 10))
    labels = table @ rng.normal(size=10) / 3 + rng.normal(size=count)
    xs = [{f"x{j}": value for j, value in enumerate(row)} for row in table.tolist()]
    return [*zip(xs, (labels if task == "regression" else labels > 0).tolist(), strict=True)]


def _speed(task: str, members: Callable[[], list[Any]], peer: Any, calls: Any) -> list[float]:
    rounds = _rounds(task, 6000 // len(members()))
    blend = sr.BlendRegressor if task == "regression" else sr.BlendClassifier
    seconds = cpu_seconds(
        lambda: [one_by_one(model, rounds) for model in members()],
        lambda: calls(blend(members()), rounds),
        lambda: calls(peer(members()), rounds),
    )
    alone, ours, theirs = (1e6 * each / len(rounds) for each in seconds)
    return [alone, ours, theirs, theirs / ours]


def speeds() -> Iterator[list[object]]:
    for name, task, peer, calls in [
        ("EWARegressor, one pass", "regression", partial(ewa, rate=0.001), in_one_pass),
        ("EWARegressor, two calls", "regression", partial(ewa, rate=0.001), one_by_one),
        ("VotingClassifier", "binary", ensemble.VotingClassifier, one_by_one),
        ("StackingClassifier", "binary", stacked, one_by_one),
    ]:
        yield [name, "3 mixed", *_speed(task, partial(mixed, task), peer, calls)]
        for count in 2, 10:
            members = partial(linears, task, count)
            yield [name, f"{count} linear", *_speed(task, members, peer, calls)]


def run(options: Options) -> Iterator[Table]:
    if names := present(options.data, SETS):
        rows = (accuracy(options.data, name, delay) for name in names for delay in DELAYS)
        yield Table(
            "Accuracy of ensembles: loss over the best member's",
            ["set", "rounds late", "blend", "river's ensemble", "blend over river's"],
            with_geometric_mean(rows, labels=2),
        )
    yield Table(
        "Speed of ensembles, us a round",
        ["river's ensemble", "members", "alone", "blend", "river's", "times as fast"],
        speeds(),
    )
