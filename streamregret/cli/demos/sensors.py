"""`streamregret demo`: a sensor changes its unit, and the served model is replaced."""

from typing import Any

from river import datasets, linear_model, metrics, preprocessing, tree, utils

from streamregret.cli.demos.narrator import Narrator
from streamregret.cli.demos.replay import Story
from streamregret.runtime.decode.opening import OPENING

TRAINING, HEALTHY, READINGS = 20_000, 3_000, 3_400
SENSOR, FACTOR = "f8", 10
RECENT = 100
# A run reports nothing until it has seen enough records to know their columns, so those go at once.
SCENES = {OPENING: 0.05, HEALTHY: 16, HEALTHY + 70: 24, READINGS: 20}

INTRODUCTION = f"""\
Replaying real readings of a space shuttle's sensors, which river bundles. Each
round, a model says whether a reading is an anomaly, and then gets the label.
The served model is a logistic regression, trained on {TRAINING:,} earlier readings
and then frozen. Two challengers, logistic and tree, learn as they go. If one
proves better, an alarm fires and the best is promoted. Open the page to watch."""
INJECTED = (
    f"The demo INJECTS A FAULT: sensor {SENSOR} changes its unit, and reads {FACTOR} times as high "
    "from now on. No model is told. The replay goes into slow motion."
)


def sensors() -> Story:
    shuttle: Any = datasets.Shuttle()
    rows = [(x, bool(y)) for x, y in shuttle.take(TRAINING + READINGS)]
    trained = _logistic()
    for x, y in rows[:TRAINING]:
        trained.learn_one(x, y)
    events = [{**x, "anomaly": y} for x, y in rows[TRAINING:]]
    for event in events[HEALTHY:]:
        event[SENSOR] *= FACTOR
    settings = {
        "model": lambda x: trained.predict_proba_one(x),  # As a function, it learns no more.
        "challengers": {"logistic": _logistic(), "tree": tree.HoeffdingTreeClassifier()},
        "auto_promote": True,
        "target": "anomaly",
        "loss": "brier",
        "metrics": [utils.Rolling(metrics.Accuracy, window_size=RECENT)],
        "windows": [500],
    }
    return Story(INTRODUCTION, events, settings, SCENES, Narrator({HEALTHY + 1: INJECTED}, RECENT))


def _logistic() -> Any:
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()
