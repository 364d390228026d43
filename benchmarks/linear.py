"""The linear learners: accuracy on public streams, speed, and the convex methods on a portfolio.

Accuracy is `datasets.mean_loss`. Ours run at their defaults, whose constants were
chosen with these streams in view. The peer is whichever of these did best on that stream under the
same delay, in hindsight: river's scaler and linear model at each of `RATES`, its adaptive Hoeffding
tree and adaptive random forest (seed 1), and Vowpal Wabbit at its defaults and with `--coin`. Bags
of words get no scaler, which would turn every word into 0, and no trees. Since ours can repeat the
last label, each peer is also tried with the last known label as a feature.

Speed is CPU time for a prediction and then its label, with regret tracked. Vowpal Wabbit's time
includes writing each dict as its text. On sparse input every learner has met the whole vocabulary
before it is timed.
"""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import vowpalwabbit
from river import compose, forest, linear_model, optim, preprocessing, tree

import streamregret as sr
from benchmarks.blend_speed import one_by_one
from benchmarks.datasets import TASKS, Rounds, mean_loss, present, read_stream
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret import convex
from streamregret.regret.columns import rows

DELAYS = 0, 24, 200
RATES = 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0
LINEAR = {
    "regression": linear_model.LinearRegression,
    "binary": linear_model.LogisticRegression,
    "multiclass": linear_model.SoftmaxRegression,
}


def run(options: Options) -> Iterator[Table]:
    for name in present(options.data, TASKS):
        columns = ["rounds late", "loss", "best peer", "ratio"]
        yield Table(
            f"Accuracy on {name}: log loss, or mean squared error",
            [*columns, "best peer that may use the last label", "ratio"],
            (accuracy(options.data, name, delay) for delay in DELAYS),
        )
    if present(options.data, ["nyse_o_relatives"]):
        columns = ["method", "final wealth", "regret at most", "its bound"]
        yield Table("NYSE portfolio, from 1", columns, portfolio(options.data))
    columns = ["input", "learner", "ours", "river", "Vowpal Wabbit"]
    yield Table("Speed of the linear learners, us a round", columns, speeds())
    columns = ["learner", "us a round", "ms for a report"]
    yield Table("Speed with solved comparators: 10 columns, a window of 1,000", columns, solved())


class Wabbit:
    """Vowpal Wabbit behind river's interface. Classes are counted from 0."""

    def __init__(self, task: str, flags: str = "", classes: int = 2) -> None:
        self.task = task
        flags += {
            "regression": "",
            "binary": " --loss_function logistic --link logistic",
            "multiclass": f" --loss_function logistic --oaa {classes} --probabilities",
        }[task]
        self.workspace = vowpalwabbit.Workspace(f"{flags} --quiet")

    def predict_one(self, x: dict[str, Any]) -> Any:
        return self.workspace.predict(_text(x))

    def predict_proba_one(self, x: dict[str, Any]) -> dict[Any, float]:
        found = self.predict_one(x)
        return {False: 1 - found, True: found} if self.task == "binary" else dict(enumerate(found))

    def learn_one(self, x: dict[str, Any], y: Any) -> None:
        label = 2 * y - 1 if self.task == "binary" else y + (self.task == "multiclass")
        self.workspace.learn(f"{label} {_text(x)}")


def _text(x: dict[str, Any]) -> str:
    return "| " + " ".join(f"{k}={v}" if isinstance(v, str) else f"{k}:{v:g}" for k, v in x.items())


def peers(name: str, classes: int) -> Iterator[tuple[str, Any]]:
    task, words = TASKS[name], name == "spam"
    for rate in RATES:
        model = LINEAR[task](optim.SGD(rate))
        yield f"river linear, {rate:g}", model if words else preprocessing.StandardScaler() | model
    if task == "regression":
        yield "river tree", tree.HoeffdingAdaptiveTreeRegressor(seed=1)
        yield "river forest", forest.ARFRegressor(seed=1)
    elif not words:
        yield "river tree", tree.HoeffdingAdaptiveTreeClassifier(seed=1)
        yield "river forest", forest.ARFClassifier(seed=1)
    for flags in "", "--coin":
        yield f"Vowpal Wabbit {flags}".strip(), Wabbit(task, flags, classes)


def with_last_label(stream: Rounds, task: str, delay: int) -> Rounds:
    def feature(y: Any) -> dict[str, float]:
        return {f"last_{y}": 1.0} if task == "multiclass" else {"last": float(y)}

    blank = {name: 0.0 for _, y in stream for name in feature(y)}
    known = [{}] * (delay + 1) + [feature(y) for _, y in stream]
    return [(x | blank | last, y) for (x, y), last in zip(stream, known, strict=False)]


def accuracy(data: Path, name: str, delay: int) -> list[object]:
    task, stream = TASKS[name], read_stream(data, name)
    ours = sr.AdaptiveRegressor() if task == "regression" else sr.AdaptiveClassifier()
    loss, losses = mean_loss(ours, task, stream, delay), []
    row: list[object] = [delay, loss]
    for rounds in stream, with_last_label(stream, task, delay):
        for peer, model in peers(name, len({y for _, y in stream})):
            losses.append((mean_loss(model, task, rounds, delay), peer))
        least, best = min(losses)
        row += [best, f"{loss / least:.3f}"]
    return row


def portfolio(data: Path) -> Iterator[list[object]]:
    days = pd.read_csv(data / "experts" / "nyse_o_relatives.csv.gz")
    growths = days.to_numpy()
    for method in convex.EntropicMirrorDescent(), convex.OnlineNewtonStep(convex.Simplex()):
        optimizer = sr.OnlineOptimizer(method, list(days))
        for growth in growths:
            gain = optimizer.point @ growth
            optimizer.update(-growth / gain, loss=-math.log(gain))
        report = optimizer.report(detail=False)
        lifetime = report.windows["all"]
        yield [str(method), math.exp(-lifetime.loss), lifetime.point.regret, report.bounds["point"]]
    yield ["equal shares, held", growths.prod(axis=0).mean(), "", ""]
    yield ["equal shares, rebalanced daily", growths.mean(axis=1).prod(), "", ""]
    yield ["best stock in hindsight", growths.prod(axis=0).max(), "", ""]


def _times(stream: Rounds, *models: Any) -> list[float]:
    seconds = cpu_seconds(*(functools.partial(one_by_one, model, stream) for model in models))
    return [1e6 * each / len(stream) for each in seconds]


def speeds(rounds: int = 1000) -> Iterator[list[object]]:
    random, scaler = np.random.default_rng(0), preprocessing.StandardScaler
    for learner in sr.AdaptiveRegressor, sr.AdaptiveClassifier, sr.ConvexClassifier:
        task = "regression" if learner is sr.AdaptiveRegressor else "binary"
        for width in 2, 10, 100, 1000:
            table = random.normal(size=(min(rounds, 200_000 // width), width))
            labels = table @ random.normal(size=width) + random.logistic(size=len(table))
            xs = rows({f"x{j}": column for j, column in enumerate(table.T)}, len(table))
            stream = [*zip(xs, (labels > 0 if task == "binary" else labels).tolist(), strict=True)]
            times = _times(stream, learner(), scaler() | LINEAR[task](), Wabbit(task))
            yield [f"{width:,} numbers", learner.__name__, *times]

    for count in 10, 100, 1000:
        words = random.integers(100_000, size=(rounds, count)).tolist()
        stream = [({f"w{word}": 1.0 for word in row}, row[0] % 2 == 0) for row in words]
        models = sr.AdaptiveClassifier(), linear_model.LogisticRegression(), Wabbit("binary")
        for model in models:
            model.learn_one({f"w{word}": 1.0 for word in range(100_000)}, True)
        yield [f"{count:,} of 100,000 words", "AdaptiveClassifier", *_times(stream, *models)]

    frame = {f"x{j}": random.normal(size=rounds) for j in range(5)}
    frame |= {f"c{j}": random.integers(20, size=rounds).astype(str) for j in range(5)}
    labels = frame["x0"] + random.logistic(size=rounds) > 0
    stream = [*zip(rows(frame, rounds), labels.tolist(), strict=True)]
    numbers = compose.SelectType(float) | scaler()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    encoded = (numbers + categories) | linear_model.LogisticRegression()
    times = _times(stream, sr.AdaptiveClassifier(), encoded, Wabbit("binary"))
    yield ["5 numbers and 5 categories", "AdaptiveClassifier", *times]


def solved(rounds: int = 1000) -> Iterator[list]:
    random = np.random.default_rng(0)
    table = random.random((rounds, 10))
    values = table[:, :3].mean(axis=1) + 0.1 * random.normal(size=rounds)
    for learner in sr.BlendRegressor, sr.AdaptiveRegressor, sr.AdaptiveClassifier:
        model = learner(comparisons=sr.Comparisons(solved=True))
        labels = values > 0.5 if learner is sr.AdaptiveClassifier else values
        learn = functools.partial(model.learn_many, table, labels)
        learning, solving = cpu_seconds(learn, model.report, repeat=2)
        yield [learner.__name__, 1e6 * learning / rounds, 1e3 * solving]
