"""What each rule and each further comparator costs, and how long saving and loading take.

The rules blend the forecasts of `blend_speed` beside the same peer, in CPU time a round. An
`Allocator` is asked for its weights and then given those forecasts as losses.
No other library keeps the comparators online, so they are shown beside a plain tracker. Saving is
that of a blend with a full default window, to memory, beside pickling the same object.
"""

from collections.abc import Iterator
from functools import partial

import streamregret as sr
from benchmarks.blend_speed import Rounds, as_rounds, forecasts, one_by_one, peer
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.state import saving

RULES = [getattr(sr.experts, name) for name in sr.experts.__all__ if not name.endswith("Rule")]
COMPARISONS = {
    "the four regrets": None,
    "and a path budget": sr.Comparisons(path_budget=10),
    "and swap regret": sr.Comparisons(swap=True),
    "and the best mixture": sr.Comparisons(solved=True),
}


def allocate(allocator: sr.Allocator, rounds: Rounds) -> None:
    for losses, _ in rounds:
        allocator.weights()
        allocator.update(losses)


def rules(candidates: int) -> Iterator[list[object]]:
    X, y = forecasts(100_000 // max(candidates, 10) + 100, candidates)
    rounds = as_rounds(X[: len(X) // 5], y[: len(X) // 5])
    for rule in RULES:
        dicts, frames, vectors, theirs = cpu_seconds(
            partial(one_by_one, sr.BlendRegressor(rule=rule()), rounds),
            partial(sr.BlendRegressor(rule=rule()).learn_many, X, y),
            partial(allocate, sr.Allocator(rule()), rounds),
            partial(one_by_one, peer(X), rounds),
            repeat=3,
        )
        ratios = theirs / dicts, theirs / len(rounds) / (frames / len(X)), theirs / vectors
        yield [candidates, rule.__name__, 1e6 * dicts / len(rounds), *ratios]


def comparators(candidates: int) -> Iterator[list[object]]:
    X, y = forecasts(2000, candidates)
    rounds = as_rounds(X, y)
    for name, comparisons in COMPARISONS.items():
        model = sr.BlendRegressor(comparisons=comparisons)
        learning, reading = cpu_seconds(partial(one_by_one, model, rounds), model.report, repeat=3)
        yield [candidates, name, 1e6 * learning / len(rounds), 1e3 * reading]


def storing(candidates: int) -> list[object]:
    model = sr.BlendRegressor()
    model.learn_many(*forecasts(2000, candidates))
    stored = saving.dumps(model)
    seconds = cpu_seconds(partial(saving.dumps, model), partial(saving.loads, stored))
    return [candidates, len(stored) // 1000, *(1e3 * each for each in seconds)]


def run(options: Options) -> Iterator[Table]:
    yield Table(
        "The rules, times as fast as EWARegressor",
        ["candidates", "rule", "round on dicts, us", "dicts", "learn_many", "Allocator"],
        [row for candidates in (2, 10, 100, 1000) for row in rules(candidates)],
    )
    yield Table(
        "The comparators",
        ["candidates", "kept", "round on dicts, us", "full report, ms"],
        [row for candidates in (10, 100) for row in comparators(candidates)],
    )
    yield Table(
        "Saving a blend, milliseconds",
        ["candidates", "kB", "save", "load"],
        [storing(candidates) for candidates in (10, 100, 1000)],
    )
