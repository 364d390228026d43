"""The policies' speed beside river's and Vowpal Wabbit's, in Python and through the command.

A round is a decision and its update, with 5% clicks. Ours includes the off-policy report and the
alert. A new offer is a random half of the catalogue. Vowpal Wabbit gets its examples as text.

The command is timed in this process, from opening a JSON Lines file to the report. Each request or
impression is an event, each click another, and every round is held for 100 seconds. The peer reads
the lines with `json`, holds the rounds in a dict, checks nothing, and runs `ThompsonSampling` or,
for a log, three of `vw-estimators` for each challenger.

A list is 5 items with 5 features each, for a user with 10, after 300 rounds of learning.
"""

import functools
import gc
import json
import random
import tempfile
import tracemalloc
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

from estimators.bandits import cs, ips, snips
from river import bandit

import streamregret as sr
from benchmarks.bandits import Wabbit
from benchmarks.harness import Options, Table, cpu_seconds
from streamregret.bandit import controls
from streamregret.bandit.decisions import Draw
from streamregret.bandit.offers import Offer
from streamregret.runtime.job import Job, JoinSettings
from streamregret.runtime.runner import Runner

WAIT = 100
luck = random.Random(0)


def pulls(policy, offers):
    for offer in offers:
        policy.update(policy.pull(offer), luck.random() < 0.05)


def decisions(policy, offers):
    for offer in offers:
        policy.reward(policy.decide(offer).id, luck.random() < 0.05)


def with_context(policy, requests):
    for offer, user in requests:
        policy.update(policy.pull(offer, user), user, float(luck.random() < 0.05))


def race(rounds, ours, peer):
    mine, theirs = (seconds / rounds * 1e6 for seconds in cpu_seconds(ours, peer))
    return mine, theirs, theirs / mine


def without_features(arms):
    rounds = 20_000 // max(arms, 10)
    same = [list(range(arms))] * rounds
    changing = [luck.sample(range(2 * arms), arms) for _ in range(rounds)]
    for calls, loop, ours, peer, offers in [
        ("pull, update", pulls, sr.AdaptiveBandit(), bandit.ThompsonSampling(), same),
        ("decide, reward", decisions, sr.AdaptiveBandit(), bandit.ThompsonSampling(), same),
        ("a new offer each round", pulls, sr.AdaptiveBandit(), bandit.ThompsonSampling(), changing),
        ("Exp3S: pull, update", pulls, sr.Exp3S(), bandit.Exp3(0.02), same),
    ]:
        jobs = functools.partial(loop, ours, offers), functools.partial(pulls, peer, offers)
        yield calls, arms, type(peer).__name__, *race(rounds, *jobs)


def features(prefix, count):
    return {f"{prefix}{i}": luck.gauss(0, 1) for i in range(count)}


def with_features(arms):
    items = {arm: features("i", 5) for arm in range(arms)}
    for calls, offer in ("10 user features", [*items]), ("10 user, 5 item features", items):
        requests = [(offer, features("u", 10)) for _ in range(max(3000 // max(arms, 10), 10))]
        policies = sr.AdaptiveContextualBandit(), Wabbit()
        jobs = (functools.partial(with_context, policy, requests) for policy in policies)
        yield calls, arms, "Vowpal Wabbit", *race(len(requests), *jobs)


def trained(offers, items=None):
    policy = sr.AdaptiveContextualBandit(seed=0)
    policy.register(items or {})
    for t in range(300):
        decision = policy.decide(offers[t % len(offers)], features("u", 10), k=5)
        policy.reward(decision.id, {arm: luck.random() < 0.05 for arm in decision.arms})
    return policy


def inline(count):
    return [{"id": f"item {n}", **features("i", 5)} for n in luck.sample(range(2 * count), count)]


def lists():
    def row(name, offers, items=None):
        policy, user = trained(offers, items), features("u", 10)
        draws = [
            controls.draw(policy, Offer(offer, policy._catalogue), user, 5)[:2] for offer in offers
        ]
        logged = [(arms, user, draw.notes()) for draw, arms in draws]
        seconds = cpu_seconds(
            lambda: [policy.forget(policy.decide(offer, user, k=5).id) for offer in offers],
            lambda: [controls.settle(policy, Draw.from_notes(*each), 0, None) for each in logged],
        )
        return name, *(each / len(offers) * 1e6 for each in seconds)

    items = {f"item {n}": features("i", 5) for n in range(20_000)}
    halves = [luck.sample([*items], 10_000) for _ in range(50)]
    yield row("50 with their features", [inline(50) for _ in range(200)])
    yield row("500 with their features", [inline(500) for _ in range(50)])
    yield row("the same 10,000 registered", halves[:1] * 50, items)
    yield row("a new 10,000 of 20,000 registered", halves, items)


def kilobytes(make):
    tracemalloc.start()
    kept = make()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return held / 1000


def memory():
    def seasoned(arms):
        decisions(policy := sr.AdaptiveBandit(seed=0), [[*range(arms)]] * 4000)
        return policy

    def waiting():
        for _ in range(2000):
            policy.decide(*json.loads(request), k=5)
        policy.decide(["lets go of the latest offer"])

    seasoned(50)
    few, many = (kilobytes(functools.partial(seasoned, arms)) for arms in (500, 1000))
    yield "an arm, on average over 500", few / 500
    yield "each of the next 500", (many - few) / 500
    for size in 20, 500:
        request = json.dumps([offer := inline(size), features("u", 10)])
        policy = trained([offer])
        yield f"a waiting list from {size} items", kilobytes(waiting) / 2000


def write(path, rounds, fields):
    with path.open("w") as file:
        for t in range(rounds):
            print(json.dumps({"id": f"r{t}", "time": t, **fields()}), file=file)
            if luck.random() < 0.05:
                print(json.dumps({"id": f"r{max(t - 20, 0)}", "time": t, "y": 1}), file=file)


def joined(path, answer=lambda event: None):
    """Each round's event, with its answer and its reward, once its wait is over."""
    waiting = OrderedDict()
    with path.open() as file:
        for event in map(json.loads, file):
            while waiting and next(iter(waiting.values()))["time"] < event["time"] - WAIT:
                yield waiting.popitem(last=False)[1]
            if "y" in event:
                waiting[event["id"]]["y"] = event["y"]
            else:
                event["answer"], event["y"], waiting[event["id"]] = answer(event), 0, event
    yield from waiting.values()


def thompson(path):
    policy = bandit.ThompsonSampling()
    for event in joined(path, lambda request: policy.pull(request["arms"])):
        policy.update(event["answer"], event["y"])


def estimates(path, challengers):
    kept = {name: (ips.Estimator(), snips.Estimator(), cs.Interval()) for name in challengers}
    for event in joined(path):
        for name, choice in event["choice"].items():
            for estimator in kept[name]:
                estimator.add_example(event["propensity"], event["y"], choice == event["item"])


def impression(challengers):
    item, *choices = (f"item {luck.randrange(20)}" for _ in range(len(challengers) + 1))
    return {
        "item": item,
        "propensity": 0.05,
        "choice": dict(zip(challengers, choices, strict=True)),
    }


def through_the_command(path):
    def row(learner, size, fields, peer):
        write(path, rounds := 200_000 // max(size, 10), fields)
        join = JoinSettings(window=f"{WAIT}s", default=0)
        job = Job(source=str(path), learner=learner, id="id", join=join)
        return learner, size, *race(rounds, lambda: Runner(job).run().to_dict(), peer)

    for arms in 2, 10, 100:
        yield row("bandit", arms, {"arms": [*range(arms)]}.copy, functools.partial(thompson, path))
    for count in 1, 4:
        names = [f"ranker {n}" for n in range(count)]
        fields, peer = (
            functools.partial(impression, names),
            functools.partial(estimates, path, names),
        )
        yield row("logs", count, fields, peer)


def run(options: Options) -> Iterator[Table]:
    sizes = (2, 3, 10, 100, 1000)
    yield Table(
        "Microseconds for a round",
        ["calls", "arms", "peer", "ours", "the peer's", "times as fast"],
        (row for rows in (without_features, with_features) for arms in sizes for row in rows(arms)),
    )
    yield Table("Microseconds for a list", ["items on offer", "decide", "settle"], lists())
    yield Table("Memory", ["of", "kB"], memory())
    with tempfile.TemporaryDirectory() as folder:
        yield Table(
            "Microseconds for a round through the command, with late clicks",
            ["learner", "arms or challengers", "ours", "the peer's", "times as fast"],
            list(through_the_command(Path(folder, "events.jsonl"))),
        )
