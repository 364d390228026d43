"""BlendRanker against its members on MovieLens (ml-latest-small), in time order.

Each rating is predicted and then learnt. The members' errors come from the blend's own report, in
which a member's loss is the served loss less the regret against it. The time is for a prediction
and an update, beside that of the same members alone.
"""

import functools
from collections.abc import Iterator

from river import optim, reco

import streamregret as sr
from benchmarks.datasets import present
from benchmarks.harness import Options, Table, cpu_seconds, read_rows


def members():
    small = functools.partial(optim.initializers.Normal, 0, 0.1, seed=1)
    return {
        "Baseline": reco.Baseline(),
        "Baseline, rate 0.05": reco.Baseline(optim.SGD(0.05)),
        "FunkMF": reco.FunkMF(optimizer=optim.SGD(0.05), initializer=small()),
        "BiasedMF": reco.BiasedMF(
            bias_optimizer=optim.SGD(0.025),
            latent_optimizer=optim.SGD(0.05),
            latent_initializer=small(),
        ),
    }


def ratings(data):
    rows = read_rows(data / "recsys" / "movielens_small.csv.gz")
    return [(row["userId"], row["movieId"], float(row["rating"])) for row in rows]


def play(rankers, ratings):
    for user, item, rating in ratings:
        for ranker in rankers:
            ranker.predict_one(user, item)
            ranker.learn_one(user, item, rating)


def errors(ratings):
    play([ranker := sr.BlendRanker(members())], ratings)
    lifetime = ranker.report().windows["all"]
    losses = {name: lifetime.loss - found.regret for name, found in lifetime.candidates.items()}
    losses = {"BlendRanker": lifetime.loss} | losses
    return {name: (loss / lifetime.rounds) ** 0.5 for name, loss in losses.items()}


def run(options: Options) -> Iterator[Table]:
    if not present(options.data, ["movielens_small"]):
        return
    rows = ratings(options.data)
    found = [(name, f"{error:.4f}") for name, error in errors(rows).items()]
    yield Table(f"RMSE on {len(rows):,} MovieLens ratings", ["ranker", "RMSE"], found)
    groups = [sr.BlendRanker(members())], list(members().values())
    seconds = cpu_seconds(*(functools.partial(play, group, rows[:2000]) for group in groups))
    columns = ["BlendRanker", "its members alone"]
    yield Table("Microseconds for a rating", columns, [[s / 2000 * 1e6 for s in seconds]])
