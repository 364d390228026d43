"""What the tests of promotions, weights and metrics share."""

import copy
import pickle

import numpy as np
from river import base

from streamregret.state.saving import dumps, loads

COPIES = {
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
    "stored": lambda model: loads(dumps(model)),
}


class Reads(base.Regressor):
    """Predicts one feature, and notes what it is taught."""

    def __init__(self, feature):
        self.feature, self.taught = feature, []

    def predict_one(self, x):
        return x[self.feature]

    def learn_one(self, x, y, w=1.0):
        self.taught.append((y, w))


def stream(rounds=200, classifies=False, seed=0):
    """Features that serve equally as inputs, forecasts and probabilities."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(0.2, 0.8, rounds)
    features = truth[:, None] + rng.uniform(-1, 1, (rounds, 3)) * [0.2, 0.1, 0.05]
    labels = rng.random(rounds) < truth if classifies else truth
    rows = [dict(zip("abc", row, strict=True)) for row in features.tolist()]
    return list(zip(rows, labels.tolist(), strict=True))


def play(model, rounds):
    return [model.learn_predict_one(x, y) for x, y in rounds]


def records(model):
    """Each candidate's lifetime regret and rounds."""
    candidates = model.report().windows["all"].candidates
    return {name: (seen.regret, seen.rounds) for name, seen in candidates.items()}
