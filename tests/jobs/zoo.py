"""River models of many kinds, with events for each. The command loads this file too."""

import copy
import numbers
import random

from river import (
    compose,
    ensemble,
    evaluate,
    facto,
    feature_extraction,
    forest,
    linear_model,
    metrics,
    naive_bayes,
    neighbors,
    preprocessing,
    stats,
    tree,
)

WORDS = {"ham": "see you at lunch 10", "spam": "win free cash now 100", "news": "rain at 10 today"}


def numeric(draw):
    x = {"a": draw.gauss(0, 1), "b": draw.gauss(5, 2), "n": draw.randrange(4)}
    return x, 2 * x["a"] - x["b"] + x["n"] + draw.gauss(0, 0.3)


def binary(draw):
    x, y = numeric(draw)
    return x, y > -3.5


def mixed(draw):
    x, y = numeric(draw)
    return x | {"city": (city := draw.choice(["Oslo", "Lima", "NA"]))}, y + len(city)


def classes(draw):
    x, y = mixed(draw)
    return x, "low" if y < -2 else "high" if y > 2 else "no"


def text(draw):
    label = draw.choice([*WORDS])
    words = draw.choices(WORDS[label].split(), k=3) + draw.choices(WORDS["news"].split(), k=1)
    return {"body": " ".join(words)}, label


def ratings(draw):
    user, item = draw.randrange(6), draw.randrange(5)
    return {"user_id": f"u{user}", "item_id": f"{item}"}, (user * item) % 5 + draw.random()


def nested(draw):
    x, y = numeric(draw)
    return {
        "sensor": x,
        "tags": draw.sample(["x", "y", "z"], 2),
        "gap": draw.choice([None, 1.5]),
    }, y


def unpack(x):
    return {**x["sensor"], "tags": len(x["tags"]), "gap": x["gap"]}


def scaled(model):
    return preprocessing.StandardScaler() | model


linear = scaled(linear_model.LinearRegression())
logistic = scaled(linear_model.LogisticRegression())
passive = scaled(linear_model.PARegressor())
hoeffding = tree.HoeffdingTreeRegressor(grace_period=30)
branching = tree.HoeffdingTreeClassifier(grace_period=30, nominal_attributes=["city"])
woods = forest.ARFClassifier(3, seed=1, grace_period=20)
bagging = ensemble.BaggingRegressor(scaled(linear_model.LinearRegression()), 3, seed=2)
nearest = neighbors.KNNRegressor(3, neighbors.LazySearch(50))
bayes = feature_extraction.BagOfWords(on="body") | naive_bayes.MultinomialNB()
machine = facto.FMRegressor(n_factors=3, seed=3)
union = (
    (compose.SelectType(numbers.Number) | preprocessing.StandardScaler())
    + (compose.SelectType(str) | preprocessing.OneHotEncoder())
    + feature_extraction.TargetAgg("city", stats.Mean())
) | linear_model.LinearRegression()
unpacking = (
    compose.FuncTransformer(unpack)
    | preprocessing.StatImputer(("gap", stats.Mean()))
    | compose.FuncTransformer(lambda x: x | {"square": x["a"] ** 2})
    | scaled(linear_model.LinearRegression())
)

EVENTS = {
    **dict.fromkeys(["linear", "passive", "hoeffding", "bagging", "nearest"], numeric),
    **dict.fromkeys(["logistic", "woods"], binary),
    "branching": classes,
    "bayes": text,
    "machine": ratings,
    "union": mixed,
    "unpacking": nested,
}


def events(name, count=200):
    draw = random.Random(0)
    pairs = (EVENTS[name](draw) for _ in range(count))
    return [x | {"y": y, "weight": draw.choice([0.5, 1.0, 2.0])} for x, y in pairs]


def bare(name, given, delay=None, weighted=False):
    """The model's predictions under river's own evaluation, as a run's output has them."""
    model = copy.deepcopy(globals()[name])
    rows = (
        ({n: v for n, v in e.items() if n not in ("y", "weight")}, e["y"], {"w": e["weight"]})
        for e in given
    )
    metric = (
        metrics.CrossEntropy()
        if hasattr(model, "_multiclass") and not isinstance(given[0]["y"], float)
        else metrics.MAE()
    )
    steps = evaluate.iter_progressive_val_score(
        (row if weighted else row[:2] for row in rows),
        model,
        metric,
        delay=delay,
        yield_predictions=True,
    )
    return [_as_output(step["Prediction"]) for step in steps]


def _as_output(prediction):
    if not isinstance(prediction, dict):
        return prediction
    if set(prediction) <= {False, True}:
        return prediction.get(True, 0.0) if prediction else None
    return prediction
