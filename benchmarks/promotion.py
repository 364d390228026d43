"""`auto_promote` at its defaults: switches for no reason, the cost of a break, and real streams.

In the simulations three sensors read one signal, each with its own noise. A linear river model
learns the label from each, so the champion and its two challengers differ and are equally good.

A break makes the champion's sensor noisier for good. The allowance is the loss, from the break on,
of the challenger that is best in hindsight, plus the champion's excess over it until the alert
fires. Those losses come from bare copies of the models, and the alert from a monitor that never
switches.

On real streams each label comes a day after its prediction, and is matched by id.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from river import compose, linear_model, naive_bayes, preprocessing, tree

import streamregret as sr
from benchmarks.datasets import Rounds, present, read_stream
from benchmarks.harness import Options, Table

RUNS, QUIET, BEFORE, AFTER = 20, 50_000, 2000, 4000


def run(options: Options) -> Iterator[Table]:
    kinds = {"linear regression": False, "logistic regression": True}
    yield Table(
        f"Runs with a switch, of {RUNS} quiet runs of {QUIET:,} rounds",
        ["models", "runs"],
        (
            [name, sum(quiet_switches(seed, QUIET, classifies) > 0 for seed in range(RUNS))]
            for name, classifies in kinds.items()
        ),
    )
    yield Table(
        f"The {AFTER:,} rounds after a break, in {RUNS} runs: loss over the allowance",
        ["noise", "challengers", "median delay", "within it", "worst", "never switching, median"],
        _breaks(),
    )
    if options.data:
        yield Table(
            "Mean loss with labels a day late",
            ["stream", "never switching", "auto_promote", "switches", "best model in hindsight"],
            _real(options.data),
        )


def sensors(seed: int, noise: np.ndarray, classifies: bool = False) -> Rounds:
    """`noise` is the deviation of each sensor's error, by round and sensor."""
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal(len(noise))
    readings = signal[:, None] + noise * rng.standard_normal(noise.shape)
    labels = signal + 0.3 * rng.standard_normal(len(noise))
    rows = [dict(zip("abc", row, strict=True)) for row in readings.tolist()]
    return list(zip(rows, (labels > 0 if classifies else labels).tolist(), strict=True))


def _models(classifies: bool = False) -> dict[str, Any]:
    kind = linear_model.LogisticRegression if classifies else linear_model.LinearRegression
    return {sensor: compose.Select(sensor) | kind() for sensor in "abc"}


def _monitor(models: dict[str, Any], classifies: bool, auto_promote: bool) -> Any:
    """It serves the first of the models."""
    (_, champion), *others = ((name, model.clone()) for name, model in models.items())
    kind = sr.MonitorClassifier if classifies else sr.MonitorRegressor
    return kind(champion, dict(others), auto_promote=auto_promote)


def quiet_switches(seed: int, rounds: int, classifies: bool = False) -> int:
    monitor = _monitor(_models(classifies), classifies, auto_promote=True)
    for x, y in sensors(seed, np.full((rounds, 3), 0.5), classifies):
        monitor.learn_predict_one(x, y)
    return len(monitor.report(detail=False).served) - 1


class Break(NamedTuple):
    """The alert's delay, and losses summed from the break on."""

    delay: int
    allowance: float
    served: float
    unswitched: float


def after_a_break(seed: int, factor: float, last: float, after: int = AFTER) -> Break:
    """The champion's sensor gets `factor` times its noise. The last has `last` times throughout."""
    noise = np.full((BEFORE + after, 3), 0.5) * [1, 1, last]
    noise[BEFORE:, 0] *= factor
    rounds, models = sensors(seed, noise), _models()
    monitor, watcher = (_monitor(models, False, auto_promote) for auto_promote in (True, False))
    served, champion, *others = (_losses(m, rounds)[BEFORE:] for m in (monitor, *models.values()))
    for x, y in rounds:
        watcher.learn_predict_one(x, y)
        if (standing := watcher.standing()).alert.state == "losing":
            break
    delay, best = standing.rounds - BEFORE, min(others, key=np.sum)
    allowance = champion[:delay].sum() + best[delay:].sum()
    return Break(delay, allowance, served.sum(), champion.sum())


def _losses(model: Any, rounds: Rounds) -> np.ndarray:
    losses = []
    for x, y in rounds:
        losses.append((model.predict_one(x) - y) ** 2)
        model.learn_one(x, y)
    return np.array(losses)


def _breaks() -> Iterator[list[object]]:
    for factor in 1.5, 10:
        for challengers, last in ("one is better", 1.3), ("equally good", 1):
            runs = [after_a_break(seed, factor, last) for seed in range(RUNS)]
            delays, allowances, served, unswitched = np.array(runs).T
            ratios = served / allowances
            yield [
                f"{factor:g}x",
                challengers,
                int(np.median(delays)),
                int(np.sum(ratios <= 1 + 1e-12)),
                f"{ratios.max():.3f}",
                f"{np.median(unswitched / allowances):.2f}",
            ]


def _real(data: Path) -> Iterator[list[object]]:
    scaler = preprocessing.StandardScaler
    classifiers = {
        "logistic": scaler() | linear_model.LogisticRegression(),
        "tree": tree.HoeffdingTreeClassifier(),
        "bayes": naive_bayes.GaussianNB(),
    }
    regressors = {
        "linear": scaler() | linear_model.LinearRegression(),
        "tree": scaler() | tree.HoeffdingTreeRegressor(),
    }
    streams = {"elec2": (classifiers, 48), "bike_sharing": (regressors, 24)}
    for stream in present(data, streams):
        models, delay = streams[stream]
        rounds, classifies = read_stream(data, stream), models is classifiers
        for first in models:
            monitors = (
                _monitor({first: models[first]} | models, classifies, auto_promote)
                for auto_promote in (False, True)
            )
            fixed, switched = (_late(monitor, rounds, delay, classifies) for monitor in monitors)
            kept, count = fixed.windows["all"], len(switched.served) - 1
            regrets = {first: 0.0} | {name: c.regret for name, c in kept.candidates.items()}
            best = max(regrets, key=regrets.__getitem__)
            yield [
                f"{stream}, from {first}",
                kept.loss / fixed.rounds,
                switched.windows["all"].loss / switched.rounds,
                count,
                best,
            ]


def _late(monitor: Any, rounds: Sequence[Any], delay: int, classifies: bool) -> Any:
    predict = monitor.predict_proba_one if classifies else monitor.predict_one
    for t in range(len(rounds) + delay):
        if t >= delay:
            monitor.learn_one(*rounds[t - delay], id=t - delay)
        if t < len(rounds):
            predict(rounds[t][0], id=t)
    return monitor.report(detail=False)
