"""The policies against river's and Vowpal Wabbit's, in clicks lost.

Clicks lost are expected ones, against the best arm of each round, averaged over three seeds (eight
with 2 stationary arms; one with 100 arms, with context, or without --full). Every policy meets the
same rates and the same luck. river's best is whichever of its policies did best in that world.
"Told of changes" is AdaptiveBandit replaced by a fresh one at the start of each regime, which no
real policy can be. In the contextual worlds five normal features set each of ten arms' rates
through a logistic link, and the tastes switch three times or turn through a full circle. Late
rewards come in order, each after the stated number of further decisions. Vowpal Wabbit (the `bench`
extra) crosses user and arm features, and gets its examples as text.
"""

import collections
import functools
import importlib.util
import itertools
import random
from collections.abc import Iterator

import numpy as np
from river import bandit

import streamregret as sr
from benchmarks import worlds
from benchmarks.harness import Options, Table

ROUNDS, LATE = 200_000, 2000
CLICKS = worlds.one_best(0.02, 0.06, 0.12)
HALVES = worlds.one_best(0.4, 0.5, 0.55)
SPREAD = worlds.anywhere(0.02, 0.12)
RIVER = {
    "ThompsonSampling": bandit.ThompsonSampling,
    "UCB(0.2)": functools.partial(bandit.UCB, 0.2),
    "EpsilonGreedy(0.05)": functools.partial(bandit.EpsilonGreedy, 0.05),
    "Exp3(0.02)": functools.partial(bandit.Exp3, 0.02),
}
HAS_WABBIT = importlib.util.find_spec("vowpalwabbit") is not None


class Wabbit:
    """Vowpal Wabbit behind river's interface. Updates must come in the order of their pulls."""

    def __init__(self, flags="", seed=0):
        import vowpalwabbit

        self.workspace = vowpalwabbit.Workspace(f"--cb_explore_adf {flags} -q UA --quiet")
        self.random, self.pulls = random.Random(seed), collections.deque()

    def pull(self, arms, context):
        lines = [f"shared |U {_text(context)}"]
        items = arms if isinstance(arms, dict) else dict.fromkeys(arms, {})  # noqa: RUF024
        lines += [f"|A arm={arm} {_text(item)}" for arm, item in items.items()]
        self.pulls.append((lines, chances := self.workspace.predict(lines)))
        return self.random.choices(range(len(arms)), chances)[0]

    def update(self, arm, context, reward):
        lines, chances = self.pulls.popleft()
        lines[arm + 1] = f"0:{-reward}:{chances[arm]} {lines[arm + 1]}"
        self.workspace.learn(lines)


def _text(features):
    return " ".join(f"{name}:{value:.5g}" for name, value in features.items())


def lost(make, world, arms, seeds, delay=0, restarts=False):
    def start(seed):
        return worlds.Late(make(seed=seed), delay)

    def once(seed):
        rates = world(np.random.default_rng(seed), arms)
        fresh = (lambda _: start(seed)) if restarts else (lambda policy: policy)
        try:
            return worlds.play(start(seed), rates, ROUNDS, seed, fresh)
        except (OverflowError, ValueError):  # river's Exp3 lets its weights overflow.
            return np.inf

    return float(np.mean([once(seed) for seed in range(seeds)]))


def drifting(full):
    cases = [("2-6%, one at 12%, 5 regimes", worlds.switching(CLICKS), 10, 3 if full else 1)]
    if full:
        cases += [
            ("2-6%, one at 12%, 5 regimes", worlds.switching(CLICKS), 2, 3),
            ("2-6%, one at 12%, 5 regimes", worlds.switching(CLICKS), 100, 1),
            ("40-50%, one at 55%, 5 regimes", worlds.switching(HALVES), 10, 3),
            ("anywhere in 2-12%, 5 regimes", worlds.switching(SPREAD), 10, 3),
            ("slow waves in 2-12%", worlds.waves, 10, 3),
        ]
    for (name, *case), delay in itertools.product(cases, (0, LATE)):
        case.append(delay)
        peers = {peer: lost(make, *case) for peer, make in RIVER.items()}
        best, ours = min(peers, key=peers.get), lost(sr.AdaptiveBandit, *case)
        told = "" if case[0] is worlds.waves else lost(sr.AdaptiveBandit, *case, restarts=True)
        yield (
            name,
            case[1],
            delay,
            ours,
            peers[best],
            best,
            ours / peers[best],
            told,
            lost(sr.Exp3S, *case),
        )


def stationary(full):
    cases = [("2-6%, one at 12%", CLICKS, 10, 3 if full else 1)]
    if full:
        cases += [
            ("2-6%, one at 12%", CLICKS, 2, 8),
            ("2-6%, one at 12%", CLICKS, 100, 1),
            ("40-50%, one at 55%", HALVES, 10, 3),
            ("anywhere in 2-12%", SPREAD, 10, 3),
        ]
    for name, draw, arms, seeds in cases:
        ours, peer = (
            lost(make, worlds.stationary(draw), arms, seeds)
            for make in (sr.AdaptiveBandit, bandit.ThompsonSampling)
        )
        yield name, arms, ours, peer, ours / peer


def in_context(full):
    cases = [("near 50%", 0.0, 1.0, "switching", rounds) for rounds in (8000, 20_000)]
    if full:
        cases += [
            ("near 50%", 0.0, 1.0, "slow", 20_000),
            ("near 50%", 0.0, 1.0, "none", 20_000),
            ("near 6%", -3.0, 0.7, "switching", 100_000),
            ("near 6%", -3.0, 0.7, "slow", 100_000),
        ]
    for (name, level, spread, drift, rounds), late in itertools.product(cases, (False, True)):
        users, scores = worlds.tastes(np.random.default_rng(0), rounds, 10, drift)
        rates = worlds.logistic(level + spread * scores)
        policies = [sr.AdaptiveContextualBandit(seed=0), bandit.LinUCBDisjoint(seed=0)]
        policies += [Wabbit("--squarecb")] if HAS_WABBIT else []
        delay = late * rounds // 50
        ours, *peers = (
            worlds.play_in_context(worlds.Late(each, delay), users, rates, 0) for each in policies
        )
        yield name, drift, rounds, delay, ours, peers[0], [*peers, ""][1], ours / min(peers)


def run(options: Options) -> Iterator[Table]:
    yield Table(
        f"Clicks lost under drift, in {ROUNDS:,} rounds",
        [
            "click rates",
            "arms",
            "delay",
            "AdaptiveBandit",
            "river's best",
            "which",
            "ratio",
            "told of changes",
            "Exp3S",
        ],
        drifting(options.full),
    )
    yield Table(
        f"Clicks lost on stationary rates, in {ROUNDS:,} rounds",
        ["click rates", "arms", "AdaptiveBandit", "ThompsonSampling", "ratio"],
        stationary(options.full),
    )
    yield Table(
        "Clicks lost with context",
        [
            "click rates",
            "drift",
            "rounds",
            "delay",
            "ours",
            "LinUCBDisjoint",
            "Wabbit --squarecb",
            "ratio",
        ],
        in_context(options.full),
    )
