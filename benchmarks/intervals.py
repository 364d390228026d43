"""How sharp and how well calibrated the prediction intervals are.

The interval score at 90% is the width plus 20 times any miss. Every method gets the same
predictions, and each label as late as the set's users do. Ours also moves its interval by a
forecast of the error, so it gains most around a poor prediction: each set of forecasts is therefore
run around the plain average, and around the default blend, which leaves little error to forecast.

The peers are river's `RegressionJackknife` on the last 200 errors, and online_conformal's SAOCP,
FACI and ScaleFreeOGD at their defaults. Those three are told the scale of the first 100 errors,
which are not scored, and on hourly sets they are also tried with each hour as a horizon of its own.
They are slow, so that table has 4,000 rounds of each set, or all with --full. On srft each station
is a stream, of about 38 rounds, and it is scored once 10 labels have come.

The constants were chosen with the sets of forecasts in view, but not bike_sharing or sp500.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from river import conf

import streamregret as sr
from benchmarks import blend_accuracy
from benchmarks.datasets import PRICES, as_issued, play, present, read_stream, timing
from benchmarks.harness import Options, Table, cpu_seconds
from benchmarks.river_script import Column
from streamregret.compiled import IntVector, Matrix, Vector

NINETY, NINETY_NINE = (0.05, 0.95), (0.005, 0.995)
SETS = *PRICES, "srft", "trump_approval", "bike_sharing", "sp500"
WINDOW, START = 200, 100
WARM = slice(START, None)


class Stream(NamedTuple):
    predictions: Vector
    labels: Vector
    known: IntVector
    """How many labels have come before each prediction."""


def late(predictions: Vector, labels: Vector, delay: int = 0, batch: int = 1) -> Stream:
    known = np.maximum(np.arange(labels.size) // batch * batch - delay, 0)
    return Stream(predictions, labels, known)


def given(x: dict[str, float]) -> float:
    return x["prediction"]


def _rounds(stream: Stream) -> tuple[list[dict[str, float]], list[float]]:
    return [{"prediction": p} for p in stream.predictions.tolist()], stream.labels.tolist()


def tracked(stream: Stream, levels: Sequence[float] = NINETY) -> Matrix:
    model, (xs, ys) = sr.ConformalRegressor(given, quantiles=levels), _rounds(stream)
    served = play(
        stream.known,
        lambda t: model.predict_quantiles_one(xs[t], id=t),
        lambda t: model.learn_one(xs[t], ys[t], id=t),
    )
    return np.array([[*quantiles.values()] for quantiles in served])


def jackknife(stream: Stream, levels: Sequence[float] = NINETY) -> Matrix:
    model = conf.RegressionJackknife(Column("prediction"), levels[1] - levels[0], WINDOW)
    xs, ys = _rounds(stream)
    served = play(
        stream.known,
        lambda t: model.predict_one(xs[t], with_interval=True),
        lambda t: model.learn_one(xs[t], ys[t]),
    )
    return np.array([[interval.lower, interval.upper] for interval in served])


def conformal(stream: Stream, method: str, scale: float, horizons: int) -> Matrix:
    from online_conformal import faci, ogd, saocp  # The tests import this module without it.

    kind = {"SAOCP": saocp.SAOCP, "FACI": faci.FACI, "ScaleFreeOGD": ogd.ScaleFreeOGD}[method]
    models = [kind(None, None, coverage=0.9, max_scale=scale) for _ in range(horizons)]
    errors, zero = stream.labels - stream.predictions, pd.Series([0.0])
    offsets = play(
        stream.known,
        lambda t: models[t % horizons].predict(1),
        lambda t: models[t % horizons].update(pd.Series([errors[t]]), zero, 1),
    )
    return stream.predictions[:, None] + np.array(offsets)


def covered(quantiles: Matrix, labels: Vector) -> Vector:
    return 100.0 * ((quantiles[:, 0] <= labels) & (labels <= quantiles[:, -1]))


def scores(quantiles: Matrix, labels: Vector, levels: Sequence[float] = NINETY) -> Vector:
    lower, upper = quantiles[:, 0], quantiles[:, -1]
    misses: Vector = np.maximum(lower - labels, 0) + np.maximum(labels - upper, 0)
    return upper - lower + misses / levels[0]


def public(data: Path, name: str) -> dict[str, list[Stream]]:
    """A set's streams, for each prediction that the intervals go around."""
    if name in ("bike_sharing", "sp500"):
        y = np.array([label for _, label in read_stream(data, name)])
        if name == "sp500":
            return {"0, labels at once": [late(0 * y, y)]}
        return {"24 hours before, labels 24 at a time": [late(y[:-24], y[24:], batch=24)]}
    streams = as_issued(data, name)
    return {
        f"{centre.__name__}, labels {timing(name)}": [
            Stream(centre(each), each.labels, each.known) for each in streams
        ]
        for centre in (blend_accuracy.average, blend_accuracy.blend)
    }


def _result(streams: list[Stream], method, levels: Sequence[float] = NINETY) -> tuple[float, float]:
    """The mean score and the coverage, over the rounds that count."""
    quantiles = np.vstack([method(stream) for stream in streams])
    _, labels, known = map(np.concatenate, zip(*streams, strict=True))
    counted = known >= (START if len(streams) == 1 else 10)
    return scores(quantiles, labels, levels)[counted].mean(), covered(quantiles, labels)[
        counted
    ].mean()


def against_peers(data: Path, name: str, rounds: int | None) -> Iterator[list[object]]:
    for around, whole in public(data, name).items():
        streams = [Stream(*(column[:rounds] for column in stream)) for stream in whole]
        errors = np.concatenate([stream.labels - stream.predictions for stream in streams])
        scale = np.sqrt(3) * np.abs(errors[:START]).max()
        peers = {"RegressionJackknife": jackknife}
        for method in "SAOCP", "FACI", "ScaleFreeOGD":
            peers[method] = partial(conformal, method=method, scale=scale, horizons=1)
            if name in (*PRICES, "bike_sharing"):
                peers[f"{method} by hour"] = partial(peers[method], horizons=24)
        (least, theirs), best = min((_result(streams, peer), key) for key, peer in peers.items())
        score, ours = _result(streams, tracked)
        yield [around, best, f"{score / least:.3f}", ours, theirs]


def calibration(name: str, streams: list[Stream]) -> list[object]:
    row: list[object] = [name]
    for levels in NINETY, NINETY_NINE:
        (score, ours), (unit, theirs) = (
            _result(streams, partial(method, levels=levels), levels)
            for method in (tracked, jackknife)
        )
        row += [f"{ours:.1f} ({theirs:.1f})", f"{score / unit:.2f}"]
    return row


def sentinels(name: str, stream: Stream) -> list[object]:
    clean = np.arange(stream.labels.size) % 100 != 99
    spoilt = stream._replace(labels=np.where(clean, stream.labels, -9999))
    row: list[object] = [name]
    for levels in NINETY, NINETY_NINE:
        after, before = (tracked(each, levels)[clean][WARM] for each in (spoilt, stream))
        row.append(np.diff(after).mean() / np.diff(before).mean())
        row.append(covered(after, stream.labels[clean][WARM]).mean())
    return row


def simulated(rounds: int = 10_000) -> dict[str, Stream]:
    rng, t = np.random.default_rng(0), np.arange(rounds)
    signal, noise = 10 * np.sin(t / 20), rng.normal(size=rounds)
    persistent = np.convolve(noise, 0.95 ** np.arange(200))[:rounds]
    errors = {
        "normal": noise,
        "heavy-tailed": rng.standard_t(2.5, rounds),
        "skewed": rng.lognormal(size=rounds),
        "scale switches tenfold": noise * 10 ** (t // 500 % 2),
        "80% exactly 0": noise * (rng.random(rounds) < 0.2),
        "persistent": persistent,
    }
    streams = {name: late(signal, signal + error) for name, error in errors.items()}
    streams["persistent, 24 at a time"] = late(signal, signal + persistent, batch=24)
    streams["persistent, 200 late"] = late(signal, signal + persistent, delay=200)
    demand = np.exp(signal / 8 - 1)
    streams["small counts"] = late(demand, rng.poisson(demand).astype(float))
    return streams


def speeds(count: int = 20_000) -> Iterator[list[object]]:
    noise = np.random.default_rng(0).normal(size=(2, count))
    xs, ys = _rounds(late(noise[0], noise.sum(axis=0)))

    def with_intervals(model) -> None:
        for x, y in zip(xs, ys, strict=True):
            model.predict_one(x, with_interval=True)
            model.learn_one(x, y)

    column = Column("prediction")
    models = sr.ConformalRegressor(column), conf.RegressionJackknife(column, 0.9, WINDOW)
    seconds = cpu_seconds(*(partial(with_intervals, model) for model in models))
    yield [1e6 * each / count for each in seconds]


def run(options: Options) -> Iterator[Table]:
    names = present(options.data, SETS)
    for name in names:
        yield Table(
            f"90% intervals on {name}, beside the best peer",
            ["around", "best peer", "score over its", "coverage", "its coverage"],
            against_peers(options.data, name, None if options.full else 4000),
        )
    sets = {
        f"{name}, around {around}": streams
        for name in names
        for around, streams in public(options.data, name).items()
    }
    columns = ["stream", "90%: coverage (river's)", "score over river's"]
    columns += ["99%: coverage (river's)", "score over river's"]
    made = {name: [stream] for name, stream in simulated().items()}
    for title, group in ("the whole public sets", sets), ("simulated errors", made):
        yield Table(f"Coverage on {title}", columns, map(calibration, group, group.values()))
    yield Table(
        "Clean rounds, with a label of -9999 every 100",
        ["stream", "90%: width over unspoilt", "coverage", "99%: width", "coverage"],
        (sentinels(name, streams[0]) for name, streams in sets.items() if len(streams) == 1),
    )
    yield Table(
        "Speed of intervals around a given prediction, us a round",
        ["ConformalRegressor", "RegressionJackknife"],
        speeds(),
    )
