"""What a river user would write in place of `streamregret run FILE`. It tracks no regret."""

import json
import sys
from collections import defaultdict

from river import base, ensemble, metrics, stream


class Column(base.Regressor):
    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def frame(path):
    """A table that has to be read whole, or put in shape."""
    import pandas as pd

    table = pd.read_excel(path, engine="calamine") if path.endswith(".xlsx") else pd.read_csv(path)
    if "model" in table:
        table = table.pivot(index=["time", "y"], columns="model", values="forecast").reset_index()
    return table.sort_values("time")


def rows(path, names):
    if path.endswith((".xlsx", "long table.csv", "newest first.csv")):
        table = frame(path)
        yield from stream.iter_frame(table[names], table["y"])
    elif path.endswith(".jsonl"):
        with open(path) as file:
            yield from ((x, x.pop("y", None)) for x in map(json.loads, file))
    elif path.endswith(".parquet"):
        from pyarrow.parquet import ParquetFile

        for batch in ParquetFile(path).iter_batches(1000):
            yield from ((x, x.pop("y")) for x in batch.to_pylist())
    else:
        converters = dict.fromkeys(["y", *names], float)
        yield from stream.iter_csv(sys.stdin if path == "-" else path, "y", converters)


def score(path, names):
    models = defaultdict(lambda: ensemble.EWARegressor([*map(Column, names)], learning_rate=1e-3))
    error, waiting = metrics.MSE(), {}
    if path.endswith("delay of 24.csv"):
        from river import evaluate

        return evaluate.progressive_val_score(rows(path, names), models[None], error, delay=24)
    for x, y in rows(path, names):
        if "id" not in x:
            error.update(y, models[x.get("shop")].learn_predict_one(x, y))
        elif y is None:
            waiting[x["id"]] = x, models[x.get("shop")].predict_one(x)
        else:
            x, prediction = waiting.pop(x["id"])
            error.update(y, prediction)
            models[x.get("shop")].learn_one(x, y)
    return error


if __name__ == "__main__":
    print(score(sys.argv[1], [f"model_{number}" for number in range(int(sys.argv[2]))]))
