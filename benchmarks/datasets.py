"""The public data sets, which docs/data.md describes, and when their labels become known."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import read_rows
from streamregret.compiled import IntVector, Matrix, Vector

PRICES = "epf_de", "epf_be", "epf_pjm"
LAGS = dict.fromkeys(PRICES, 1) | {"srft": 2, "football_odds": 1}
LAGS |= {"electric_load_experts": 0, "trump_approval": 0}
"""For each set of forecasts, on which later day a label can first be used. 0 is the next row."""
TASKS = {
    "sp500": "regression",
    "bike_sharing": "regression",
    "elec2": "binary",
    "noaa_weather": "binary",
    "phishing": "binary",
    "spam": "binary",
    "outdoor": "multiclass",
}

Rounds = list[tuple[dict[str, float], Any]]


class Forecasts(NamedTuple):
    forecasts: Matrix
    labels: Vector
    known: IntVector
    """How many labels have come before each prediction."""


def present(data: Path | None, names: Iterable[str]) -> list[str]:
    """Those of the sets that the folder has, so that it need not be rebuilt whole."""
    return [name for name in names if data and any(data.glob(f"*/{name}.csv.gz"))]


def _table(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / "experts" / f"{name}.csv.gz")


def _columns(table: pd.DataFrame) -> tuple[Matrix, Vector]:
    forecasts = table.drop(columns=["y", "time", "station"], errors="ignore")
    return forecasts.to_numpy(float, copy=True), table.y.to_numpy(float, copy=True)


def load(data: Path, name: str) -> tuple[Matrix, Vector]:
    """A set's forecasts and labels, in file order."""
    return _columns(_table(data, name))


def as_issued(data: Path, name: str) -> list[Forecasts]:
    """A set's streams, one for each station if it has them, with labels as late as they are."""
    table, streams = _table(data, name), []
    for _, own in table.groupby("station") if "station" in table else [(None, table)]:
        known = np.arange(len(own))
        if LAGS[name]:
            days = np.array(own.time, "datetime64[D]").astype(int)
            known = np.searchsorted(days, days - LAGS[name], "right")
        streams.append(Forecasts(*_columns(own), known))
    return streams


def timing(name: str) -> str:
    return ("at once", "next day", "two days")[LAGS[name]]


def delayed(rounds: int, delay: int) -> IntVector:
    """The labels known, when each comes after `delay` more predictions."""
    return np.maximum(np.arange(rounds) - delay, 0)


def play(known: IntVector, predict: Callable[[int], Any], learn: Callable[[int], Any]) -> list[Any]:
    """Each round's prediction, made once the labels that are `known` have been learnt."""
    predictions, learnt = [], 0
    for t, count in enumerate(known.tolist()):
        for due in range(learnt, count):
            learn(due)
        predictions.append(predict(t))
        learnt = count
    return predictions


def read_stream(data: Path, name: str) -> Rounds:
    """A set's features and labels, in file order."""
    label = {"regression": float, "binary": "1".__eq__, "multiclass": int}[TASKS[name]]
    rows = read_rows(data / "streams" / f"{name}.csv.gz")
    return [(_features(row), label(row["y"])) for row in rows]


def _features(row: dict[str, str]) -> dict[str, float]:
    if "tokens" in row:
        return dict.fromkeys(row["tokens"].split(), 1.0)
    return {name: float(text) for name, text in row.items() if name not in ("y", "time")}


def mean_loss(model: Any, task: str, stream: Rounds, delay: int) -> float:
    """The mean squared error or log loss of every round, with labels `delay` predictions late.

    Probabilities are clipped at 1e-15, so the first sight of a class costs 34.5, and an empty
    prediction counts as uniform. A model that diverges scores infinity.
    """
    predict = model.predict_one if task == "regression" else model.predict_proba_one
    known, labels = delayed(len(stream), delay), [y for _, y in stream]
    served = play(known, lambda t: predict(stream[t][0]), lambda t: model.learn_one(*stream[t]))
    pairs, guess = zip(served, labels, strict=True), 1 / len(set(labels))
    if task == "regression":
        total = sum((found - y) * (found - y) for found, y in pairs)
    else:
        total = -sum(math.log(max(p.get(y, 0), 1e-15) if p else guess) for p, y in pairs)
    return total / len(stream) if math.isfinite(total) else math.inf
