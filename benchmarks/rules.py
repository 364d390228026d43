"""What each rule and each further comparator costs, and how long saving and loading take.

Times are CPU time for a prediction and then its label, on the forecasts of `blend_speed`. Saving is
that of a blend with a full default window, to memory.
"""

from collections.abc import Iterator
from functools import partial

import streamregret as sr
from benchmarks.blend_speed import SIZES, as_rounds, forecasts, one_by_one
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.state import saving

RULES = [getattr(sr.experts, name) for name in sr.experts.__all__ if not name.endswith("Rule")]
COMPARISONS = {
    "the four regrets": None,
    "and a path budget": sr.Comparisons(path_budget=10),
    "and swap regret": sr.Comparisons(swap=True),
    "and the best mixture": sr.Comparisons(solved=True),
}


def cost(rule: type[sr.experts.Rule], candidates: int) -> float:
    rounds = as_rounds(*forecasts(20_000 // max(candidates, 10) + 20, candidates))
    (seconds,) = cpu_seconds(partial(one_by_one, sr.BlendRegressor(rule=rule()), rounds), repeat=3)
    return 1e6 * seconds / len(rounds)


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
        "The rules, us a round by the number of candidates",
        ["rule", *SIZES],
        ([rule.__name__, *(cost(rule, size) for size in SIZES)] for rule in RULES),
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
