"""How accurate the blends of forecasts are.

On the public sets every method predicts every round, and gets each label as late as the set's users
do. Ours run at their defaults, whose constants were chosen with these sets in view. River's
`EWARegressor` gets the best of `RATES` on each set, in hindsight. "Last error" is the average plus
a share of its last known error, fitted by least squares as it goes, and "mean error" is the average
plus the mean of its known errors. The best candidate is chosen in hindsight.

opera is an R package, which the benchmark does not run. `OPERA` has its scores with labels at once.

The simulated streams have 5,000 rounds and labels at once. Rules other than the default are run
under losses other than the squared only with --full.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from river import ensemble

import streamregret as sr
from benchmarks.datasets import LAGS, Forecasts, as_issued, load, play, present, timing
from benchmarks.harness import Options, Table, with_geometric_mean
from benchmarks.river_script import Column
from streamregret import experts
from streamregret.compiled import IntVector, Matrix, Vector

RULES = [experts.MultiScale, experts.Hedge, experts.FixedShare, experts.MLPoly]
RULES += [experts.AdaNormalHedge, experts.GeometricCover, experts.RegretMatching]
NAMES = [rule.__name__ for rule in RULES]
RATES = 1e-5, 1e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0
"""Learning rates, in units of one over the mean squared error."""
ROUNDS = 5000
OPERA = {
    "electric_load_experts": (1457.476, 1500.626, 1479.908, 1431.415),
    "trump_approval": (0.6256648, 0.6409054, 0.5758202, 0.5321011),
    "football_odds": (0.4830041, 0.4829982, 0.4830574, 0.4829445),
    "epf_de": (5.600706, 5.662438, 5.616411, 5.496997),
    "epf_be": (15.68641, 15.74384, 15.53972, 14.98947),
    "epf_pjm": (4.521740, 4.567277, 4.616777, 6.024784),
}
"""The root mean squared errors of opera 1.2.2's MLpol, BOA, EWA and FS, at their defaults."""


def best_opera(data: Path) -> dict[str, float]:
    return {name: min(OPERA[name]) ** 2 for name in present(data, OPERA)}


def squared_error(predictions: Any, labels: Vector) -> float:
    return float(np.mean((predictions - labels) ** 2))


def prompt(forecasts: Matrix, labels: Vector, rule: experts.Rule | None) -> Vector:
    return sr.BlendRegressor(rule=rule).learn_predict_many(forecasts, labels)


def late(forecasts: Matrix, labels: Vector, rule: experts.Rule | None, known: IntVector) -> Vector:
    """When so many labels are `known` at each prediction."""
    model, xs, ys = sr.BlendRegressor(rule=rule), _rows(forecasts), labels.tolist()
    served = play(
        known,
        lambda t: model.predict_one(xs[t], id=t),
        lambda t: model.learn_one(xs[t], ys[t], id=t),
    )
    return np.array(served)


def _rows(forecasts: Matrix) -> list[dict[int, float]]:
    return [dict(enumerate(row)) for row in forecasts.tolist()]


def blend(stream: Forecasts, rule: experts.Rule | None = None) -> Vector:
    return late(stream.forecasts, stream.labels, rule, stream.known)


def ewa(models: list[Any], rate: float) -> ensemble.EWARegressor:
    """River starts every weight at 1, and so would predict the sum until the first label."""
    model = ensemble.EWARegressor(models, learning_rate=rate)
    model.weights = [1 / len(models)] * len(models)
    return model


def weighted(stream: Forecasts, rate: float) -> Vector:
    xs, ys = _rows(stream.forecasts), stream.labels.tolist()
    model = ewa([*map(Column, xs[0])], rate)
    served = play(
        stream.known, lambda t: model.predict_one(xs[t]), lambda t: model.learn_one(xs[t], ys[t])
    )
    return np.array(served)


def average(stream: Forecasts) -> Vector:
    return stream.forecasts.mean(axis=1)


def _known_sums(values: Vector, stream: Forecasts) -> Vector:
    return np.append(0, np.cumsum(values))[stream.known]


def last_error(stream: Forecasts) -> Vector:
    errors = stream.labels - average(stream)
    last = np.append(0, errors)[stream.known]
    products, squares = _known_sums(last * errors, stream), _known_sums(last**2, stream)
    return average(stream) + np.clip(products / np.maximum(squares, 1e-300), 0, 1) * last


def mean_error(stream: Forecasts) -> Vector:
    total = _known_sums(stream.labels - average(stream), stream)
    return average(stream) + total / np.maximum(stream.known, 1)


def last_label(stream: Forecasts) -> Vector:
    return np.append(average(stream)[0], stream.labels)[stream.known]


def _error(streams: list[Forecasts], method: Any, **settings: object) -> float:
    served = np.concatenate([method(stream, **settings) for stream in streams])
    return squared_error(served, np.concatenate([stream.labels for stream in streams]))


def against_peers(data: Path, name: str) -> list[object]:
    error = partial(_error, streams := as_issued(data, name))
    unit, columns = error(average), range(streams[0].forecasts.shape[1])
    found = [
        error(blend),
        min(error(weighted, rate=rate / unit) for rate in RATES),
        min(error(lambda stream, j=j: stream.forecasts[:, j]) for j in columns),
        *map(error, (last_error, mean_error, last_label)),
    ]
    return [name, timing(name), *(each / unit for each in found)]


def by_rule(data: Path, name: str) -> list[object]:
    error = partial(_error, as_issued(data, name))
    rules = None, *(rule() for rule in RULES)
    return [name, *(error(blend, rule=rule) / error(average) for rule in rules)]


def against_opera(data: Path) -> Iterator[list[object]]:
    for name, unit in best_opera(data).items():
        x, y = load(data, name)
        found = prompt(x, y, None), prompt(x, y, experts.MultiScale())
        plain = last_error(Forecasts(x, y, np.arange(y.size)))
        yield [name, *(squared_error(served, y) / unit for served in (*found, plain))]


def simulated_errors(count: int) -> dict[str, Matrix]:
    """Each candidate's error about the signal, in four kinds of stream."""
    rng, rounds = np.random.default_rng(count), np.arange(ROUNDS)[:, None]
    noise, spreads = rng.normal(size=(ROUNDS, count)), np.linspace(0.5, 3, count)
    reigning = rounds // 500 % count == np.arange(count)
    return {
        "stationary": noise * spreads,
        "switching": noise * np.where(reigning, 0.2, 2),
        "drifting": 0.3 * noise + 1 + 2 * np.sin(rounds / 200 + np.linspace(0, 3, count)),
        "heavy-tailed": rng.standard_t(2.5, (ROUNDS, count)) * spreads,
    }


def over_best_candidate(errors: Matrix, loss: str, rule: experts.Rule | None) -> float:
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 2, ROUNDS)
    forecasts, labels = signal[:, None] + errors, signal + rng.normal(0, 0.5, ROUNDS)
    model: Any = sr.BlendRegressor(rule=rule, loss=loss) if loss != "log" else None
    if model is None:
        model, forecasts = sr.BlendClassifier(rule=rule), (1 + np.tanh(forecasts / 2)) / 2
        labels = rng.logistic(size=ROUNDS) < signal
    model.learn_many(forecasts, labels)
    lifetime = model.report(detail=False).windows["all"]
    return float(lifetime.loss / (lifetime.loss - lifetime.static.regret))


def simulated(full: bool) -> Iterator[list[object]]:
    cases = [(count, "squared", RULES) for count in (2, 10, 100)]
    others = RULES if full else RULES[:1]
    cases += [(10, loss, others) for loss in ("absolute", "pinball:0.9", "log")]
    for count, loss, rules in cases:
        for kind, errors in simulated_errors(count).items():
            cells = [
                f"{over_best_candidate(errors, loss, rule()):.2f}" if rule in rules else ""
                for rule in RULES
            ]
            yield [kind, count, loss, f"{over_best_candidate(errors, loss, None):.2f}", *cells]


def run(options: Options) -> Iterator[Table]:
    if names := present(options.data, LAGS):
        peers = "EWARegressor", "best candidate", "last error", "mean error", "last label"
        yield Table(
            "The default blend and its peers: squared error over the plain average's",
            ["set", "labels", "default", *peers],
            with_geometric_mean((against_peers(options.data, name) for name in names), labels=2),
        )
        yield Table(
            "With labels at once: squared error over that of opera's best",
            ["set", "default", "MultiScale", "last error"],
            with_geometric_mean(against_opera(options.data)),
        )
        yield Table(
            "Rules on the public sets: squared error over the plain average's",
            ["set", "default", *NAMES],
            with_geometric_mean(by_rule(options.data, name) for name in names),
        )
    yield Table(
        "Rules on simulated streams: loss over the best candidate's",
        ["stream", "candidates", "loss", "default", *NAMES],
        simulated(options.full),
    )
