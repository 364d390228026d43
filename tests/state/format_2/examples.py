"""The saved objects and runs: as few of format 1's as hold its components, and some new ones.

The stored pickles name this module and its functions, so keep those names.
"""

import dataclasses
from datetime import UTC, datetime

from river import metrics

import streamregret as sr
from streamregret.runtime.logs.decisions import LoggedDecision
from tests.state.format_1 import runs, saved, topics
from tests.state.format_1.rounds import ITEMS, chances, failing, numbers, signs
from tests.state.format_1.runs import CLICKS, WAIT, Run, halves, joined, whole
from tests.state.format_1.saved import QUICK, make, regressor
from tests.state.format_1.scenarios import Learner, SavedReport, Scenario, shown_by


def rule_of_thumb(x):
    return x["u"]


def relative_error(y, forecast):
    return abs(forecast - y) / (1 + abs(y))


def overconfident(t):
    x, y = chances(t)
    return x | {"b": float(x["b"] > 0.5)}, y


class Intervals(Learner):
    def predict(self, model, x, **options):
        interval = model.predict_one(x, with_interval=True, **options)
        return [interval.lower, interval.upper]

    def view(self, model):
        return shown_by(model.report())


class SavedTuple(Scenario):
    def view(self, record):
        return {name: getattr(part, "__dict__", part) for name, part in record._asdict().items()}


def played(name):
    SAVED[name].start(subject := SAVED[name].make())
    return subject


def some(examples, names):
    return {name: examples[name] for name in names.split()}


EARLIER = some(
    saved.SAVED,
    """
    blend-compared blend-own-rule blend-batch blend-river-models pickled-blend classifier-named
    classifier-river-loss adaptive-text pipeline-classifier convex-regressor convex-three-classes
    strongly-adaptive-classifier ranker bandit-slates contextual-slates contextual-river-model
    exp3s allocator-Hedge allocator-FixedShare allocator-MLPoly allocator-AdaNormalHedge
    allocator-GeometricCover allocator-RegretMatching optimizer-mirror-descent
    optimizer-strongly-convex optimizer-ftrl optimizer-entropic optimizer-adagrad optimizer-newton
    optimizer-coin-betting optimizer-ader click-join report report-of-logs decision
    """,
)
# Enough to fill a window and to settle a block of the alert's bets. More only add bytes.
SAVED = {name: dataclasses.replace(each, rounds=35) for name, each in EARLIER.items()}
SAVED |= some(saved.SAVED, "tracker-alarm logs alarm-paired") | {
    "monitor-promoted": Learner(
        make(sr.MonitorRegressor, "a", alert=QUICK, auto_promote=True), 400, rows=failing
    ),
    "monitor-function": Learner(
        make(sr.MonitorRegressor, rule_of_thumb, loss=relative_error, metrics=[metrics.MAE()]),
        rows=numbers,
        trusted=True,
    ),
    "monitor-baselines": Learner(
        lambda: sr.MonitorClassifier(saved.classifiers()[0], loss="0-1", windows=(20,)),
        rows=signs,
        trusted=True,
    ),
    "monitor-sure-misses": Learner(
        make(sr.MonitorClassifier, "a"), rows=overconfident, key=saved.KEY
    ),
    "intervals": Intervals(
        lambda: sr.ConformalRegressor(regressor(), windows=(20,)),
        rows=numbers,
        waits=("id", "latest"),
        trusted=True,
    ),
    "report-of-intervals": SavedReport(lambda: played("intervals").report()),
    "report-of-sure-misses": SavedReport(lambda: played("monitor-sure-misses").report()),
    "standing": SavedTuple(lambda: played("monitor-promoted").standing()),
    # A checkpoint holds one only if it falls while lines of dsjson wait for another partition's.
    "logged-decision": SavedTuple(
        lambda: LoggedDecision({"hat": {"price": 9}}, [0.5], {"hour": 7}, {"hat": {}, "cap": {}}, 1)
    ),
}


def long_table():
    """A row for each forecast. The checkpoint comes between two rows of a round."""
    rows = [
        {"time": event["time"], "model": name, "forecast": event[name], "y": event["y"]}
        for event in whole(runs.forecasts, 41)
        for name in "abc"
    ]
    return halves(rows)


def shown(rng, t):
    x, y = runs.impressions(rng, t)
    return {"item": x["item"], "propensity": 0.25, "arms": ITEMS, "hour": t % 24}, y


def one_shop_closes():
    events = whole(runs.impressions, shops=runs.SHOPS[:1])
    return halves([event | {"shop": "gone"} for event in events[:10]] + events[10:])


def dsjson():
    def line(event):
        return {
            "_label_cost": -event["y"],
            "_label_probability": 0.25,
            "_labelIndex": ITEMS.index(event["item"]),
            "Timestamp": datetime.fromtimestamp(event["time"], UTC).isoformat(),
            "EventId": event["id"],
            "c": {"shop": event["shop"], "_multi": [{"_tag": item} for item in ITEMS]},
        }

    return halves([*map(line, whole(runs.impressions, 40))])


def with_a_late_column():
    """It comes once the columns are settled, and may yet prove to count the rows."""
    events = [{"a": t % 7 / 2, "y": t % 5 / 2} for t in range(1050)]
    for t, event in enumerate(events[1015:]):
        event["late"] = t % 3
    return events[:1020], events[1020:]


MODELS = "tests.state.format_1.saved:regressor"
RUNS = some(
    runs.RUNS,
    """
    blend-idle-keys blend-opening-events strongly-adaptive logs-keyed-wait
    contextual-slates-wait
    """,
) | {
    "model-delayed": Run(
        f"--window 20 --output out-rows.csv --ignore id --model {MODELS} --delay 5s --metric MAE "
        "--segment shop --interval 0.9",
        lambda: halves(whole(runs.numbers)),
        source="events.csv",
        config=runs.SIGNED,
    ),
    "long-table": Run("--pivot model=forecast --window 20 --learner hedge", long_table, torn=True),
    "logs-replayed": Run(
        f"--learner logs --id id --ignore shop --window 20 {CLICKS} --replay bandit",
        lambda: joined(shown),
    ),
    "dsjson": Run("--learner logs --window 30s", dsjson),
    "late-column": Run("--learner hedge --window 20", with_a_late_column),
    "logs-idle-keys": Run(
        "--learner logs --id id --key shop --window 20 --set limits.key_idle=20", one_shop_closes
    ),
    "bandit-from-a-log": Run(
        f"--learner bandit --id id --ignore shop --window 20 {WAIT} --labels labels.jsonl",
        lambda: joined(shown),
    ),
}


def with_units():
    """One column has numbers with a unit, which a stream goes on without, under a warning."""
    events = whole(runs.forecasts)
    return halves([event | {"load": f"{t}.5 kg"} for t, event in enumerate(events)])


TOPICS = some(topics.TOPICS, "logs-group") | {
    "two-partitions-signed": topics.Job(
        f"{topics.ONE} --learner hedge", with_units, 2, checkpoints=2, config=runs.SIGNED
    ),
}
