"""What sentinel labels, such as -9999 for "missing", cost the rounds that have true ones.

The stream is y = 2a + 1 + noise, for 3,000 rounds. The learners with forecasts get three that share
a slowly moving error. Figures are the mean squared error on the clean rounds from the 100th on,
over that on the same rounds with no sentinel.

A true change comes at round 1,000, and no forecast knows of it. It has been followed once five
errors in a row are within a tenth of its size. A pure mix cannot leave its candidates' range.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from river import linear_model, optim, preprocessing

import streamregret as sr
from benchmarks.datasets import PRICES, delayed, load, play, present, read_stream
from benchmarks.harness import Options, Table
from streamregret import convex, experts
from streamregret.compiled import Vector
from streamregret.regret.columns import rows

ROUNDS, START, CHANGE, LATE = 3000, 100, 1000, 24
PATTERNS: dict[str, tuple[float, Callable[[Any], Any]]] = {
    "-9999 every 100": (-9999.0, lambda t: t % 100 == 99),
    "65535 every 100": (65535.0, lambda t: t % 100 == 50),
    "1e9 every 500": (1e9, lambda t: t % 500 == 250),
    "runs of 5": (-9999.0, lambda t: t % 200 >= 195),
    "third label, then every 100": (-9999.0, lambda t: t % 100 == 2),
    "second": (-9999.0, lambda t: t % 100 == 1),
    "first": (-9999.0, lambda t: t % 100 == 0),
}


def linear(rate: float = 0.01) -> Any:
    return preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(rate))


ON_FORECASTS: dict[str, Callable[[], Any]] = {
    "default blend": sr.BlendRegressor,
    "MultiScale": lambda: sr.BlendRegressor(rule=experts.MultiScale()),
    "Hedge": lambda: sr.BlendRegressor(rule=experts.Hedge()),
    "MLPoly": lambda: sr.BlendRegressor(rule=experts.MLPoly()),
}
ON_FEATURES: dict[str, Callable[[], Any]] = {
    "blend of river models": lambda: sr.BlendRegressor([linear(), linear(0.05)]),
    "AdaptiveRegressor": sr.AdaptiveRegressor,
    "AdaGrad": sr.ConvexRegressor,
    "OnlineNewtonStep": lambda: sr.ConvexRegressor(convex.OnlineNewtonStep(convex.Ball(5), 0.05)),
    "StronglyAdaptive": lambda: sr.StronglyAdaptive(linear()),
}
LEARNERS = ON_FORECASTS | ON_FEATURES


def stream(name: str, rounds: int = ROUNDS, seed: int = 0) -> tuple[dict[str, Vector], Vector]:
    """The columns that suit a learner, and the labels."""
    rng = np.random.default_rng(seed)
    a, noise, *own = rng.normal(size=(5, rounds))
    labels = 2 * a + 1 + 0.3 * noise
    if name in ON_FEATURES:
        return {"a": a}, labels
    shared = 2 * a + 1 + 0.5 * np.sin(np.arange(rounds) / 40)
    return {f"f{j}": shared + 0.2 * (j + 1) * error for j, error in enumerate(own)}, labels


def predictions(model: Any, table: dict[str, Vector], labels: Vector, delay: int = 0) -> Vector:
    if not delay:
        return np.asarray(model.learn_predict_many(table, labels))
    xs, ys = list(rows(table, labels.size)), labels.tolist()
    served = play(
        delayed(labels.size, delay),
        lambda t: model.predict_one(xs[t], id=t),
        lambda t: model.learn_one(xs[t], ys[t], id=t),
    )
    return np.array(served)


def squared_errors(
    name: str, table: dict[str, Vector], given: Vector, labels: Vector, delay: int
) -> Vector:
    return (predictions(LEARNERS[name](), table, given, delay) - labels) ** 2


def harms(losses: Callable[[Vector], Vector], labels: Vector) -> Iterator[str]:
    """For each pattern, given the loss of each round as a function of the labels that come."""
    usual, t = losses(labels), np.arange(labels.size)
    for value, when in PATTERNS.values():
        clean = ~when(t) & (t >= START)
        spoilt = losses(np.where(when(t), value, labels))
        ratio = spoilt[clean].mean() / usual[clean].mean()
        yield f"{ratio:,.2f}" if ratio < 100 else f"{ratio:,.0f}"


def rounds_to_follow(name: str, shift: float, factor: float) -> object:
    table, labels = stream(name)
    labels[CHANGE:] = shift + factor * labels[CHANGE:]
    errors = np.abs(predictions(LEARNERS[name](), table, labels) - labels)[CHANGE:]
    close = np.convolve(errors < (shift or factor * 2) / 10, np.ones(5), "valid") == 5
    return int(close.argmax()) if close.any() else "never"


def simulated(delay: int) -> Iterator[list[object]]:
    for name in LEARNERS:
        table, y = stream(name)
        yield [name, *harms(lambda given: squared_errors(name, table, given, y, delay), y)]  # noqa: B023


def public(data: Path) -> Iterator[list[object]]:
    sets = {}
    for name in present(data, ("trump_approval", *PRICES)):
        forecasts, labels = load(data, name)
        sets[name, "default blend"] = dict(enumerate(forecasts.T)), labels
    for name in present(data, ("bike_sharing", "sp500")):
        xs, ys = zip(*read_stream(data, name), strict=True)
        table = {column: np.array([x[column] for x in xs]) for column in xs[0]}
        sets[name, "AdaptiveRegressor"] = table, np.array(ys)
    for (name, learner), (table, y) in sets.items():
        (model := LEARNERS[learner]()).learn_many(table, y)
        cells = harms(lambda given: squared_errors(learner, table, given, y, 0), y)  # noqa: B023
        yield [name, learner, model.report(detail=False).counts.get("doubted", 0), *cells]


def run(options: Options) -> Iterator[Table]:
    title = "Sentinel labels: the clean rounds' error over that with none"
    yield Table(title, ["learner", *PATTERNS], simulated(0))
    yield Table(f"{title}, with labels {LATE} rounds late", ["learner", *PATTERNS], simulated(LATE))
    if options.data:
        columns = ["set", "learner", "true labels doubted", *PATTERNS]
        yield Table(f"{title}, on public data with labels at once", columns, public(options.data))
    changes = {"level + 100": (100, 1), "level + 1e6": (1e6, 1), "scale x 1e6": (0, 1e6)}
    followed = (
        [name, *(rounds_to_follow(name, *change) for change in changes.values())]
        for name in ("default blend", *ON_FEATURES)
    )
    yield Table("Rounds to follow a true change", ["learner", *changes], followed)
