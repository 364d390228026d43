"""The leaderboard on real forecasts and on ties, and the alert of a total beside one tracker's.

Each column of each set is served in turn, with squared loss. The peer is a Diebold-Mariano test at
5%, with Bartlett weights and 2 sqrt(T) lags. A lead is found if its t is over 1.96 at the end of
the set, and clear if it is also over 10% with a t over 4. A tie is two real columns whose losses
are swapped in random blocks of sqrt(T) / 2 rounds. It is called if any reading says `better` or
`worse`, and it is read at every 2% of growth. The peer is meant to be read once, so it is shown
both read at the end and read at those times from round 100 on. The leaderboard's constants were
chosen with these sets in view.
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import streamregret as sr
from benchmarks import simulations as streams
from benchmarks.datasets import LAGS, load, present
from benchmarks.harness import Options, Table

PEER = "the test, once", "the test, at every reading"


def run(options: Options) -> Iterator[Table]:
    runs = 1000 if options.full else 200
    if names := present(options.data, LAGS):
        yield Table(
            f"The leaderboard on real forecasts, and on {runs} ties made of each set",
            [
                "set",
                "leads found",
                "called",
                "clear leads",
                "called",
                "ties called",
                *PEER,
                "alarms",
            ],
            (_real(options.data, name, runs) for name in names),
        )
    yield Table(
        f"Quiet streams of 20,000 rounds in which a challenger is ever `better`, of {runs}",
        ["stream", "leaderboard", *PEER],
        (_quiet(name, runs) for name in streams.QUIET_LOSSES if name != "100 challengers"),
    )
    yield Table(
        "Median rounds to an alarm when the rounds are spread over 8 partitions, in 21 runs",
        ["change", "one tracker", "the total", "ratio", "greatest ratio"],
        _spread(21),
    )
    yield Table(
        f"Totals of 50 quiet streams of 700 days that ever alarm or are called, of {runs // 4}",
        ["streams", "alarms", "called"],
        _quiet_totals(runs // 4),
    )


def diebold_mariano(regrets: np.ndarray) -> float:
    """Squared moving sums give the Bartlett estimate of the variance, in one pass."""
    width = int(2 * regrets.size**0.5) + 1
    sums = np.pad(regrets - regrets.mean(), (width, width - 1)).cumsum()
    moving = sums[width:] - sums[:-width]
    return float(regrets.sum() / np.sqrt(max(moving @ moving / width, 1e-300)))


def readings(losses: np.ndarray) -> Iterator[sr.Report]:
    tracker = sr.RegretTracker(windows=(), switches=0)
    for start, stop in itertools.pairwise([0, *_ends(len(losses))]):
        tracker.update_many(losses[start:stop, 0], losses[start:stop, 1:])
        yield tracker.report(detail=False)


def _ends(rounds: int) -> np.ndarray:
    return np.unique(np.geomspace(10, rounds, int(50 * np.log(rounds / 10))).round().astype(int))


def _tests(losses: np.ndarray) -> np.ndarray:
    """The peer's statistic at each reading from round 100 on, for each challenger."""
    regrets, ends = (losses[:, :1] - losses[:, 1:]).T, _ends(len(losses))
    return np.array([[diebold_mariano(each[:n]) for each in regrets] for n in ends[ends >= 100]])


def tie(rng: np.random.Generator, losses: np.ndarray) -> np.ndarray:
    pair = losses[:, rng.choice(losses.shape[1], 2, replace=False)]
    pair = pair[~np.isnan(pair).any(axis=1)]
    block = int(len(pair) ** 0.5 / 2)
    swapped = np.repeat(rng.random(len(pair) // block + 1) < 0.5, block)[: len(pair)]
    return np.where(swapped[:, None], pair[:, ::-1], pair)


def _real(data: Path, name: str, runs: int) -> list[object]:
    forecasts, labels = load(data, name)
    losses, leads = pd.DataFrame((forecasts - labels[:, None]) ** 2).add_prefix("c"), []
    for served in losses:
        tracker = sr.RegretTracker()
        tracker.update_many(losses[served], losses.drop(columns=served))
        for each in tracker.report().leaderboard:
            t = diebold_mariano((losses[served] - losses[each.candidate]).to_numpy())
            clear, called = t > 4 and each.lead > 0.1 * each.served_loss, each.standing == "better"
            leads.append([t > 1.96, t > 1.96 and called, clear, clear and called])
    found = []
    for rng in map(np.random.default_rng, range(runs)):
        reports = [*readings(pair := tie(rng, losses.to_numpy()))]
        ours = any(r.leaderboard[0].standing in ("better", "worse") for r in reports)
        theirs = abs(_tests(pair)) > 1.96
        found.append([ours, theirs[-1].any(), theirs.any(), reports[-1].alert.episodes > 0])
    shares = (f"{share:.1%}" for share in np.mean(found, axis=0))
    return [name, *np.sum(leads, axis=0).tolist(), *shares]


def _quiet(name: str, runs: int) -> list[object]:
    found = []
    for rng in map(np.random.default_rng, range(runs)):
        losses = streams.QUIET_LOSSES[name](rng, 20_000)
        standings = (each.standing for r in readings(losses) for each in r.leaderboard)
        theirs = _tests(losses) > 1.96
        found.append(["better" in standings, theirs[-1].any(), theirs.any()])
    return [name, *(f"{share:.1%}" for share in np.mean(found, axis=0))]


def rounds_to_alarm(make: Callable, columns: tuple, parts: int, start: int, step: int) -> float:
    """When the rounds go to so many trackers by turns. One is read itself, and more as a total."""
    trackers, rounds = [make(windows=(), switches=0) for _ in range(parts)], len(columns[0])
    for low, high in itertools.pairwise([0, *range(start + step, rounds + 1, step)]):
        for part, tracker in enumerate(trackers):
            rows = np.arange(low + part, high, parts)
            tracker.update_many(*(column[rows] for column in columns), time=rows / 1000)
        whole = sr.RegretSummary(trackers) if parts > 1 else trackers[0]
        if whole.standing().alert.state == "losing":
            return high - start
    return np.inf


def _spread(runs: int) -> Iterator[list[object]]:
    def worse(factor: float) -> Callable:
        def make(rng: np.random.Generator) -> tuple:
            losses = streams.squared_errors(rng, 16_000)
            losses[8000:, 0] *= factor
            return losses[:, 0], losses[:, 1:]

        return make

    def lifted(rng: np.random.Generator) -> tuple:
        return streams.clicks(rng, 400_000, 0.05, 0.33, items=10, challengers=1)

    for name, kind, make, start, step in [
        ("a challenger +33% at 5% clicks, 10 items", sr.OffPolicyTracker, lifted, 0, 1000),
        ("served error's deviation +25%", sr.RegretTracker, worse(1.25**2), 8000, 40),
        ("10 times the loss", sr.RegretTracker, worse(10), 8000, 8),
    ]:
        logs = (make(np.random.default_rng(seed)) for seed in range(runs))
        found = np.array([[rounds_to_alarm(kind, x, n, start, step) for n in (1, 8)] for x in logs])
        one, total = np.median(found, axis=0)
        yield [name, one, total, total / one, (found[:, 1] / found[:, 0]).max()]


def shops(rng: np.random.Generator, shared: float, memory: float = 0.0) -> np.ndarray:
    """Losses by shop, day and model. So much of each model's error is the same in every shop."""
    errors = [streams.persistent(rng, (700, 3), memory) for _ in range(51)]
    return (shared**0.5 * errors[0] + (1 - shared) ** 0.5 * np.array(errors[1:])) ** 2


def total_readings(losses: np.ndarray, days: int = 25) -> Iterator[sr.Report]:
    trackers = [sr.RegretTracker(windows=(), switches=0) for _ in losses]
    for rows in np.arange(losses.shape[1]).reshape(-1, days):
        for tracker, own in zip(trackers, losses[:, rows], strict=True):
            tracker.update_many(own[:, 0], own[:, 1:], time=rows * 86_400.0)
        yield sr.RegretSummary(trackers).report(detail=False)


def _quiet_totals(runs: int) -> Iterator[list[object]]:
    for name, shared, memory in [
        ("independent", 0.0, 0.0),
        ("errors 90% shared", 0.9, 0.0),
        ("errors 90% shared, and AR 0.9", 0.9, 0.9),
    ]:
        found = []
        for rng in map(np.random.default_rng, range(runs)):
            reports = [*total_readings(shops(rng, shared, memory))]
            called = any(each.standing == "better" for r in reports for each in r.leaderboard)
            found.append([any(r.alert.state == "losing" for r in reports), called])
        yield [name, *(f"{share:.0%}" for share in np.mean(found, axis=0))]
